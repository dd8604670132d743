"""The MPI library that is loaded: its compiled binding, and whether it is CUDA-aware."""
