"""What a case must give, from a density matrix for each value of its classical bits.

It shares no code with the simulator, or with any library but NumPy.
"""

import math
from collections import defaultdict
from functools import lru_cache, reduce

import numpy as np

from tests.differential.cases import Channel, Gate, If, Input, Measure, MixedState

I2, X, Z = np.eye(2), np.array([[0, 1], [1, 0]]), np.diag([1, -1])
Y = 1j * X @ Z
ZERO, ONE, LOWER = np.diag([1, 0]), np.diag([0, 1]), np.array([[0, 1], [0, 0]])
_LETTERS = {"I": I2, "X": X, "Y": Y, "Z": Z}
_SWAP = np.eye(4)[[0, 2, 1, 3]]


def _turn(generator):
    return lambda angle: (
        math.cos(angle / 2) * np.eye(len(generator)) - 1j * math.sin(angle / 2) * generator
    )


def _phase(angle):
    return np.diag([1, np.exp(1j * angle)])


# A gate's first qubit is the highest bit of these matrices' indices.
_MATRICES = {
    "id": lambda: I2,
    "x": lambda: X,
    "y": lambda: Y,
    "z": lambda: Z,
    "h": lambda: (X + Z) / math.sqrt(2),
    "s": lambda: _phase(math.pi / 2),
    "t": lambda: _phase(math.pi / 4),
    "sx": lambda: ((1 + 1j) * I2 + (1 - 1j) * X) / 2,
    "rx": _turn(X),
    "ry": _turn(Y),
    "rz": _turn(Z),
    "p": _phase,
    "u": lambda theta, phi, lam: _phase(phi) @ _turn(Y)(theta) @ _phase(lam),
    "cx": lambda: np.kron(ZERO, I2) + np.kron(ONE, X),
    "cz": lambda: np.diag([1, 1, 1, -1]),
    "swap": lambda: _SWAP,
    "iswap": lambda: np.diag([1, 1j, 1j, 1]) @ _SWAP,
    "rxx": _turn(np.kron(X, X)),
    "rzz": _turn(np.kron(Z, Z)),
}


def kraus_operators(name, chance):
    stay, go = math.sqrt(1 - chance), math.sqrt(chance)
    return {
        "bit_flip": [stay * I2, go * X],
        "phase_flip": [stay * I2, go * Z],
        "depolarizing": [stay * I2, *(go / math.sqrt(3) * pauli for pauli in (X, Y, Z))],
        "amplitude_damping": [ZERO + stay * ONE, go * LOWER],
        "phase_damping": [ZERO + stay * ONE, go * ONE],
    }[name]


def _embedded(matrix, places, count):
    """A matrix on some of so many qubits as one on all, of which the first is the lowest bit."""
    index = np.arange(1 << count)
    own = sum((index >> place & 1) << bit for bit, place in enumerate(reversed(places)))
    rest = index & ~sum(1 << place for place in places)
    return matrix[own[:, None], own] * (rest[:, None] == rest)


def _exponential(terms, time):
    total = sum(factor * reduce(np.kron, map(_LETTERS.get, word)) for factor, word in terms)
    energies, vectors = np.linalg.eigh(total)
    return vectors @ np.diag(np.exp(-1j * time * energies)) @ vectors.conj().T


@lru_cache(maxsize=4096)
def _unitary(name, places, angles, controls, inverse, terms, count):
    matrix = _exponential(terms, *angles) if terms else _MATRICES[name](*angles)
    matrix = matrix.conj().T if inverse else matrix
    for state in reversed(controls):
        active, idle = (ONE, ZERO) if state else (ZERO, ONE)
        matrix = np.kron(active, matrix) + np.kron(idle, np.eye(len(matrix)))
    return _embedded(matrix, places, count)


