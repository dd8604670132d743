"""The interface of a link: all that a transport may ask of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from simulator.backends.base import DeviceArray, Part, Selection


@dataclass(frozen=True)
class AllToAll:
    """An exchange among a group of ranks, as one of them sees it.

    `group` maps each rank to the value of the traded local bits that is bound for it. They come in
    rounds, this rank first, so that two partners list each other in the same place.
    """

    shard: DeviceArray
    address: int
    group: Mapping[int, int]
    within: Part
    # Whether every two ranks of the group map each other's memory. All of them know this alike.
    is_all_mapped: bool

    @property
    def traded(self) -> int:
        """The mask of the traded local bits."""
        return max(self.group.values())

    @property
    def count(self) -> int:
        """How many amplitudes go to each rank."""
        return self.shard.size >> (self.traded | self.within.mask).bit_count()

    def bound_for(self, rank: int) -> Selection:
        """Select the amplitudes that go to `rank`, and are replaced by those from it."""
        mask, value = self.within
        return Selection(self.address, self.traded | mask, self.group[rank] | value)


class Link(Protocol):
    """A way to trade amplitudes with some ranks of a group, each of which makes the same calls."""

    def start(self, exchange: AllToAll, partners: Sequence[int]) -> None:
        """Begin the trades. A link that is driven by the host also completes them here."""

    def finish(self, partners: Sequence[int]) -> None:
        """Return when the amplitudes have arrived, and no partner works on the shard any more."""
