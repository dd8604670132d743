"""The sector representation: a vector with fixed numbers of ones in one or two sets of qubits."""
