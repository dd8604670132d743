"""The representations that store every amplitude of some qubits, and can follow any program."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import ClassVar, NamedTuple, Self

import numpy as np

from simulator.circuit.arrays import Angles, Matrix, Reals
from simulator.circuit.events import Apply, Evolve
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import GateStructure
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.evolve import run_gates
from simulator.engine.plans.executor import Progress
from simulator.engine.plans.recording import Recorded, record
from simulator.engine.representations.base import EncodedGates, Evolvable, Needs, Representation
from simulator.engine.representations.terms import Term
from simulator.engine.state.initial import FromState, InitialState
from simulator.engine.state.sharded import ShardedState

# Writes the amplitudes that a run starts from.
Restart = Callable[[ShardedState], None]


class Shape(NamedTuple):
    """What is allocated: rows of the `held` qubits, in shards of at least `widest` bits.

    There has to be room for so many `copies` of it at once.
    """

    qubits: int
    held: frozenset[int]
    widest: int
    rows: int
    copies: int


class Rerun(NamedTuple):
    """Functions that give a batch's states anew, for the caller to use up.

    Attributes:
        first: Gives storage, and the way to write the state before the steps into it.
        last: Gives the state after the steps, if they have no noise.
    """

    first: Callable[[], tuple[ShardedState, Restart]]
    last: Callable[[], ShardedState]


class ShardedRepresentation(Representation, Evolvable):
    """A batch of states in a `ShardedState`. Class methods size and make one."""

    storage: ShardedState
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

    @contextmanager
    def widened(self, needs: Needs) -> Iterator[Self]:
        state = self.storage
        suits = needs.held.issubset(state.held) and needs.widest <= state.local_bits
        if suits and not state.should_spill_for(needs.scratch):
            yield self
            return
        held, widest = FromState(0, False, state).fitted(needs.held, needs.widest)
        copies = 1 + needs.scratch
        with closing(ShardedState(state.machine, state.qubits, 1, widest, held, copies)) as wider:
            wider.assign(state)
            yield type(self)(wider)
