"""Qiskit's circuits. Importing this package's modules imports Qiskit."""
