"""Reading a launch, and dealing out GPUs and cores."""

import math
import subprocess
import sys

import pytest

from simulator import InputError, MachineError
from simulator.backends.choice import Gpu
from simulator.distributed.launch import Launch, pick_gpu
from simulator.distributed.placement import (
    count_threads,
    describe_sharing,
    slurm_complaint,
)
from simulator.distributed.world import World, consecutive_ranks_per_node
from simulator.engine.machine.machine import idle_complaint

GPUS = [Gpu(device, f"GPU-{device}", "card", False) for device in range(4)]
SLURM_JOB = {"SLURM_PROCID": "0", "SLURM_NTASKS": "8", "SLURM_LOCALID": "0"}
SLURM_TASK = {"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "8", "SLURM_LOCALID": "1"}
HYDRA = {"PMI_RANK": "6", "PMI_SIZE": "16", "MPI_LOCALRANKID": "2", "MPI_LOCALNRANKS": "4"}
HYDRA_BY_PORT = {"PMI_ID": "6", "MPI_LOCALRANKID": "2", "MPI_LOCALNRANKS": "4"}
PALS = {"PALS_RANKID": "5", "PALS_LOCAL_RANKID": "1"}
CRAY_PMI = {"PMI_RANK": "5", "PMI_SIZE": "8", "PMI_LOCAL_RANK": "1", "PMI_LOCAL_SIZE": "4"}
OPEN_MPI = {
    f"OMPI_COMM_WORLD_{name}": value
    for name, value in {"RANK": "3", "SIZE": "4", "LOCAL_RANK": "1", "LOCAL_SIZE": "2"}.items()
}


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, (0, 1, None, None)),
        (SLURM_JOB, (0, 1, None, None)),
        (SLURM_TASK, (5, 8, 1, None)),
        (SLURM_TASK | {"PMI_RANK": "5", "PMI_SIZE": "8"}, (5, 8, 1, None)),
        (SLURM_TASK | HYDRA, (6, 16, 2, 4)),
        (SLURM_TASK | HYDRA_BY_PORT, (6, None, 2, 4)),
        (SLURM_TASK | PALS | CRAY_PMI, (5, 8, 1, 4)),
        (PALS | CRAY_PMI | {"PALS_LOCAL_SIZE": "4"}, (5, 8, 1, 4)),
        (PALS, (5, None, 1, None)),
        (SLURM_TASK | OPEN_MPI, (3, 4, 1, 2)),
        ({"PMIX_RANK": "2"}, (2, None, None, None)),
    ],
)
def test_the_innermost_launcher_gives_the_ranks(environment, expected):
    assert Launch.detect(environment)[1:] == expected


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        (HYDRA, "MPICH's mpirun started 16 ranks"),
        (HYDRA_BY_PORT | {"PMI_ID": "0"}, "MPICH's mpirun started at least 4 ranks"),
        (SLURM_TASK | PALS | CRAY_PMI, "srun started 8 ranks"),
        (PALS, "Cray's mpiexec started at least 6 ranks"),
    ],
)
def test_ranks_that_each_find_themselves_alone_are_refused(environment, words):
    with pytest.raises(MachineError, match=f"{words}.*Open MPI 5"):
        Launch.detect(environment).require_size(1, "Open MPI 5")


def test_a_task_with_fewer_cores_than_its_job_asked_for_is_told_of_sruns_flag():
    asked = {"SLURM_CPUS_PER_TASK": "16"}
    assert "--cpus-per-task=16" in slurm_complaint(SLURM_TASK | asked, 1)
    assert slurm_complaint(SLURM_TASK | asked, 16) is None
    assert slurm_complaint(SLURM_TASK | OPEN_MPI | asked, 1) is None
    assert slurm_complaint(SLURM_TASK, 1) is None


def test_gpus_are_dealt_by_rank_on_the_node():
    launches = [Launch("srun", 8 + local, 16, local) for local in range(6)]
    assert [pick_gpu(GPUS, launch, 0).device for launch in launches] == [0, 1, 2, 3, 0, 1]


def test_without_a_launchers_count_the_place_on_the_node_decides():
    assert pick_gpu(GPUS, Launch("aprun", 7, None), 3) == GPUS[3]


def test_a_task_that_sees_one_gpu_takes_it():
    assert pick_gpu(GPUS[:1], Launch("srun", 3, 4, 3), 3) == GPUS[0]


def test_sharing_draws_a_warning_only_while_a_gpu_is_unused():
    assert "4 ranks on node7 share 1 of its 4 GPUs" in describe_sharing("node7", 4, 1, 4)
    assert describe_sharing("node7", 8, 4, 4) is None
    assert describe_sharing("node7", 2, 2, 4) is None


@pytest.mark.parametrize(
    ("neighbours", "allowance", "requested", "threads"),
    [
        ([range(16)], math.inf, "", 16),
        ([range(16)] * 3, math.inf, "", 5),
        ([range(8), range(8, 16)], math.inf, "", 8),
        ([range(8), range(8), range(8, 16)], math.inf, "", 4),
        ([range(2)] * 8, math.inf, "", 1),
        ([range(64)], 2.5, "", 2),
        ([range(16)], math.inf, "3,2", 3),
        ([range(16)] * 4, math.inf, "16", 4),
        ([range(16)], math.inf, "many", 16),
    ],
)
def test_ranks_on_a_node_never_take_more_threads_than_it_has_cores(
    neighbours, allowance, requested, threads
):
    sets = [set(cores) for cores in neighbours]
    assert count_threads(sets[0], sets, allowance, requested) == threads


@pytest.mark.parametrize(
    ("nodes", "run"),
    [([0] * 4, 4), ([0] * 4 + [4] * 4, 4), ([0] * 4 + [4] * 2, 4), ([0, 1, 0, 1], 1)],
)
def test_ranks_per_node_counts_only_consecutive_ranks(nodes, run):
    assert consecutive_ranks_per_node(nodes) == run


def test_idle_ranks_are_explained():
    assert idle_complaint(4, 2) is None
    assert idle_complaint(6, 2).startswith("2 of 6 ranks stand idle")
    assert idle_complaint(6, 2).endswith("Use 4 or 8.")
    assert "too few qubits" in idle_complaint(8, 1)


def test_something_that_is_no_communicator_is_refused():
    with pytest.raises(InputError, match="intracommunicator"):
        World.of("world")


def test_importing_and_looking_for_gpus_opens_no_context(gpu):
    script = """
import ctypes
import simulator.api.run
from simulator.backends.choice import visible_gpus
gpus, driver = visible_gpus(), ctypes.CDLL("libcuda.so.1")
flags, active = ctypes.c_uint(), ctypes.c_int()
for gpu in gpus:
    assert not driver.cuDevicePrimaryCtxGetState(gpu.device, *map(ctypes.byref, (flags, active)))
    print(active.value)
"""
    assert set(subprocess.check_output([sys.executable, "-c", script], text=True).split()) == {"0"}
