"""Qubit reuse: taking shots on only as many qubits as are alive at once."""
