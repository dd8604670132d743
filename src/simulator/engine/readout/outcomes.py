"""The classical bits of every shot, kept as basis indices until they are asked for."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Places, distinct_rows
from simulator.circuit.events import Finish
from simulator.circuit.masks import mask_of
from simulator.circuit.noise.confusion import Confusion, confused
from simulator.circuit.parities import Words
from simulator.engine.machine.budget import require_own_host
from simulator.engine.paths.records import PathRecords, count_paths
from simulator.engine.readout.base import SampledBits

Indices = NDArray[np.uint64]

# The most that making a sample, and a key of the counts, holds at once for each classical bit.
_WORD_BYTES, _SAMPLE_BYTES, _KEY_BYTES = 0.25, 1.25, 5.25


class Outcomes:
    """One row's shots, which come sorted by their paths. `seed` shuffles and misreads them."""

    # The bits of shots that came one by one, in place of paths.
    _words: Words | None = None

    def __init__(
        self,
        register_sizes: Sequence[int],
        paths: Sequence[PathRecords],
        shots: SampledBits | None,
        seed: Sequence[int],
    ) -> None:
        self._sizes = register_sizes
        self._bits = sum(register_sizes)
        self._columns = max(1, -(-self._bits // 64))
        self._seed = seed
        self._places = {qubit: place for place, qubit in enumerate(shots.qubits if shots else ())}
        self._paths: list[tuple[PathRecords, Indices]] = []
        if paths and paths[0].are_shots:
            self._words = paths[0].packed.view(np.uint64)
        elif shots:
            ends = list(itertools.accumulate(int(own.shares.sum()) for own in paths))
            spans = zip(paths, [0, *ends], ends, strict=False)
            self._paths = [(own, shots.indices[first:end]) for own, first, end in spans]

    def samples(self) -> NDArray[np.uint8]:
        """Return a row per shot, in random order, and a column per classical bit."""
        self._require_room(self._shots, "samples", _SAMPLE_BYTES)
        return self._unpack(self.words())

    def words(self) -> Words:
        """Return the rows of `samples`, packed."""
        if self._words is not None:
            return self._words
        self._require_room(self._shots, "packed samples", _WORD_BYTES)
        rng = np.random.default_rng(self._seed)
        words = self._join([self._of_each_shot(*part, rng) for part in self._paths])
        if count_paths([paths for paths, _ in self._paths]) > 1:
            words = words[rng.permutation(len(words))]
        return words

    def keeping(self, shots: NDArray[np.bool_]) -> "Outcomes":
        """Return only the shots that a mask over the rows of `words` has."""
        kept = self.words() if shots.all() else self.words()[shots]
        return self._of_words(kept)

    def confused(self, confusions: Sequence[Confusion]) -> "Outcomes":
        """Return the shots with these errors drawn."""
        rng = np.random.default_rng([*self._seed, 1])
        return self._of_words(confused(self.words(), confusions, rng))

    def _of_words(self, words: Words) -> "Outcomes":
        return Outcomes(self._sizes, [PathRecords.of_shots(words, self._bits)], None, self._seed)

    def counts(self) -> dict[str, int]:
        """Count the shots of each outcome that occurred, in the order of the keys."""
        words, totals = self._distinct()
        keys = keys_of(self._unpack(words), [*itertools.accumulate(self._sizes[:-1])])
        return dict(zip(keys, totals, strict=True))

    def counts_by_number(self) -> dict[int, int]:
        """Count them by the number whose lowest bit is classical bit 0."""
        words, totals = self._distinct()
        numbers = (int.from_bytes(word, "little") for word in map(bytes, words))
        return dict(zip(numbers, totals, strict=True))

    @property
    def _shots(self) -> int:
        if self._words is not None:
            return len(self._words)
        return sum(len(part) for _, part in self._paths)

    def _distinct(self) -> tuple[Words, list[int]]:
        if not self._shots:
            return self._join([]), []
        if self._words is not None:
            words, totals = _totals(self._words, np.ones(len(self._words), np.int64))
            self._require_room(len(words), "outcomes", _KEY_BYTES)
            return words, totals
        tallied = [self._tallied(*part) for part in self._paths]
        self._require_room(sum(len(tally) for *_, tally in tallied), "outcomes", _KEY_BYTES)
        parts = [self._pack(paths, owners, indices) for paths, owners, indices, _ in tallied]
        if any(paths.finish.readout_errors for paths, _ in self._paths):
            rng = np.random.default_rng(self._seed)
            for (paths, _), words in zip(self._paths, parts, strict=True):
                self._misread(paths.finish, words, rng)
        return _totals(self._join(parts), np.concatenate([tally for *_, tally in tallied]))

    def _require_room(self, rows: int, what: str, bytes_per_bit: float) -> None:
        size = int(rows * self._bits * bytes_per_bit)
        require_own_host(size, f"listing {rows:,} {what} of {self._bits:,} classical bits")

    def _measured(self, finish: Finish) -> dict[int, int]:
        """Map each classical bit that is read from a held qubit to its bit of a shot's index."""
        places = self._places
        return {bit: places[qubit] for bit, qubit in finish.measured.items() if qubit in places}

    def _tallied(
        self, paths: PathRecords, indices: Indices
    ) -> tuple[PathRecords, Places, Indices, NDArray[np.int64]]:
        """Return some shots' owners, indices and numbers, which are 1 under readout errors."""
        indices = indices & np.uint64(mask_of(set(self._measured(paths.finish).values())))
        if paths.finish.readout_errors:
            return paths, _owners(paths), indices, np.ones(len(indices), np.int64)
        if len(paths.packed) == 1:
            distinct, tally = np.unique(indices, return_counts=True)
            return paths, np.zeros(len(tally), np.intp), distinct, tally
        owners = _owners(paths)
        firsts, kinds = distinct_rows(np.column_stack([owners, indices.view(np.int64)]))
        return paths, owners[firsts], indices[firsts], np.bincount(kinds)

    def _of_each_shot(
        self, paths: PathRecords, indices: Indices, rng: np.random.Generator
    ) -> Words:
        return self._misread(paths.finish, self._pack(paths, _owners(paths), indices), rng)

    @staticmethod
    def _misread(finish: Finish, words: Words, rng: np.random.Generator) -> Words:
        """Draw the readout errors in place. Bits that copy one outcome share its error."""
        bits_of: defaultdict[int, list[int]] = defaultdict(list)
        for bit, serial in finish.serials.items() if finish.readout_errors else ():
            bits_of[serial] += [bit] * (serial in finish.readout_errors)
        for serial, bits in bits_of.items():
            if bits:
                true = words[:, bits[0] // 64] >> np.uint64(bits[0] % 64) & np.uint64(1)
                chances = np.array(finish.readout_errors[serial])[true ^ finish.bits[bits[0]]]
                flips = (rng.random(len(words)) < chances).astype(np.uint64)
            for bit in bits:
                words[:, bit // 64] ^= flips << np.uint64(bit % 64)
        return words

    def _pack(self, paths: PathRecords, owners: Places, indices: Indices) -> Words:
        finish, known = paths.finish, np.zeros((len(paths.packed), 8 * self._columns), np.uint8)
        known[:, : paths.packed.shape[1]] = paths.packed
        words: Words = known.view("<u8").take(owners, axis=0)
        # Qubits that move by the same distance move together: usually that is all of them.
        moves: defaultdict[tuple[int, int], int] = defaultdict(int)
        for bit, place in self._measured(finish).items():
            moves[bit // 64, bit % 64 - place] |= 1 << place
        for (column, distance), mask in moves.items():
            moved = indices & np.uint64(mask)
            shift = np.left_shift if distance > 0 else np.right_shift
            words[:, column] ^= shift(moved, np.uint64(abs(distance)), out=moved)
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


def keys_of(bits: NDArray[np.uint8], gaps: Sequence[int]) -> list[str]:
    """Write each row with bit 0 rightmost. `gaps` are the first bits of the later registers."""
    # The name is bound anew, so that a caller's temporary array is freed.
    bits = bits + np.uint8(ord("0"))
    separators = [ord("\n")] + [ord(" ")] * len(gaps)
    lines = np.insert(bits, [0, *gaps], separators, axis=1)[:, ::-1]
    return lines.tobytes().decode().splitlines()


def _totals(words: Words, tallies: NDArray[np.int64]) -> tuple[Words, list[int]]:
    """Return the distinct rows in rising order, and the sum of each one's tallies."""
    order = np.lexsort(words.T)
    words, is_first = words[order], np.ones(len(words), bool)
    is_first[1:] = (words[1:] != words[:-1]).any(axis=1)
    firsts = is_first.nonzero()[0]
    return words[firsts], np.add.reduceat(tallies[order], firsts).tolist()


def _owners(paths: PathRecords) -> Places:
    """Return each shot's row of the classical bits."""
    if len(paths.packed) == 1:
        return np.broadcast_to(np.intp(0), paths.shares.sum())
    return np.repeat(np.arange(len(paths.shares)), paths.shares)
