"""The interface of a link: all that a transport may ask of one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from simulator.backends.base import DeviceArray, Part, Selection


@dataclass(frozen=True)
class Exchange(ABC):
    """Trades in place with some partners, as one rank sees them.

    What a partner trades with this rank is this rank's own `bound_for`, at that partner's address.
    """

    shard: DeviceArray
    address: int

    @property
    @abstractmethod
    def rounds(self) -> Sequence[int | None]:
        """The partner in each round, if any. Two partners list each other in the same place."""

    @abstractmethod
    def count_for(self, rank: int) -> int:
        """Return how many amplitudes go to `rank`, and come from it."""

    @abstractmethod
    def bound_for(self, rank: int) -> Selection:
        """Select the amplitudes that go to `rank`, and are replaced by those from it."""


@dataclass(frozen=True)
class AllToAll(Exchange):
    """An exchange of index bits among a group of ranks.

    `group` maps each rank to the value of the traded local bits that is bound for it. They come in
    rounds, this rank first.
    """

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

    @property
    def rounds(self) -> Sequence[int | None]:
        return list(self.group)[1:]

    def count_for(self, rank: int) -> int:
        return self.count

    def bound_for(self, rank: int) -> Selection:
        mask, value = self.within
        return Selection(self.address, self.traded | mask, self.group[rank] | value)


@dataclass(frozen=True)
class RunSwap(Exchange):
    """An exchange of contiguous runs: with rank r, `counts[r]` amplitudes from r * `stride` on."""

    partners: Sequence[int | None]
    counts: Mapping[int, int]
    stride: int

    @property
    def rounds(self) -> Sequence[int | None]:
        return self.partners

    def count_for(self, rank: int) -> int:
        return self.counts[rank]

    def bound_for(self, rank: int) -> Selection:
        return Selection(self.address, first=rank * self.stride)


class Link(Protocol):
    """A way to trade amplitudes with some ranks of a group, each of which makes the same calls."""

    def start(self, exchange: Exchange, partners: Sequence[int]) -> None:
        """Begin the trades. A link that is driven by the host also completes them here."""

    def finish(self, partners: Sequence[int]) -> None:
        """Return when the amplitudes have arrived, and no partner works on the shard any more."""
