"""Quantum channels, and how a trajectory picks one of their operators.

A Pauli word on k qubits is coded as x | z << k. The first qubit is the lowest bit of an index.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Matrix, Places, Reals
from simulator.circuit.limits import LARGEST_DEVIATION, MAX_KRAUS_QUBITS, MAX_PAULI_CHANNEL_QUBITS
from simulator.circuit.source_errors import SourceError

Choices = NDArray[np.uint64]

# Of a sum of probabilities. It admits those that were printed with eight digits.
TOLERANCE = 1e-7
# The rounding error of an entry that is zero.
_NEGLIGIBLE = 1e-15


class Factored(NamedTuple):
    """Operators, scaled to the norm 1, as a table followed by a word. See cpp/noise/frames.hpp."""

    tables: Matrix
    words: list[int]
    diagonal: bool


@dataclass(frozen=True, eq=False)
class Channel(ABC):
    """A trace-preserving map on some qubits.

    A trajectory proposes an operator with a chance that does not depend on the state, and most
    often the usual one. Rejection sampling is needed only with a `neg_log_acceptance`.
    """

    qubits: int

    # By value, since a sequence numbers its distinct channels, and caches decide their identity.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Channel) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def nbytes(self) -> int:
        """Estimate the bytes of its arrays and of those derived from them, for a cache."""
        return 3 * sum(np.asarray(getattr(self, own.name)).nbytes for own in fields(self))

    @cached_property
    def key(self) -> bytes:
        """A hash that is equal for equal channels."""
        arrays = [np.array(getattr(self, own.name)) for own in fields(self)]
        parts = [type(self).__name__.encode(), *(array.tobytes() for array in arrays)]
        return hashlib.sha256(b",".join(parts)).digest()

    @property
    @abstractmethod
    def error_rate(self) -> float:
        """The chance of proposing any operator but the usual one."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Choices:
        """Propose operators other than the usual one: their numbers, or Pauli words."""

    @property
    @abstractmethod
    def fixes_zero(self) -> bool:
        """Whether it leaves |0...0> as it is."""

    @property
    def neg_log_acceptance(self) -> float:
        """Minus the logarithm of the share of proposals that are accepted, in any state."""
        return 0.0

    @property
    def widest(self) -> int:
        """The most qubits that a trajectory needs inside a shard for it."""
        return 1

    @property
    def factored(self) -> Factored:
        return Factored(np.zeros((0, 0), np.complex128), [], False)


@dataclass(frozen=True, eq=False)
class PauliChannel(Channel):
    """A channel that applies a random Pauli word."""

    @abstractmethod
    def all_chances(self) -> Reals:
        """Return the probability of every word."""


@dataclass(frozen=True, eq=False)
class Depolarizing(PauliChannel):
    """Applies, with the total probability `chance`, any word but the identity."""

    chance: float

    @property
    def error_rate(self) -> float:
        return self.chance

    def draw(self, rng: np.random.Generator, count: int) -> Choices:
        return rng.integers(1, 4**self.qubits, count, np.uint64)

    @property
    def fixes_zero(self) -> bool:
        return not self.chance

    def all_chances(self) -> Reals:
        chances = np.full(4**self.qubits, self.chance / (4**self.qubits - 1))
        chances[0] = 1 - self.chance
        return chances


@dataclass(frozen=True, eq=False)
class PauliMixture(PauliChannel):
    """Applies each of `words`, none of which is the identity, with its probability."""

    words: tuple[int, ...]
    chances: tuple[float, ...]

    @cached_property
    def error_rate(self) -> float:
        return min(1.0, math.fsum(self.chances))

    def draw(self, rng: np.random.Generator, count: int) -> Choices:
        return np.array(self.words, np.uint64)[_drawn(np.cumsum(self.chances), rng, count)]

    @property
    def fixes_zero(self) -> bool:
        return not any(word % (1 << self.qubits) for word in self.words)

    def all_chances(self) -> Reals:
        chances = np.zeros(4**self.qubits)
        chances[[0, *self.words]] = 1 - self.error_rate, *self.chances
        return chances


