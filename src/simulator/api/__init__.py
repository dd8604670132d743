"""The functions and classes that `simulator` exports."""
