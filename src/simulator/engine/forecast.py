"""What a job would cost, from its plans alone."""

import math
import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

from simulator.backends.base import PRECISIONS
from simulator.backends.models import Traits
from simulator.circuit.events import Apply, Collapse, Cursor, Finish, Read, Step
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import GateStructure
from simulator.engine.job import Job
from simulator.engine.machine.budget import MemoryRequest, size_text
from simulator.engine.machine.spill import HINT, Room, Spill, best_spill, spill_or_refuse
from simulator.engine.paths.blocks import next_blocks
from simulator.engine.paths.postponing import due_at_end, due_before
from simulator.engine.paths.trajectories import noise_segments
from simulator.engine.plans.counting import WorkCounter
from simulator.engine.plans.planning import (
    require_plannable,
)
from simulator.engine.plans.timing import Speeds, Traffic
from simulator.engine.representations.density.doubling import both_sides, doubled
from simulator.engine.rewrite.cones import Cone, cones_of
from simulator.engine.state.sharded import rank_bits_for
from simulator.engine.state.work import Work
from simulator.errors import OutOfMemoryError

# No machine has more ranks than this.
_MOST_RANK_BITS = 24


@dataclass(frozen=True)
class Forecast:
    """The needs of a run. Bytes are those of one rank. With `branches`, the work is one path's."""

    qubits: int
    simulated_qubits: int
    method: str
    backend: str
    precision: str
    ranks: int
    active_ranks: int
    ranks_per_node: int
    shard_bytes: int
    peak_bytes: int
    branches: bool
    passes: int
    exchanges: int
    bytes_sent: int
    modelled_seconds: float | None
    modelled_exchange_seconds: float
    host_bytes: int
    bytes_to_host: int
    bytes_from_host: int


class Cluster(NamedTuple):
    """The ranks that a job is planned for.

    Attributes:
        ranks: By default the fewest on which the job fits.
        ranks_per_node: By default all of them.
        memory: The bytes that each rank has, if there is a limit.
        host_memory: Whether what does not fit in those may be kept in host memory.
    """

    ranks: int | None = None
    ranks_per_node: int | None = None
    memory: int | None = None
    speeds: Speeds = Speeds()
    host_memory: bool = False


def forecast(job: Job, cluster: Cluster, traits: Traits, precision: str) -> Forecast:
    """Plan a job of one row and one readout, without a device, MPI or a state."""
    (cone,) = cones_of(job, traits, fits=lambda qubits: True)
    sequences, branches = _one_path(cone.program.cursor(0), job.observed)
    simulated = cone.held.union(*(gates.touched for gates in sequences))
    ranks, cone, request, spill = _placed(job, len(simulated), cluster, traits, precision)
    held: Collection[int] = simulated
    if cone.is_density:
        held = both_sides(simulated, job.program.qubits)
        segments: list[GateStructure] = [doubled(gates, job.program.qubits) for gates in sequences]
    else:
        segments = [structure for gates in sequences for structure in _of_a_trajectory(gates)]
    per_node = min(ranks, cluster.ranks_per_node or ranks)
    work, traffic = count_work(
        segments, held, ranks, per_node, traits, precision, cone.widest, spill
    )
    copied = work.bytes_to_host + work.bytes_from_host
    seconds, exchange_seconds = traffic.seconds(
        request.shard_bytes, cluster.speeds.of(traits), copied
    )
    return Forecast(
        qubits=job.program.qubits,
        simulated_qubits=len(simulated),
        method=cone.method.name.lower(),
        backend=traits.name,
        precision=precision,
        ranks=ranks,
        active_ranks=1 << request.rank_bits,
        ranks_per_node=per_node,
        shard_bytes=request.shard_bytes,
        peak_bytes=spill.device_bytes if spill else request.peak_bytes,
        branches=branches,
        **asdict(work),
        host_bytes=spill.host_bytes if spill else 0,
        modelled_seconds=seconds,
        modelled_exchange_seconds=exchange_seconds,
    )


def count_work(
    segments: Sequence[GateStructure],
    held: Iterable[int],
    ranks: int,
    ranks_per_node: int | None,
    traits: Traits,
    precision: str,
    widest: int = 0,
    spill: Spill | None = None,
) -> tuple[Work, Traffic]:
    """The work of running some gates from |0...0> on the qubits `held`."""
    counter = WorkCounter(held, ranks, ranks_per_node, traits, precision, widest, spill)
    for gates in segments:
        counter.run(gates)
    return counter.work, counter.traffic


def _placed(
    job: Job, qubits: int, cluster: Cluster, traits: Traits, precision: str
) -> tuple[int, Cone, MemoryRequest, Spill | None]:
    """The number of ranks, the way in which they would run the job, and the memory for that."""

    def request_for(bits: int, ranks: int, widest: int = 0) -> MemoryRequest:
        rank_bits = rank_bits_for(bits, ranks, widest)
        request = MemoryRequest(bits, rank_bits, 1, PRECISIONS[precision], traits.on_gpu)
        return request.under_cap() if cluster.host_memory else request

    def fits(ranks: int, bits: int) -> bool:
        return request_for(bits, ranks).peak_bytes <= memory

    require_plannable(qubits)
    memory = cluster.memory or math.inf
    room = Room(cluster.memory or 0, f"a rank has {size_text(cluster.memory or 0)}")
    for ranks in [cluster.ranks] if cluster.ranks else (1 << n for n in range(_MOST_RANK_BITS + 1)):
        (cone,) = cones_of(job, traits, partial(fits, ranks))
        request = request_for(qubits << cone.is_density, ranks, cone.widest)
        if request.peak_bytes <= memory:
            return ranks, cone, request, None
        spill = best_spill(request, cone.widest, room)
        if cluster.host_memory and (spill or cluster.ranks):
            return ranks, cone, request, spill_or_refuse(request, cone.widest, room)
    advice = request.advise(room.device) if cluster.ranks else "Give each rank more memory."
    hint = f" {HINT}" if spill and traits.on_gpu else ""
    raise OutOfMemoryError(f"{request.describe()}, but {room.device_supply}. {advice}{hint}")


def _of_a_trajectory(gates: GateSequence) -> list[GateStructure]:
    return (
        [segment.structure for segment in noise_segments(gates, True)]
        if gates.channels
        else [gates]
    )


def _one_path(cursor: Cursor, observed: frozenset[int] | None) -> tuple[list[GateSequence], bool]:
    """The gates on one path, and whether there could be another."""
    # Outcomes are mixed, so that a loop that repeats until either of them comes to an end.
    coin, outcomes, end = random.Random(0), dict[int, int](), None
    sequences: list[GateSequence] = []
    loose: list[Step] = []
    branches = False
    while not isinstance(end, Finish):
        (block,) = next_blocks([cursor])
        if isinstance(end := block.ends[0], Read):
            due, loose = due_before(end, [*loose, *block.steps])
        else:
            due, _ = due_at_end(end, [*loose, *block.steps], set(outcomes), observed)
        for step in due:
            if isinstance(step, Apply):
                sequences.append(step.gates)
            elif isinstance(step, Collapse):
                branches = bool(sequences)
                if step.serial is not None:
                    outcomes[step.serial] = coin.getrandbits(1) if sequences else 0
        if isinstance(end, Read):
            cursor.answer({serial: outcomes[serial] for serial in end.serials})
    return sequences, branches
