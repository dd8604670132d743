"""The readers of OpenQASM 2 and 3."""
