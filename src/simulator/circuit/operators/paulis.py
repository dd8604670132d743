"""Weighted sums of Pauli words, on any number of qubits."""

import operator
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.circuit.masks import compressed, members

# A hash reads only the last terms, since a molecule has thousands.
_HASHED_TERMS = 32
# The coefficients of every lone word.
_ONE = np.ones(1)
_ONE.flags.writeable = False


class Words(NamedTuple):
    """Some `terms` of a sum, as masks over the qubits that a state holds."""

    terms: NDArray[np.intp]
    x: NDArray[np.uint64]
    z: NDArray[np.uint64]
    y_counts: NDArray[np.uint8]


class PauliSum:
    """A weighted sum of Pauli words.

    Term t has X or Y on the qubits in the mask `x[t]`, and Z or Y on those in `z[t]`.
    """

    _within: tuple[tuple[int, ...], Words] | None = None

    def __init__(self, x: Iterable[int], z: Iterable[int], coefficients: ArrayLike) -> None:
        self.x, self.z = tuple(map(int, x)), tuple(map(int, z))
        given = np.asarray(coefficients)
        self.coefficients: NDArray[Any] = given.astype(
            complex if given.dtype.kind == "c" else float
        )
        assert self.coefficients.shape == (len(self.x),) == (len(self.z),)

    @staticmethod
    def _unchecked(
        x: tuple[int, ...], z: tuple[int, ...], coefficients: NDArray[Any]
    ) -> "PauliSum":
        """Make a sum without converting its parts, which is most of the cost of a short one."""
        made = PauliSum.__new__(PauliSum)
        made.x, made.z, made.coefficients = x, z, coefficients
        return made

    @staticmethod
    def word(x: int, z: int) -> "PauliSum":
        """Make the sum of one word, with the coefficient 1."""
        made = PauliSum._unchecked((x,), (z,), _ONE)
        made.support = x | z
        return made

    def __len__(self) -> int:
        return len(self.x)

    def __eq__(self, other: object) -> bool:
        """Whether they have the same terms in the same order."""
        return self is other or (isinstance(other, PauliSum) and self._terms == other._terms)

    def __hash__(self) -> int:
        return hash((len(self), self.x[-_HASHED_TERMS:], self.z[-_HASHED_TERMS:]))

    @property
    def _terms(self) -> tuple[tuple[int, ...], tuple[int, ...], bytes]:
        return self.x, self.z, self.coefficients.tobytes()

    @staticmethod
    def joined(sums: Sequence["PauliSum"]) -> "PauliSum":
        """Concatenate sums, so that their terms can share passes."""
        if len(sums := [*filter(len, sums)]) == 1:
            return sums[0]
        return PauliSum._unchecked(
            tuple([mask for terms in sums for mask in terms.x]),
            tuple([mask for terms in sums for mask in terms.z]),
            np.concatenate([np.zeros(0)] + [terms.coefficients for terms in sums]),
        )

    @cached_property
    def support(self) -> int:
        """The mask of the qubits that some term acts on."""
        return reduce(operator.or_, self.x + self.z, 0)

    @property
    def flipped(self) -> frozenset[int]:
        """The qubits on which some term has X or Y."""
        return frozenset(members(reduce(operator.or_, self.x, 0)))

    @property
    def qubits(self) -> int:
        """How many qubits a state needs for it."""
        return self.support.bit_length()

    def take(self, terms: Sequence[int]) -> "PauliSum":
        """Return the sum of some terms, which are listed in rising order."""
        if len(terms) == len(self.x):
            return self
        if isinstance(terms, range):
            run = slice(terms.start, terms.stop, terms.step)
            return PauliSum._unchecked(self.x[run], self.z[run], self.coefficients[run])
        x, z = ([masks[term] for term in terms] for masks in (self.x, self.z))
        return PauliSum(x, z, self.coefficients[list(terms)])

    @cached_property
    def by_flip(self) -> tuple["PauliSum", "PauliSum"]:
        """The diagonal terms, and the others."""
        flips = np.array([*map(bool, self.x)], bool)
        return self.take(np.flatnonzero(~flips).tolist()), self.take(np.flatnonzero(flips).tolist())

    @property
    def real(self) -> "PauliSum":
        """The Hermitian part."""
        return PauliSum(self.x, self.z, self.coefficients.real)

    def within(self, held: tuple[int, ...]) -> Words:
        """Return the terms that can be nonzero when all qubits but `held` are |0>."""
        known = self._within
        if known is None or known[0] != held:
            known = self._within = held, self._words(held)
        return known[1]

    def _words(self, held: tuple[int, ...]) -> Words:
        terms = np.arange(len(self))
        if held[: self.qubits] == tuple(range(self.qubits)):
            x, z = np.array(self.x, np.uint64), np.array(self.z, np.uint64)
        else:
            (x, flips_no_others), (z, _) = compressed(self.x, held), compressed(self.z, held)
            terms, x, z = terms[flips_no_others], x[flips_no_others], z[flips_no_others]
        return Words(terms, x, z, np.bitwise_count(x & z))

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        """Kept, since ranks compare it at every call."""
        return f"PauliSum({self.x}, {self.z}, {self.coefficients.tolist()})"
