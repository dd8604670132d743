"""The dense representation: a batch of state vectors."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.readout import Masks
from simulator.circuit.arrays import Angles, Counts, Matrix, Reals
from simulator.circuit.events import Apply, Evolve, Initialize
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.operators.observables import MatrixTerm, Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.evolve import initialize
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.base import Needs
from simulator.engine.representations.dense import entanglement, expectation, probabilities
from simulator.engine.representations.dense.adjoint import undo
from simulator.engine.representations.dense.evolution import apply_evolution, apply_exponentials
from simulator.engine.representations.dense.sampling import sample_unevenly
from simulator.engine.representations.pure import PureState
from simulator.engine.representations.sharded import Rerun, Restart, Shape, ShardedRepresentation
from simulator.engine.representations.terms import Term, apply_combination, terms_of, write_image
from simulator.engine.state.initial import FromState, InitialState, Norm
from simulator.engine.state.operators import apply_diagonal, combine
from simulator.engine.state.refitting import side_by_side
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather


class StateVector(ShardedRepresentation, PureState):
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
        return entanglement.density_matrix(self.storage, qubits)

    def amplitudes(self, indices: Iterable[int] | None) -> NDArray[Any]:
        if indices is None:
            return gather(self.storage)
        return probabilities.amplitudes(self.storage, indices)

    def amplitudes_over(self, qubits: Sequence[int]) -> NDArray[Any]:
        return gather(self.storage, qubits)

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

    def empty_like(self) -> Self:
        return type(self)(self.storage.empty_like())

    @contextmanager
    def beside(self, other: PureState, needs: Needs) -> Iterator[tuple[PureState, PureState]]:
        # Where a qubit is idle in one state and stays so, only its 0 counts in the other.
        own, theirs = frozenset(self.held), frozenset(other.held)
        held = own & theirs | needs.flipped & (own | theirs) | needs.held or frozenset([0])
        with (
            other.dense("this matrix element") as ket,
            side_by_side((self.storage, ket), held, needs.widest, needs.scratch) as (left, right),
        ):
            yield type(self)(left), type(self)(right)

    @contextmanager
    def dense(self, purpose: str) -> Iterator[ShardedState]:
        yield self.storage

    def as_initial(self, serial: int, consume: bool, norm: Norm) -> InitialState:
        return FromState(serial, consume, self.storage, norm)

    def image(self, operator: Operator) -> Self:
        with self.widened(Needs.of(operator)) as source, ExitStack() as on_failure:
            image = on_failure.enter_context(closing(source.empty_like()))
            image.write_image(operator, source)
            on_failure.pop_all()
        return image

    def assign(self, source: Self) -> None:
        self.storage.assign(source.storage)

    def randomize(self, seed: int) -> None:
        """Become a random vector, which does not depend on the number of ranks."""
        self.storage.reset()
        self.storage.overwrite()
        stream = int(np.random.default_rng(seed).integers(1 << 63))
        for shard in self.storage.shards(writes=True):
            shard.readout.randomize(shard.operand, stream)

    def combine(self, own: float, factor: float, source: Self) -> float:
        return math.sqrt(combine(source.storage, factor, self.storage, own)[0])

    def inner(self, ket: Self) -> complex:
        return complex(expectation.inner(self.storage, ket.storage)[0])

    def sum_elements(self, sums: Sequence[PauliSum], ket: Self) -> Matrix:
        paulis, values = PauliSum.joined(sums), np.zeros(len(sums), np.complex128)
        words = expectation.word_elements(self.storage, paulis, ket.storage).ravel()
        owners = np.repeat(np.arange(len(sums)), np.array([*map(len, sums)], np.intp))
        np.add.at(values, owners, words * paulis.coefficients)
        return values

    def write_image(self, operator: Operator, source: Self) -> None:
        if terms := terms_of(operator):
            write_image(terms, source.storage, self.storage)
        else:
            self.storage.clear()

    def add_image(
        self, parts: Combination, factors: Reals, constant: float, source: Self, *, keep: bool
    ) -> None:
        apply_combination(source.storage, self.storage, parts, factors, constant, accumulate=keep)

    def exponentials(
        self, parts: Combination, intervals: Sequence[Reals], tolerance: float, progress: Progress
    ) -> Generator[None, None, None]:
        return apply_exponentials(self.storage, parts, intervals, tolerance, progress)

    def entropy(self, qubits: Sequence[int]) -> float:
        return entanglement.entropy(self.storage, qubits)
