"""Giving amplitudes to qubits that are |0>."""

from collections.abc import Sequence

import numpy as np

from simulator.circuit.arrays import Matrix
from simulator.circuit.events import Initialize
from simulator.circuit.interpreter.calls import Definition
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import QUBIT, constant

# A state of no more qubits is made by a matrix, which fuses with its neighbours.
_MOST_MATRIX_QUBITS = 4


def prepare(builder: Builder, qubits: Sequence[int], amplitudes: Matrix) -> None:
    """Take some qubits from |0...0> to a state. The first is the lowest bit of its index."""
    if len(qubits) > _MOST_MATRIX_QUBITS:
        builder.initialize(Initialize(tuple(qubits), amplitudes))
    else:
        gate = Definition.of_table(completed(amplitudes[:, None]))
        builder.call(gate, [], [constant(QUBIT, qubit) for qubit in qubits])


def completed(columns: Matrix) -> Matrix:
    """Return a unitary matrix that starts with these orthonormal columns."""
    unitary, _ = np.linalg.qr(columns, mode="complete")
    unitary[:, : columns.shape[1]] = columns
    return np.asarray(unitary, np.complex128)
