"""Reading a finished state with a readout that was not declared before it was allocated."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from simulator.engine.readout.base import Readout
from simulator.engine.state.initial import FromState
from simulator.engine.state.sharded import ShardedState


@contextmanager
def widened(state: ShardedState, readout: Readout) -> Iterator[ShardedState]:
    """The state, or a copy of it if the readout needs more qubits or other shards. Collective."""
    suits = readout.held.issubset(state.held) and readout.widest <= state.local_bits
    if suits and not state.should_spill_for(readout.scratch):
        yield state
        return
    held, widest = FromState(0, False, state).fitted(readout.held, readout.widest)
    copies = 1 + readout.scratch
    with closing(ShardedState(state.machine, state.qubits, 1, widest, held, copies)) as wider:
        wider.assign(state)
        yield wider
