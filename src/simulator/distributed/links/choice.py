"""Choosing the links between GPUs, from facts that all ranks have gathered."""

from collections.abc import Mapping

from simulator.backends.base import Backend
from simulator.distributed.links import ipc_probe, nccl, race
from simulator.distributed.links.driver import Driver
from simulator.distributed.links.matrix import LinkMatrix, Pair
from simulator.distributed.links.mpi import MpiLink
from simulator.distributed.mpi.cuda_aware import Awareness, cuda_awareness, least_aware
from simulator.distributed.world import World
from simulator.errors import MachineError

_SHOW_ALL_GPUS = "Let each rank see all GPUs of its node, as srun's --gpu-bind=none does."


def choose_links(world: World, backend: Backend, driver: Driver, wanted: str) -> LinkMatrix:
    """Choose a transport's links, or raise `MachineError` on all ranks. Collective."""
    if wanted == "staged":
        return LinkMatrix(world.nodes, "staged", "staged")
    if wanted == "nccl":
        return _all_nccl(world, backend, driver)
    obstacles = ipc_probe.find_obstacles(world, backend, driver)
    if wanted == "peer":
        return _all_peer(world, backend, obstacles)
    if wanted == "cuda-mpi":
        return _all_cuda_mpi(world, obstacles)
    return _best_links(world, backend, driver, obstacles)


def _best_links(
    world: World, backend: Backend, driver: Driver, obstacles: Mapping[Pair, str]
) -> LinkMatrix:
    cautions = []
    if obstacles:
        cautions.append(f"{_describe(obstacles)}, so they exchange through the host's memory.")
        cautions.append(_SHOW_ALL_GPUS)
    # A CUDA-aware MPI uses the same IPC inside a node, and Cray's then fails or hangs.
    is_aware = not obstacles and _awareness(world).verdict == "yes"
    inside = between = "cuda-mpi" if is_aware else "staged"
    # NCCL's transfers can deadlock with those of a CUDA-aware MPI, so the two are never mixed.
    if not is_aware and len(set(world.nodes)) > 1 and not nccl.find_obstacle(world, driver):
        remote = [rank for rank in range(world.size) if rank not in world.node_ranks]
        try:
            nccl.Communicator.of(world, driver).connect(backend, remote)
            obstacle = _slowness_of_nccl(world, backend, driver)
        except nccl.StartError as error:
            obstacle = str(error)
        if obstacle:
            cautions.append(f"nodes exchange through the host's memory, because {obstacle}.")
        else:
            between = "nccl"
    maps = not backend.unmappable
    return LinkMatrix(world.nodes, inside, between, maps, obstacles, " ".join(cautions) or None)


def _slowness_of_nccl(world: World, backend: Backend, driver: Driver) -> str | None:
    """Time NCCL against staged MPI, and say why if it is slower, as when it falls back to TCP."""
    with world.agreed():
        own = nccl.NcclLink(world, backend, nccl.Communicator.of(world, driver))
        staged = MpiLink(world, backend, driver, "pinned")
    seconds, other = (race.seconds_between_nodes(world, backend, link) for link in (own, staged))
    if seconds <= other:
        return None
    return (
        f"NCCL took {seconds / other:.1f} times as long. It may lack the plugin for this network, "
        "such as aws-ofi-nccl for Slingshot or EFA"
    )


def _all_peer(world: World, backend: Backend, obstacles: Mapping[Pair, str]) -> LinkMatrix:
    remedy = "Use the auto transport, which takes peer wherever it works."
    if backend.unmappable:
        pair, reason = (0, 1), backend.unmappable
    elif remote := [rank for rank, node in enumerate(world.nodes) if node != world.nodes[0]]:
        pair, reason = (0, remote[0]), "they are on different nodes"
    elif obstacles:
        (pair, reason), remedy = min(obstacles.items()), f"{_SHOW_ALL_GPUS} Or use auto."
    else:
        # MPI still carries the shards that are too small to be worth mapping.
        return LinkMatrix(world.nodes, "staged", "staged", maps=True)
    raise MachineError(
        f"the peer transport cannot link ranks {pair[0]} and {pair[1]}: {reason}. {remedy}"
    )


def _all_cuda_mpi(world: World, obstacles: Mapping[Pair, str]) -> LinkMatrix:
    verdict, evidence, remedy = _awareness(world)
    if verdict == "no":
        raise MachineError(
            "the cuda-mpi transport needs a CUDA-aware MPI, and this one would crash on GPU "
            f"memory: {evidence}. {remedy} Or use the auto transport."
        )
    caution = None
    if verdict == "unknown":
        caution = f"this MPI is not known to be CUDA-aware: {evidence}."
    elif obstacles:
        caution = f"{_describe(obstacles)}, and MPI may try the same."
    caution = caution and f"{caution} If the run crashes or hangs, use the auto transport."
    return LinkMatrix(world.nodes, "cuda-mpi", "cuda-mpi", obstacles=obstacles, caution=caution)


def _all_nccl(world: World, backend: Backend, driver: Driver) -> LinkMatrix:
    try:
        if obstacle := nccl.find_obstacle(world, driver):
            raise MachineError(obstacle)
        others = [rank for rank in range(world.size) if rank != world.rank]
        nccl.Communicator.of(world, driver).connect(backend, others)
    except MachineError as error:
        raise MachineError(
            f"the nccl transport cannot run: {error}. The auto transport does without it."
        ) from error
    return LinkMatrix(world.nodes, "nccl", "nccl")


def _awareness(world: World) -> Awareness:
    with world.agreed():
        own = cuda_awareness()
    return least_aware(world.gather_all(own))


def _describe(obstacles: Mapping[Pair, str]) -> str:
    (one, other), reason = min(obstacles.items())
    more = f", like {len(obstacles) - 1} more pairs," if len(obstacles) > 1 else ""
    return f"ranks {one} and {other}{more} cannot map each other's GPU memory ({reason})"
