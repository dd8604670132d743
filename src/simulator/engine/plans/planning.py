"""Plans, made as they are needed and kept for the next run of the same gates."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from simulator import _core, caches
from simulator.circuit.gates.structure import GateStructure
from simulator.engine.state.actions import Action
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sharded import ShardedState
from simulator.errors import InputError

MAX_QUBITS: int = _core.MAX_QUBITS

# The measured bytes of a plan: to begin with, for each gate, and for each entry of a gate's table.
_PLAN_BYTES, _GATE_BYTES, _TABLE_ENTRY_BYTES = 4096, 200, 24


class Start(NamedTuple):
    """A plan's inputs other than its gates: the cost model and the state's shape.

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
        self.nbytes = _PLAN_BYTES + _GATE_BYTES * len(gates) + _TABLE_ENTRY_BYTES * gates.entries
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
        """Return the qubit map after the last action. The plan must have been iterated in full."""
        return self._entry_map.moved_to(self._planner.exit_positions())


# However long a circuit is, there is room for its plan and its adjoint's.
_plans = caches.Cache[tuple[bytes, Start], Plan](oversized=2)
forget_plans = _plans.clear


@contextmanager
def planned(gates: GateStructure, start: Start) -> Iterator[Plan]:
    """Lend the plan for some gates to the caller alone, and keep it unless the run fails."""
    key = gates.key, start
    plan = _plans.take(key) or Plan(gates, start)
    yield plan
    _plans.put(key, plan, plan.nbytes)


def require_plannable(qubits: int) -> None:
    if qubits > MAX_QUBITS:
        raise InputError(
            f"the circuit has {qubits} qubits, but plans are for at most {MAX_QUBITS}."
        )


def grows_from_blank(model: _core.TileModel) -> bool:
    """Whether passes can start on memory that has not been written. Only tile kernels can."""
    return model.tile_bits > 0
