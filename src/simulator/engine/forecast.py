"""What a run would cost, from its plans alone."""

import random
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from simulator.backends.base import PRECISIONS
from simulator.circuit.circuit import Circuit
from simulator.circuit.events import Apply, Cursor, Finish
from simulator.circuit.sequence import GateSequence
from simulator.engine.machine.budget import Request
from simulator.engine.plans.planning import estimate
from simulator.engine.state.sharded import rank_bits_for


@dataclass(frozen=True)
class Forecast:
    """Bytes are those of one rank. With `branches`, the work is that of one path."""

    qubits: int
    gates: int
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


def forecast(
    circuit: Circuit,
    inputs: Mapping[str, Any],
    ranks: int,
    ranks_per_node: int,
    backend_name: str,
    precision: str,
) -> Forecast:
    qubits, widest = circuit.qubits, circuit.widest
    segments, branches = _one_path(circuit.start(inputs))
    work = estimate(segments, qubits, ranks, ranks_per_node, backend_name, precision, widest)
    rank_bits = rank_bits_for(qubits, ranks, widest)
    request = Request(qubits, rank_bits, 1, PRECISIONS[precision], backend_name)
    return Forecast(
        qubits=qubits,
        gates=circuit.gate_count,
        backend=backend_name,
        precision=precision,
        ranks=ranks,
        active_ranks=1 << rank_bits,
        ranks_per_node=ranks_per_node,
        shard_bytes=request.shard_bytes,
        peak_bytes=request.peak_bytes,
        branches=branches,
        **asdict(work),
    )


def _one_path(cursor: Cursor) -> tuple[list[GateSequence], bool]:
    """The gates on one path, and whether there could be another."""
    # Outcomes are mixed, so that a loop that repeats until either of them comes to an end.
    coin = random.Random(0)
    segments: list[GateSequence] = []
    branches = False
    while not isinstance(event := cursor.advance(), Finish):
        if isinstance(event, Apply):
            segments += [event.gates] if len(event.gates) else []
        else:
            branches = bool(segments)
            cursor.resolve(coin.getrandbits(1) if segments else 0)
    return segments, branches
