"""Checks an installation on all ranks of a launch, against NumPy."""
