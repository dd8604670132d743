"""The density representation. A readout needs few of a matrix's entries, and picks those."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import PIECE, Masks, map_bits
from simulator.circuit.arrays import Angles, Counts, Matrix, Reals
from simulator.circuit.events import Apply, Evolve, Initialize
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import compressed
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.operators.observables import MatrixTerm, Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.evolve import initialize
from simulator.engine.representations.dense.evolution import apply_evolution
from simulator.engine.representations.dense.sampling import require_norms
from simulator.engine.representations.density.adjoint import sweep
from simulator.engine.representations.density.doubling import (
    Doubled,
    both_sides,
    column_evolution,
    column_side,
    doubled,
)
from simulator.engine.representations.sharded import Rerun, Restart, Shape, ShardedRepresentation
from simulator.engine.representations.terms import Term, terms_of, write_image
from simulator.engine.state.initial import InitialState
from simulator.engine.state.operators import apply_diagonal
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.slices import new_result, pick
from simulator.engine.state.transfer import gather
from simulator.errors import InputError, OutOfMemoryError


class DensityMatrices(ShardedRepresentation):
    """A batch of density matrices, stored as states of twice the qubits."""

    # Their rounding errors are in the probabilities themselves.
    negligible: ClassVar = {"double": 1e-15, "single": 1e-7}

    @classmethod
    def index_bits(cls, qubits: int) -> int:
        return 2 * qubits

    @classmethod
    def stored_among(cls, qubits: Iterable[int], total: int) -> tuple[int, ...]:
        return both_sides(qubits, total)

    @classmethod
    def encode_among(cls, gates: GateSequence, total: int) -> Doubled:
        return doubled(gates, total)

    @classmethod
    def open(
        cls, machine: Machine, shape: Shape, initial: InitialState | None
    ) -> tuple[ShardedState, Restart]:
        qubits, held, widest, rows, copies = shape
        steps = []
        if initial:
            # Its amplitudes are read first, since the matrix may leave no room to read them.
            own, least = initial.fitted(frozenset(), 0)
            with closing(ShardedState(machine, qubits, rows, least, own)) as pure:
                initial.write(pure)
                steps.append(Initialize(tuple(initial.held), gather(pure, initial.held)))

        def write(storage: ShardedState) -> None:
            storage.reset()
            for step in steps:
                cls(storage).initialize(step)

        try:
            both = both_sides(held, qubits)
            storage = ShardedState(machine, 2 * qubits, rows, widest, both, copies)
        except OutOfMemoryError as error:
            raise OutOfMemoryError(
                f"exact noise on {len(held)} qubits takes a density matrix, which is a state "
                f"of twice as many: {error} Or average over runs of {len(held)} qubits, with "
                "trajectories=N or --trajectories N."
            ) from None
        return storage, write

    @classmethod
    def backpropagate(
        cls,
        rerun: Rerun,
        steps: Sequence[Apply | Evolve],
        first: int,
        observable: Sequence[Term],
        initial: InitialState | None,
    ) -> tuple[Angles, Matrix | None]:
        return sweep(cls, rerun, steps, first, observable, initial)

    def evolve(self, evolution: Evolution, times: Angles) -> None:
        apply_evolution(self.storage, evolution, times)
        apply_evolution(self.storage, column_evolution(evolution, self.qubits), times)

    def initialize(self, step: Initialize) -> None:
        initialize(self.storage, step)
        initialize(self.storage, column_side(step, self.qubits))

    def norms(self) -> Reals:
        return np.asarray(self._diagonal().real.sum(axis=1))

    def normalize(self) -> None:
        apply_diagonal(self.storage, self.storage, 1 / self.norms()[:, None], ())

    def amplitudes(self, indices: Iterable[int] | None) -> NDArray[Any]:
        raise InputError("noise leaves a mixed state, which has no amplitudes.")

    def basis_probabilities(self, indices: Sequence[int]) -> Reals:
        places, is_possible = compressed(indices, self.held)
        return np.asarray(self._probabilities()[:, places] * is_possible)

    def matrix_expectations(self, terms: Sequence[MatrixTerm]) -> Reals:
        return np.stack([self._trace([term]) for term in terms], axis=1)

    def moments(self, operator: Operator) -> Reals:
        with closing(self.storage.empty_like()) as storage:
            write_image(terms_of(operator), self.storage, storage)
            image, paulis = type(self)(storage), operator.paulis
            second = image.word_expectations(paulis) @ paulis.coefficients.real
            second += sum(image._trace([term]) for term in operator.matrices)
            return np.stack([image.norms(), second], axis=1)

    def sample(self, shots: Counts, rng: np.random.Generator) -> Masks:
        cumulative = np.cumsum(self._probabilities(), axis=1)
        require_norms(cumulative[:, -1])
        pairs = zip(cumulative, shots.tolist(), strict=True)
        rows = [own.searchsorted(rng.random(count) * own[-1], "right") for own, count in pairs]
        return np.concatenate(rows).astype(np.uint64)

    def marginal(self, qubits: Sequence[int]) -> Reals:
        what = f"listing the probabilities of {len(qubits)} qubits"
        table = new_result(self.storage, 1 << len(qubits), np.float64, what)
        columns = [1 << qubits.index(qubit) if qubit in qubits else 0 for qubit in self.held]
        np.add.at(table.T, map_bits(self._indices, columns), self._probabilities().T)
        return table

    def reduced(self, qubits: Sequence[int]) -> Matrix:
        size, what = 1 << len(qubits), f"a density matrix of {len(qubits)} qubits"
        table = new_result(self.storage, size * size, np.complex128, what).reshape(-1, size, size)
        order = [*qubits, *(qubit for qubit in self.held if qubit not in qubits)]
        spread = map_bits(self._indices, [1 << self.held.index(qubit) for qubit in order])
        by_kept = spread.reshape(-1, size).T
        for rows in self._pieces(size):
            found = self._entries(by_kept[rows, None], by_kept)
            table[:, rows] = found.sum(axis=3)
        return table

    def word_expectations(self, paulis: PauliSum) -> Reals:
        terms, x, z, y_counts = paulis.within(self.held)
        values, indices = np.zeros((self.storage.batch, len(paulis))), self._indices
        by_mask = np.argsort(x, kind="stable")
        for piece in self._pieces(len(terms)):
            own = by_mask[piece]
            masks, owners = np.unique(x[own], return_inverse=True)
            found = self._entries(indices, indices ^ masks[:, None])[:, owners]
            signs = 1.0 - 2 * (np.bitwise_count(indices & z[own, None]) & 1)
            values[:, terms[own]] = ((found * signs).sum(axis=2) * 1j ** (y_counts[own] % 4)).real
        return values

    def _probabilities(self) -> Reals:
        """Return the distribution of all held qubits, (rows, 2 ** n)."""
        return self._diagonal().real.clip(0)

    def _trace(self, terms: Sequence[Term]) -> Reals:
        """Return the trace of the terms' sum times the matrix."""
        with closing(self.storage.empty_like()) as image:
            write_image(terms, self.storage, image)
            return type(self)(image).norms()

    @property
    def _indices(self) -> Masks:
        return np.arange(1 << len(self.held), dtype=np.uint64)

    def _diagonal(self) -> Matrix:
        return self._entries(self._indices, self._indices)

    def _pieces(self, count: int) -> Iterator[slice]:
        """Cut some items, which each need as many entries as a diagonal has."""
        step = max(1, PIECE // (self.storage.batch << len(self.held)))
        return (slice(first, first + step) for first in range(0, count, step))

    def _entries(self, rows: Masks, columns: Masks) -> Matrix:
        """Pick the entries at indices over the held qubits, which are broadcast together."""
        state, wanted = self.storage, rows | columns << np.uint64(len(self.held))
        found = pick(state, map_bits(wanted.ravel(), state.qubit_map.to_index))
        return found.astype(np.complex128, copy=False).reshape(state.batch, *wanted.shape)
