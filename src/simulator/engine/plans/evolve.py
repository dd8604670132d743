"""Running gates on a sharded state, and setting the amplitudes of some of its qubits."""

import numpy as np

from simulator.circuit.events import Apply, Initialize
from simulator.circuit.gate import Gate
from simulator.circuit.gate_table import Angles
from simulator.circuit.sequence import GateSequence
from simulator.engine.plans.follower import Follower, Progress
from simulator.engine.plans.planning import Start, grows_from_blank
from simulator.engine.state.operators import apply_diagonal
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import scatter

_COPY_ZERO_TO_ONE = np.array([[1, 0], [1, 0]], np.complex128)


def carry_out(
    state: ShardedState, step: Apply | Initialize, progress: Progress | None = None
) -> None:
    """Do what a program asks for between its collapses. Collective."""
    if isinstance(step, Apply):
        evolve(state, step.gates, step.angles, progress)
    elif state.blank or step.overwrites:
        scatter(state, step.amplitudes, step.qubits)
    else:
        copies = (Gate("matrix", (qubit,), table=_COPY_ZERO_TO_ONE) for qubit in step.qubits)
        evolve(state, GateSequence(copies))
        apply_diagonal(state, state, step.amplitudes, step.qubits)


def evolve(
    state: ShardedState,
    gates: GateSequence,
    angles: Angles | None = None,
    progress: Progress | None = None,
) -> None:
    """Apply gates, with one row of `angles` or one for each state of the batch. Collective."""
    if not len(gates):
        return
    values = gates.values(angles)
    if not state.bits:
        return apply_diagonal(state, state, values.prod(axis=1, keepdims=True), ())
    if not grows_from_blank(state.machine.backend.model(state.local_bits)):
        state.materialize()
    follower = Follower([state], values, state.work, state.shard_bytes)
    follower.follow(gates, Start.of(state), progress)