class _Mixture:
    """One cluster's density matrices, by the tuple of its classical bits."""

    def __init__(self, case, cluster, row):
        self._case, self._cluster, self._row = case, cluster, row
        self._count = len(cluster.qubits)
        has_start = case.start is not None and cluster is case.clusters[0]
        start = case.start if has_start else np.eye(1 << self._count)[0]
        first = {(0,) * len(cluster.bits): np.outer(start, start.conj())}
        self.states = self._run(first, cluster.steps)

    def expectation(self, word):
        operator = np.eye(1 << self._count)
        for qubit in set(word).intersection(self._cluster.qubits):
            operator = operator @ self._on(_LETTERS[word[qubit]], qubit)
        return np.trace(operator @ sum(self.states.values())).real

    def _on(self, matrix, qubit):
        return _embedded(matrix, [self._cluster.qubits.index(qubit)], self._count)

    def _mapped(self, state, operators, qubit):
        return sum(k @ state @ k.conj().T for k in (self._on(own, qubit) for own in operators))

    def _after(self, state, step):
        if isinstance(step, Channel):
            return self._mapped(state, kraus_operators(step.name, step.chance), step.qubit)
        if isinstance(step, MixedState):
            # Each qubit is traced out, and leaves the identity in its place.
            for qubit in step.qubits:
                state = self._mapped(state, [ZERO, ONE, LOWER, LOWER.T], qubit)
            places = [*map(self._cluster.qubits.index, step.qubits)]
            return _embedded(step.matrix, places, self._count) @ state
        if not isinstance(step, Gate):
            return self._mapped(state, [ZERO, LOWER], step.qubit)
        angles = [self._row[a.number] * a.scale if isinstance(a, Input) else a for a in step.angles]
        places = tuple(map(self._cluster.qubits.index, step.qubits))
        unitary = _unitary(step.name, places, tuple(angles), *step[3:], self._count)
        state = unitary @ state @ unitary.conj().T
        if (model := self._case.model) and model[0] == step.name and not step.controls:
            return self._after(state, model[1]._replace(qubit=step.qubits[0]))
        return state

    def _run(self, states, steps):
        for step in steps:
            if isinstance(step, Measure):
                states = self._measured(states, step)
            elif isinstance(step, If):
                states = self._branched(states, step)
            else:
                states = {bits: self._after(state, step) for bits, state in states.items()}
        return states

    def _measured(self, states, step):
        place, (up, down) = self._cluster.bits.index(step.bit), self._case.misread or (0, 0)
        found = defaultdict(int)
        for bits, state in states.items():
            zero, one = (self._mapped(state, [own], step.qubit) for own in (ZERO, ONE))
            found[*bits[:place], 0, *bits[place + 1 :]] += (1 - up) * zero + down * one
            found[*bits[:place], 1, *bits[place + 1 :]] += up * zero + (1 - down) * one
        return found

    def _branched(self, states, step):
        place, done, is_first = self._cluster.bits.index(step.bit), defaultdict(int), True
        while sum(np.trace(state).real for state in states.values()) > 1e-18:
            taken = {}
            for bits, state in states.items():
                if bits[place] == step.value and (is_first or step.repeats):
                    taken[bits] = state
                else:
                    done[bits] = done[bits] + state
            states, is_first = self._run(taken, step.steps), False
        return done


def values(case, row):
    """The expectation value of each observable."""
    read = {qubit for terms in case.observables for _, word in terms for qubit in word}
    mixtures = [_Mixture(case, own, row) for own in case.clusters if read & set(own.qubits)]
    return np.array(
        [
            sum(
                factor * math.prod(own.expectation(word) for own in mixtures)
                for factor, word in terms
            )
            for terms in case.observables
        ]
    )


def gradients(case, row):
    """The derivatives, (observables, inputs), by differences of the fourth order."""
    step, weights = 1e-4, {1: 8 / 12, -1: -8 / 12, 2: -1 / 12, -2: 1 / 12}
    by_input = [
        sum(weight * values(case, row + count * step * unit) for count, weight in weights.items())
        for unit in np.eye(len(row))
    ]
    return np.array(by_input).T / step


def distribution(case, row):
    """The probability of each value of the classical bits, as a number with bit 0 lowest."""
    index, chances = np.arange(1 << case.bits), np.ones(1 << case.bits)
    for cluster in (own for own in case.clusters if own.bits):
        table = np.zeros((2,) * len(cluster.bits))
        for bits, state in _Mixture(case, cluster, row).states.items():
            table[bits] = np.trace(state).real
        chances *= table[tuple(index >> bit & 1 for bit in cluster.bits)]
    return chances
