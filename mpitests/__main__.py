"""`mpirun -np 2 python -m simulator.mpitests`, for an installation that has no checkout."""

import os
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    folder = str(Path(__file__).parent)
    # The folder may be read-only, and settings in the folders above it are another project's.
    isolated = ["-c", os.devnull, "--rootdir", folder, "-p", "no:cacheprovider"]
    sys.exit(pytest.main([folder, *isolated, *sys.argv[1:]]))
