"""What a job would cost, from its plans alone."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from simulator.backends.base import PRECISIONS
from simulator.backends.models import Traits
from simulator.circuit.events import Apply, Collapse, Finish, Walker
from simulator.circuit.sequence import GateSequence
from simulator.engine.cones import cones_of
from simulator.engine.job import Job
from simulator.engine.machine.budget import Request
from simulator.engine.plans.follower import Follower
from simulator.engine.plans.planning import MAX_QUBITS, Start, grows_from_blank
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sharded import Work, rank_bits_for
from simulator.errors import InputError


@dataclass(frozen=True)
class Forecast:
    """The needs of a run. Bytes are those of one rank. With `branches`, the work is one path's."""

    qubits: int
    simulated_qubits: int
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


def forecast(job: Job, ranks: int, ranks_per_node: int, traits: Traits, precision: str) -> Forecast:
    """Plan a job of one row and one readout, without a device, MPI or a state."""
    (cone,) = cones_of(job, traits, fits=lambda qubits: True)
    segments, branches = _one_path(cone.program.start(slice(0, 1), job.observed))
    held = cone.held.union(*(gates.touched for gates in segments))
    work = count_work(segments, held, ranks, ranks_per_node, traits, precision, cone.widest)
    rank_bits = rank_bits_for(len(held), ranks, cone.widest)
    request = Request(len(held), rank_bits, 1, PRECISIONS[precision], traits.on_gpu)
    return Forecast(
        qubits=job.program.qubits,
        simulated_qubits=len(held),
        backend=traits.name,
        precision=precision,
        ranks=ranks,
        active_ranks=1 << rank_bits,
        ranks_per_node=ranks_per_node,
        shard_bytes=request.shard_bytes,
        peak_bytes=request.peak_bytes,
        branches=branches,
        **asdict(work),
    )


def count_work(
    segments: Sequence[GateSequence],
    held: Iterable[int],
    ranks: int,
    ranks_per_node: int | None,
    traits: Traits,
    precision: str,
    widest: int = 0,
) -> Work:
    """The work of running some gates from |0...0> on the qubits `held`."""
    qubit_map = QubitMap.in_order(held)
    if (qubits := len(qubit_map.held)) > MAX_QUBITS:
        raise InputError(
            f"the circuit has {qubits} qubits, but plans are for at most {MAX_QUBITS}."
        )
    local_bits = qubits - rank_bits_for(qubits, ranks, widest)
    shard_bytes = PRECISIONS[precision].itemsize << local_bits
    model = traits.tile_model(precision, local_bits, False)
    start = Start(model, qubit_map, local_bits, ranks_per_node or ranks, grows_from_blank(model))
    work = Work()
    for gates in segments:
        exit_map = Follower((), gates.values(), work, shard_bytes).follow(gates, start)
        start = start._replace(qubit_map=exit_map, blank=False)
    return work


def _one_path(cursor: Walker) -> tuple[list[GateSequence], bool]:
    """The gates on one path, and whether there could be another."""
    # Outcomes are mixed, so that a loop that repeats until either of them comes to an end.
    coin = random.Random(0)
    segments: list[GateSequence] = []
    branches = False
    while not isinstance(event := cursor.advance(), Finish):
        if isinstance(event, Apply):
            segments += [event.gates] if len(event.gates) else []
        elif isinstance(event, Collapse):
            branches = bool(segments)
            cursor.resolve(coin.getrandbits(1) if segments else 0)
    return segments, branches
