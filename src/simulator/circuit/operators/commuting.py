"""Which Pauli words commute: as operators, or qubit by qubit."""

import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from simulator.circuit.masks import members
from simulator.circuit.operators.paulis import PauliSum

_ANTICOMMUTING = {"I": "", "X": "YZ", "Y": "XZ", "Z": "XY"}


def commuting_groups(words: Sequence[Mapping[Hashable, str]]) -> Iterator[list[int]]:
    """Yield the places of words, in the smallest groups that commute with each other.

    A word gives the letter on each of its qubits.
    """
    # By qubit and letter, the mask of the words that anticommute with it there.
    clashing: dict[tuple[Hashable, str], int] = defaultdict(int)
    for place, word in enumerate(words):
        for qubit, letter in word.items():
            for other in _ANTICOMMUTING[letter]:
                clashing[qubit, other] |= 1 << place
    left = (1 << len(words)) - 1
    while left:
        group, left = [next(members(left))], left & left - 1
        for member in group:
            found = left & reduce(operator.xor, map(clashing.__getitem__, words[member].items()), 0)
            group += members(found)
            left ^= found
        yield group


@dataclass
class PauliBasis:
    """X, Y or Z on each qubit that has been claimed, in the masks of a `PauliSum`."""

    x: int = 0
    z: int = 0

    def admits(self, x: int, z: int) -> bool:
        """Tell whether a word has the same letter on each claimed qubit that it acts on."""
        return not ((self.x ^ x) | (self.z ^ z)) & (self.x | self.z) & (x | z)


def common_basis(terms: PauliSum) -> tuple[int, int] | None:
    """Return the Pauli word whose basis shows all the terms, if they commute qubit by qubit."""
    x, z = (reduce(operator.or_, masks, 0) for masks in (terms.x, terms.z))
    return (x, z) if all(map(PauliBasis(x, z).admits, terms.x, terms.z)) else None
