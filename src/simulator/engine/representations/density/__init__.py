"""Density matrices, held as states of twice the qubits."""
