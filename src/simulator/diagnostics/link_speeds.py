"""The probe that shows which link joins each pair of ranks, and how fast it is."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from simulator.backends.base import DeviceArray
from simulator.diagnostics.finding import Finding, Status
from simulator.distributed.links.matrix import LINKS
from simulator.engine.machine.machine import Machine
from simulator.errors import MachineError

# Half of the shard is sent. On a GPU that must outlast the launch, even over NVLink.
_SHARD_BITS = {True: 24, False: 21}
# The table has room for this many ranks. More are measured with their neighbours, and with one
# rank at each greater distance.
_SHOWN_RANKS = 16


class Speed(NamedTuple):
    """The one-way bandwidth between two ranks, measured while all other pairs exchange too."""

    ranks: tuple[int, int]
    link: str
    bytes_per_second: float


def examine_links(machine: Machine, on_progress: Callable[[], object]) -> Finding:
    """Time the links of a machine of several ranks. Collective."""
    world, backend, transport = machine.world, machine.backend, machine.transport
    with world.agreed():
        size = 1 << _SHARD_BITS[backend.on_gpu]
        shard = backend.upload(np.full((1, size), world.rank, backend.dtype))
    own, garbled = [], []
    for distance in range(1, 1 << (world.size - 1).bit_length()):
        if distance < _SHOWN_RANKS or distance.bit_count() == 1:
            partner = world.rank ^ distance
            seconds, is_intact = _time_pair(machine, shard, partner)
            garbled += [] if is_intact else [(world.rank, partner)]
            if world.rank < partner < world.size:
                link = transport.matrix.link(world.rank, partner)
                own.append(Speed((world.rank, partner), link, shard.nbytes / 2 / seconds))
            on_progress()
    transport.unmap()
    if pairs := [pair for theirs in world.gather_all(garbled) for pair in theirs]:
        raise MachineError("amplitudes arrived changed between ranks {} and {}".format(*pairs[0]))
    speeds = sorted(speed for theirs in world.gather_all(own) for speed in theirs)
    lines = [f"GB/s each way on the {backend.name} back end", *draw_matrix(speeds, world.size)]
    remedy = transport.caution or ""
    if backend.on_gpu and transport.matrix.between_nodes == "staged" and len(set(world.nodes)) > 1:
        remedy = remedy or "For a faster link between nodes, install NCCL or a CUDA-aware MPI."
    return Finding(
        Status.WARNING if remedy else Status.OK,
        "\n".join([*lines, *summarize(speeds)]),
        remedy,
        {"backend": backend.name, "pairs": [speed._asdict() for speed in speeds]},
    )


def _time_pair(machine: Machine, shard: DeviceArray, partner: int) -> tuple[float, bool]:
    """Trade half the shard there and back. Returns the time back, and whether both arrived."""
    world, half = machine.world, shard.size // 2
    group = {rank: half * (rank == max(world.rank, partner)) for rank in (world.rank, partner)}
    seconds, is_intact = 0.0, True
    for stamp in (partner, world.rank):
        world.barrier()
        if partner < world.size:
            start = time.perf_counter()
            machine.transport.all_to_all(shard, group)
            seconds = time.perf_counter() - start
            arrived = shard[0, group[partner] : group[partner] + half]
            ends = [machine.backend.download(end)[0] for end in (arrived[:1], arrived[-1:])]
            is_intact &= ends == [stamp, stamp]
    return seconds, is_intact


def draw_matrix(speeds: Sequence[Speed], ranks: int) -> list[str]:
    """Tabulate the first ranks, with each link's initial and its speed."""
    shown = range(min(ranks, _SHOWN_RANKS))
    cells = {}
    for (one, other), link, speed in speeds:
        figure = f"{speed / 1e9:.{0 if speed >= 9.95e9 else 1}f}"
        cells[one, other] = cells[other, one] = link[0] + figure
    rows = [["", *shown], *([a, *(cells.get((a, b), "-") for b in shown)] for a in shown)]
    return [f"{label:>2} " + " ".join(f"{cell:>4}" for cell in row) for label, *row in rows]


def summarize(speeds: Sequence[Speed]) -> list[str]:
    lines = []
    for link in LINKS:
        if found := sorted((s.bytes_per_second / 1e9, s.ranks) for s in speeds if s.link == link):
            (least, (one, other)), (most, _) = found[0], found[-1]
            lines.append(
                f"{link[0]} is {link}: {least:.2f} to {most:.2f} GB/s, slowest between ranks "
                f"{one} and {other}"
            )
    return lines
