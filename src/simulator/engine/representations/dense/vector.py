"""The dense representation: a batch of state vectors."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.readout import Masks
from simulator.circuit.arrays import Angles, Counts, Matrix, Reals
from simulator.circuit.events import Apply, Evolve, Initialize
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.operators.observables import MatrixTerm, Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.evolve import initialize
from simulator.engine.representations.base import Representation, Rerun, Restart, Shape
from simulator.engine.representations.dense import expectation, probabilities
from simulator.engine.representations.dense.adjoint import undo
from simulator.engine.representations.dense.evolution import apply_evolution
from simulator.engine.representations.dense.sampling import sample_unevenly
from simulator.engine.representations.terms import Term, terms_of, write_image
from simulator.engine.state.initial import InitialState
from simulator.engine.state.operators import apply_diagonal
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather


class StateVector(Representation):
    negligible: ClassVar = {"double": 1e-24, "single": 1e-10}

    @classmethod
    def index_bits(cls, qubits: int) -> int:
        return qubits

    @classmethod
    def stored_among(cls, qubits: Iterable[int], total: int) -> tuple[int, ...]:
        return tuple(qubits)

    @classmethod
    def encode_among(cls, gates: GateSequence, total: int) -> GateSequence:
        assert not gates.channels
        return gates

    @classmethod
    def open(
        cls, machine: Machine, shape: Shape, initial: InitialState | None
    ) -> tuple[ShardedState, Restart | None]:
        qubits, held, widest, rows, copies = shape
        if initial and (storage := initial.donate(sorted(held), widest, copies)):
            storage.machine = machine
            return storage, None
        storage = ShardedState(machine, qubits, rows, widest, held, copies)
        if initial and initial.is_single_use:
            initial.write(storage)
            initial.release()
            return storage, None
        return storage, initial.write if initial else ShardedState.reset

    @classmethod
    def backpropagate(
        cls,
        rerun: Rerun,
        steps: Sequence[Apply | Evolve],
        first: int,
        observable: Sequence[Term],
        initial: InitialState | None,
    ) -> tuple[Angles, Matrix | None]:
        with closing(rerun.last()) as state, closing(state.empty_like()) as costate:
            write_image(observable, state, costate)
            by_symbol = undo(state, costate, steps, None if initial else first)
            return by_symbol, 2 * gather(costate, initial.held) if initial else None

    def evolve(self, evolution: Evolution, times: Angles) -> None:
        apply_evolution(self.storage, evolution, times)

    def initialize(self, step: Initialize) -> None:
        initialize(self.storage, step)

    def norms(self) -> Reals:
        return probabilities.squared_norms(self.storage)

    def normalize(self) -> None:
        apply_diagonal(self.storage, self.storage, self.norms()[:, None] ** -0.5, ())

    def marginal(self, qubits: Sequence[int]) -> Reals:
        return probabilities.marginal(self.storage, qubits)

    def reduced(self, qubits: Sequence[int]) -> Matrix:
        return probabilities.density_matrix(self.storage, qubits)

    def amplitudes(self, indices: Iterable[int] | None) -> NDArray[Any]:
        if indices is None:
            return gather(self.storage)
        return probabilities.amplitudes(self.storage, indices)

    def basis_probabilities(self, indices: Sequence[int]) -> Reals:
        return np.asarray(np.abs(self.amplitudes(indices)) ** 2, np.float64)

    def word_expectations(self, paulis: PauliSum) -> Reals:
        return expectation.term_values(self.storage, paulis)

    def sum_expectation(self, paulis: PauliSum) -> Reals:
        if self.storage.local_bits < _core.PAIR_TILE_BITS:
            return super().sum_expectation(paulis)
        return expectation.energy(self.storage, paulis)

    def matrix_expectations(self, terms: Sequence[MatrixTerm]) -> Reals:
        values = np.zeros((self.storage.batch, len(terms)))
        with closing(self.storage.empty_like()) as image:
            for place, term in enumerate(terms):
                write_image([term], self.storage, image)
                values[:, place] = expectation.inner(self.storage, image).real
        return values

    def moments(self, operator: Operator) -> Reals:
        with closing(self.storage.empty_like()) as image:
            write_image(terms_of(operator), self.storage, image)
            return np.stack(
                [expectation.inner(bra, image).real for bra in (self.storage, image)], 1
            )

    def sample(self, shots: Counts, rng: np.random.Generator) -> Masks:
        return sample_unevenly(self.storage, shots, rng)
