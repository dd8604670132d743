"""The ranks' side of the fixtures `on_ranks` and `check_on_ranks`.

A check is a function `check_...(backend_name)`. It is in its test's module, or in a `*_checks.py`
beside it if it imports mpi4py, which would start MPI in pytest's own process.
"""

import contextlib
import importlib
import pickle
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

from simulator.distributed.world import World


def checks_in(module):
    """Return the checks that a module defines, and fail if there are none."""
    named = [value for name, value in vars(module).items() if name.startswith("check_")]
    if checks := [check for check in named if check.__module__ == module.__name__]:
        return checks
    raise LookupError(f"{module.__name__} defines no function named check_...")


def run_checks(module_name, backend_name, sharing):
    from simulator.engine import schedule

    warnings.filterwarnings("ignore", ".*stand idle")
    ways = {
        "chosen": contextlib.nullcontext(),
        "split": mock.patch.object(schedule, "_groups", return_value=None),
    }
    for check in checks_in(importlib.import_module(module_name)):
        for way in sharing:
            with ways[way]:
                check(backend_name)


@contextlib.contextmanager
def shared_folder():
    """Make a temporary folder that has the same path on all ranks. Collective."""
    world = World.of()
    folder = Path(world.broadcast(tempfile.mkdtemp() if world.rank == 0 else None))
    yield folder
    world.barrier()
    if world.rank == 0:
        shutil.rmtree(folder)


if __name__ == "__main__":
    mailbox = Path(sys.argv[1])
    function, arguments = pickle.loads((mailbox / "call").read_bytes())
    result = function(*arguments)
    (mailbox / f"result-{World.of().rank}").write_bytes(pickle.dumps(result))
