"""PennyLane's observables as sums of parts, none of which needs a wide dense matrix."""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import cache, reduce
from itertools import product
from operator import matmul
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pennylane.math import expand_matrix
from pennylane.operation import Operator
from pennylane.ops import Identity, Prod, SparseHamiltonian, SProd, Sum
from pennylane.ops.qubit.observables import BasisStateProjector
from pennylane.pauli import PauliSentence, PauliWord
from pennylane.wires import Wires
from scipy.sparse import csr_matrix

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.gate import Gate, undone
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.table_memory import TABLE_COPIES, shortage
from simulator.circuit.operators import observables
from simulator.circuit.operators.observables import MatrixTerm, Product, SparseMatrix
from simulator.circuit.operators.paulis import PauliSum
from simulator.errors import OutOfMemoryError

# Gives the qubit of a wire.
Numbering = Callable[[Hashable], int]
# Matrices with their qubits, in the order in which they act.
_Tables = list[tuple[tuple[int, ...], Matrix]]

# Pauli terms share passes and need no second state, so a matrix becomes a sum of them while that
# sum is short: a factor on k wires has up to 4^k.
_PAULI_WIRES = 3
_PAULI_TERMS = 1024


def operator_of(op: Operator, qubit_of: Numbering, hermitian: bool = True) -> observables.Operator:
    """Convert an operator. If `hermitian`, terms but the Pauli ones give their Hermitian part."""
    if op.pauli_rep is not None:
        return observables.Operator(pauli_sum(op.pauli_rep, qubit_of))
    sentence = PauliSentence()
    matrices: list[MatrixTerm] = []
    for coefficient, factors in products(op):
        if (expanded := _as_sentence(factors)) is not None:
            sentence += coefficient * expanded
        elif any(isinstance(factor, SparseHamiltonian) for factor in factors):
            matrices.append(_as_sparse(coefficient, factors, qubit_of, hermitian))
        else:
            tables = _tables(coefficient, factors, qubit_of)
            matrices += (
                _hermitian_products(tables)
                if hermitian
                else [Product(GateSequence(_gates(tables)))]
            )
    return observables.Operator(pauli_sum(sentence, qubit_of), tuple(matrices))


def pauli_sum(sentence: PauliSentence, qubit_of: Numbering) -> PauliSum:
    """Convert a sentence, and sort it: its order may follow hashes that differ between ranks."""
    terms = {}
    for word, coefficient in sentence.items():
        x = sum(1 << qubit_of(wire) for wire, letter in word.items() if letter in "XY")
        z = sum(1 << qubit_of(wire) for wire, letter in word.items() if letter in "YZ")
        terms[x, z] = complex(coefficient)
    words = sorted(terms)
    return PauliSum((x for x, _ in words), (z for _, z in words), [terms[w] for w in words])


def dense_matrix(op: Operator) -> Any:
    """Compute an operator's matrix, or refuse beforehand one that would not fit."""
    if problem := shortage(4 ** len(op.wires), TABLE_COPIES):
        raise OutOfMemoryError(
            f"the matrix of {op.name} on {len(op.wires)} wires {problem}. Write it with Pauli "
            "words, narrower factors or qml.SparseHamiltonian."
        )
    return op.matrix() if op.has_matrix else op.sparse_matrix().toarray()


def products(op: Operator) -> Iterator[tuple[complex, list[Operator]]]:
    """Multiply an operator out, and yield the coefficient and the factors of each summand."""
    if isinstance(op, Sum):
        for summand in op.operands:
            yield from products(summand)
    elif isinstance(op, SProd):
        for coefficient, factors in products(op.base):
            yield coefficient * complex(op.scalar), factors
    elif isinstance(op, Prod):
        for choice in product(*map(products, op.operands)):
            yield math.prod(c for c, _ in choice), [f for _, factors in choice for f in factors]
    else:
        yield 1, [op]


@cache
def _pauli_basis(width: int) -> tuple[list[tuple[str, ...]], NDArray[np.complex128]]:
    words = list(product("IXYZ", repeat=width))
    return words, np.array([PauliWord(dict(enumerate(w))).to_mat(range(width)) for w in words])


def _expand(op: Operator) -> PauliSentence:
    """Unlike `qml.pauli_decompose`, this keeps the terms that are merely small."""
    words, matrices = _pauli_basis(len(op.wires))
    weights = np.einsum("wij,ji->w", matrices, dense_matrix(op)) / (1 << len(op.wires))
    return PauliSentence(
        {
            PauliWord(dict(zip(op.wires, word, strict=True))): weight
            for word, weight in zip(words, weights, strict=True)
            if weight
        }
    )


def _as_sentence(factors: list[Operator]) -> PauliSentence | None:
    if any(f.pauli_rep is None and len(f.wires) > _PAULI_WIRES for f in factors):
        return None
    sentences = [_expand(f) if f.pauli_rep is None else f.pauli_rep for f in factors]
    return reduce(matmul, sentences) if math.prod(map(len, sentences)) <= _PAULI_TERMS else None


def _as_sparse(
    coefficient: complex, factors: list[Operator], qubit_of: Numbering, hermitian: bool
) -> SparseMatrix:
    wires = Wires.all_wires([factor.wires for factor in factors])
    matrix = coefficient * reduce(matmul, [_sparse_on(wires, factor) for factor in factors])
    if hermitian and (len(factors) > 1 or coefficient.imag):
        matrix = (matrix + matrix.conj().T) / 2
    return SparseMatrix(matrix.tocsr(), tuple(map(qubit_of, wires))[::-1])


def _sparse_on(wires: Wires, factor: Operator) -> Any:
    if factor.has_sparse_matrix:
        return factor.sparse_matrix(wire_order=wires)
    return expand_matrix(csr_matrix(dense_matrix(factor)), factor.wires, wires)


def _tables(coefficient: complex, factors: list[Operator], qubit_of: Numbering) -> _Tables:
    tables: _Tables = []
    for factor in reversed(factors):
        if isinstance(factor, BasisStateProjector):
            for wire, bit in zip(factor.wires, factor.data[0], strict=True):
                tables.append(((qubit_of(wire),), np.diag([1 - bit, bit]).astype(np.complex128)))
        elif not isinstance(factor, Identity):
            matrix = np.array(dense_matrix(factor), np.complex128)
            tables.append((tuple(map(qubit_of, factor.wires))[::-1], matrix))
    tables[0] = tables[0][0], coefficient * tables[0][1]
    return tables


def _gates(tables: _Tables) -> list[Gate]:
    return [Gate("matrix", qubits, table=table) for qubits, table in tables]


def _hermitian_products(tables: _Tables) -> list[Product]:
    touched = [qubit for qubits, _ in tables for qubit in qubits]
    hermitian = len(set(touched)) == len(touched) and all(
        np.allclose(table, table.conj().T, rtol=1e-12, atol=1e-14) for _, table in tables
    )
    if not hermitian:
        tables[0] = tables[0][0], tables[0][1] / 2
    gates = _gates(tables)
    halves = [gates] if hermitian else [gates, undone(gates)]
    return [Product(GateSequence(half)) for half in halves]
