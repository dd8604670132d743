"""Evolutions in bytecode, where each is a gate with its time as the one angle.

The gate's name is the key of a Hamiltonian, whose qubit k is the gate's operand k. So calls,
modifiers and noise treat it as any other gate, and it becomes an `Evolution` once it is expanded.
"""

from collections.abc import Mapping
from typing import cast

import numpy as np

from simulator.caches import cached
from simulator.circuit.arrays import Matrix, Reals
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.operators.evolution import Evolution, Hamiltonian
from simulator.circuit.operators.matrices import pauli_matrix
from simulator.circuit.programs import Operation, operations_of

Hamiltonians = Mapping[str, Hamiltonian]


def operations(gates: list[Gate], hamiltonians: Hamiltonians) -> tuple[Operation, ...]:
    """Part expanded gates into evolutions and the sequences between them."""
    if not hamiltonians:
        return (GateSequence(gates),)
    items = (_evolution(g, hamiltonians[g.name]) if g.name in hamiltonians else g for g in gates)
    return tuple(operations_of(items))


def _evolution(gate: Gate, hamiltonian: Hamiltonian) -> Evolution:
    placed = _placed(hamiltonian, gate.qubits, gate.inverse)
    return Evolution(placed, gate.qubits, gate.params[0], gate.controls, gate.open_controls)


@cached(size=lambda placed, *_: placed.nbytes)
def _placed(hamiltonian: Hamiltonian, qubits: tuple[int, ...], inverse: bool) -> Hamiltonian:
    evolution = Evolution(hamiltonian.renumbered(qubits), qubits, 1.0)
    return (evolution.inverse if inverse else evolution).hamiltonian


def as_matrix(gate: Gate, hamiltonian: Hamiltonian) -> Gate:
    """Return a narrow evolution, whose time is a number, as a matrix."""
    energies, vectors = eigensystem(hamiltonian, len(gate.qubits))
    table = (vectors * np.exp(-1j * cast(float, gate.params[0]) * energies)) @ vectors.conj().T
    return gate._replace(name="matrix", params=(), table=table)


def eigensystem(hamiltonian: Hamiltonian, qubits: int) -> tuple[Reals, Matrix]:
    """Return the eigenvalues of a Hermitian sum on so many qubits, and its eigenvectors."""
    energies, vectors = np.linalg.eigh(pauli_matrix(hamiltonian.paulis, range(qubits)))
    return energies, np.ascontiguousarray(vectors, np.complex128)
