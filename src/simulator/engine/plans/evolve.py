"""Running gates on a sharded state, and setting the amplitudes of some of its qubits."""

from collections.abc import Callable

import numpy as np

from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.events import Initialize
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import FLAGS, GateStructure
from simulator.engine.plans.executor import PlanExecutor, Progress, part_of
from simulator.engine.plans.planning import Start, grows_from_blank, planned
from simulator.engine.state.operators import apply_diagonal
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import scatter

_COPY_ZERO_TO_ONE = np.array([[1, 0], [1, 0]], np.complex128)


def initialize(state: ShardedState, step: Initialize) -> None:
    """Set the amplitudes of some qubits. Collective."""
    if state.blank or step.overwrites:
        scatter(state, step.amplitudes, step.qubits)
    else:
        copies = (Gate("matrix", (qubit,), table=_COPY_ZERO_TO_ONE) for qubit in step.qubits)
        evolve(state, GateSequence(copies))
        apply_diagonal(state, state, step.amplitudes, step.qubits)


def evolve(state: ShardedState, gates: GateSequence, angles: Angles | None = None) -> None:
    """Apply gates, with one row of `angles` or one for each state of the batch. Collective."""
    assert not gates.channels
    run_gates(state, gates, gates.values(angles))


def run_gates(
    state: ShardedState, structure: GateStructure, values: Matrix, progress: Progress | None = None
) -> None:
    """Apply gates, with one row of entries or one for each state of the batch. Collective."""
    if not len(structure):
        return
    if not state.bits:
        return apply_diagonal(state, state, values.prod(axis=1, keepdims=True), ())
    passed = _passing(state, structure)
    first = min(state.bookmark.steps_to_skip, len(structure))
    if first or not grows_from_blank(state.machine.backend.model(state.local_bits)):
        state.materialize()
    if first:
        passed(range(first))
    if first < len(structure):
        executor, share = PlanExecutor([state], values), 1 / len(structure)
        with planned(structure, Start.of(state), first) as plans:
            for plan in plans:
                executor.execute(
                    plan, part_of(progress, plan.span.start * share, len(plan.span) * share)
                )
                passed(plan.span)


def _passing(state: ShardedState, structure: GateStructure) -> Callable[[range], None]:
    """Return a function that moves a state's bookmark past some of the gates."""
    bookmark = state.bookmark
    if not bookmark.is_live:
        return lambda span: state.machine.poll()
    records, operands, *_ = structure.arrays()
    starts = np.append(0, records[:, :FLAGS].sum(axis=1).cumsum())

    def passed(span: range) -> None:
        bookmark.note(operands[starts[span.start] : starts[span.stop]].astype(np.int32))
        bookmark.advance(len(span), [state])

    return passed
