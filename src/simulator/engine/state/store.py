"""Where a rank keeps its shards of a state: the interface, and the store that is one array."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, cast

from simulator.backends.device_array import DeviceArray
from simulator.engine.machine.machine import Machine
from simulator.engine.state.actions import ShardAction, Swaps, Visit, single_visits
from simulator.engine.state.work import Work


class Stored(Protocol):
    """A state, as a visit sees it: the copies of its shards are added to its `work`."""

    store: "ShardStore"
    work: Work


class ShardStore(ABC):
    """A rank's 2 ** `host_bits` shards. An idle rank has a store too, with no memory.

    Making one is collective. `array` has all the rank's amplitudes, if they are in one place.
    """

    host_bits = 0
    array: DeviceArray | None = None

    @abstractmethod
    def like(self, machine: Machine, batch: int) -> "ShardStore":
        """Allocate another store with the same shards. Collective."""

    @abstractmethod
    def free(self) -> None:
        """Release the memory."""

    def resize(self, batch: int) -> bool:
        """Change the number of rows if the present memory allows, and return whether it did."""
        return False

    def mark_written(self) -> None:  # noqa: B027
        """Note that a blank state is about to be written. Pinned memory counts as used already."""

    @abstractmethod
    def clear(self) -> None:
        """Set all amplitudes to zero."""

    def discard(self) -> None:  # noqa: B027
        """Note that the present amplitudes will not be read again, which may spare their copies."""

    @abstractmethod
    def copy_out(self, target: DeviceArray, row: int, first: int) -> None:
        """Fill a device vector with an aligned stretch of a row, between two visits."""

    def visits(self, actions: Iterable[ShardAction], blank: bool) -> Iterable[Visit]:
        """Group a plan's actions into visits, drawing no further ahead than that needs."""
        return single_visits(actions)

    def visits_to_swap(self, swaps: Swaps) -> Iterable[Visit]:
        """Return the visits that trade local with host bits. All actions are `SwapLocal`."""
        assert not swaps
        return ()

    @abstractmethod
    def open(
        self, states: Sequence[Stored], visit: Visit, writes: bool | Sequence[bool]
    ) -> Iterator[list[DeviceArray]]:
        """Yield the visit's shards on the device, one of each state. All have stores like this."""


class ResidentStore(ShardStore):
    """One shard, which stays on the device. `twins` is as for `Machine.allocate`."""

    def __init__(
        self, machine: Machine, bits: int, rank_bits: int, batch: int, twins: int = 0
    ) -> None:
        self._machine, self._bits, self._rank_bits, self._rows = machine, bits, rank_bits, batch
        self.array = self._memory = machine.allocate(bits, rank_bits, batch, twins)

    def like(self, machine: Machine, batch: int) -> ShardStore:
        return ResidentStore(machine, self._bits, self._rank_bits, batch, twins=1)

    def free(self) -> None:
        self.array = self._memory = None

    def resize(self, batch: int) -> bool:
        # Peers know a split state's shards by their arrays, so those keep their size.
        if batch > self._rows or self._rank_bits:
            return False
        if self._memory is not None:
            self.array = self._memory[:batch]
        return True

    def mark_written(self) -> None:
        if self._memory is not None:
            self._machine.mark_written(self._memory)

    def clear(self) -> None:
        if self.array is not None:
            self._machine.backend.clear(self.array)

    def copy_out(self, target: DeviceArray, row: int, first: int) -> None:
        assert self.array is not None
        self._machine.backend.write(target, self.array[row, first : first + len(target)])

    def open(
        self, states: Sequence[Stored], visit: Visit, writes: bool | Sequence[bool]
    ) -> Iterator[list[DeviceArray]]:
        if self.array is not None and visit.shards:
            yield cast("list[DeviceArray]", [state.store.array for state in states])
