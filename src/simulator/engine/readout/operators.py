"""Readouts of Hermitian operators: expectation values, and second moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Reals
from simulator.circuit.masks import members
from simulator.circuit.operators.observables import MatrixTerm, Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.operators.support import Support
from simulator.engine.readout.base import (
    AdjointSweep,
    DifferentiableReadout,
    ExactReadout,
)
from simulator.engine.representations.base import Applied, Needs, Representation
from simulator.engine.representations.terms import Term, WeightedWords

# An operator with this many terms takes passes of its own, in which only their sum is read.
_HAMILTONIAN_TERMS = 128
_MATRIX = "an operator that is a matrix"


@dataclass(frozen=True, eq=False)
class Expectations(DifferentiableReadout):
    """The expectation values of `count` operators, (rows, count), from passes that they share.

    `owners` has the operator of each Pauli term, and `matrices` pairs other terms with theirs.
    """

    count: int
    paulis: PauliSum
    owners: NDArray[np.intp]
    matrices: tuple[tuple[int, MatrixTerm], ...]

    @staticmethod
    def of(operators: Sequence[Operator]) -> "Expectations":
        sums = [operator.paulis for operator in operators]
        owners = np.repeat(np.arange(len(sums)), np.array([*map(len, sums)], np.intp))
        matrices = [(n, term) for n, operator in enumerate(operators) for term in operator.matrices]
        return Expectations(len(sums), PauliSum.joined(sums), owners, tuple(matrices))

    @property
    def size(self) -> int:
        return self.count

    @cached_property
    def supports(self) -> list[Support]:
        words = map(Support.of_word, self.paulis.x, self.paulis.z)
        return [*words, *(Support.of_any_operator(term.qubits) for _, term in self.matrices)]

    def part(self, supports: Sequence[int]) -> "Expectations":
        words = len(self.paulis)
        terms = [support for support in supports if support < words]
        matrices = tuple(self.matrices[support - words] for support in supports[len(terms) :])
        return Expectations(self.count, self.paulis.take(terms), self.owners[terms], matrices)

    @property
    def held(self) -> frozenset[int]:
        return frozenset(qubit for _, term in self.matrices for qubit in term.qubits)

    @property
    def widest(self) -> int:
        return max((term.widest for _, term in self.matrices), default=0)

    @property
    def scratch(self) -> int:
        return bool(self.matrices)

    @property
    def needs_dense(self) -> str | None:
        return _MATRIX if self.matrices else None

    @cached_property
    def summed(self) -> list[PauliSum]:
        ends = self.owners.searchsorted(np.arange(self.count + 1)).tolist()
        return [self.paulis.take(range(first, end)) for first, end in pairwise(ends)]

    @property
    def entries(self) -> int:
        return self.count + len(self.paulis)

    def read(self, state: Representation) -> Reals:
        values = np.zeros((state.storage.batch, self.count))
        rest, hamiltonians = self, list[tuple[int, PauliSum]]()
        if state.reads_whole_operators:
            rest, hamiltonians = Expectations.of([]), [*enumerate(self.summed)]
        elif len(self.paulis) >= _HAMILTONIAN_TERMS:
            rest, hamiltonians = self._parted
        if len(rest.paulis):
            terms = state.word_expectations(rest.paulis) * rest.paulis.coefficients
            owners, firsts = rest._first_terms
            values[:, owners] = np.add.reduceat(terms, firsts, axis=1)
        for owner, paulis in hamiltonians:
            values[:, owner] += state.sum_expectation(paulis)
        if self.matrices:
            owned, matrices = zip(*self.matrices, strict=True)
            np.add.at(values.T, list(owned), state.matrix_expectations(matrices).T)
        return values

    @cached_property
    def _parted(self) -> tuple["Expectations", list[tuple[int, PauliSum]]]:
        """All but the terms of large operators that are off the diagonal, and those by owner."""
        ends = self.owners.searchsorted(np.arange(self.count + 1)).tolist()
        hamiltonians, sums, owners, first = [], list[PauliSum](), list[NDArray[np.intp]](), 0
        for owner in np.flatnonzero(np.diff(ends) >= _HAMILTONIAN_TERMS).tolist():
            diagonal, flipping = self.paulis.take(range(ends[owner], ends[owner + 1])).by_flip
            if len(flipping) >= _HAMILTONIAN_TERMS:
                hamiltonians.append((owner, flipping))
                sums += self.paulis.take(range(first, ends[owner])), diagonal
                owners += self.owners[first : ends[owner]], np.full(len(diagonal), owner)
                first = ends[owner + 1]
        sums.append(self.paulis.take(range(first, ends[-1])))
        left = np.concatenate([*owners, self.owners[first:]])
        return Expectations(self.count, PauliSum.joined(sums), left, ()), hamiltonians

    @cached_property
    def _first_terms(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The operators that have Pauli terms, and the first term of each."""
        return np.unique(self.owners, return_index=True)

    def costate_terms(self, cotangent: Reals) -> tuple[list[Term], list[AdjointSweep]]:
        wanted = np.asarray(cotangent.any(axis=0))
        sweeps = [
            AdjointSweep([term], cotangent[:, owner, None])
            for owner, term in self.matrices
            if wanted[owner]
        ]
        (terms,) = wanted[self.owners].nonzero()
        paulis = self.paulis.take(terms.tolist())
        weights = cotangent[:, self.owners[terms]] * paulis.coefficients
        return [WeightedWords(paulis, weights)] * bool(len(terms)), sweeps


@dataclass(frozen=True, eq=False)
class Moments(ExactReadout):
    """The expectation values of an operator that has terms and of its square, (rows, 2)."""

    operator: Operator

    @property
    def supports(self) -> list[Support]:
        return [Support.of_any_operator([*self.held, *members(self.operator.paulis.support)])]

    @cached_property
    def needs(self) -> Needs:
        return Needs.of(self.operator)

    @property
    def held(self) -> frozenset[int]:
        return self.needs.held

    @property
    def widest(self) -> int:
        return self.needs.widest

    @property
    def scratch(self) -> int:
        return self.needs.scratch

    @property
    def needs_dense(self) -> str | None:
        return _MATRIX if self.operator.matrices else None

    @property
    def applied(self) -> list[Applied]:
        return [Applied("the operator of a variance", self.operator.paulis)]

    @property
    def entries(self) -> int:
        return 2

    def read(self, state: Representation) -> Reals:
        return state.moments(self.operator)
