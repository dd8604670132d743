"""The interface of a readout: something that a job asks of its final state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.pruning import Support
from simulator.circuit.sequence import GateSequence
from simulator.engine.paths.branching import Path
from simulator.engine.plans.evolve import evolve
from simulator.engine.state.sharded import ShardedState

Reals = NDArray[np.float64]


class Readout(ABC):
    """A request that is plain data, so that all its needs are known before anything is allocated.

    Subclasses are dataclasses, whose fields go into the job's digest.
    """

    @property
    @abstractmethod
    def supports(self) -> Sequence[Support] | None:
        """The operators that it depends on, or None if that is the whole state with its phase."""

    def part(self, supports: Sequence[int]) -> "Readout":
        """The readout of some of its supports. The results of the parts add up to its own."""
        return self

    @property
    def held(self) -> frozenset[int]:
        """The qubits that the state must hold for it, even if no gate touches them."""
        return frozenset()

    @property
    def widest(self) -> int:
        """The most qubits that it needs inside a shard at once."""
        return 0

    @property
    def scratch(self) -> int:
        """How many more states it takes while it reads."""
        return 0


class ExactReadout(Readout):
    """A readout without shots. Its result is averaged over the paths, or needs there to be one."""

    needs_one_path: ClassVar[bool] = False

    @abstractmethod
    def read(self, state: ShardedState) -> NDArray[Any]:
        """The result, with an axis for the batch first. Collective."""


class Accumulator(Protocol):
    def __call__(self, source: ShardedState, target: ShardedState, *, accumulate: bool) -> None:
        """Write an operator's image of `source` over `target`, or add it."""


class Walk(NamedTuple):
    """One backward walk. `write` makes its co-state, and its derivatives are scaled by row."""

    write: Callable[[ShardedState, ShardedState], None]
    scales: Reals


class DifferentiableReadout(ExactReadout):
    """A readout whose results are the expectation values of `size` operators."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def costate_terms(self, cotangent: Reals) -> tuple[list[Accumulator], list[Walk]]:
        """The operators' sum, weighted by `cotangent`, (rows or 1, size).

        It comes as terms that can share a co-state, and terms that need a walk of their own.
        """


class Shots(NamedTuple):
    """One row's samples. Bit j of an index is `qubits[j]`, and all other qubits were 0.

    In a classical shadow, `bases` has the basis of each shot and qubit: 0, 1, 2 for X, Y, Z.
    """

    indices: NDArray[np.uint64]
    qubits: tuple[int, ...]
    bases: NDArray[np.int8] | None = None

    @staticmethod
    def joined(parts: Sequence["Shots"]) -> "Shots":
        if len(parts) <= 1:
            return parts[0] if parts else Shots(np.zeros(0, np.uint64), ())
        bases = [part.bases for part in parts if part.bases is not None]
        indices = np.concatenate([part.indices for part in parts])
        return Shots(indices, parts[0].qubits, np.concatenate(bases) if bases else None)

    def take(self, shots: slice | NDArray[np.intp]) -> "Shots":
        bases = None if self.bases is None else self.bases[shots]
        return Shots(self.indices[shots], self.qubits, bases)

    def bits(self, qubits: Sequence[int]) -> NDArray[np.int8]:
        """The outcomes of some qubits, (shots, qubits)."""
        bits = np.zeros((len(self.indices), len(qubits)), np.int8)
        for column, place in self._places(qubits):
            bits[:, column] = self.indices >> place & 1
        return bits

    def basis_index(self, qubits: Sequence[int]) -> NDArray[np.uint64]:
        """Each shot's basis state of at most 64 qubits, which are listed lowest bit first."""
        index = np.zeros_like(self.indices)
        for bit, place in self._places(qubits):
            index |= (self.indices >> place & 1) << bit
        return index

    def parity(self, mask: int) -> NDArray[np.uint8]:
        """Whether an odd number of the qubits in a mask were 1."""
        places = sum(1 << place for place, qubit in enumerate(self.qubits) if mask >> qubit & 1)
        return np.asarray(np.bitwise_count(self.indices & np.uint64(places)) & 1)

    def _places(self, qubits: Sequence[int]) -> Iterator[tuple[int, int]]:
        places = {qubit: place for place, qubit in enumerate(self.qubits)}
        return ((number, places[qubit]) for number, qubit in enumerate(qubits) if qubit in places)


class SampledReadout(Readout):
    """A readout that takes one sample for each shot."""

    @abstractmethod
    def draw(self, path: Path, first_shot: int, rng: np.random.Generator) -> list[Shots]:
        """The path's shots for each row of the batch. `first_shot` counts those before them."""


def support_in_basis(qubits: Sequence[int], basis: GateSequence | None) -> Support:
    """The support of functions of some qubits' outcomes, after a change of basis."""
    rotated_qubits = Support.of_any_operator(basis.touched if basis else ())
    return rotated_qubits._replace(z=rotated_qubits.z | sum(1 << qubit for qubit in set(qubits)))


@contextmanager
def rotated(state: ShardedState, basis: GateSequence | None) -> Iterator[None]:
    """Rotate the state in place and back, which needs no memory for a copy."""
    if basis:
        evolve(state, basis)
    yield
    if basis:
        evolve(state, basis.inverse)
