"""What happens before and as MPI starts, with the clusters that need it made up."""

import subprocess
import sys
from pathlib import Path

import pytest

GHZ = Path(__file__).parents[2] / "examples/ghz.qasm"
ON_A_CRAY = """
import atexit, runpy, sys
from simulator.distributed.mpi import library, startup

banner = "MPI VERSION    : CRAY MPICH version 8.1.28.29"
startup.loaded_library = lambda: library.MpiLibrary(banner, (3, 4), None)
atexit.register(lambda: print("started:", sys.modules["mpi4py.MPI"].Is_initialized()))
runpy.run_module("simulator", run_name="__main__")
"""
WITH_FOUR_GPUS = """
import os, sys
if os.environ.get("MPI_FIRST"):
    from mpi4py import MPI
from simulator.backends import choice
from simulator.distributed.mpi import startup
from simulator.distributed.world import World

bound = []
choice.visible_gpus = lambda: [choice.Gpu(n, f"GPU-{n}", "card", False) for n in range(4)]
startup.bind_gpu = lambda n: bound.append((n, sys.modules["mpi4py.MPI"].Is_initialized()))
everyone = World.of().gather_all((bound, startup.may_be_bound_to_another_gpu()))
if World.of().rank == 0:
    print(everyone)
"""


def test_a_missing_cray_gpu_library_is_explained_before_mpi_can_abort(mpirun):
    done = mpirun(2, "-c", ON_A_CRAY, "run", GHZ, env={"MPICH_GPU_SUPPORT_ENABLED": "1"})
    assert done.returncode == 3
    assert done.stderr.count("craype-accel-nvidia80") == 1
    assert "started: False" in done.stdout
    assert "started: True" not in done.stdout


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"PSM2_CUDA": "1"}, [([(0, False)], False), ([(1, False)], False)]),
        ({"PSM2_CUDA": "1", "MPI_FIRST": "1"}, [([], True)] * 2),
        ({}, [([], False)] * 2),
    ],
)
def test_on_omni_path_a_rank_opens_its_gpu_before_mpi_starts(mpirun, env, expected):
    if not env and any(Path("/sys/class/infiniband").glob("hfi1*")):
        pytest.skip("this node has Omni-Path")
    done = mpirun(2, "-c", WITH_FOUR_GPUS, env=env)
    assert done.stdout.strip() == str(expected), done.stderr


@pytest.mark.parametrize("setting", ["thread_level='serialized'", "threads=False", ""])
def test_mpi_starts_at_the_thread_level_that_mpi4py_would_choose(setting, launcher):
    levels = [
        subprocess.check_output(
            [sys.executable, "-c", f"import mpi4py; mpi4py.rc({setting}); {how}"]
        )
        for how in (
            "from mpi4py import MPI; print(MPI.Query_thread())",
            "from simulator.distributed.mpi.startup import *; print(start_mpi().Query_thread())",
        )
    ]
    assert levels[0] == levels[1]


def test_ranks_that_reach_mpichs_launcher_by_a_port_are_one_job(launcher):
    if b"HYDRA" not in subprocess.check_output([*launcher, "--version"]):
        pytest.skip("this needs MPICH's mpirun")
    script = "from simulator.distributed.world import World; assert World.of().size == 2"
    command = [*launcher, "-pmi-port", "-np", "2", sys.executable, "-c", script]
    assert subprocess.run(command, timeout=60).returncode == 0
