"""Observables as sums of parts that act on a distributed state, none with a wide dense matrix."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from operator import matmul
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pennylane.operation import Operator
from pennylane.ops import Prod, SProd, Sum
from pennylane.ops.qubit.observables import BasisStateProjector
from pennylane.pauli import PauliSentence, PauliWord
from pennylane.wires import Wires

from simulator.circuit.gate import Gate, undone
from simulator.circuit.gate_table import Matrix
from simulator.circuit.observables import PauliSum
from simulator.circuit.sequence import GateSequence
from simulator.engine.plans.evolve import evolve
from simulator.engine.state.operators import apply_paulis, apply_sparse
from simulator.engine.state.sharded import ShardedState
from simulator.pennylane.operations import dense_matrix
from simulator.pennylane.wiring import Wiring

# Pauli terms share passes and need no second state, so a matrix becomes a sum of them while that
# sum is short: a factor on k wires has up to 4^k.
_PAULI_WIRES = 3
_PAULI_TERMS = 1024


@dataclass(frozen=True)
class Paulis:
    terms: PauliSum

    def write(self, source: ShardedState, target: ShardedState) -> None:
        apply_paulis(source, target, self.terms)


@dataclass(frozen=True)
class Sparse:
    matrix: Any
    qubits: tuple[int, ...]

    def write(self, source: ShardedState, target: ShardedState) -> None:
        apply_sparse(source, target, self.matrix, self.qubits)


@dataclass(frozen=True)
class Factors:
    """A product of matrices, which the engine runs as gates although they are not unitary."""

    gates: GateSequence

    def write(self, source: ShardedState, target: ShardedState) -> None:
        target.assign(source)
        evolve(target, self.gates)


Part = Paulis | Sparse | Factors


@dataclass(frozen=True)
class Observable:
    """The Hermitian part of an operator: `paulis` plus each of `others`."""

    paulis: PauliSum
    others: tuple[Sparse | Factors, ...]

    @classmethod
    def of(cls, op: Operator, wiring: Wiring) -> Self:
        if op.pauli_rep is not None:
            return cls(pauli_sum(op.pauli_rep, wiring), ())
        sentence = PauliSentence()
        others: list[Sparse | Factors] = []
        for coefficient, factors in products(op):
            if (expanded := _as_sentence(factors)) is not None:
                sentence += coefficient * expanded
            elif any(factor.name == "SparseHamiltonian" for factor in factors):
                others.append(_as_sparse(coefficient, factors, wiring))
            else:
                others += _as_factors(coefficient, factors, wiring)
        return cls(pauli_sum(sentence, wiring), tuple(others))

    @property
    def parts(self) -> list[Part]:
        return [*([Paulis(self.paulis)] if len(self.paulis.x) else []), *self.others]

    @property
    def widest(self) -> int:
        return max((p.gates.widest for p in self.others if isinstance(p, Factors)), default=0)


def pauli_sum(sentence: PauliSentence, wiring: Wiring) -> PauliSum:
    """Sorted, since the order of a sentence may follow hashes that differ between ranks."""
    terms = []
    for word, coefficient in sentence.items():
        x = sum(1 << wiring[wire] for wire, letter in word.items() if letter in "XY")
        z = sum(1 << wiring[wire] for wire, letter in word.items() if letter in "YZ")
        terms.append((x, z, complex(coefficient).real))
    terms.sort()
    masks = np.array([term[:2] for term in terms], np.uint64).reshape(-1, 2)
    return PauliSum(masks[:, 0].copy(), masks[:, 1].copy(), np.array([term[2] for term in terms]))


def joined(sums: Sequence[PauliSum]) -> PauliSum:
    """All the terms, in order, so that they can share passes."""
    return PauliSum(
        np.concatenate([terms.x for terms in sums]),
        np.concatenate([terms.z for terms in sums]),
        np.concatenate([terms.coefficients for terms in sums]),
    )


def products(op: Operator) -> Iterator[tuple[complex, list[Operator]]]:
    """The operator multiplied out: the coefficient and factors of each summand."""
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


def _as_sparse(coefficient: complex, factors: list[Operator], wiring: Wiring) -> Sparse:
    wires = Wires.all_wires([factor.wires for factor in factors])
    matrix = coefficient * reduce(matmul, [f.sparse_matrix(wire_order=wires) for f in factors])
    if len(factors) > 1 or coefficient.imag:
        matrix = (matrix + matrix.conj().T) / 2
    return Sparse(matrix.tocsr(), wiring.index_bits(wires))


def _as_factors(coefficient: complex, factors: list[Operator], wiring: Wiring) -> list[Factors]:
    tables: list[tuple[tuple[int, ...], Matrix]] = []
    for factor in reversed(factors):
        if isinstance(factor, BasisStateProjector):
            for wire, bit in zip(factor.wires, factor.data[0], strict=True):
                tables.append(((wiring[wire],), np.diag([1 - bit, bit]).astype(np.complex128)))
        elif factor.name != "Identity":
            matrix = np.array(dense_matrix(factor), np.complex128)
            tables.append((wiring.index_bits(factor.wires), matrix))
    tables[0] = tables[0][0], coefficient * tables[0][1]
    touched = [qubit for qubits, _ in tables for qubit in qubits]
    hermitian = len(set(touched)) == len(touched) and all(
        np.allclose(table, table.conj().T, rtol=1e-12, atol=1e-14) for _, table in tables
    )
    if not hermitian:
        tables[0] = tables[0][0], tables[0][1] / 2
    gates = [Gate("matrix", qubits, table=table) for qubits, table in tables]
    halves = [gates] if hermitian else [gates, undone(gates)]
    return [Factors(GateSequence(half)) for half in halves]
