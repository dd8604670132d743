"""cuQuantum, of which the simulator uses one module."""
