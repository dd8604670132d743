"""The benchmarks. Each module here is a command: `python -m benchmarks NAME` calls its `main`."""
