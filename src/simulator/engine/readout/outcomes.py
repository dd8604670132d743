"""The classical bits of every shot, kept as basis indices until they are asked for."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.events import Finish

Indices = NDArray[np.uint64]
# One row per shot. Classical bit b is bit b % 64 of column b // 64.
Words = NDArray[np.uint64]


class Outcomes:
    def __init__(self, register_sizes: Sequence[int], rng: np.random.Generator) -> None:
        self._sizes = register_sizes
        self._bits = sum(register_sizes)
        self._columns = max(1, -(-self._bits // 64))
        self._rng = rng
        self._paths: list[tuple[Finish, Indices]] = []

    def add(self, finish: Finish, indices: Indices) -> None:
        """Record a path, with the basis state that each of its shots ended in."""
        self._paths.append((finish, indices))

    def samples(self) -> NDArray[np.uint8]:
        """A row per shot, in random order, and a column per classical bit."""
        words = self._join([self._pack(finish, indices) for finish, indices in self._paths])
        if len(self._paths) > 1:
            words = words[self._rng.permutation(len(words))]
        return self._unpack(words)

    def counts(self) -> dict[str, int]:
        """The shots of each outcome that occurred, in the order of the keys."""
        if not self._paths:
            return {}
        rows, tallies = [], []
        for finish, indices in self._paths:
            read = np.uint64(sum(1 << qubit for qubit in set(finish.measured.values())))
            distinct, tally = np.unique(indices & read, return_counts=True)
            rows.append(self._pack(finish, distinct))
            tallies.append(tally)
        words = self._join(rows)
        order = np.lexsort(words.T)
        words = words[order]
        firsts = np.flatnonzero(np.r_[True, (words[1:] != words[:-1]).any(axis=1)])
        totals = np.add.reduceat(np.concatenate(tallies)[order], firsts)
        return dict(zip(self._keys(words[firsts]), totals.tolist(), strict=True))

    def _pack(self, finish: Finish, indices: Indices) -> Words:
        known = np.zeros(64 * self._columns, np.uint8)
        known[: self._bits] = finish.bits
        known[list(finish.measured)] = 0
        words = np.tile(np.packbits(known, bitorder="little").view("<u8"), (len(indices), 1))
        # Qubits that move by the same distance move together: usually that is all of them.
        moves: defaultdict[tuple[int, int], int] = defaultdict(int)
        for bit, qubit in finish.measured.items():
            moves[bit // 64, bit % 64 - qubit] |= 1 << qubit
        for (column, distance), mask in moves.items():
            moved = indices & np.uint64(mask)
            shift = np.left_shift if distance > 0 else np.right_shift
            words[:, column] |= shift(moved, np.uint64(abs(distance)), out=moved)
        return words

    def _join(self, parts: list[Words]) -> Words:
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([np.empty((0, self._columns), np.uint64), *parts])

    def _unpack(self, words: Words) -> NDArray[np.uint8]:
        narrow = words.astype(np.min_scalar_type((1 << min(self._bits, 64)) - 1), copy=False)
        # Unpacking all rows as one takes a third of the time that `axis=1` does.
        bits = np.unpackbits(narrow.view(np.uint8), bitorder="little")
        return bits.reshape(len(words), 8 * narrow.itemsize * self._columns)[:, : self._bits]

    def _keys(self, words: Words) -> list[str]:
        """Bit 0 rightmost, and a space between registers."""
        digits = self._unpack(words) + np.uint8(ord("0"))
        gaps = list(itertools.accumulate(self._sizes[:-1]))
        separators = [ord("\n")] + [ord(" ")] * len(gaps)
        lines = np.insert(digits, [0, *gaps], separators, axis=1)[:, ::-1]
        return lines.tobytes().decode().splitlines()
