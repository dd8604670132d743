"""Cirq's circuits. Importing this package's modules imports Cirq."""
