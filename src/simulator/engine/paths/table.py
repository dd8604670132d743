"""The paths that advance together, as arrays with an entry for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Bits, Counts, Places


@dataclass
class PathTable:
    """Some paths, whose states are rows of one batch after steps that are still pending.

    Attributes:
        shares: The shots of each, or its probability if all paths are followed.
        owners: The row of the job that it belongs to, among those that run together.
        members: Its cursor, among the members of the basic block.
        sources: The row of the batch of states that it comes from.
        outcomes: Its outcomes, with that of serial s as bit s % 8 of column s // 8.
        settled: The values of the held qubits that are in a basis state, as a mask.
        picks: For each pending step, which of that step's variants it takes.
    """

    shares: NDArray[Any]
    owners: Places
    members: Places
    sources: Places
    outcomes: Bits
    settled: Counts
    picks: list[Places]

    @staticmethod
    def start(shares: NDArray[Any], owners: Places, sources: Places) -> "PathTable":
        zeros, outcomes = np.zeros(len(shares), np.int64), np.zeros((len(shares), 1), np.uint8)
        return PathTable(shares, owners, zeros, sources, outcomes, zeros, [])

    def __len__(self) -> int:
        return len(self.shares)

    def take(self, paths: Places, shares: NDArray[Any] | None = None) -> "PathTable":
        """Copy some paths, which may be listed many times if they get new `shares`."""
        return PathTable(
            self.shares[paths] if shares is None else shares,
            self.owners[paths],
            self.members[paths],
            self.sources[paths],
            self.outcomes.take(paths, axis=0),
            self.settled[paths],
            [picks[paths] for picks in self.picks],
        )

    def near_their_sources(self) -> "PathTable":
        """Reorder the paths so that as few states as possible have to be copied to their place."""
        if (count := len(self)) == 1 or (self.sources == np.arange(count)).all():
            return self
        places, firsts = np.unique(self.sources, return_index=True)
        stays = places < count
        order, is_placed = np.full(count, -1), np.zeros(count, bool)
        order[places[stays]], is_placed[firsts[stays]] = firsts[stays], True
        order[order < 0] = np.flatnonzero(~is_placed)
        return self.take(order)

    def flip(self, serial: int, where: NDArray[Any]) -> None:
        """Flip an outcome, which starts as 0, in the paths that have a 1."""
        if (lacking := serial // 8 + 1 - self.outcomes.shape[1]) > 0:
            more = np.zeros((len(self), lacking + self.outcomes.shape[1] // 4), np.uint8)
            self.outcomes = np.hstack([self.outcomes, more])
        self.outcomes[:, serial // 8] ^= where.astype(np.uint8) << serial % 8

    def read(self, serials: Sequence[int]) -> Bits:
        """Return some outcomes, (paths, serials)."""
        numbers = np.array(serials, np.intp)
        return np.asarray(self.outcomes[:, numbers >> 3] >> (numbers & 7).astype(np.uint8) & 1)
