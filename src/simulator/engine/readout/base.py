"""The interface of a readout: something that a job asks of its final state."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Reals
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import members
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.operators.support import Support
from simulator.engine.paths.records import Ending
from simulator.engine.representations.base import Applied, Needs, Representation
from simulator.engine.representations.sharded import ShardedRepresentation
from simulator.engine.representations.terms import Term
from simulator.engine.sampling import Sampling, Shots

MOST_PATHS = 4096
# The results of the paths of one batch have at most this many entries, unless they are one path's.
_MOST_ENTRIES = 1 << 22


class Readout(ABC):
    """A request that is plain data, so that all its needs are known before anything is allocated.

    Subclasses are dataclasses, whose fields go into the job's digest.
    """

    @property
    @abstractmethod
    def supports(self) -> Sequence[Support] | None:
        """The operators that it depends on, or None if that is the whole state with its phase."""

    @property
    def observed(self) -> Sequence[Support] | None:
        """The operators that it reads at the program's end, beside the measured qubits."""
        return self.supports

    def part(self, supports: Sequence[int]) -> "Readout":
        """Return the readout of some supports. The results of the parts add up to its own."""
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

    @property
    def needs(self) -> Needs:
        return Needs(held=self.held, widest=self.widest, scratch=self.scratch)

    @property
    def needs_dense(self) -> str | None:
        """What it reads that no sector gives, in words for a message."""
        return None

    @property
    def applied(self) -> Sequence[Applied]:
        """The operators that the state is multiplied by, which a sector must be closed under."""
        return ()

    @property
    def summed(self) -> Sequence[PauliSum]:
        """The Pauli sums whose values it reads."""
        return ()

    @property
    def most_paths(self) -> int:
        """How many paths it can read at once."""
        return MOST_PATHS


class ExactReadout(Readout):
    """A readout without shots. Its result is averaged over the paths, or needs there to be one."""

    needs_one_path: ClassVar[bool] = False

    @abstractmethod
    def read(self, state: Representation) -> NDArray[Any]:
        """Return the result, with an axis for the rows first. Collective."""

    @property
    @abstractmethod
    def entries(self) -> int:
        """How many numbers it holds at once for each row."""

    @property
    def most_paths(self) -> int:
        return max(1, _MOST_ENTRIES // max(1, self.entries))


class AdjointSweep(NamedTuple):
    """One backward sweep: the observable that it starts from, and each row's factor for it."""

    terms: list[Term]
    scales: Reals


class DifferentiableReadout(ExactReadout):
    """A readout whose results are the expectation values of `size` operators."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def costate_terms(self, cotangent: Reals) -> tuple[list[Term], list[AdjointSweep]]:
        """Return the operators' sum, weighted by `cotangent`, (rows or 1, size).

        It comes as terms that can share a co-state, and terms that need a sweep of their own.
        """


class SampledBits(NamedTuple):
    """One row's samples. Bit j of an index is `qubits[j]`, and all other qubits were 0.

    With more than 64 qubits, the indices are Python's integers.
    In a classical shadow, `bases` has the basis of each shot and qubit: 0, 1, 2 for X, Y, Z.
    """

    indices: NDArray[np.uint64]
    qubits: tuple[int, ...]
    bases: NDArray[np.int8] | None = None

    @staticmethod
    def joined(parts: Sequence["SampledBits"]) -> "SampledBits":
        parts = [part for part in parts if len(part.indices)] or parts[:1]
        if len(parts) <= 1:
            return parts[0] if parts else SampledBits(np.zeros(0, np.uint64), ())
        bases = [part.bases for part in parts if part.bases is not None]
        # Ranks that share out shots may have come to hold different qubits.
        qubits = parts[0].qubits
        if any(part.qubits != qubits for part in parts):
            qubits = tuple(sorted({qubit for part in parts for qubit in part.qubits}))
        own = [
            part.indices if part.qubits == qubits else part.basis_index(qubits) for part in parts
        ]
        return SampledBits(np.concatenate(own), qubits, np.concatenate(bases) if bases else None)

    def take(self, shots: slice | NDArray[np.intp]) -> "SampledBits":
        bases = None if self.bases is None else self.bases[shots]
        return SampledBits(self.indices[shots], self.qubits, bases)

    def bits(self, qubits: Sequence[int]) -> NDArray[np.int8]:
        """Return the outcomes of some qubits, (shots, qubits)."""
        bits = np.zeros((len(self.indices), len(qubits)), np.int8)
        for column, place in self._places(qubits):
            bits[:, column] = self.indices >> place & 1
        return bits

    def basis_index(self, qubits: Sequence[int]) -> NDArray[np.uint64]:
        """Return each shot's basis state of at most 64 qubits, listed lowest bit first."""
        index = np.zeros(len(self.indices), np.uint64)
        for bit, place in self._places(qubits):
            index |= (self.indices >> place & 1).astype(np.uint64, copy=False) << bit
        return index

    def parity(self, mask: int) -> NDArray[np.uint8]:
        """Tell for each shot whether an odd number of the qubits in a mask were 1."""
        places = sum(1 << place for place, qubit in enumerate(self.qubits) if mask >> qubit & 1)
        return np.asarray(np.bitwise_count(self.indices & places) & 1, np.uint8)

    def _places(self, qubits: Sequence[int]) -> Iterator[tuple[int, int]]:
        places = {qubit: place for place, qubit in enumerate(self.qubits)}
        return ((number, places[qubit]) for number, qubit in enumerate(qubits) if qubit in places)


class SampledReadout(Readout):
    """A readout that takes one sample for each shot."""

    @abstractmethod
    def draw(
        self, state: Representation, ending: Ending, first_shot: int, rng: np.random.Generator
    ) -> SampledBits:
        """Draw the shots of each path in turn. `first_shot` counts those of earlier paths."""


def observed_by(readouts: Iterable[Readout], sampling: Sampling) -> frozenset[int] | None:
    """Return the qubits read besides those measured, or None if every collapse has to happen.

    That is so if the phase is read, or if values are to be those of the path that shots take.
    """
    mask = 0
    for readout in readouts:
        is_on_a_path = isinstance(sampling, Shots) and isinstance(readout, ExactReadout)
        if (supports := readout.observed) is None or is_on_a_path:
            return None
        for x, y, z in supports:
            mask |= x | y | z
    return None if sampling.count == 1 else frozenset(members(mask))


def dense_for(basis: GateSequence | None) -> str | None:
    """Return `Readout.needs_dense` for outcomes after a change of basis."""
    return "a measurement in another basis" if basis else None


def support_in_basis(qubits: Sequence[int], basis: GateSequence | None) -> Support:
    """Return the support of functions of some qubits' outcomes, after a change of basis."""
    rotated_qubits = Support.of_any_operator(basis.touched if basis else ())
    return rotated_qubits._replace(z=rotated_qubits.z | sum(1 << qubit for qubit in set(qubits)))


@contextmanager
def rotated(state: Representation, basis: GateSequence | None) -> Iterator[None]:
    """Rotate the state in place and back, which needs no memory for a copy."""
    dense = cast(ShardedRepresentation, state)
    if basis:
        dense.run(basis)
    yield
    if basis:
        dense.run(basis.inverse)
