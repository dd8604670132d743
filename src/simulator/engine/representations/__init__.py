"""The ways to hold a quantum state, behind one interface."""
