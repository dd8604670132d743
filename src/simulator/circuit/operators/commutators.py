"""Estimating the norms of nested commutators between combinations of some Hermitian parts."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Reals
from simulator.circuit.masks import WORD_BITS, mask_of
from simulator.circuit.operators.combination import matrix_norm_bound
from simulator.circuit.operators.observables import Operator

# A nested commutator is wider than the terms that it comes from, and so meets more of them.
_SPREAD = 1.5
# The entries of a table that is worked on at once.
_BLOCK = 1 << 20


class Commutators:
    """Which terms of some parts fail to commute, and how large they are.

    A commutator of two sums grows with the number of qubits, but each further one only multiplies
    it by a local energy: that of the terms which fail to commute with a single term.

    Attributes:
        vanish: Whether all parts commute with each other.
    """

    def __init__(self, parts: Sequence[Operator]) -> None:
        weights, clashes = _clashes(parts)
        # A term that commutes with all others is in no commutator.
        weights *= clashes.any(axis=1, keepdims=True)
        self._pairs = 2 * weights.T @ clashes
        np.fill_diagonal(self._pairs, 0)
        self.vanish = not self._pairs.any()
        self._norms, self._clashes = weights.sum(axis=0), np.unique(clashes, axis=0)

    def scales(self, factors: Reals) -> tuple[Reals, Reals]:
        """Estimate the commutators among each case's sums, given as (sums, cases, parts) moduli.

        Returns an energy for each sum and case, and an extent for each case. A nested commutator's
        norm is within about the extent times the energies of all the sums in it.
        """
        rows = factors.reshape(-1, factors.shape[-1])
        blocks = np.array_split(rows, 1 + len(rows) * len(self._clashes) // _BLOCK)
        local = np.concatenate([(b @ self._clashes.T).max(axis=1, initial=0) for b in blocks])
        energies = 2 * np.minimum(_SPREAD * local, rows @ self._norms).reshape(factors.shape[:2])
        unit = factors / np.where(energies, energies, np.inf)[..., None]
        extents = [(a @ self._pairs * b).sum(axis=1) for a, b in combinations(unit, 2)]
        return energies, np.max(extents, axis=0)


def _clashes(parts: Sequence[Operator]) -> tuple[Reals, Reals]:
    """Return each term's norm in each part, and the norm there of what it does not commute with.

    A matrix is taken to commute with nothing on its qubits.
    """
    terms: list[tuple[int, int, bool]] = []
    norms: list[float] = []
    for part in parts:
        terms += [(x, z, False) for x, z in zip(part.paulis.x, part.paulis.z, strict=True)]
        terms += [(mask_of(term.qubits), 0, True) for term in part.matrices]
        norms += [*np.abs(part.paulis.coefficients), *map(matrix_norm_bound, part.matrices)]
    counts = [len(part.paulis) + len(part.matrices) for part in parts]
    weights = np.repeat(np.eye(len(parts)), counts, axis=0) * np.array(norms)[:, None]
    width = max(((x | z).bit_length() for x, z, _ in terms), default=0)
    x, z = (_words([term[side] for term in terms], width) for side in (0, 1))
    is_matrix = np.array([term[2] for term in terms], bool)
    clashes = np.empty_like(weights)
    for own in np.array_split(np.arange(len(terms)), 1 + x.size * len(terms) // _BLOCK):
        signs = np.bitwise_xor.reduce(x[:, own, None] & z[:, None] ^ z[:, own, None] & x[:, None])
        clash = np.bitwise_count(signs) & 1
        if is_matrix.any():
            overlap = ((x | z)[:, own, None] & (x | z)[:, None]).any(axis=0)
            clash = np.where(is_matrix[own, None] | is_matrix, overlap, clash)
        clashes[own] = clash @ weights
    return weights, clashes


def _words(masks: Sequence[int], width: int) -> NDArray[np.uint64]:
    """Return masks as (words, masks)."""
    shifts = range(0, width + 1, WORD_BITS)
    return np.array([[(mask >> s) % (1 << WORD_BITS) for mask in masks] for s in shifts], np.uint64)
