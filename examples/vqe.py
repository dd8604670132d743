"""The ground-state energy of the H3+ ion, from a UCCSD ansatz. Runs with or without mpirun."""

import pennylane as qml
from pennylane import numpy as np

ELECTRONS = 2
# An equilateral triangle, in bohr.
COORDINATES = np.array([[0, 0, 0], [1.86, 0, 0], [0.93, 1.611, 0]], requires_grad=False)

molecule = qml.qchem.Molecule(["H", "H", "H"], COORDINATES, charge=1)
hamiltonian, qubits = qml.qchem.molecular_hamiltonian(molecule)
singles, doubles = qml.qchem.excitations_to_wires(*qml.qchem.excitations(ELECTRONS, qubits))
hartree_fock = qml.qchem.hf_state(ELECTRONS, qubits)


@qml.qnode(qml.device("simulator.qubit", wires=qubits))
def energy(weights):
    qml.UCCSD(weights, range(qubits), singles, doubles, hartree_fock)
    return qml.expval(hamiltonian)


weights = np.zeros(len(singles) + len(doubles))
start = energy(weights)
optimizer = qml.GradientDescentOptimizer(stepsize=0.8)
for _ in range(25):
    weights = optimizer.step(energy, weights)

print(f"Hartree-Fock {start:.6f} Ha, VQE {energy(weights):.6f} Ha")
