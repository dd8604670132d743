"""Readouts of probabilities, density matrices and amplitudes. The first qubit is the lowest bit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Matrix, Reals
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import mask_of, members
from simulator.circuit.operators.support import Support
from simulator.engine.readout.base import (
    AdjointSweep,
    DifferentiableReadout,
    ExactReadout,
    Readout,
    dense_for,
    rotated,
    support_in_basis,
)
from simulator.engine.representations.base import Applied, Representation
from simulator.engine.representations.sector.probabilities import MOST_REDUCED_QUBITS
from simulator.engine.representations.terms import Diagonal, Term
from simulator.errors import InputError

# The probability that rounding may leave outside a product state, in units of the amplitudes' own.
_PRODUCT_ROUNDING = 100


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

    @property
    def needs_dense(self) -> str | None:
        return dense_for(self.basis)

    def read(self, state: Representation) -> Reals:
        with rotated(state, self.basis):
            return state.marginal(self.qubits)

    @property
    def entries(self) -> int:
        return self.size

    def costate_terms(self, cotangent: Reals) -> tuple[list[Term], list[AdjointSweep]]:
        assert not self.basis
        return [Diagonal(cotangent, self.qubits)], []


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

    @property
    def needs_dense(self) -> str | None:
        is_large = len(self.qubits) > MOST_REDUCED_QUBITS
        return f"the density matrix of {len(self.qubits)} qubits" if is_large else None

    def read(self, state: Representation) -> Matrix:
        return state.reduced(self.qubits)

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

    def read(self, state: Representation) -> NDArray[Any]:
        return state.amplitudes(self.indices)

    @property
    def entries(self) -> int:
        return len(self.indices or ())


@dataclass(frozen=True, eq=False, kw_only=True)
class SubsystemAmplitudes(Amplitudes):
    """The `Amplitudes` of some qubits that are not entangled with the others.

    Their phase is that which makes the largest amplitude of the others positive.
    """

    qubits: tuple[int, ...]

    def read(self, state: Representation) -> NDArray[Any]:
        others = [qubit for qubit in state.held if qubit not in self.qubits]
        if not others and self.indices is not None:
            return state.amplitudes(_placed(self.indices, self.qubits))
        found = state.amplitudes_over([*self.qubits, *others])
        if others:
            found = self._factor(found.reshape(len(found), 1 << len(others), -1), others)
        return found if self.indices is None else found[:, self.indices]

    def _factor(self, joint: NDArray[Any], others: list[int]) -> NDArray[Any]:
        """Take their factor out of product states, (rows, others' amplitudes, their own)."""
        weights = (np.abs(joint) ** 2).sum(axis=2, dtype=float)
        rows, largest = np.arange(len(joint)), weights.argmax(axis=1)
        found = joint[rows, largest] / np.sqrt(weights[rows, largest, None])
        rest = joint - (joint @ found.conj()[:, :, None]) * found[:, None]
        allowed = _PRODUCT_ROUNDING * np.finfo(joint.dtype).eps
        if (np.abs(rest) ** 2).sum(axis=(1, 2)).max() > allowed:
            raise InputError(
                f"the qubits {list(self.qubits)} are entangled with some of {others}, so they have "
                "no amplitudes of their own. Ask for those of all qubits, or for a density matrix."
            )
        return np.asarray(found, joint.dtype)

    @property
    def entries(self) -> int:
        return 1 << len(self.qubits) if self.indices is None else len(self.indices)


@dataclass(frozen=True, eq=False)
class BasisProbabilities(ExactReadout):
    """The probabilities of some basis states, (rows, indices): of some `qubits`, or of all."""

    indices: tuple[int, ...]
    qubits: tuple[int, ...] | None = None

    @property
    def supports(self) -> None:
        return None

    def read(self, state: Representation) -> Reals:
        if self.qubits is None:
            return state.basis_probabilities(self.indices)
        if set(state.held) <= set(self.qubits):
            return state.basis_probabilities(_placed(self.indices, self.qubits))
        return state.marginal(self.qubits)[:, self.indices]

    @property
    def entries(self) -> int:
        return len(self.indices)


def _placed(indices: tuple[int, ...], qubits: tuple[int, ...]) -> list[int]:
    """Turn basis states of some qubits into those of all."""
    return [mask_of(qubits[bit] for bit in members(index)) for index in indices]


@dataclass(frozen=True, eq=False)
class FinalState(Readout):
    """The state itself, for a job of one row.

    If the shots take different paths, the result is None, or an error if the state is `required`.
    """

    required: bool = False

    @property
    def supports(self) -> None:
        return None

    @property
    def observed(self) -> list[Support]:
        return []


@dataclass(frozen=True, eq=False, kw_only=True)
class Workspace(FinalState):
    """The final state, allocated so that an algorithm can go on from it.

    Attributes:
        purpose: What errors call the algorithm.
    """

    purpose: str
    held: frozenset[int] = frozenset()
    widest: int = 0
    scratch: int = 0
    needs_dense: str | None = None
    # Ranks compare the Hamiltonians and tolerances behind these under their own names.
    applied: tuple[Applied, ...] = field(default=(), compare=False)
