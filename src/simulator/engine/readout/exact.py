"""Readouts of probabilities, density matrices and amplitudes. The first qubit is the lowest bit."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import compressed
from simulator.circuit.operators.support import Support
from simulator.engine.readout.base import (
    Accumulator,
    AdjointSweep,
    DifferentiableReadout,
    ExactReadout,
    Readout,
    Reals,
    rotated,
    support_in_basis,
)
from simulator.engine.readout.probabilities import amplitudes, density_matrix, marginal
from simulator.engine.representations.density.matrix import Density
from simulator.engine.state.operators import apply_diagonal
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather
from simulator.errors import InputError


@dataclass(frozen=True, eq=False)
class Probabilities(DifferentiableReadout):
    """The distribution of some qubits, (rows, 2 ** k). With a `basis`, it has no derivatives."""

    qubits: tuple[int, ...]
    basis: GateSequence | None = None

    @property
    def size(self) -> int:
        return 1 << len(self.qubits)

    @property
    def supports(self) -> list[Support]:
        return [support_in_basis(self.qubits, self.basis)]

    @property
    def held(self) -> frozenset[int]:
        return self.basis.touched if self.basis else frozenset()

    @property
    def widest(self) -> int:
        return self.basis.widest if self.basis else 0

    def read(self, state: ShardedState) -> Reals:
        with rotated(state, self.basis):
            return marginal(state, self.qubits)

    def read_density(self, density: Density) -> Reals:
        with rotated(density, self.basis):
            return density.marginal(self.qubits)

    @property
    def entries(self) -> int:
        return self.size

    def costate_terms(self, cotangent: Reals) -> tuple[list[Accumulator], list[AdjointSweep]]:
        assert not self.basis
        return [partial(apply_diagonal, entries=cotangent, qubits=self.qubits)], []


@dataclass(frozen=True, eq=False)
class DensityMatrix(ExactReadout):
    """The state of some qubits with all others traced out, (rows, 2 ** k, 2 ** k)."""

    qubits: tuple[int, ...]

    @property
    def supports(self) -> list[Support]:
        return [Support.of_any_operator(self.qubits)]

    @property
    def held(self) -> frozenset[int]:
        return frozenset(self.qubits)

    @property
    def widest(self) -> int:
        return len(self.qubits)

    def read(self, state: ShardedState) -> Matrix:
        return density_matrix(state, self.qubits)

    def read_density(self, density: Density) -> Matrix:
        return density.reduced(self.qubits)

    @property
    def entries(self) -> int:
        return 1 << 2 * len(self.qubits)


@dataclass(frozen=True, eq=False)
class Amplitudes(ExactReadout):
    """The amplitudes of some basis states, (rows, indices), or with None of all of them."""

    indices: tuple[int, ...] | None = None
    needs_one_path = True

    @property
    def supports(self) -> None:
        return None

    def read(self, state: ShardedState) -> NDArray[Any]:
        return gather(state) if self.indices is None else amplitudes(state, self.indices)

    def read_density(self, density: Density) -> NDArray[Any]:
        raise InputError("noise leaves a mixed state, which has no amplitudes.")

    @property
    def entries(self) -> int:
        return len(self.indices or ())


@dataclass(frozen=True, eq=False)
class BasisProbabilities(ExactReadout):
    """The probabilities of some basis states, (rows, indices)."""

    indices: tuple[int, ...]

    @property
    def supports(self) -> None:
        return None

    def read(self, state: ShardedState) -> Reals:
        return np.asarray(np.abs(amplitudes(state, self.indices)) ** 2, np.float64)

    def read_density(self, density: Density) -> Reals:
        places, is_possible = compressed(self.indices, density.held)
        return np.asarray(density.probabilities()[:, places] * is_possible)

    @property
    def entries(self) -> int:
        return len(self.indices)


@dataclass(frozen=True, eq=False)
class FinalState(Readout):
    """The sharded state itself, for a job of one row.

    If the shots take different paths, the result is None, or an error if the state is `required`.
    """

    required: bool = False

    @property
    def supports(self) -> None:
        return None