@dataclass(frozen=True, eq=False)
class KrausChannel(Channel):
    """A channel of any `operators`, the largest first.

    Each is proposed in proportion to its bound, the most probability that any state gives it.
    """

    operators: Matrix

    @cached_property
    def _spectra(self) -> Reals:
        return np.asarray(np.linalg.eigvalsh(self.operators.conj().mT @ self.operators), float)

    @cached_property
    def _cumulative_bounds(self) -> Reals:
        return np.cumsum(self._spectra[1:, -1])

    @cached_property
    def floors(self) -> Reals:
        """For each operator, the least chance that any state gives of its being accepted."""
        return np.clip(self._spectra[:, 0] / self._spectra[:, -1], 0, 1)

    @cached_property
    def error_rate(self) -> float:
        return float(self._spectra[1:, -1].sum() / self._spectra[:, -1].sum())

    @cached_property
    def neg_log_acceptance(self) -> float:
        logarithm = math.log(self._spectra[:, -1].sum())
        return logarithm if logarithm > 100 * _NEGLIGIBLE else 0.0

    def draw(self, rng: np.random.Generator, count: int) -> Choices:
        return 1 + _drawn(self._cumulative_bounds, rng, count).astype(np.uint64)

    @property
    def fixes_zero(self) -> bool:
        return not self.operators[:, 1:, 0].any()

    @property
    def widest(self) -> int:
        return 1 if self.factored.diagonal else self.qubits

    @cached_property
    def factored(self) -> Factored:
        scaled = self.operators / np.sqrt(self._spectra[:, -1, None, None])
        if (split := _as_flipped_diagonals(scaled)) is not None:
            return Factored(split[1], split[0].tolist(), True)
        return Factored(scaled.reshape(len(scaled), -1), [0] * len(scaled), False)


def noise_width(channels: Iterable[Channel]) -> int:
    """Return the most qubits of a Kraus channel, or 1 if all are Pauli channels, or 0 for none."""
    return max((1 if isinstance(one, PauliChannel) else one.qubits for one in channels), default=0)


def probability(value: Any, what: str = "a probability") -> float:
    """Check a number from 0 to 1, and clamp one that rounding has put just outside."""
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise SourceError(f"{what} must be a number, not {value!r}")
    if not -_NEGLIGIBLE <= value <= 1 + _NEGLIGIBLE:
        raise SourceError(f"{what} must be from 0 to 1, not {value}")
    return min(max(float(value), 0.0), 1.0)


def depolarizing(qubits: int, chance: float) -> Channel:
    check_width(qubits, is_pauli=True)
    return Depolarizing(qubits, probability(chance))


def pauli_channel(qubits: int, chances: Mapping[int, float]) -> Channel:
    """Make the channel with these probabilities by word. The identity takes what they leave."""
    check_width(qubits, is_pauli=True)
    errors = {word: p for word, given in chances.items() if (p := probability(given)) and word}
    if (total := math.fsum(errors.values())) > 1 + TOLERANCE:
        raise SourceError(f"the probabilities of the errors add up to {total:.9g}, which is over 1")
    return PauliMixture(qubits, tuple(errors), tuple(errors.values()))


def word_of(letters: str) -> int:
    """Encode a Pauli word whose first letter is on the first qubit."""
    return sum(
        ((letter in "XY") | (letter in "YZ") << len(letters)) << place
        for place, letter in enumerate(letters)
    )


def kraus_channel(given: Any) -> Channel:
    """Check some Kraus operators, and make their channel."""
    return cheapest_channel(checked_operators(given))


def cheapest_channel(operators: Matrix) -> Channel:
    """Make the channel of operators that nearly preserve the trace, in its cheapest form."""
    qubits = operators.shape[1].bit_length() - 1
    # What is missing within the tolerance is made up, or the trace would drift.
    values, vectors = np.linalg.eigh((operators.conj().mT @ operators).sum(axis=0))
    if np.abs(values - 1).max() > 10 * _NEGLIGIBLE:
        operators = operators @ (vectors / np.sqrt(values)) @ vectors.conj().T
    operators = np.where(np.abs(operators) > _NEGLIGIBLE, operators, 0)
    weights = (np.abs(operators) ** 2).sum(axis=(1, 2)) / (1 << qubits)
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    if (words := _as_words(operators[order])) is None:
        return KrausChannel(qubits, operators[order])
    totals = np.bincount(words, weights[order])
    return pauli_channel(qubits, {word: min(1.0, totals[word]) for word in sorted(set(words))})


