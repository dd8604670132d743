"""A stand-in for a state, which holds no amplitudes and counts the work that it is given."""

from collections.abc import Iterable, Sequence

import numpy as np

from simulator.circuit.arrays import Angles, Matrix, Reals
from simulator.circuit.events import Initialize
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import GateStructure
from simulator.circuit.operators.evolution import Evolution
from simulator.engine.plans.counting import WorkCounter
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.base import EncodedGates, Evolvable
from simulator.engine.representations.sharded import ShardedRepresentation


class Counting(Evolvable):
    """One row of a `kind` of representation, whose outcomes are all equally likely.

    Only gates are counted, since nothing else is planned.

    Attributes:
        branches: It has been asked for outcomes.
    """

    def __init__(
        self,
        kind: type[ShardedRepresentation],
        qubits: int,
        held: Iterable[int],
        counter: WorkCounter,
        size: tuple[int, float],
    ) -> None:
        self._kind, self._qubits, self._counter, self._size = kind, qubits, counter, size
        self.held, self.branches, self._is_blank = tuple(sorted(held)), False, True

    @property
    def is_blank(self) -> bool:
        return self._is_blank

    @property
    def size(self) -> tuple[int, float]:
        return self._size

    def stored(self, qubits: Iterable[int]) -> tuple[int, ...]:
        return self._kind.stored_among(qubits, self._qubits)

    def encode(self, gates: GateSequence) -> EncodedGates:
        return self._kind.encode_among(gates, self._qubits)

    def apply(self, gates: GateStructure, values: Matrix, progress: Progress | None = None) -> None:
        self._counter.run(gates)
        self._is_blank = False

    def evolve(self, evolution: Evolution, times: Angles) -> None:
        self._is_blank = False

    def initialize(self, step: Initialize) -> None:
        self._is_blank = False

    def outcome_probabilities(self, qubits: Sequence[int]) -> Reals:
        self.branches = True
        return np.full((1, 1 << len(qubits)), 0.5 ** len(qubits))

    def norms(self) -> Reals:
        return np.ones(1)

    def normalize(self) -> None:
        """Do nothing, since its norm is always 1."""
