"""Bringing the shards of spilled states to the device in turn, and taking them back.

While kernels work on one slot, the other is emptied on one stream and filled on another, a part
behind. Between two visits no copy is under way that the kernels' stream does not wait for.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.backends.base import Backend, DeviceArray, Event
from simulator.engine.machine.frames import Frames, Slots
from simulator.engine.state.paged.page_table import UNWRITTEN, PageTable
from simulator.engine.state.work import Work

# A slot passes from the stream that empties it to the one that fills it in parts. A smaller part
# would not be worth its event.
_MOST_PARTS, _LEAST_PART_BYTES = 16, 1 << 18


class PagedShards(NamedTuple):
    """One rank's shards of a state."""

    table: PageTable
    frames: Frames
    slots: Slots

    def copy_out(self, target: int, row: int, first: int, count: int) -> None:
        """Copy an aligned stretch of a row to an address on the device, between two visits."""
        bits, item_bytes = self.table.spill.page_bits, self.table.spill.request.dtype.itemsize
        frames = self.table.frames(slice(first >> bits, (first + count - 1 >> bits) + 1))[row]
        size, within = min(count, 1 << bits) * item_bytes, first % (1 << bits) * item_bytes
        sources = (self.frames.addresses[frames] + within) * (frames != UNWRITTEN)
        self.slots.kernels.copy(
            [*range(target, target + count * item_bytes, size)], sources.tolist(), size
        )


class Use(NamedTuple):
    """A state's part in a visit. Its shards are taken back only if they are `written`."""

    shards: PagedShards
    written: bool
    work: Work


def visit(
    backend: Backend, uses: Sequence[Use], numbers: Sequence[int], dead: int
) -> Iterator[list[DeviceArray]]:
    """Yield the shards of each number, one of each state, for work on the kernels' stream.

    Afterwards amplitudes with a local bit of `dead` set are not needed.
    """
    streams = uses[0].shards.slots
    start = streams.kernels.mark()
    depth = min(2, len(streams.arrays) // len(uses))
    slots = [_Slot(backend, uses[0].shards, array, start) for array in streams.arrays]
    sets = [slots[turn * len(uses) : (turn + 1) * len(uses)] for turn in range(depth)]

    def fill(turn: int) -> None:
        for slot, use in zip(sets[turn % depth], uses, strict=True):
            slot.fill(use.shards, use.shards.table.load(numbers[turn], use.work))

    try:
        for turn, number in enumerate(numbers):
            for ahead in range(turn + depth - 1 if turn else 0, min(turn + depth, len(numbers))):
                fill(ahead)
            yield [slot.lend() for slot in sets[turn % depth]]
            for slot, use in zip(sets[turn % depth], uses, strict=True):
                slot.take_back()
                if use.written:
                    slot.empty(use.shards, use.shards.table.store(number, dead, use.work))
    finally:
        for stream in (streams.up, streams.down):
            streams.kernels.wait_for(stream.mark())


class _Slot:
    """A slot during one visit, with the events that each stream has to wait for."""

    def __init__(
        self, backend: Backend, shards: PagedShards, array: DeviceArray, start: Event
    ) -> None:
        self._streams, self._array, self._size = shards.slots, array, shards.table.spill.page_bytes
        self._pages = backend.address(array) + np.arange(0, array.nbytes, self._size)
        count = max(1, min(_MOST_PARTS, array.nbytes // _LEAST_PART_BYTES))
        ends = [len(self._pages) * part // count for part in range(count + 1)]
        self._parts = [slice(*span) for span in pairwise(ends)]
        self._filled = self._used = start
        self._vacated = [start] * count

    def fill(self, shards: PagedShards, frames: NDArray[np.intp]) -> None:
        up, sources = self._streams.up, shards.frames.addresses[frames] * (frames != UNWRITTEN)
        for part, vacated in zip(self._parts, self._vacated, strict=True):
            up.wait_for(vacated)
            up.copy(self._pages[part].tolist(), sources[part].tolist(), self._size)
        self._filled = up.mark()

    def lend(self) -> DeviceArray:
        self._streams.kernels.wait_for(self._filled)
        return self._array

    def take_back(self) -> None:
        self._used = self._streams.kernels.mark()
        self._vacated = [self._used] * len(self._parts)

    def empty(self, shards: PagedShards, frames: NDArray[np.intp]) -> None:
        down, targets = self._streams.down, shards.frames.addresses[frames]
        down.wait_for(self._used)
        for number, part in enumerate(self._parts):
            kept = frames[part] != UNWRITTEN
            down.copy(targets[part][kept].tolist(), self._pages[part][kept].tolist(), self._size)
            self._vacated[number] = down.mark()
