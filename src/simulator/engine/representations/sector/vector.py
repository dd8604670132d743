"""The sector representation: one vector, of which only the amplitudes in a sector are held."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks
from simulator.circuit.arrays import Angles, Counts, Matrix, Reals
from simulator.circuit.events import Evolve
from simulator.circuit.masks import compressed
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.operators.observables import MatrixTerm, Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.representations.base import Needs, Representation
from simulator.engine.representations.chebyshev import Algebra, propagating
from simulator.engine.representations.dense.entanglement import entropy_of
from simulator.engine.representations.dense.probabilities import checked_indices
from simulator.engine.representations.dense.vector import StateVector
from simulator.engine.representations.pure import PureState
from simulator.engine.representations.sector import operators, probabilities
from simulator.engine.representations.sector.course import Course
from simulator.engine.representations.sector.fitting import common_layouts, layouts_for_image
from simulator.engine.representations.sector.passes import run_ops, write_blank
from simulator.engine.state.initial import FromSector, InitialState, Norm
from simulator.engine.state.sector import transfer
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.sector.shards import SectorShards
from simulator.engine.state.sharded import ShardedState
from simulator.errors import OutOfMemoryError

_ALGEBRA = Algebra[SectorShards](
    operators.apply_combination,
    lambda source, target, factors: target.scale(source, factors[0], keep=True),
)
_NO_NEEDS = Needs()


class SectorVector(PureState):
    """Its gates, and the operators that it is multiplied by, must be known to keep the sector.

    What no sector can do is done on a dense copy.
    """

    storage: SectorShards
    reads_whole_operators = True

    def __init__(self, storage: SectorShards) -> None:
        self.storage, self.qubits, self.held = storage, storage.qubits, storage.held

    def follow(self, course: Course, progress: Progress | None = None) -> None:
        """Take the steps of a course, in whose sector it is."""
        for number, (step, ops, _) in enumerate(course.stretches):
            if isinstance(step, Evolve):
                self.evolve(step.operation, step.times)
            elif ops is not None:
                share = 1 / len(course.stretches)
                run_ops(self.storage, ops, part_of(progress, number * share, share))
        write_blank(self.storage)

    def evolve(self, evolution: Evolution, times: Angles) -> None:
        write_blank(self.storage)
        with propagating(self.storage, _ALGEBRA) as series:
            series.evolve(evolution.hamiltonian, times)

    def norms(self) -> Reals:
        return np.array([self.storage.squared_norm()])

    def normalize(self) -> None:
        self.storage.scale(self.storage, self.norms()[0] ** -0.5, keep=False)

    def marginal(self, qubits: Sequence[int]) -> Reals:
        return probabilities.marginal(self.storage, qubits)[None]

    def reduced(self, qubits: Sequence[int]) -> Matrix:
        if len(qubits) <= probabilities.MOST_REDUCED_QUBITS:
            return probabilities.density_matrix(self.storage, qubits)[None]
        with self._copy(f"the density matrix of {len(qubits)} qubits") as dense:
            return dense.reduced(qubits)

    def entropy(self, qubits: Sequence[int]) -> float:
        if len(qubits) <= probabilities.MOST_REDUCED_QUBITS:
            return entropy_of(np.linalg.eigvalsh(self.reduced(qubits)[0]))
        with self._copy(f"the entropy of {len(qubits)} qubits") as dense:
            return dense.entropy(qubits)

    def amplitudes(self, indices: Iterable[int] | None) -> NDArray[Any]:
        if indices is None:
            return transfer.gather(self.storage)[None]
        states = checked_indices(self.qubits, indices)
        if len(self.held) == self.qubits:
            return transfer.pick(self.storage, states)[None]
        states, possible = compressed(states, self.held)
        return np.asarray(transfer.pick(self.storage, states) * possible)[None]

    def word_expectations(self, paulis: PauliSum) -> Reals:
        return np.column_stack([*map(self.sum_expectation, map(PauliSum.word, paulis.x, paulis.z))])

    def sum_expectation(self, paulis: PauliSum) -> Reals:
        return np.array([operators.expectation(self.storage, paulis)])

    def matrix_expectations(self, terms: Sequence[MatrixTerm]) -> Reals:
        needs = Needs.of(Operator(PauliSum((), (), ()), tuple(terms)))
        with self._copy("an operator that is a matrix", needs) as dense:
            return dense.matrix_expectations(terms)

    def moments(self, operator: Operator) -> Reals:
        with closing(self.empty_like()) as image:
            image.write_image(operator, self)
            return np.array([[self.inner(image).real, image.norms()[0]]])

    def sample(self, shots: Counts, rng: np.random.Generator) -> Masks:
        return probabilities.sample(self.storage, int(shots[0]), rng)

    @contextmanager
    def widened(self, needs: Needs) -> Iterator[Representation]:
        with (
            self._copy("an operator that is a matrix", needs)
            if needs.held
            else nullcontext(self) as own
        ):
            yield own

    @contextmanager
    def dense(self, purpose: str) -> Iterator[ShardedState]:
        with self._copy(purpose) as copy:
            yield copy.storage

    def as_initial(self, serial: int, consume: bool, norm: Norm) -> InitialState:
        return FromSector(serial, consume, self.storage, norm)

    def empty_like(self) -> Self:
        return type(self)(self.storage.empty_like())

    @contextmanager
    def beside(self, other: PureState, needs: Needs) -> Iterator[tuple[PureState, PureState]]:
        layouts = None
        if isinstance(other, SectorVector) and not needs.held:
            layouts = common_layouts(self.storage.layout, other.storage.layout)
        with ExitStack() as stack:
            if layouts:
                states = self, cast(SectorVector, other)
                left, right = map(stack.enter_context, map(SectorVector._fitted, states, layouts))
                yield left, right
            else:
                dense = stack.enter_context(self._copy("this matrix element"))
                yield stack.enter_context(dense.beside(other, needs))

    def image(self, operator: Operator) -> PureState:
        layouts = (
            None if operator.matrices else layouts_for_image(self.storage.layout, operator.paulis)
        )
        if layouts is None:
            with self._copy("an operator that leaves the sector") as dense:
                return dense.image(operator)
        with self._fitted(layouts[0]) as source:
            image = source.storage.empty_like(layouts[1])
            operators.apply_paulis(source.storage, image, operator.paulis, keep=False)
        return type(self)(image)

    def assign(self, source: Self) -> None:
        self.storage.assign(source.storage)

    def combine(self, own: float, factor: float, source: Self) -> float:
        return self.storage.combine(own, factor, source.storage)

    def inner(self, ket: Self) -> complex:
        is_alike = self.storage.layout.sector == ket.storage.layout.sector
        return self.storage.inner(ket.storage) if is_alike else 0j

    def sum_elements(self, sums: Sequence[PauliSum], ket: Self) -> Matrix:
        found = [operators.matrix_element(self.storage, paulis, ket.storage) for paulis in sums]
        return np.array(found, np.complex128)

    def write_image(self, operator: Operator, source: Self) -> None:
        assert not operator.matrices
        operators.apply_paulis(source.storage, self.storage, operator.paulis, keep=False)

    def add_image(
        self, parts: Combination, factors: Reals, constant: float, source: Self, *, keep: bool
    ) -> None:
        own = source.storage, self.storage
        operators.apply_combination(*own, parts, factors, constant, accumulate=keep)

    def exponentials(
        self, parts: Combination, intervals: Sequence[Reals], tolerance: float, progress: Progress
    ) -> Generator[None, None, None]:
        with propagating(self.storage, _ALGEBRA) as series:
            yield from series.follow(parts, intervals, tolerance, progress)

    @contextmanager
    def _fitted(self, layout: Layout) -> Iterator["SectorVector"]:
        """Give this state under a layout that contains its own: a view of it, or else a copy."""
        if self.storage.layout.holding(layout.sector.held) == layout:
            yield SectorVector(self.storage.seen_as(layout))
        else:
            with closing(transfer.refitted(self.storage, layout)) as copy:
                yield SectorVector(copy)

    @contextmanager
    def _copy(self, purpose: str, needs: Needs = _NO_NEEDS) -> Iterator[StateVector]:
        """Give a dense copy, or say what it was for."""
        own, held = self.storage, needs.held.union(self.held)
        try:
            dense = ShardedState(own.machine, own.qubits, 1, needs.widest, held, 1 + needs.scratch)
        except OutOfMemoryError as error:
            raise OutOfMemoryError(
                f"{purpose} takes a dense copy of this state, which is held in a sector: {error}"
            ) from None
        with closing(dense):
            dense.work = own.work
            transfer.write_dense(own, dense)
            yield StateVector(dense)
