"""The samples that a tape's measurements need, in as few bases as they allow.

A `Column` takes one row's samples, and gives one number for each shot.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.operation import Operator
from pennylane.ops.qubit.observables import BasisStateProjector

from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import mask_of
from simulator.circuit.operators.commuting import common_basis
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.readout.base import SampledBits
from simulator.engine.readout.bases import Draws
from simulator.engine.readout.sampled import Samples
from simulator.frontends.observables.from_pennylane import products
from simulator.pennylane.measure.hamiltonians import hermitian_part
from simulator.pennylane.translate.operations import constant_gates
from simulator.pennylane.translate.wiring import Wiring

Array = NDArray[Any]


class Drawn(NamedTuple):
    """One row's samples from each draw, and for each shot which outcomes in `ends` it had."""

    draws: Sequence[SampledBits]
    ends: Sequence[Sequence[int]]
    paths: NDArray[np.intp]

    def take(self, shots: slice | NDArray[np.intp]) -> "Drawn":
        return Drawn([draw.take(shots) for draw in self.draws], self.ends, self.paths[shots])


Column = Callable[[Drawn], Array]


class Values(NamedTuple):
    """An observable's value in each shot, and a way to list all the values that it can take."""

    column: Column
    spectrum: Callable[[], Array] = lambda: np.zeros(0)


class ObservableDraws(Draws):
    """The draws that show PennyLane's observables."""

    def __init__(self, wiring: Wiring) -> None:
        super().__init__()
        self._wiring = wiring

    def after(self, rotation: list[Operator], qubits: Sequence[int]) -> int:
        """Return the number of a draw that shows some qubits after a rotation."""
        if not rotation:
            return self.claim(0, mask_of(qubits))
        return self.add(
            Samples(tuple(qubits), GateSequence(constant_gates(rotation, self._wiring)))
        )

    def estimates(self, op: Operator) -> Column:
        """Numbers whose mean estimates an expectation. Summands may come from different bases."""
        if op.pauli_rep is not None:
            return self._paulis(hermitian_part(op, self._wiring).paulis)
        columns = []
        for coefficient, factors in products(op):
            summand = qml.s_prod(coefficient, qml.prod(*factors) if factors[1:] else factors[0])
            is_pauli = summand.pauli_rep is not None
            columns.append(self.estimates(summand) if is_pauli else self.values(summand).column)
        return lambda drawn: np.sum([column(drawn) for column in columns], axis=0)

    def values(self, op: Operator, *, listed: bool = False) -> Values:
        """Eigenvalues. The spectrum is only to be asked for if `listed`."""
        if op.pauli_rep is not None:
            terms = hermitian_part(op, self._wiring).paulis
            basis = common_basis(terms)
            if basis is not None and (not listed or (len(terms) == 1 and terms.support)):
                column = self._paulis(terms, self.claim(*basis))
                return Values(column, lambda: terms.coefficients * [1, -1])
        (scale, factors), *rest = products(op)
        if rest or sum(len(factor.wires) for factor in factors) > len(op.wires):
            scale, factors = 1, [op]
        rotation = [gate for factor in factors for gate in factor.diagonalizing_gates()]
        draw = self.after(rotation, self._wiring.qubits(op.wires))
        lookups = [self._lookup(factor, draw) for factor in factors]

        def spectrum() -> Array:
            values = np.ones(1)
            for lookup in lookups:
                values = np.unique(np.outer(values, lookup.spectrum()))
            return scale.real * values

        return Values(
            lambda drawn: scale.real * np.asarray(math.prod(f.column(drawn) for f in lookups)),
            spectrum,
        )

    def _lookup(self, op: Operator, draw: int) -> Values:
        qubits = self._wiring.qubits(op.wires)
        if isinstance(op, BasisStateProjector):
            wanted = np.asarray(op.data[0])
            return Values(
                lambda drawn: (drawn.draws[draw].bits(qubits) == wanted).all(axis=1).astype(float),
                lambda: np.array([0.0, 1.0]),
            )
        values = np.real(op.eigvals()).astype(float)
        return Values(
            lambda drawn: values[drawn.draws[draw].basis_index(qubits[::-1])], lambda: values
        )

    def _paulis(self, terms: PauliSum, shared: int | None = None) -> Column:
        estimator = self.estimator(terms, shared)
        return lambda drawn: estimator(drawn.draws)
