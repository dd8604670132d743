"""Running gates on a sharded state, and setting the amplitudes of some of its qubits."""

import numpy as np

from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.events import Initialize
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import GateStructure
from simulator.engine.plans.executor import PlanExecutor, Progress
from simulator.engine.plans.planning import Start, grows_from_blank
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
    if not grows_from_blank(state.machine.backend.model(state.local_bits)):
        state.materialize()
    PlanExecutor([state], values).execute(structure, Start.of(state), progress)
