"""The samples that a tape's measurements need, in as few bases as they allow.

A draw is an array with axes for the batch and the shots. A `Column` takes one row of every draw
and gives one number for each shot.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.operation import Operator
from pennylane.ops.qubit.observables import BasisStateProjector

from simulator.circuit.gate import Gate
from simulator.circuit.observables import PauliSum
from simulator.circuit.sequence import GateSequence
from simulator.circuit.wide_gates import TO_Z
from simulator.engine.paths.branching import Path
from simulator.engine.readout.sampling import sample
from simulator.pennylane.bases import rotated
from simulator.pennylane.observables import pauli_sum, products
from simulator.pennylane.operations import constant_gates
from simulator.pennylane.wiring import Wiring

Array = NDArray[Any]
Column = Callable[[Sequence[Array]], Array]


class Values(NamedTuple):
    """An observable's value in each shot, and a way to list all the values that it can take."""

    column: Column
    spectrum: Callable[[], Array] = lambda: np.zeros(0)


@dataclass
class _PauliBasis:
    """X, Y or Z on each qubit that has been claimed, in the masks of a `PauliSum`."""

    draw: int
    x: int = 0
    z: int = 0

    def admits(self, x: int, z: int) -> bool:
        return not ((self.x ^ x) | (self.z ^ z)) & (self.x | self.z) & (x | z)

    @cached_property
    def gates(self) -> GateSequence:
        turned = [qubit for qubit in range(self.x.bit_length()) if self.x >> qubit & 1]
        return GateSequence(Gate(TO_Z["Y" if self.z >> q & 1 else "X"], (q,)) for q in turned)


def _index(samples: Array, qubits: Sequence[int]) -> Array:
    """Each sample's index among the basis states of some qubits, listed lowest bit first."""
    index = np.zeros_like(samples)
    for place, qubit in enumerate(qubits):
        index |= (samples >> qubit & 1) << place
    return index


class Draws:
    def __init__(self, wiring: Wiring, rng: np.random.Generator) -> None:
        self._wiring, self._rng = wiring, rng
        self._makers: list[Callable[[Path], Array]] = []
        self._bases: list[_PauliBasis] = []
        self.widest = 0

    def __len__(self) -> int:
        return len(self._makers)

    def make(self, path: Path) -> list[Array]:
        return [maker(path) for maker in self._makers]

    def add(self, maker: Callable[[Path], Array]) -> Column:
        place = len(self._makers)
        self._makers.append(maker)
        return lambda draws: draws[place]

    def indices(self, qubits: Sequence[int], rotation: list[Operator]) -> Column:
        """The basis state of some qubits, after a rotation."""
        if rotation:
            column = self._rotated(rotation)
            return lambda draws: _index(column(draws), qubits)
        place = self._claim(0, sum(1 << qubit for qubit in qubits))
        return lambda draws: _index(draws[place], qubits)

    def estimator(self, op: Operator) -> Column:
        """Numbers whose mean estimates an expectation. Summands may come from different bases."""
        if op.pauli_rep is not None:
            return self._paulis(pauli_sum(op.pauli_rep, self._wiring))
        columns = []
        for coefficient, factors in products(op):
            summand = qml.s_prod(coefficient, qml.prod(*factors) if factors[1:] else factors[0])
            is_pauli = summand.pauli_rep is not None
            columns.append(self.estimator(summand) if is_pauli else self.values(summand).column)
        return lambda draws: np.sum([column(draws) for column in columns], axis=0)

    def values(self, op: Operator, *, listed: bool = False) -> Values:
        """Eigenvalues. The spectrum is only to be asked for if `listed`."""
        if op.pauli_rep is not None:
            terms = pauli_sum(op.pauli_rep, self._wiring)
            x, z = (int(np.bitwise_or.reduce(masks)) for masks in (terms.x, terms.z))
            commute = all(map(_PauliBasis(0, x, z).admits, terms.x.tolist(), terms.z.tolist()))
            if commute and (not listed or (len(terms.x) == 1 and x | z)):
                column = self._paulis(terms, self._claim(x, z))
                return Values(column, lambda: terms.coefficients * [1, -1])
        (scale, factors), *rest = products(op)
        if rest or sum(len(factor.wires) for factor in factors) > len(op.wires):
            scale, factors = 1, [op]
        column = self._rotated([gate for f in factors for gate in f.diagonalizing_gates()])
        lookups = [self._lookup(factor, column) for factor in factors]

        def spectrum() -> Array:
            values = np.ones(1)
            for lookup in lookups:
                values = np.unique(np.outer(values, lookup.spectrum()))
            return scale.real * values

        return Values(
            lambda draws: scale.real * np.asarray(math.prod(f.column(draws) for f in lookups)),
            spectrum,
        )

    def _lookup(self, op: Operator, column: Column) -> Values:
        qubits = self._wiring.index_bits(op.wires)
        if isinstance(op, BasisStateProjector):
            wanted = sum(int(bit) << place for place, bit in enumerate(reversed(op.data[0])))
            return Values(
                lambda draws: (_index(column(draws), qubits) == wanted).astype(float),
                lambda: np.array([0.0, 1.0]),
            )
        eigenvalues = np.real(op.eigvals()).astype(float)
        return Values(lambda draws: eigenvalues[_index(column(draws), qubits)], lambda: eigenvalues)

    def _paulis(self, terms: PauliSum, shared: int | None = None) -> Column:
        """The weighted sum of the terms' signs, from the draw `shared` or each from its own."""
        words = zip(terms.x.tolist(), terms.z.tolist(), terms.coefficients, strict=True)
        reads = [(self._claim(x, z) if shared is None else shared, x | z, c) for x, z, c in words]
        anchor = reads[0][0] if reads else self._claim(0, 0)

        def column(draws: Sequence[Array]) -> Array:
            total = np.zeros(len(draws[anchor]))
            for place, mask, weight in reads:
                total += np.where(np.bitwise_count(draws[place] & mask) & 1, -weight, weight)
            return total

        return column

    def _claim(self, x: int, z: int) -> int:
        """The number of a draw in a basis that has this Pauli word."""
        basis = next((basis for basis in self._bases if basis.admits(x, z)), None)
        if basis is None:
            basis = fresh = _PauliBasis(len(self._makers))
            self._bases.append(fresh)
            self.add(lambda path: self._sample(path, fresh.gates))
        basis.x, basis.z = basis.x | x, basis.z | z
        return basis.draw

    def _rotated(self, rotation: list[Operator]) -> Column:
        gates = GateSequence(constant_gates(rotation, self._wiring))
        self.widest = max(self.widest, gates.widest)
        return self.add(lambda path: self._sample(path, gates))

    def _sample(self, path: Path, rotation: GateSequence) -> Array:
        assert path.shots is not None
        with rotated(path.state, rotation):
            return sample(path.state, path.shots, self._rng)
