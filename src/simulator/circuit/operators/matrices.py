"""The matrices of Pauli sums on a few qubits, and of their exponentials."""

from collections.abc import Iterable, Sequence

import numpy as np

from simulator.circuit.arrays import Matrix, Reals
from simulator.circuit.masks import mask_of
from simulator.circuit.operators.paulis import PauliSum

# Up to this width, the thousands of exponentials of a drive are quicker to multiply than to apply.
MULTIPLIED_QUBITS = 4
# So many exponentials are held at once.
_CHUNK = 1024


def pauli_matrix(paulis: PauliSum, qubits: Iterable[int]) -> Matrix:
    """Return a sum's matrix, with the first qubit as the lowest bit. It flips no others."""
    listed = [*qubits]
    columns = np.arange(1 << len(listed))
    matrix = np.zeros((len(columns), len(columns)), np.complex128)
    for *masks, weight in zip(paulis.x, paulis.z, paulis.coefficients, strict=True):
        x, z = (mask_of(n for n, qubit in enumerate(listed) if mask >> qubit & 1) for mask in masks)
        signs = (-1.0) ** np.bitwise_count(columns & z)
        matrix[columns ^ x, columns] += weight * 1j ** (x & z).bit_count() * signs
    return matrix


def propagator(parts: Sequence[PauliSum], exponents: Reals, qubits: Sequence[int]) -> Matrix:
    """Multiply exp(-i H) for each row of the Hermitian parts' factors. The first acts first."""
    matrices = np.array([pauli_matrix(part, qubits) for part in parts])
    product = np.eye(1 << len(qubits), dtype=np.complex128)
    for first in range(0, len(exponents), _CHUNK):
        sums = np.einsum("rp,pij->rij", exponents[first : first + _CHUNK], matrices)
        energies, vectors = np.linalg.eigh(sums)
        for step in (vectors * np.exp(-1j * energies)[:, None]) @ vectors.conj().swapaxes(1, 2):
            product = step @ product
    return product
