"""The classical bits of every shot, kept as basis indices until they are asked for."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.events import Finish
from simulator.circuit.masks import mask_of
from simulator.engine.machine.budget import require_own_host
from simulator.engine.paths.branching import PathRecord
from simulator.engine.readout.base import Shots

Indices = NDArray[np.uint64]
# One row per shot. Classical bit b is bit b % 64 of column b // 64.
Words = NDArray[np.uint64]

# The most that making a sample, and a key of the counts, holds at once for each classical bit.
_SAMPLE_BYTES, _KEY_BYTES = 1.25, 5.25


class Outcomes:
    """One row's shots, which come in the order of their paths. `seed` shuffles them."""

    def __init__(
        self,
        register_sizes: Sequence[int],
        paths: Sequence[PathRecord],
        shots: Shots | None,
        seed: Sequence[int],
    ) -> None:
        self._sizes = register_sizes
        self._bits = sum(register_sizes)
        self._columns = max(1, -(-self._bits // 64))
        self._seed = seed
        self._places = {qubit: place for place, qubit in enumerate(shots.qubits if shots else ())}
        self._paths: list[tuple[Finish, Indices]] = []
        if shots:
            ends = list(itertools.accumulate(path.shots or 0 for path in paths))
            parts = np.split(shots.indices, ends[:-1])
            self._paths = [(path.finish, part) for path, part in zip(paths, parts, strict=True)]

    def samples(self) -> NDArray[np.uint8]:
        """A row per shot, in random order, and a column per classical bit."""
        self._require_room(sum(len(part) for _, part in self._paths), "samples", _SAMPLE_BYTES)
        words = self._join([self._pack(finish, indices) for finish, indices in self._paths])
        if len(self._paths) > 1:
            words = words[np.random.default_rng(self._seed).permutation(len(words))]
        return self._unpack(words)

    def counts(self) -> dict[str, int]:
        """The shots of each outcome that occurred, in the order of the keys."""
        if not self._paths:
            return {}
        found = []
        for finish, indices in self._paths:
            read = np.uint64(mask_of(set(self._measured(finish).values())))
            found.append((finish, *np.unique(indices & read, return_counts=True)))
        self._require_room(sum(len(tally) for *_, tally in found), "outcomes", _KEY_BYTES)
        words = self._join([self._pack(finish, distinct) for finish, distinct, _ in found])
        order = np.lexsort(words.T)
        words = words[order]
        firsts = np.flatnonzero(np.r_[True, (words[1:] != words[:-1]).any(axis=1)])
        totals = np.add.reduceat(np.concatenate([tally for *_, tally in found])[order], firsts)
        return dict(zip(self._keys(words[firsts]), totals.tolist(), strict=True))

    def _require_room(self, rows: int, what: str, bytes_per_bit: float) -> None:
        size = int(rows * self._bits * bytes_per_bit)
        require_own_host(size, f"listing {rows:,} {what} of {self._bits:,} classical bits")

    def _measured(self, finish: Finish) -> dict[int, int]:
        """The bit of a shot's index for each classical bit that is read from a held qubit."""
        places = self._places
        return {bit: places[qubit] for bit, qubit in finish.measured.items() if qubit in places}

    def _pack(self, finish: Finish, indices: Indices) -> Words:
        known = np.zeros(64 * self._columns, np.uint8)
        known[: self._bits] = finish.bits
        known[list(finish.measured)] = 0
        words = np.tile(np.packbits(known, bitorder="little").view("<u8"), (len(indices), 1))
        # Qubits that move by the same distance move together: usually that is all of them.
        moves: defaultdict[tuple[int, int], int] = defaultdict(int)
        for bit, place in self._measured(finish).items():
            moves[bit // 64, bit % 64 - place] |= 1 << place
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
