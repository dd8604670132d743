"""Which frame of memory holds each page of a spilled state, and which pages are only zeros."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from simulator.backends.base import Bit
from simulator.engine.machine.spill import Spill
from simulator.engine.state.actions import Swaps
from simulator.engine.state.work import Work

# In the place of a frame, for a page of zeros.
UNWRITTEN = -1


class PageTable:
    """One rank's pages, by their row and by the index bits above a page's own.

    A page that has not been written stands for zeros, and is never copied. The table needs no
    amplitudes, so a `WorkCounter` uses it to count what a run would copy.
    """

    def __init__(self, spill: Spill) -> None:
        self.spill = spill
        self._per_shard = 1 << spill.local_bits - spill.page_bits
        self._frames = self._first_frames = _first_frames(spill, self._per_shard)
        self._written = np.zeros(self._frames.shape, bool)

    def discard(self) -> None:
        """Set all amplitudes to zero."""
        self._frames = self._first_frames
        self._written[:] = False

    def frames(self, pages: slice) -> NDArray[np.intp]:
        """Return the frames of some pages in each row, or UNWRITTEN."""
        return np.where(self._written[:, pages], self._frames[:, pages], UNWRITTEN)

    def load(self, shard: int, work: Work) -> NDArray[np.intp]:
        """Return the frames to fill a slot from, in order, and count those on the host."""
        frames = self.frames(self._pages_of(shard)).ravel()
        work.bytes_from_host += self._bytes_on_host(frames)
        return frames

    def store(self, shard: int, dead: int, work: Work) -> NDArray[np.intp]:
        """Return the frames to empty a slot into. Pages with a `dead` bit set become zeros."""
        starts = np.arange(self._per_shard) << self.spill.page_bits
        self._written[:, self._pages_of(shard)] = starts & dead == 0
        frames = self.frames(self._pages_of(shard)).ravel()
        work.bytes_to_host += self._bytes_on_host(frames)
        return frames

    def count_visit(self, shards: Iterable[int], dead: int, work: Work) -> None:
        """Count the copies of a visit that writes some shards, without making them."""
        for shard in shards:
            self.load(shard, work)
            self.store(shard, dead, work)

    def swap(self, swaps: Swaps) -> None:
        """Trade pairs of index bits that lie above the pages, which moves no amplitude."""
        order = np.arange(self._frames.shape[1])
        for pair in swaps:
            low, high = (bit - self.spill.page_bits for bit in pair)
            order ^= ((order >> low ^ order >> high) & 1) * (1 << low | 1 << high)
        self._frames, self._written = self._frames[:, order], self._written[:, order]

    def _pages_of(self, shard: int) -> slice:
        return slice(shard * self._per_shard, (shard + 1) * self._per_shard)

    def _bytes_on_host(self, frames: NDArray[np.intp]) -> int:
        return int(np.count_nonzero(frames >= self.spill.resident)) * self.spill.page_bytes


def lifted(spill: Spill, swaps: Swaps, dead: int = 0) -> tuple[Swaps, Swaps]:
    """Cut swaps of local with host bits into some within each shard, and some of whole pages.

    The former come both before and after the latter. They borrow the `dead` bits last, since those
    keep pages from being copied.
    """
    taken = {local for local, _ in swaps}
    above = [Bit(bit) for bit in range(spill.page_bits, spill.local_bits) if bit not in taken]
    spare = sorted(above, key=lambda bit: dead >> bit & 1)
    lifts = dict(zip(sorted(bit for bit in taken if bit < spill.page_bits), spare, strict=False))
    return list(lifts.items()), [(lifts.get(local, local), host) for local, host in swaps]


def _first_frames(spill: Spill, per_shard: int) -> NDArray[np.intp]:
    """Give the lowest frames to the first shard, which a circuit fills first, and scatter the rest.

    Whichever bits are traded later, each shard then has its share of the resident pages, and the
    link to the host has work while the passes run.
    """
    places = np.random.default_rng(0).random((spill.request.batch, per_shard << spill.host_bits))
    places[:, :per_shard] = np.arange(-per_shard, 0)
    return places.ravel().argsort(kind="stable").argsort().reshape(places.shape)
