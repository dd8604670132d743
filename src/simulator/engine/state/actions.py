"""The actions of a plan as a rank carries them out, in visits to its shards."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from simulator import _core
from simulator.backends.base import Bit
from simulator.engine.state.work import Work

Swaps: TypeAlias = Sequence[tuple[Bit, Bit]]

# What the planner gives.
Action: TypeAlias = (
    _core.Pass | _core.Exchange | _core.Split | _core.Fill | _core.WideGate | _core.RotationPass
)


class Overlap(NamedTuple):
    """An exchange, and passes that run on each part of it. They leave the `part_bits` alone."""

    exchange: _core.Exchange
    passes: list[_core.Pass]
    part_bits: list[int]


class Send(NamedTuple):
    """The part of an exchange that goes to other ranks."""

    swaps: Swaps


class KeepOwn(NamedTuple):
    """The part of a split that is between ranks."""

    swaps: Swaps
    dead: int


class SwapLocal(NamedTuple):
    """A trade of pairs of bits within each shard."""

    swaps: Swaps


ShardAction: TypeAlias = Action | Overlap | Send | KeepOwn | SwapLocal
_PASSES = _core.Pass, _core.RotationPass


class Visit(NamedTuple):
    """Actions that run on each of some `shards` in turn, by their numbers within the rank.

    They leave the `dead` local bits in |0>. Afterwards the store makes the `page_swaps`.
    """

    actions: Sequence[ShardAction]
    shards: Sequence[int] = (0,)
    dead: int = 0
    page_swaps: Swaps = ()

    def add_to(self, work: Work, bytes_per_shard: int, states: int = 1) -> None:
        """Count its passes and exchanges. An adjoint pass takes both `states` at once."""
        nbytes = bytes_per_shard * len(self.shards)
        for action in self.actions:
            if isinstance(action, _PASSES):
                work.passes += 1
            elif isinstance(action, _core.Exchange | Send):
                for _ in range(states):
                    work.add_exchange(nbytes, len(action.swaps))
            elif isinstance(action, Overlap):
                work.add_exchange(nbytes, len(action.exchange.swaps))
                work.passes += len(action.passes)
            elif isinstance(action, _core.WideGate):
                work.passes += states


def single_visits(actions: Iterable[ShardAction]) -> Iterator[Visit]:
    """Give each action a visit to a rank's only shard, so that it runs as soon as it is planned."""
    return (Visit((action,)) for action in actions)
