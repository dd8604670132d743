"""Putting qubits in a mixed state, by gates and channels that need no step of their own.

A density matrix is a mixture of its eigenvectors. So qubits in |0> are flipped to the number of a
random one, which is a Pauli channel, and then take the matrix whose columns they are.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.circuit.arrays import Matrix, Reals
from simulator.circuit.digest import digest
from simulator.circuit.gates.gate import Gate, channel_gate
from simulator.circuit.gates.table_memory import FUNCTION_COPIES, shortage
from simulator.circuit.limits import LARGEST_DEVIATION
from simulator.circuit.noise.channels import RESET, Channel, pauli_channel
from simulator.circuit.source_errors import SourceError, counted
from simulator.errors import OutOfMemoryError

# The rounding error of an eigenvalue that is zero.
_NEGLIGIBLE = 1e-15


@dataclass(frozen=True, eq=False)
class MixedState:
    """A density matrix, whose first qubit is the lowest bit of an index.

    Attributes:
        flips: Picks the number of an eigenvector.
        eigenvectors: Are its columns. A diagonal density matrix needs none.
        key: A hash that is equal for equal matrices.
    """

    flips: Channel
    eigenvectors: Matrix | None
    key: bytes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MixedState) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def nbytes(self) -> int:
        return self.flips.nbytes + (0 if self.eigenvectors is None else self.eigenvectors.nbytes)

    def gates(self, qubits: Sequence[int], used: Iterable[int]) -> list[Gate]:
        """Return what replaces the state of some qubits. All but the `used` ones are |0>."""
        gates = [*(channel_gate(RESET, [q]) for q in used), channel_gate(self.flips, qubits)]
        if self.eigenvectors is not None:
            gates.append(Gate("matrix", tuple(qubits), table=self.eigenvectors))
        return gates


def mixed_state(given: Any, qubits: int) -> MixedState:
    """Check a density matrix of so many qubits, and diagonalise it."""
    matrix = _hermitian_matrix(given, qubits)
    weights, eigenvectors = matrix.diagonal().real, None
    if np.count_nonzero(matrix) > np.count_nonzero(matrix.diagonal()):
        weights, eigenvectors = _eigensystem(matrix)
    if weights.min() < -LARGEST_DEVIATION:
        raise SourceError(
            f"a density matrix has no negative eigenvalue, but this one has {weights.min():.3g}"
        )
    weights = np.where(weights > _NEGLIGIBLE, weights, 0)
    flips = pauli_channel(qubits, dict(enumerate((weights / weights.sum()).tolist())))
    return MixedState(flips, eigenvectors, digest(matrix))


def _hermitian_matrix(given: Any, qubits: int) -> Matrix:
    size = 1 << qubits
    try:
        matrix = np.asarray(given, np.complex128)
    except (TypeError, ValueError):
        raise SourceError("a density matrix must be an array of numbers") from None
    if matrix.shape != (size, size):
        raise SourceError(
            f"a density matrix of {counted(qubits, 'qubit')} has the shape {size, size}, "
            f"not {matrix.shape}"
        )
    if problem := shortage(matrix.size, FUNCTION_COPIES):
        raise OutOfMemoryError(f"setting a density matrix of {qubits} qubits {problem}.")
    if not np.isfinite(matrix).all():
        raise SourceError("a density matrix must be finite, but this one has NaN or infinity")
    if (found := np.abs(matrix - matrix.conj().T).max()) > LARGEST_DEVIATION:
        raise SourceError(
            f"a density matrix is Hermitian, but this one differs from its adjoint by {found:.2g}"
        )
    if abs((trace := matrix.trace().real) - 1) > LARGEST_DEVIATION:
        raise SourceError(f"a density matrix has the trace 1, but this one has {trace:.9g}")
    return np.asarray((matrix + matrix.conj().T) / 2)


def _eigensystem(matrix: Matrix) -> tuple[Reals, Matrix]:
    """Put the largest eigenvalue first, since the trajectories with no flip are the cheapest."""
    values, vectors = np.linalg.eigh(matrix if matrix.imag.any() else matrix.real)
    return np.asarray(values[::-1], float), np.ascontiguousarray(vectors[:, ::-1], np.complex128)
