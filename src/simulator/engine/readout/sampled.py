"""Readouts of shots: in one basis, or each in a random Pauli basis of its own."""

from dataclasses import dataclass, field

import numpy as np

from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import WORD_BITS, masks_of_rows
from simulator.circuit.operators.support import Support
from simulator.circuit.parities import Parities
from simulator.engine.paths.records import Ending
from simulator.engine.readout.base import (
    SampledBits,
    SampledReadout,
    dense_for,
    rotated,
    support_in_basis,
)
from simulator.engine.representations.base import Representation
from simulator.engine.representations.sharded import ShardedRepresentation

# The angles of the gate "r" that turn X, Y and Z into Z. As angles, all bases share one plan.
_TO_Z_ANGLES = np.array([[-np.pi / 2, np.pi / 2], [np.pi / 2, 0], [0, 0]])
_Z = 2


@dataclass(frozen=True, eq=False)
class Samples(SampledReadout):
    """The outcomes of some qubits, or with None of those that each path measures at its end."""

    qubits: tuple[int, ...] | None
    basis: GateSequence | None = None

    @property
    def supports(self) -> list[Support] | None:
        return None if self.qubits is None else [support_in_basis(self.qubits, self.basis)]

    @property
    def observed(self) -> list[Support]:
        return self.supports or []

    @property
    def held(self) -> frozenset[int]:
        return self.basis.touched if self.basis else frozenset()

    @property
    def widest(self) -> int:
        return self.basis.widest if self.basis else 0

    @property
    def needs_dense(self) -> str | None:
        return dense_for(self.basis)

    def draw(
        self, state: Representation, ending: Ending, first_shot: int, rng: np.random.Generator
    ) -> SampledBits:
        shots = ending.records.shares
        if not (ending.records.finish.measured if self.qubits is None else self.qubits):
            return SampledBits(np.zeros(shots.sum(), np.uint64), state.held)
        with rotated(state, self.basis):
            indices = state.sample(shots, rng)
        if ending.flips is not None:
            indices ^= np.repeat(ending.flips, shots)
        return SampledBits(indices, state.held)


@dataclass(frozen=True, eq=False)
class Measurements(Samples):
    """The samples that complete a program's classical bits, which `Outcomes` puts together.

    A shot in which one of the parities `postselected` is 1 is not wanted, and may be left out.
    """

    postselected: Parities = field(default_factory=Parities)


@dataclass(frozen=True, eq=False)
class RecordedSamples(Samples):
    """The outcomes of the qubits `recorded`, which a program measures into its last bits."""

    recorded: tuple[int, ...] = ()

    def draw(
        self, state: Representation, ending: Ending, first_shot: int, rng: np.random.Generator
    ) -> SampledBits:
        records, drawn = ending.records, super().draw(state, ending, first_shot, rng)
        first = len(records.finish.bits) - len(self.recorded)
        bits, measured = (
            records.bits[:, first:].repeat(records.shares, axis=0),
            records.finish.measured,
        )
        bits[:, [bit - first for bit in measured]] = drawn.bits([*measured.values()])
        if len(self.recorded) > WORD_BITS:
            return SampledBits(np.array(masks_of_rows(bits), object), self.recorded)
        return SampledBits(bits @ (1 << np.arange(bits.shape[1], dtype=np.uint64)), self.recorded)


@dataclass(frozen=True, eq=False)
class Shadow(SampledReadout):
    """A classical shadow of some qubits. Rank 0's `seed` picks the bases, which all rows share."""

    qubits: tuple[int, ...]
    seed: int | None = field(compare=False)
    needs_dense = "a classical shadow"

    @property
    def supports(self) -> list[Support]:
        return [Support.of_any_operator(self.qubits)]

    @property
    def held(self) -> frozenset[int]:
        return frozenset(self.qubits)

    @property
    def most_paths(self) -> int:
        return 1

    def draw(
        self, state: Representation, ending: Ending, first_shot: int, rng: np.random.Generator
    ) -> SampledBits:
        """Draw the shots, with one rotation for all that have the same bases."""
        assert isinstance(state, ShardedRepresentation)
        rows, fresh_seed = state.storage.batch, int(rng.integers(1 << 30))
        seed = state.storage.machine.world.broadcast(fresh_seed if self.seed is None else self.seed)
        stream = np.random.RandomState([seed, first_shot] if first_shot else seed)
        bases = stream.randint(0, 3, (ending.records.shares[0], len(self.qubits))).astype(np.int8)
        angles = (Symbol(), Symbol())
        change = GateSequence(
            Gate("r", (q,), angles, inverse=back) for back in (True, False) for q in self.qubits
        )
        distinct, owners = np.unique(bases, axis=0, return_inverse=True)
        shots_by_basis = np.split(np.argsort(owners), np.cumsum(np.bincount(owners))[:-1])
        indices = np.empty((rows, len(bases)), np.uint64)
        current = computational = np.full(len(self.qubits), _Z)
        for basis, shots in zip(distinct, shots_by_basis, strict=True):
            state.run(change, _TO_Z_ANGLES[[current, basis]].reshape(1, -1))
            current, drawn = basis, state.sample(np.full(rows, len(shots)), rng)
            indices[:, shots] = drawn.reshape(rows, -1)
        state.run(change, _TO_Z_ANGLES[[current, computational]].reshape(1, -1))
        return SampledBits(indices.ravel(), state.held, np.tile(bases, (rows, 1)))
