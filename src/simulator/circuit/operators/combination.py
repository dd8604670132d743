"""Linear combinations of Hermitian operators, and bounds on their eigenvalues."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from simulator.circuit.arrays import Reals
from simulator.circuit.masks import members
from simulator.circuit.operators.matrices import pauli_matrix
from simulator.circuit.operators.observables import MatrixTerm, Operator, SparseMatrix
from simulator.circuit.operators.paulis import PauliSum
from simulator.errors import InputError

# Terms on the same few qubits are bounded together, by the eigenvalues of their matrix.
_DIAGONALIZED_QUBITS = 3
# A matrix that differs from its adjoint by this share of its largest entry is Hermitian.
_ROUNDING = 1e-12


class Combination:
    """A sum of Hermitian parts, each of which takes a real factor later.

    The parts' constant terms are kept apart, so that a large one costs no precision.

    Attributes:
        constants: That of each part.
        words: The other Pauli terms of each part.
        paulis: Those of all parts, and last the identity.
        matrices: The terms that are no Pauli words, each after the number of its part.
    """

    def __init__(self, parts: Sequence[Operator]) -> None:
        self.parts = parts
        split = [_split_constant(part.paulis) for part in parts]
        self.constants = np.array([constant for constant, _ in split])
        self.words = [words for _, words in split]
        self.paulis = PauliSum.joined([*self.words, PauliSum.word(0, 0)])
        self.matrices = [(n, term) for n, part in enumerate(parts) for term in part.matrices]
        self._owners = np.repeat(np.arange(len(parts)), [len(words) for _, words in split])
        ranges = np.array([_eigenvalue_range(words) for _, words in split]).reshape(-1, 2)
        for owner, term in self.matrices:
            _require_hermitian(term)
            ranges[owner] += np.array([-1, 1]) * matrix_norm_bound(term)
        self._centres, self._radii = ranges.mean(axis=1), np.ptp(ranges, axis=1) / 2

    def spectrum(self, factors: Reals) -> tuple[float, float]:
        """Return the centre and radius of a range that has all eigenvalues, less the constants."""
        return float(factors @ self._centres), float(np.abs(factors) @ self._radii)

    def weights(self, factors: Reals, constant: float) -> Reals:
        """Return the coefficients of `paulis`, with `constant` in place of the parts' own."""
        return np.append(self.paulis.coefficients[:-1] * factors[self._owners], constant)


def matrix_norm_bound(term: MatrixTerm) -> float:
    """Bound a term's largest singular value."""
    if isinstance(term, SparseMatrix):
        tables = [term.matrix]
    else:
        tables = [gate.table for gate in term.gates.gates]
    sums = ((abs(table).sum(axis).max() for axis in (0, 1)) for table in tables)
    return math.prod(math.sqrt(columns * rows) for columns, rows in sums)


def _require_hermitian(term: MatrixTerm) -> None:
    if isinstance(term, SparseMatrix):
        matrix = term.matrix
        if not abs(matrix - matrix.conj().T).max() <= _ROUNDING * abs(matrix).max():
            raise InputError("a Hamiltonian must be Hermitian, but a sparse matrix in it is not.")


def _split_constant(paulis: PauliSum) -> tuple[float, PauliSum]:
    is_word = np.array([bool(x | z) for x, z in zip(paulis.x, paulis.z, strict=True)], bool)
    words = paulis.take(np.flatnonzero(is_word).tolist())
    return float(paulis.coefficients[~is_word].sum()), words


def _eigenvalue_range(paulis: PauliSum) -> tuple[float, float]:
    by_support = defaultdict[int, list[int]](list)
    for term, (x, z) in enumerate(zip(paulis.x, paulis.z, strict=True)):
        by_support[x | z].append(term)
    low, high, sizes = 0.0, 0.0, np.abs(paulis.coefficients).tolist()
    for support, terms in by_support.items():
        if len(terms) > 1 and support.bit_count() <= _DIAGONALIZED_QUBITS:
            matrix = pauli_matrix(paulis.take(terms), members(support))
            least, most = np.linalg.eigvalsh(matrix)[[0, -1]].tolist()
        else:
            most = sum(sizes[term] for term in terms)
            least = -most
        low, high = low + least, high + most
    return low, high
