"""Random states and operators for the tests of overlaps, evolution and ground states."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, Statevector, random_unitary

import simulator


def random_circuit(rng, qubits, used=None, widest=0):
    """Entangle the qubits in `used`. Its swaps and wide gate leave a layout of their own."""
    used = [*map(int, range(qubits) if used is None else used)]
    circuit = QuantumCircuit(qubits)
    for _ in range(2):
        for qubit in used:
            circuit.u(*rng.uniform(0, 6, 3), qubit)
        for _ in range(len(used) * (len(used) > 1)):
            pair = rng.choice(used, 2, replace=False).tolist()
            (circuit.swap if rng.random() < 0.4 else circuit.cx)(*pair)
    if 0 < widest <= len(used):
        circuit.unitary(
            random_unitary(1 << widest, seed=rng), rng.permutation(used)[:widest].tolist()
        )
    return circuit


def made(circuit, **options):
    """Return our state of a circuit, and Qiskit's amplitudes."""
    return simulator.run(circuit, shots=0, **options).state, Statevector(circuit).data


def random_sum(rng, qubits, terms, used=None, hermitian=True):
    """Words of any weight on the qubits in `used`."""
    used = np.arange(qubits) if used is None else np.asarray(used)
    words = []
    for _ in range(terms):
        own = rng.permutation(used)[: rng.choice([0, 1, 2, 2, 3, 4, len(used)])].tolist()
        weight = rng.normal() + (0 if hermitian else 1j * rng.normal())
        words.append(("".join(rng.choice([*"XYZ"], len(own))), own, weight))
    return SparsePauliOp.from_sparse_list(words, qubits)


def heisenberg(bonds, qubits):
    """With S = sigma / 2 and J = 1."""
    terms = [(letter * 2, bond, 0.25) for bond in bonds for letter in "XYZ"]
    return SparsePauliOp.from_sparse_list(terms, qubits)


def ring(qubits):
    return heisenberg([(site, (site + 1) % qubits) for site in range(qubits)], qubits)


def sparse(operator):
    return operator.to_matrix(sparse=True)


def assert_near(found, expected, tolerance=1e-10):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
