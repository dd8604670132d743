"""Reading a finished state with a readout that was not declared before it was allocated."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from simulator.engine.readout.base import Readout
from simulator.engine.representations.base import Representation
from simulator.engine.state.initial import FromState
from simulator.engine.state.sharded import ShardedState

Kind = TypeVar("Kind", bound=Representation)


@contextmanager
def widened(whole: Kind, readout: Readout) -> Iterator[Kind]:
    """Yield the state, or a copy if the readout needs more qubits or other shards. Collective."""
    state = whole.storage
    suits = readout.held.issubset(state.held) and readout.widest <= state.local_bits
    if suits and not state.should_spill_for(readout.scratch):
        yield whole
        return
    held, widest = FromState(0, False, state).fitted(readout.held, readout.widest)
    copies = 1 + readout.scratch
    with closing(ShardedState(state.machine, state.qubits, 1, widest, held, copies)) as wider:
        wider.assign(state)
        yield type(whole)(wider)