def checked_operators(given: Any, tolerance: float = LARGEST_DEVIATION) -> Matrix:
    """Convert Kraus operators to one array, and check that they preserve the trace."""
    try:
        operators = np.array(given, np.complex128)
    except (TypeError, ValueError):
        raise SourceError("Kraus operators must be matrices of numbers, all of one size") from None
    size = operators.shape[-1] if operators.ndim == 3 else 0
    if size < 2 or size.bit_count() != 1 or operators.shape[1] != size:
        raise SourceError("Kraus operators must be square matrices, with a power of two as size")
    check_width(size.bit_length() - 1, is_pauli=False)
    with np.errstate(all="ignore"):
        deviation = np.abs((operators.conj().mT @ operators).sum(axis=0) - np.eye(size)).max()
    if not deviation <= tolerance:
        raise SourceError(
            "the channel is not trace-preserving: the sum of K^dagger K over its operators "
            f"differs from the identity by {deviation:.2g}, and at most {tolerance:.0e} is allowed"
        )
    return operators


RESET = KrausChannel(1, np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]], np.complex128))
# What a measurement does if no one learns its outcome.
DEPHASING = PauliMixture(1, (word_of("Z"),), (0.5,))


def relaxation(decay: float, coherence: float, excited: float = 0.0) -> Channel:
    """Make the channel of a qubit's thermal relaxation.

    With the probability `decay` it is put in its equilibrium, which is 1 with the probability
    `excited`. The entries off the diagonal are multiplied by `coherence`.
    """
    down, up = decay * (1 - excited), decay * excited
    values, vectors = np.linalg.eigh([[1 - up, coherence], [coherence, 1 - down]])
    stays = [*map(np.diag, (vectors * np.sqrt(values.clip(0))).T)]
    return kraus_channel([*stays, [[0, down**0.5], [0, 0]], [[0, 0], [up**0.5, 0]]])


def check_width(qubits: int, is_pauli: bool) -> None:
    kind, most = ("Pauli", MAX_PAULI_CHANNEL_QUBITS) if is_pauli else ("Kraus", MAX_KRAUS_QUBITS)
    if qubits > most:
        raise SourceError(f"a {kind} channel on {qubits} qubits passes the limit of {most} qubits")


def _drawn(cumulative: Reals, rng: np.random.Generator, count: int) -> Places:
    return np.asarray(cumulative[:-1].searchsorted(rng.random(count) * cumulative[-1], "right"))


def _as_flipped_diagonals(operators: Matrix) -> tuple[Places, Matrix] | None:
    """Factor each operator into a diagonal followed by an X mask, if all are such products."""
    count, size, _ = operators.shape
    largest, columns = np.abs(operators).reshape(count, -1).argmax(axis=1), np.arange(size)
    flips = largest // size ^ largest % size
    diagonals = operators[np.arange(count)[:, None], columns ^ flips[:, None], columns]
    is_all = np.count_nonzero(diagonals) == np.count_nonzero(operators)
    return (flips, diagonals) if is_all else None


def _as_words(operators: Matrix) -> list[int] | None:
    """Return the Pauli word that each operator is a multiple of, if all are."""
    if (split := _as_flipped_diagonals(operators)) is None:
        return None
    (flips, diagonals), qubits = split, operators.shape[1].bit_length() - 1
    singles = 1 << np.arange(qubits)
    phases = ((diagonals[:, singles] * diagonals[:, :1].conj()).real < 0) @ singles
    signs = (-1.0) ** np.bitwise_count(phases[:, None] & np.arange(1 << qubits))
    if np.abs(diagonals - diagonals[:, :1] * signs).max() > _NEGLIGIBLE:
        return None
    words: list[int] = (flips | phases << qubits).tolist()
    return words
