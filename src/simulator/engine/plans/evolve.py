"""Running gates on a sharded state."""

from simulator.circuit.gate_table import Angles
from simulator.circuit.sequence import GateSequence
from simulator.engine.plans.follower import Follower, Progress
from simulator.engine.plans.planning import Start, grows_from_blank
from simulator.engine.state.operators import apply_diagonal
from simulator.engine.state.sharded import ShardedState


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
