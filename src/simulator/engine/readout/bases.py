"""Estimating Pauli words from shots, in as few bases as they allow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simulator.circuit.arrays import Reals
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.wide_gates import TO_Z
from simulator.circuit.masks import members
from simulator.circuit.operators.commuting import PauliBasis
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.readout.base import SampledBits, SampledReadout
from simulator.engine.readout.sampled import Samples


def _samples_in(basis: PauliBasis) -> Samples:
    gates = [Gate(TO_Z["Y" if basis.z >> q & 1 else "X"], (q,)) for q in members(basis.x)]
    return Samples(tuple(members(basis.x | basis.z)), GateSequence(gates) if gates else None)


class Draws:
    """The sampled readouts of a job, each known by its number. Pauli words share what they can."""

    def __init__(self) -> None:
        self._draws: list[PauliBasis | SampledReadout] = []

    def readouts(self) -> list[SampledReadout]:
        return [_samples_in(d) if isinstance(d, PauliBasis) else d for d in self._draws]

    def add(self, readout: SampledReadout) -> int:
        self._draws.append(readout)
        return len(self._draws) - 1

    def claim(self, x: int, z: int) -> int:
        """Return the number of a draw in a basis that shows this Pauli word."""
        for number, basis in enumerate(self._draws):
            if isinstance(basis, PauliBasis) and basis.admits(x, z):
                basis.x, basis.z = basis.x | x, basis.z | z
                return number
        self._draws.append(PauliBasis(x, z))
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
