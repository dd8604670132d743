"""Any permutation of n qubits' basis states as at most 2n diagonals: a Benes network."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.wide_gates import diagonal

_Indices = NDArray[np.int64]


class ConditionalFlip(NamedTuple):
    """Flips `target` where `truth` holds. It has an axis for each of `inputs`, the last first."""

    target: int
    inputs: tuple[int, ...]
    truth: NDArray[np.bool_]

    def gates(self) -> list[Gate]:
        if not self.inputs:
            return [Gate("x", (self.target,))]
        signs = np.where([np.zeros_like(self.truth), self.truth], -1, 1)
        frame = Gate("h", (self.target,))
        return [frame, diagonal((*self.inputs, self.target), signs), frame]


def conditional_flips(qubits: tuple[int, ...], images: _Indices) -> list[ConditionalFlip]:
    """List flips that take each basis state x to `images[x]`. The first qubit is its lowest bit.

    For each qubit in turn, one flip before and one after leave a permutation that keeps the qubit.
    """
    states = np.arange(len(images))
    before: list[ConditionalFlip] = []
    after: list[ConditionalFlip] = []
    for bit, target in enumerate(qubits):
        mask = 1 << bit
        if not ((images ^ states) & mask).any():
            continue
        sources = np.empty_like(images)
        sources[images] = states
        # Two states that differ in this bit alone, before or after, need different values of it.
        orbits = _least_in_orbit(sources[images ^ mask] ^ mask)
        values = (orbits > orbits[states ^ mask]) * mask
        entering, leaving = states & mask ^ values, images & mask ^ values
        before += _flip(qubits, target, entering != 0)
        after += _flip(qubits, target, leaving[sources] != 0)
        images = (images ^ leaving)[states ^ entering]
    return before + after[::-1]


def _least_in_orbit(step: _Indices) -> _Indices:
    """Find, for each index, the least index in its cycle of a permutation."""
    least = np.arange(len(step))
    while ((further := least[step]) < least).any():
        least, step = np.minimum(least, further), step[step]
    return least


def _flip(qubits: tuple[int, ...], target: int, truth: NDArray[np.bool_]) -> list[ConditionalFlip]:
    """Make the flip where `truth` holds, if it ever does, without the inputs that it ignores."""
    if not truth.any():
        return []
    inputs: list[int] = []
    for qubit in qubits:
        halves = truth.reshape(-1, 2, 1 << len(inputs))
        if np.array_equal(halves[:, 0], halves[:, 1]):
            truth = halves[:, 0]
        else:
            inputs.append(qubit)
    return [ConditionalFlip(target, tuple(inputs), truth.reshape((2,) * len(inputs)))]
