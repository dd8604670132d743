"""Pauli sums, observables and Hamiltonians."""
