"""The paths that advance together, as arrays with an entry for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.intp]
Counts = NDArray[np.int64]
Bits = NDArray[np.uint8]


@dataclass
class Rows:
    """Some paths, whose states are rows of one batch after steps that are still pending.

    Attributes:
        shares: The shots of each, or its probability if all paths are followed.
        members: Its cursor, among the members of the block.
        sources: The row of the batch that it comes from.
        outcomes: Its outcomes, with that of serial s as bit s % 8 of column s // 8.
        settled: The values of the held qubits that are in a basis state, as a mask.
        picks: For each pending step, which of that step's variants it takes.
    """

    shares: NDArray[Any]
    members: Places
    sources: Places
    outcomes: Bits
    settled: NDArray[np.int64]
    picks: list[Places]

    @staticmethod
    def one(shots: int | None) -> "Rows":
        zero, share = np.zeros(1, np.intp), np.array([1.0 if shots is None else shots])
        return Rows(share, zero, zero, np.zeros((1, 1), np.uint8), np.zeros(1, np.int64), [])

    def __len__(self) -> int:
        return len(self.shares)

    def take(self, rows: Places, shares: NDArray[Any] | None = None) -> "Rows":
        """Copies of some rows, which may be listed many times if they get new `shares`."""
        return Rows(
            self.shares[rows] if shares is None else shares,
            self.members[rows],
            self.sources[rows],
            self.outcomes.take(rows, axis=0),
            self.settled[rows],
            [picks[rows] for picks in self.picks],
        )

    def near_their_sources(self) -> "Rows":
        """The same rows, reordered so that as few as possible have to be copied to their place."""
        if (count := len(self)) == 1:
            return self
        places, firsts = np.unique(self.sources, return_index=True)
        stays = places < count
        order, is_placed = np.full(count, -1), np.zeros(count, bool)
        order[places[stays]], is_placed[firsts[stays]] = firsts[stays], True
        order[order < 0] = np.flatnonzero(~is_placed)
        return self.take(order)

    def flip(self, serial: int, where: NDArray[Any]) -> None:
        """Flip an outcome, which starts as 0, in the rows that have a 1."""
        if (lacking := serial // 8 + 1 - self.outcomes.shape[1]) > 0:
            more = np.zeros((len(self), lacking + self.outcomes.shape[1] // 4), np.uint8)
            self.outcomes = np.hstack([self.outcomes, more])
        self.outcomes[:, serial // 8] ^= where.astype(np.uint8) << serial % 8

    def read(self, serials: Sequence[int]) -> Bits:
        """Some outcomes, (rows, serials)."""
        numbers = np.array(serials, np.intp)
        return np.asarray(self.outcomes[:, numbers >> 3] >> (numbers & 7).astype(np.uint8) & 1)


def distinct_rows(table: NDArray[Any]) -> tuple[Places, Places]:
    """A place of each distinct row of whole numbers from 0, and which of those each row is."""
    widths = [int(most).bit_length() for most in table.max(axis=0, initial=0)]
    if sum(widths) < 64:
        keys = table @ (1 << np.cumsum([0, *widths])[:-1])
    else:
        keys = np.ascontiguousarray(table).view(f"V{table[0].nbytes}").ravel()
    _, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, owners
