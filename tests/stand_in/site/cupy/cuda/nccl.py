"""CuPy's binding of NCCL, as it is where the library is not installed."""

available = False
