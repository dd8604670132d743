"""Estimating Pauli words from shots, in as few bases as they allow."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from simulator.circuit.arrays import Reals
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.wide_gates import TO_Z
from simulator.circuit.masks import members
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.readout.base import SampledBits, SampledReadout
from simulator.engine.readout.sampled import Samples


@dataclass
class _PauliBasis:
    """X, Y or Z on each qubit that has been claimed, in the masks of a `PauliSum`."""

    x: int = 0
    z: int = 0

    def admits(self, x: int, z: int) -> bool:
        return not ((self.x ^ x) | (self.z ^ z)) & (self.x | self.z) & (x | z)

    def samples(self) -> Samples:
        gates = [Gate(TO_Z["Y" if self.z >> q & 1 else "X"], (q,)) for q in members(self.x)]
        return Samples(tuple(members(self.x | self.z)), GateSequence(gates) if gates else None)


def common_basis(terms: PauliSum) -> tuple[int, int] | None:
    """Return the Pauli word whose basis shows all the terms, if they commute qubit by qubit."""
    x, z = (reduce(operator.or_, masks, 0) for masks in (terms.x, terms.z))
    return (x, z) if all(map(_PauliBasis(x, z).admits, terms.x, terms.z)) else None


class Draws:
    """The sampled readouts of a job, each known by its number. Pauli words share what they can."""

    def __init__(self) -> None:
        self._draws: list[_PauliBasis | SampledReadout] = []

    def readouts(self) -> list[SampledReadout]:
        return [d.samples() if isinstance(d, _PauliBasis) else d for d in self._draws]

    def add(self, readout: SampledReadout) -> int:
        self._draws.append(readout)
        return len(self._draws) - 1

    def claim(self, x: int, z: int) -> int:
        """Return the number of a draw in a basis that shows this Pauli word."""
        for number, basis in enumerate(self._draws):
            if isinstance(basis, _PauliBasis) and basis.admits(x, z):
                basis.x, basis.z = basis.x | x, basis.z | z
                return number
        self._draws.append(_PauliBasis(x, z))
        return len(self._draws) - 1

    def estimator(self, terms: PauliSum, shared: int | None = None) -> "PauliEstimator":
        """Claim a draw for each term, or read them all from the draw `shared`."""
        draws = [
            self.claim(x, z) if shared is None else shared
            for x, z in zip(terms.x, terms.z, strict=True)
        ]
        return PauliEstimator(terms, draws or [self.claim(0, 0)])


@dataclass(frozen=True)
class PauliEstimator:
    """The weighted sum of some terms' signs in each shot, with term t read from `draws[t]`."""

    terms: PauliSum
    draws: Sequence[int]

    def __call__(self, shots: Sequence[SampledBits]) -> Reals:
        terms, total = self.terms, np.zeros(len(shots[self.draws[0]].indices))
        for draw, x, z, weight in zip(
            self.draws, terms.x, terms.z, terms.coefficients, strict=False
        ):
            total += np.where(shots[draw].parity(x | z), -weight, weight)
        return total
