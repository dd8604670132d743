"""Plans, made as they are needed and kept for the next run of the same gates."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from simulator import _core, caches
from simulator.circuit.gates.structure import FLAGS, GateStructure
from simulator.engine.state.actions import Action
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sharded import ShardedState
from simulator.errors import InputError
from simulator.stopwatch import Phase

MAX_QUBITS: int = _core.MAX_QUBITS

# The measured bytes of a plan: to begin with, for each gate, and for each entry of a gate's table.
_PLAN_BYTES, _GATE_BYTES, _TABLE_ENTRY_BYTES = 4096, 200, 24


class _SectionSize(NamedTuple):
    """The `passes` that a section may cost, or so many `amplitudes` if that is more.

    It has at most `gates_per_pass` for each of those, and `most_gates` in all.
    """

    passes: int
    amplitudes: float
    gates_per_pass: float
    most_gates: int


# A cut costs up to four passes. A GPU's section lasts seconds, less than saving its state does.
_CPU_SECTION, _GPU_SECTION = (
    _SectionSize(256, 3e8, 400, 1 << 18),
    _SectionSize(400, 3e11, 2000, 1 << 19),
)
# A cut takes a spilled state through host memory once more, which costs tens of passes.
_SPILLED_FACTOR = 16


def section_passes(on_gpu: bool, amplitudes: int) -> float:
    """Return the cost of a section on a rank's amplitudes, in passes."""
    size = _GPU_SECTION if on_gpu else _CPU_SECTION
    return max(size.passes, size.amplitudes / amplitudes)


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
    """The actions that carry out one section of some gates, which act on held qubits only.

    Iterating plans one action at a time, so that a GPU can work on one meanwhile.

    Attributes:
        span: The places of its gates. It ends where it has cost enough for a pause to be cheap.
    """

    def __init__(self, gates: GateStructure, start: Start, first: int = 0) -> None:
        self.start, self._actions = start, list[Action]()
        on_gpu = start.model.asynchronous or not start.model.tile_bits
        size = _GPU_SECTION if on_gpu else _CPU_SECTION
        passes = section_passes(on_gpu, 1 << start.local_bits + start.host_bits)
        passes *= _SPILLED_FACTOR if start.host_bits else 1
        most = min(size.most_gates, int(passes * size.gates_per_pass))
        records, operands, constants, patterns = gates.arrays()
        operands = operands[records[:first, :FLAGS].sum() :] if first else operands
        # The allowance runs out before the last of these, so that no ladder is cut.
        records = records[first : first + most + most // 4]
        operands = operands[: records[:, :FLAGS].sum()]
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
            allowance=(passes, passes / most),
        )
        self.span = range(first, first + self._planner.gates)

    def __iter__(self) -> Iterator[Action]:
        yield from self._actions
        while (action := self._next()) is not None:
            self._actions.append(action)
            yield action

    def exit_map(self) -> QubitMap:
        """Return the qubit map after the last action. The plan must have been iterated in full."""
        return self.start.qubit_map.moved_to(self._planner.exit_positions())

    def _next(self) -> Action | None:
        with Phase.PLANNING:
            return self._planner.next()


# However long a circuit is, there is room for its plans and its adjoint's.
_plans = caches.Cache[tuple[bytes, Start, int], list[Plan]](oversized=2)
forget_plans = _plans.clear


@contextmanager
def planned(gates: GateStructure, start: Start, first: int = 0) -> Iterator[Iterator[Plan]]:
    """Lend the plans of some gates from the `first` on, and keep them unless the run fails.

    Each has to be iterated in full before the next is drawn.
    """
    key = gates.key, start, first
    plans = _plans.take(key) or []

    def sections() -> Iterator[Plan]:
        yield from [*plans]
        while not plans or plans[-1].span.stop < len(gates):
            with Phase.PLANNING:
                if plans:
                    after = start._replace(qubit_map=plans[-1].exit_map(), blank=False)
                    plans.append(Plan(gates, after, plans[-1].span.stop))
                else:
                    plans.append(Plan(gates, start, first))
            yield plans[-1]

    yield sections()
    size = _PLAN_BYTES + _GATE_BYTES * len(gates) + _TABLE_ENTRY_BYTES * gates.entries
    _plans.put(key, plans, size)


def require_plannable(qubits: int) -> None:
    if qubits > MAX_QUBITS:
        raise InputError(
            f"the circuit has {qubits} qubits, but plans are for at most {MAX_QUBITS}."
        )


def grows_from_blank(model: _core.TileModel) -> bool:
    """Whether passes can start on memory that has not been written. Only tile kernels can."""
    return model.tile_bits > 0
