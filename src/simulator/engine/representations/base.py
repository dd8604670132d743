"""The interface of a representation: all that the engine may ask of a batch of quantum states.

Methods are collective. Results have an axis for the rows first, and the first listed qubit is the
lowest bit of an index.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks
from simulator.circuit.arrays import Angles, Counts, Matrix, Reals
from simulator.circuit.events import Apply, Evolve, Initialize
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import GateStructure, slots
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.operators.observables import MatrixTerm, Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.evolve import run_gates
from simulator.engine.plans.executor import Progress
from simulator.engine.plans.recording import Recorded, record
from simulator.engine.representations.terms import Term
from simulator.engine.state.initial import InitialState
from simulator.engine.state.sharded import ShardedState

# Writes the amplitudes that a run starts from.
Restart = Callable[[ShardedState], None]


class EncodedGates(GateStructure, Protocol):
    """Gates as they act on the stored amplitudes."""

    def values(self, angles: Angles | None, /) -> Matrix: ...


class Projection(NamedTuple):
    """In each row, a qubit is `found` in a basis state and `left` in one."""

    qubit: int
    found: Counts
    left: Counts
    is_reset: bool


class Shape(NamedTuple):
    """What is allocated: rows of the `held` qubits, in shards of at least `widest` bits.

    There has to be room for so many `copies` of it at once.
    """

    qubits: int
    held: frozenset[int]
    widest: int
    rows: int
    copies: int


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


class Rerun(NamedTuple):
    """Functions that give a batch's states anew, for the caller to use up.

    Attributes:
        first: Gives storage, and the way to write the state before the steps into it.
        last: Gives the state after the steps, if they have no noise.
    """

    first: Callable[[], tuple[ShardedState, Restart]]
    last: Callable[[], ShardedState]


class Representation(Evolvable):
    """A batch of states in `storage`, which can also be read. Class methods size and make one."""

    # By precision, the share of the total below which a probability is a rounding error.
    negligible: ClassVar[dict[str, float]]

    def __init__(self, storage: ShardedState) -> None:
        # A program's own qubits come first among the stored ones.
        copies = self.index_bits(1)
        self.storage, self.qubits = storage, storage.qubits // copies
        self.held = storage.held[: storage.bits // copies]

    @classmethod
    @abstractmethod
    def index_bits(cls, qubits: int) -> int:
        """Return how many bits index the amplitudes of a state of so many qubits."""

    @classmethod
    @abstractmethod
    def stored_among(cls, qubits: Iterable[int], total: int) -> tuple[int, ...]:
        """Do `stored` for a program of `total` qubits."""

    @classmethod
    @abstractmethod
    def encode_among(cls, gates: GateSequence, total: int) -> EncodedGates:
        """Do `encode` for a program of `total` qubits."""

    @classmethod
    @abstractmethod
    def open(
        cls, machine: Machine, shape: Shape, initial: InitialState | None
    ) -> tuple[ShardedState, Restart | None]:
        """Allocate a blank state, and return how to write the initial one into it.

        Storage that has used up the initial state is written already, and has None.
        """

    @classmethod
    @abstractmethod
    def backpropagate(
        cls,
        rerun: Rerun,
        steps: Sequence[Apply | Evolve],
        first: int,
        observable: Sequence[Term],
        initial: InitialState | None,
    ) -> tuple[Angles, Matrix | None]:
        """Differentiate an observable's value after some steps, which follow the first state.

        Returns the derivatives by the symbols, which are only wanted from the `first` on, and those
        by the amplitudes of `initial` if that is given.
        """

    @abstractmethod
    def marginal(self, qubits: Sequence[int]) -> Reals: ...

    @abstractmethod
    def reduced(self, qubits: Sequence[int]) -> Matrix:
        """Return the density matrix of some qubits, with all others traced out."""

    @abstractmethod
    def amplitudes(self, indices: Iterable[int] | None) -> NDArray[Any]:
        """Return the amplitudes of some basis states, or with None of all."""

    @abstractmethod
    def basis_probabilities(self, indices: Sequence[int]) -> Reals: ...

    @abstractmethod
    def word_expectations(self, paulis: PauliSum) -> Reals:
        """Return the value of each word, without its coefficient."""

    def sum_expectation(self, paulis: PauliSum) -> Reals:
        """Return the value of a long Hermitian sum that has no diagonal terms."""
        return np.asarray(self.word_expectations(paulis) @ paulis.coefficients.real)

    @abstractmethod
    def matrix_expectations(self, terms: Sequence[MatrixTerm]) -> Reals: ...

    @abstractmethod
    def moments(self, operator: Operator) -> Reals:
        """Return the values of an operator that has terms and of its square, (rows, 2)."""

    @abstractmethod
    def sample(self, shots: Counts, rng: np.random.Generator) -> Masks:
        """Draw so many basis states from each row in turn, as masks over the held qubits."""

    @property
    def is_blank(self) -> bool:
        return self.storage.blank

    @property
    def size(self) -> tuple[int, float]:
        per_gate = self.storage.machine.backend.traits.bytes_per_planned_gate
        return 1 << self.storage.local_bits, self.storage.shard_bytes / per_gate

    def stored(self, qubits: Iterable[int]) -> tuple[int, ...]:
        return self.stored_among(qubits, self.qubits)

    def encode(self, gates: GateSequence) -> EncodedGates:
        return self.encode_among(gates, self.qubits)

    def apply(self, gates: GateStructure, values: Matrix, progress: Progress | None = None) -> None:
        run_gates(self.storage, gates, values, progress)

    def record(self, steps: Sequence[Recorded]) -> Iterator[tuple[list[int], Self]]:
        """Apply encoded gates to one row, and yield batches of the states at the labelled steps."""
        return ((places, type(self)(rows)) for places, rows in record(self.storage, steps))

    def run(self, gates: GateSequence, angles: Angles | None = None) -> None:
        """Encode gates and apply them."""
        encoded = self.encode(gates)
        self.apply(encoded, encoded.values(angles))

    def outcome_probabilities(self, qubits: Sequence[int]) -> Reals:
        found, precision = self.marginal(qubits), self.storage.machine.backend.precision
        least = self.negligible[precision] * found.sum(axis=1, keepdims=True)
        return np.where(found > least, found, 0)
