"""Which GPU and how many cores each rank gets."""

import collections
import math
import os
from collections.abc import Mapping, Sequence, Set
from fractions import Fraction

from simulator import _core
from simulator.backends.choice import Gpu, installed_gpus, visible_gpus
from simulator.distributed import cgroups
from simulator.distributed.launch import Launch, pick_gpu
from simulator.distributed.world import World

_chosen: list[Gpu] = []


def own_gpu(world: World) -> Gpu:
    """Return this process's GPU, which never changes, so that it has one context. Local."""
    if not _chosen:
        place = world.node_ranks.index(world.rank)
        _chosen.append(pick_gpu(visible_gpus(), Launch.detect(), place))
    return _chosen[0]


def sharing_complaint(world: World, gpu: Gpu) -> str | None:
    """Return a warning if ranks share a GPU on a node where another is unused. Collective."""
    uuids = world.gather_all(gpu.uuid)
    used = {uuids[rank] for rank in world.node_ranks}
    complaint = None
    if len(used) < len(world.node_ranks) and world.rank == world.node_ranks[0]:
        complaint = describe_sharing(world.host, len(world.node_ranks), len(used), installed_gpus())
    return next(filter(None, world.gather_all(complaint)), None)


def describe_sharing(host: str, ranks: int, used: int, installed: int) -> str | None:
    if used >= min(ranks, installed):
        return None
    return (
        f"{ranks} ranks on {host} share {used} of its {installed} GPUs, while the others stand "
        "idle. Check CUDA_VISIBLE_DEVICES and the launcher's GPU binding."
    )


def own_cores() -> set[int]:
    # With OMP_PROC_BIND, OpenMP has already narrowed this thread's own affinity to one place.
    return set(_core.bound_cores()) or os.sched_getaffinity(0)


def slurm_complaint(environment: Mapping[str, str], cores: int) -> str | None:
    """Return a warning if srun gave a task fewer cores than its job asked for, as in 22.05."""
    asked = environment.get("SLURM_CPUS_PER_TASK", "")
    is_srun = Launch.detect(environment).launcher == "srun"
    if not (is_srun and asked.isdecimal() and cores < int(asked)):
        return None
    return (
        f"the job has {asked} cores for each task, but srun gave one only {cores}. Give srun "
        f"itself --cpus-per-task={asked}."
    )


def own_threads(world: World) -> int:
    """Count this rank's threads, from its share of the node's cores. Collective."""
    cores = own_cores()
    everyone = world.gather_all(cores)
    neighbours = [everyone[rank] for rank in world.node_ranks]
    # The launch may have more ranks on this node than the communicator has.
    launched = max(len(neighbours), Launch.detect().local_size or 1)
    allowance = min(cgroups.cpu_quota(), os.cpu_count() or math.inf) / launched
    return count_threads(cores, neighbours, allowance, os.environ.get("OMP_NUM_THREADS", ""))


def count_threads(
    cores: Set[int], neighbours: Sequence[Set[int]], allowance: float, requested: str
) -> int:
    """Count the threads that a rank may use.

    Each core is split between the ranks that may run on it; `neighbours` includes this one.
    """
    claims = collections.Counter(core for theirs in neighbours for core in theirs)
    threads = min(float(sum(Fraction(1, claims[core]) for core in cores)), allowance)
    outermost = requested.partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        threads = min(threads, int(outermost))
    return max(1, int(threads))
