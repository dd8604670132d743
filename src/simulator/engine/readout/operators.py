"""Readouts of Hermitian operators: expectation values, and second moments."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.circuit.masks import members
from simulator.circuit.operators.observables import MatrixTerm, Operator, SparseMatrix
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.operators.support import Support
from simulator.engine.plans.evolve import evolve
from simulator.engine.readout.base import (
    Accumulator,
    AdjointSweep,
    DifferentiableReadout,
    ExactReadout,
    Reals,
)
from simulator.engine.readout.expectation import energy, inner, term_values
from simulator.engine.representations.density.matrix import Density
from simulator.engine.state.operators import add_scaled, apply_paulis, apply_sparse
from simulator.engine.state.sharded import ShardedState

# An operator with this many terms takes passes of its own, in which only their sum is read.
_HAMILTONIAN_TERMS = 128


def _write_image(term: PauliSum | MatrixTerm, source: ShardedState, target: ShardedState) -> None:
    if isinstance(term, PauliSum):
        apply_paulis(source, target, term)
    elif isinstance(term, SparseMatrix):
        apply_sparse(source, target, term.matrix, term.qubits)
    else:
        target.assign(source)
        evolve(target, term.gates)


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
    def entries(self) -> int:
        return self.count + len(self.paulis)

    def read(self, state: ShardedState) -> Reals:
        is_large = (
            state.local_bits >= _core.PAIR_TILE_BITS and len(self.paulis) >= _HAMILTONIAN_TERMS
        )
        rest, hamiltonians = self._parted if is_large else (self, [])
        values = rest._read(state, partial(term_values, state), partial(inner, state))
        for owner, paulis in hamiltonians:
            values[:, owner] += energy(state, paulis)
        return values

    @cached_property
    def _parted(self) -> tuple["Expectations", list[tuple[int, PauliSum]]]:
        """All but the terms of large operators that are off the diagonal, and those by owner."""
        ends = self.owners.searchsorted(np.arange(self.count + 1)).tolist()
        sums = [self.paulis.take(range(*span)) for span in pairwise(ends)]
        hamiltonians = []
        for owner, paulis in enumerate(sums):
            if len(paulis) >= _HAMILTONIAN_TERMS <= len(paulis.by_flip[1]):
                sums[owner], flipping = paulis.by_flip
                hamiltonians.append((owner, flipping))
        rest = Expectations.of([*map(Operator, sums)])
        return replace(rest, matrices=self.matrices), hamiltonians

    def read_density(self, density: Density) -> Reals:
        return self._read(density.state, density.term_values, lambda image: Density(image).trace())

    def _read(
        self,
        state: ShardedState,
        of_words: Callable[[PauliSum], Reals],
        of_image: Callable[[ShardedState], NDArray[np.complex128]],
    ) -> Reals:
        values = np.zeros((state.batch, self.count))
        if len(self.paulis):
            terms = of_words(self.paulis) * self.paulis.coefficients
            owners, firsts = self._first_terms
            values[:, owners] = np.add.reduceat(terms, firsts, axis=1)
        if self.matrices:
            with closing(state.empty_like()) as image:
                for owner, term in self.matrices:
                    _write_image(term, state, image)
                    values[:, owner] += of_image(image).real
        return values

    @cached_property
    def _first_terms(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The operators that have Pauli terms, and the first term of each."""
        return np.unique(self.owners, return_index=True)

    def costate_terms(self, cotangent: Reals) -> tuple[list[Accumulator], list[AdjointSweep]]:
        wanted = np.asarray(cotangent.any(axis=0))
        walks = [
            AdjointSweep(partial(_write_image, term), cotangent[:, owner, None])
            for owner, term in self.matrices
            if wanted[owner]
        ]
        (terms,) = wanted[self.owners].nonzero()
        paulis = self.paulis.take(terms.tolist())
        weights = cotangent[:, self.owners[terms]] * paulis.coefficients
        return [partial(apply_paulis, paulis=paulis, weights=weights)] * bool(len(terms)), walks


@dataclass(frozen=True, eq=False)
class Moments(ExactReadout):
    """The expectation values of an operator that has terms and of its square, (rows, 2)."""

    operator: Operator

    @property
    def supports(self) -> list[Support]:
        return [Support.of_any_operator([*self.held, *members(self.operator.paulis.support)])]

    @cached_property
    def held(self) -> frozenset[int]:
        flipped = (qubit for mask in set(self.operator.paulis.x) for qubit in members(mask))
        return frozenset(flipped).union(*(term.qubits for term in self.operator.matrices))

    @property
    def widest(self) -> int:
        return max((term.widest for term in self.operator.matrices), default=0)

    @property
    def scratch(self) -> int:
        return min(len(self._terms), 2)

    @property
    def entries(self) -> int:
        return 2

    def read(self, state: ShardedState) -> Reals:
        with closing(state.empty_like()) as image:
            self._write_image(state, image)
            return np.stack([inner(state, image).real, inner(image, image).real], axis=1)

    def read_density(self, density: Density) -> Reals:
        with closing(density.state.empty_like()) as image:
            self._write_image(density.state, image)
            second = Expectations.of([self.operator]).read_density(Density(image))[:, 0]
            return np.stack([Density(image).trace().real, second], axis=1)

    def _write_image(self, state: ShardedState, image: ShardedState) -> None:
        first, *others = self._terms
        _write_image(first, state, image)
        for term in others:
            with closing(state.empty_like()) as summand:
                _write_image(term, state, summand)
                add_scaled(summand, image, 1.0)

    @property
    def _terms(self) -> list[PauliSum | MatrixTerm]:
        paulis = self.operator.paulis
        return [*([paulis] if len(paulis) else []), *self.operator.matrices]
