"""Plans, made as they are needed and kept for the next run of the same gates."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from simulator import _core
from simulator.backends.base import PRECISIONS, Bit
from simulator.backends.models import tile_model
from simulator.circuit.sequence import GateSequence
from simulator.engine.state.sharded import ShardedState, Work, rank_bits_for
from simulator.errors import InputError

MAX_QUBITS: int = _core.MAX_QUBITS

Action: TypeAlias = _core.Pass | _core.Exchange | _core.Split | _core.Fill | _core.WideGate

# A kept plan takes a few hundred bytes for each gate.
_KEPT_PLANS, _KEPT_GATES = 256, 200_000


class Start(NamedTuple):
    """All that a plan depends on, but for the gates."""

    model: _core.TileModel
    positions: tuple[Bit, ...]
    local_bits: int
    ranks_per_node: int
    blank: bool
    adjoint: bool = False

    @staticmethod
    def of(state: ShardedState, adjoint: bool = False) -> "Start":
        model = state.machine.backend.model(state.local_bits, adjoint)
        per_node = state.machine.world.ranks_per_node
        return Start(
            model, tuple(state.positions), state.local_bits, per_node, state.blank, adjoint
        )


class Plan:
    """Iterating plans one action at a time, so that a GPU can work on one meanwhile."""

    def __init__(self, gates: GateSequence, start: Start) -> None:
        self.gate_count = len(gates)
        self._actions: list[Action] = []
        self._planner = _core.Planner(
            gates.records,
            gates.operands,
            gates.generic_values(),
            start.model,
            positions=start.positions,
            local_bits=start.local_bits,
            near_bits=start.ranks_per_node.bit_length() - 1,
            blank=start.blank,
            adjoint=start.adjoint,
        )

    def __iter__(self) -> Iterator[Action]:
        yield from self._actions
        while (action := self._planner.next()) is not None:
            self._actions.append(action)
            yield action

    def exit_positions(self) -> list[Bit]:
        """The qubit map after the last action, once that has been drawn."""
        return [Bit(bit) for bit in self._planner.exit_positions()]


class PlanCache:
    """The plans that were used last."""

    def __init__(self) -> None:
        self._plans: OrderedDict[tuple[bytes, Start], Plan] = OrderedDict()
        self._gates = 0

    def take(self, key: tuple[bytes, Start]) -> Plan | None:
        if plan := self._plans.pop(key, None):
            self._gates -= plan.gate_count
        return plan

    def put(self, key: tuple[bytes, Start], plan: Plan) -> None:
        self.take(key)
        self._plans[key] = plan
        self._gates += plan.gate_count
        # However long a circuit is, there is room for its plan and its adjoint's.
        while len(self._plans) > _KEPT_PLANS or self._gates > max(_KEPT_GATES, 2 * plan.gate_count):
            self.take(next(iter(self._plans)))

    def clear(self) -> None:
        self._plans.clear()
        self._gates = 0


_cache = PlanCache()
forget_plans = _cache.clear


@contextmanager
def planned(gates: GateSequence, start: Start) -> Iterator[Plan]:
    """A plan that the caller has to itself. It is kept afterwards, unless the run failed."""
    key = gates.key, start
    plan = _cache.take(key) or Plan(gates, start)
    yield plan
    _cache.put(key, plan)


def grows_from_blank(model: _core.TileModel) -> bool:
    """Whether passes can start on memory that has not been written. Only tile kernels can."""
    return model.tile_bits > 0


def estimate(
    segments: Iterable[GateSequence],
    qubits: int,
    ranks: int,
    ranks_per_node: int | None,
    backend_name: str,
    precision: str,
    widest: int = 0,
) -> Work:
    """The work of running some gates from |0...0>, found without a device, MPI or a state."""
    if qubits > MAX_QUBITS:
        raise InputError(
            f"the circuit has {qubits} qubits, but plans are for at most {MAX_QUBITS}."
        )
    local_bits = qubits - rank_bits_for(qubits, ranks, widest)
    shard_bytes = PRECISIONS[precision].itemsize << local_bits
    model = tile_model(backend_name, precision, local_bits)
    positions = tuple(Bit(qubit) for qubit in range(qubits))
    start = Start(model, positions, local_bits, ranks_per_node or ranks, grows_from_blank(model))
    work = Work()
    for gates in segments:
        if len(gates) and qubits:
            plan = Plan(gates, start)
            for action in plan:
                if isinstance(action, _core.Exchange):
                    work.add_exchange(shard_bytes, len(action.swaps))
                work.passes += isinstance(action, _core.Pass | _core.WideGate)
            start = start._replace(positions=tuple(plan.exit_positions()), blank=False)
    return work
