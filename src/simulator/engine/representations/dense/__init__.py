"""State vectors with an amplitude for every basis state of the held qubits."""
