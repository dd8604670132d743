"""Plans, made as they are needed and kept for the next run of the same gates."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from simulator import _core
from simulator.circuit.gates.structure import GateStructure
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sharded import ShardedState

MAX_QUBITS: int = _core.MAX_QUBITS

Action: TypeAlias = (
    _core.Pass | _core.Exchange | _core.Split | _core.Fill | _core.WideGate | _core.RotationPass
)

# A kept plan takes a few hundred bytes for each gate.
_KEPT_PLANS, _KEPT_GATES = 256, 200_000


class Start(NamedTuple):
    """All that a plan depends on, but for the gates.

    The `host_bits` lie between the local bits and the rank bits, and select one of a rank's shards.
    """

    model: _core.TileModel
    qubit_map: QubitMap
    local_bits: int
    ranks_per_node: int
    blank: bool
    adjoint: bool = False
    host_bits: int = 0

    @staticmethod
    def of(state: ShardedState, adjoint: bool = False) -> "Start":
        model = state.machine.backend.model(state.local_bits, adjoint)
        per_node = state.machine.world.ranks_per_node
        shape = state.qubit_map, state.local_bits, per_node
        return Start(model, *shape, state.blank, adjoint, state.host_bits)


class Plan:
    """The actions that carry out some gates, which act on held qubits only.

    Iterating plans one action at a time, so that a GPU can work on one meanwhile.
    """

    def __init__(self, gates: GateStructure, start: Start) -> None:
        self.gate_count = len(gates)
        self._actions: list[Action] = []
        self._entry_map = start.qubit_map
        records, operands, constants, patterns = gates.arrays()
        self._planner = _core.Planner(
            records,
            np.searchsorted(start.qubit_map.held, operands).astype(np.int32),
            constants,
            patterns,
            start.model,
            positions=start.qubit_map.positions,
            local_bits=start.local_bits,
            near_bits=start.host_bits or start.ranks_per_node.bit_length() - 1,
            blank=start.blank,
            adjoint=start.adjoint,
            spilled=start.host_bits > 0,
        )

    def __iter__(self) -> Iterator[Action]:
        yield from self._actions
        while (action := self._planner.next()) is not None:
            self._actions.append(action)
            yield action

    def exit_map(self) -> QubitMap:
        """The qubit map after the last action, once that has been drawn."""
        return self._entry_map.moved_to(self._planner.exit_positions())


class PlanCache:
    """The plans that were used last. A plan is taken out while a thread follows it."""

    def __init__(self) -> None:
        self._plans: OrderedDict[tuple[bytes, Start], Plan] = OrderedDict()
        self._gates = 0
        self._lock = threading.RLock()

    def take(self, key: tuple[bytes, Start]) -> Plan | None:
        with self._lock:
            if plan := self._plans.pop(key, None):
                self._gates -= plan.gate_count
            return plan

    def put(self, key: tuple[bytes, Start], plan: Plan) -> None:
        # However long a circuit is, there is room for its plan and its adjoint's.
        most_gates = max(_KEPT_GATES, 2 * plan.gate_count)
        with self._lock:
            self.take(key)
            self._plans[key] = plan
            self._gates += plan.gate_count
            while len(self._plans) > _KEPT_PLANS or self._gates > most_gates:
                self.take(next(iter(self._plans)))

    def clear(self) -> None:
        with self._lock:
            self._plans.clear()
            self._gates = 0


_cache = PlanCache()
forget_plans = _cache.clear


@contextmanager
def planned(gates: GateStructure, start: Start) -> Iterator[Plan]:
    """Lend the plan for some gates to the caller alone, and keep it unless the run fails."""
    key = gates.key, start
    plan = _cache.take(key) or Plan(gates, start)
    yield plan
    _cache.put(key, plan)


def grows_from_blank(model: _core.TileModel) -> bool:
    """Whether passes can start on memory that has not been written. Only tile kernels can."""
    return model.tile_bits > 0
