"""The terms of an observable, and multiplying stored amplitudes by their sum."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from simulator.circuit.arrays import Reals
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.observables import MatrixTerm, Operator, Product, SparseMatrix
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.plans.evolve import evolve
from simulator.engine.state.operators import add_scaled, apply_diagonal, apply_paulis, apply_sparse
from simulator.engine.state.sharded import ShardedState


class WeightedWords(NamedTuple):
    """Pauli words, with `weights` (rows or 1, words) in place of their coefficients if given."""

    paulis: PauliSum
    weights: Reals | None = None


class Diagonal(NamedTuple):
    """A diagonal operator on some qubits, with `entries` (rows or 1, 2 ** qubits)."""

    entries: Reals
    qubits: tuple[int, ...]


Term = WeightedWords | Diagonal | MatrixTerm


def terms_of(operator: Operator) -> list[Term]:
    return [*[WeightedWords(operator.paulis)] * bool(len(operator.paulis)), *operator.matrices]


def write_image(terms: Sequence[Term], source: ShardedState, target: ShardedState) -> None:
    """Set `target` to the terms' sum times `source`. A later `Product` takes one more state."""
    for place, term in enumerate(terms):
        adds = place > 0
        if isinstance(term, WeightedWords):
            apply_paulis(source, target, *term, accumulate=adds)
        elif isinstance(term, Diagonal):
            apply_diagonal(source, target, *term, accumulate=adds)
        elif adds:
            _add_matrix(term, 1.0, source, target)
        elif isinstance(term, SparseMatrix):
            apply_sparse(source, target, term.matrix, term.qubits)
        else:
            _write_product(term, source, target)


def apply_combination(
    source: ShardedState,
    target: ShardedState,
    parts: Combination,
    factors: Reals,
    constant: float,
    *,
    accumulate: bool,
) -> None:
    """Apply a combination, with `constant` in place of its own. A `Product` takes a third state."""
    weights = parts.weights(factors, constant)
    apply_paulis(source, target, parts.paulis, weights, accumulate=accumulate)
    for owner, term in parts.matrices:
        _add_matrix(term, factors[owner], source, target)


def _add_matrix(
    term: MatrixTerm, factor: float, source: ShardedState, target: ShardedState
) -> None:
    if isinstance(term, SparseMatrix):
        matrix = term.matrix if factor == 1 else factor * term.matrix
        return apply_sparse(source, target, matrix, term.qubits, accumulate=True)
    with closing(source.empty_like()) as summand:
        _write_product(term, source, summand)
        add_scaled(summand, target, factor)


def _write_product(term: Product, source: ShardedState, target: ShardedState) -> None:
    target.assign(source)
    evolve(target, term.gates)
