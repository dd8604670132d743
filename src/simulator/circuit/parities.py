"""Parities of classical bits, such as the detectors of an error-correcting code."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.circuit.arrays import Counts

# One row per shot. Classical bit b is bit b % 64 of column b // 64.
Words = NDArray[np.uint64]


@dataclass(frozen=True)
class Parities:
    """For each entry, the XOR of some classical `bits` and of its constant, which is 0 or 1.

    The bits after a shot's last word stand for the earlier entries.
    """

    bits: tuple[tuple[int, ...], ...] = ()
    constants: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.bits)

    def take(self, indices: Iterable[int]) -> "Parities":
        kept = [*indices]
        return Parities(tuple(self.bits[n] for n in kept), tuple(self.constants[n] for n in kept))

    def of(self, words: Words) -> Words:
        """Compute them for each shot, packed as its classical bits are."""
        return _core.parities(words, *self._arrays())

    def unpacked(self, words: Words) -> NDArray[np.bool_]:
        """Compute them for each shot, with a column for each."""
        return _core.unpacked_parities(words, *self._arrays())

    def _arrays(self) -> tuple[Counts, Counts, Counts]:
        bits = np.fromiter(chain.from_iterable(self.bits), np.int64)
        return np.cumsum([0, *map(len, self.bits)]), bits, np.array(self.constants, np.int64)
