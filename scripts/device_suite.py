"""Run PennyLane's own device tests on `simulator.qubit`, with or without mpirun.

    mpirun -np 4 python scripts/device_suite.py --backend cuda --shots 20000

Further arguments go to pytest. PennyLane 0.45 fails its own JAX tests, on any device, with JAX 0.11
or later; `-k "not jax"` leaves them out. Rank 0 reports, and the exit status is pytest's.
"""

import argparse
import contextlib
import io
import os
import sys

import pytest

from simulator.distributed.world import World


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--shots", default="None")
    options, rest = parser.parse_known_args()
    # Or JAX, if it has a GPU build, takes three quarters of the card on each rank.
    # It reads this setting when PennyLane imports it.
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    from pennylane.devices.tests import get_device_tests

    arguments = [
        get_device_tests(),
        *("--device=simulator.qubit", f"--shots={options.shots}"),
        *("-q", "--disable-warnings", "--no-flaky-report", "-p", "no:cacheprovider", *rest),
        *("--device-kwargs", f"backend={options.backend}"),
    ]
    with contextlib.redirect_stdout(io.StringIO() if World.of().rank else sys.stdout):
        return pytest.main(arguments)


if __name__ == "__main__":
    sys.exit(main())
