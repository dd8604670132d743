"""The interface of a representation: all that the engine may ask of a batch of quantum states.

Methods are collective. Results have an axis for the rows first, and the first listed qubit is the
lowest bit of an index.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks
from simulator.circuit.arrays import Angles, Counts, Matrix, Reals
from simulator.circuit.events import Initialize
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import GateStructure, slots
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.operators.observables import MatrixTerm, Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.executor import Progress
from simulator.engine.state.bookmark import Bookmark
from simulator.engine.state.work import Work


class EncodedGates(GateStructure, Protocol):
    """Gates as they act on the stored amplitudes."""

    def values(self, angles: Angles | None, /) -> Matrix: ...


class Projection(NamedTuple):
    """In each row, a qubit is `found` in a basis state and `left` in one."""

    qubit: int
    found: Counts
    left: Counts
    is_reset: bool


class Needs(NamedTuple):
    """What operators ask of the states that they act on.

    Attributes:
        flipped: The qubits that their Pauli words flip.
        held: The qubits that their matrices act on, in shards of at least `widest`.
        scratch: How many more states they take.
    """

    flipped: frozenset[int] = frozenset()
    held: frozenset[int] = frozenset()
    widest: int = 0
    scratch: int = 0

    @staticmethod
    def of(operator: Operator) -> "Needs":
        """Return those of writing an operator's image, which has to hold the flipped qubits too."""
        flipped, matrices = operator.paulis.flipped, operator.matrices
        held = flipped.union(*(term.qubits for term in matrices))
        widest = max((term.widest for term in matrices), default=0)
        return Needs(flipped, held, widest, min(bool(len(operator.paulis)) + len(matrices), 2))


class Applied(NamedTuple):
    """An operator whose image a readout takes. A part with a norm up to `allowed` may be lost."""

    name: str
    paulis: PauliSum
    allowed: float = 0.0


class Storage(Protocol):
    """The memory of a `batch` of states of so many `qubits`, and the `work` done on it."""

    machine: Machine
    qubits: int
    batch: int
    work: Work
    bookmark: Bookmark

    @property
    def closed(self) -> bool: ...

    def close(self) -> None: ...


class Evolvable(ABC):
    """What the executor needs of a batch of states, in order to take them through a program.

    Attributes:
        held: The qubits that it has amplitudes for, in rising order. All others are |0>.
    """

    held: tuple[int, ...]

    @property
    @abstractmethod
    def is_blank(self) -> bool:
        """Whether it is known to be |0...0>."""

    @property
    @abstractmethod
    def size(self) -> tuple[int, float]:
        """The amplitudes of a row in a shard, and the gates that can be planned during a pass."""

    @abstractmethod
    def stored(self, qubits: Iterable[int]) -> tuple[int, ...]:
        """Return the qubits of the storage that stand for these."""

    @abstractmethod
    def encode(self, gates: GateSequence) -> EncodedGates: ...

    @abstractmethod
    def apply(self, gates: GateStructure, values: Matrix, progress: Progress | None = None) -> None:
        """Run encoded gates, with one row of entries or one for each row."""

    @abstractmethod
    def evolve(self, evolution: Evolution, times: Angles) -> None: ...

    @abstractmethod
    def initialize(self, step: Initialize) -> None: ...

    @abstractmethod
    def outcome_probabilities(self, qubits: Sequence[int]) -> Reals:
        """Return the marginal of some qubits, with zero for what is only a rounding error."""

    def project(
        self, projections: Sequence[Projection], norms: Reals
    ) -> tuple[GateStructure, Matrix]:
        """Encode projections that leave these squared norms, as gates that also normalise."""
        sizes = [4 if projection.is_reset else 2 for projection in projections]
        table, rows, first = np.zeros((len(norms), sum(sizes)), complex), np.arange(len(norms)), 0
        for (_, found, left, is_reset), size in zip(projections, sizes, strict=True):
            table[rows, first + found + 2 * is_reset * left] = 1 if first else norms**-0.5
            first += size
        qubits = self.stored(projection.qubit for projection in projections)
        copies = len(qubits) // len(projections)
        dense = tuple(projection.is_reset for projection in projections)
        return slots(qubits, dense * copies), np.tile(table, copies) if copies > 1 else table

    @abstractmethod
    def norms(self) -> Reals:
        """Return each row's total probability."""

    @abstractmethod
    def normalize(self) -> None: ...


class Representation(ABC):
    """A batch of states in `storage` that can be read. All qubits but those `held` are |0>."""

    storage: Storage
    qubits: int
    held: tuple[int, ...]
    # Whether it reads all terms of an operator for what one costs, and so each operator apart.
    reads_whole_operators: ClassVar[bool] = False

    @abstractmethod
    def marginal(self, qubits: Sequence[int]) -> Reals: ...

    @abstractmethod
    def reduced(self, qubits: Sequence[int]) -> Matrix:
        """Return the density matrix of some qubits, with all others traced out."""

    @abstractmethod
    def amplitudes(self, indices: Iterable[int] | None) -> NDArray[Any]:
        """Return the amplitudes of some basis states, or with None of all."""

    def amplitudes_over(self, qubits: Sequence[int]) -> NDArray[Any]:
        """Return the amplitudes of the basis states in which only these qubits may be 1."""
        indices = [0]
        for qubit in qubits:
            indices += [index | 1 << qubit for index in indices]
        return self.amplitudes(indices)

    @abstractmethod
    def basis_probabilities(self, indices: Sequence[int]) -> Reals: ...

    @abstractmethod
    def word_expectations(self, paulis: PauliSum) -> Reals:
        """Return the value of each word, without its coefficient."""

    def sum_expectation(self, paulis: PauliSum) -> Reals:
        """Return the value of a whole operator, or of a long one's terms off the diagonal."""
        return np.asarray(self.word_expectations(paulis) @ paulis.coefficients.real)

    @abstractmethod
    def matrix_expectations(self, terms: Sequence[MatrixTerm]) -> Reals: ...

    @abstractmethod
    def moments(self, operator: Operator) -> Reals:
        """Return the values of an operator that has terms and of its square, (rows, 2)."""

    @abstractmethod
    def sample(self, shots: Counts, rng: np.random.Generator) -> Masks:
        """Draw so many basis states from each row in turn, as masks over the held qubits."""

    @abstractmethod
    def widened(self, needs: Needs) -> AbstractContextManager["Representation"]:
        """Give this state, or a copy if a readout that was not declared for it needs one."""
