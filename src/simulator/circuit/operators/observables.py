"""Operators as sums of parts, none of which needs a wide dense matrix."""

from dataclasses import dataclass
from typing import Any

from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.operators.paulis import PauliSum


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """A SciPy CSR matrix on some qubits, of which the first is the lowest bit of its index."""

    matrix: Any
    qubits: tuple[int, ...]
    widest = 0


@dataclass(frozen=True, eq=False)
class Product:
    """A product of matrices, which the engine runs as gates although they are not unitary."""

    gates: GateSequence

    @property
    def qubits(self) -> tuple[int, ...]:
        return tuple(sorted(self.gates.touched))

    @property
    def widest(self) -> int:
        return self.gates.widest


MatrixTerm = SparseMatrix | Product


@dataclass(frozen=True, eq=False)
class Operator:
    """`paulis` plus each of `matrices`. An observable's is Hermitian."""

    paulis: PauliSum
    matrices: tuple[MatrixTerm, ...] = ()
