"""States of fixed particle numbers, whose rows are dealt to any number of ranks."""

from itertools import combinations

import numpy as np
import pytest

import simulator

from . import reference
from .states import TOLERANCE

QUBITS = 14
# The qubits of each conserved set, and how many of them are 1.
SETS = {
    "two sets": [(range(0, QUBITS, 2), 3), (range(1, QUBITS, 2), 4)],
    "one set": [(range(QUBITS), 6)],
}
HOPS = [(0, 12), (13, 1), (10, 12), (13, 11), (4, 8)]
WORDS = [{a: letter, b: letter} for a, b in HOPS for letter in "XY"] + [{12: "Z", 13: "Z"}]
HAMILTONIAN = " + ".join(" ".join(f"{p}{q}" for q, p in word.items()) for word in WORDS)


def hamiltonian_times(vector):
    words = ("".join(word.get(qubit, "I") for qubit in range(QUBITS)) for word in WORDS)
    return sum(reference.apply_word(vector[None], word)[0] for word in words)


class Ansatz:
    """Hops within each set and phases between all. Every tenth angle has the input `a` added."""

    def __init__(self, rng, sets):
        self.ones = [qubit for qubits, count in sets for qubit in qubits[:count]]
        pairs = [pair for qubits, _ in sets for pair in combinations(qubits, 2)]
        self.steps = [
            (pairs[place], rng.permutation(QUBITS)[:2].tolist(), rng.uniform(-2, 2), n % 10 == 9)
            for n, place in enumerate(rng.permutation(len(pairs))[:40])
        ]

    def circuit(self):
        lines = [f"OPENQASM 3.0; input float a; qubit[{QUBITS}] q;"]
        lines += [f"x q[{qubit}];" for qubit in self.ones]
        for (a, b), (c, d), angle, is_trained in self.steps:
            turn = f"({angle}{' + a' * is_trained}) q[{a}], q[{b}];"
            lines += [f"rxx{turn} ryy{turn} cp({angle}) q[{c}], q[{d}];"]
        return simulator.loads("\n".join([*lines, f"bit[{QUBITS}] c = measure q;"]))

    def amplitudes(self, value):
        index = np.arange(1 << QUBITS)
        vector = (index == sum(1 << qubit for qubit in self.ones)).astype(complex)
        for (a, b), (c, d), angle, is_trained in self.steps:
            turn = (angle + value * is_trained) * ((index >> a ^ index >> b) & 1)
            vector = np.cos(turn) * vector - 1j * np.sin(turn) * vector[index ^ (1 << a | 1 << b)]
            vector *= np.exp(1j * angle * (index >> c & index >> d & 1))
        return vector

    def run(self, setup, shots=0):
        options = {"representation": "sector", **setup._asdict()}
        return simulator.run(self.circuit(), inputs={"a": 0.3}, shots=shots, seed=1, **options)


@pytest.fixture(params=SETS)
def ansatz(request, rng):
    return Ansatz(rng, SETS[request.param])


def test_gates_and_operators_reach_the_rows_of_other_ranks(route, ansatz, world):
    result, expected, near = ansatz.run(route), ansatz.amplitudes(0.3), TOLERANCE[route.precision]
    assert result.stats.representation == "sector"
    assert result.stats.exchanges or world.size == 1
    assert np.abs(result.state.gather() - expected).max() < near
    image = hamiltonian_times(expected)
    assert np.abs(result.state.apply(HAMILTONIAN).gather() - image).max() < near
    assert result.state.expval(HAMILTONIAN) == pytest.approx(np.vdot(expected, image), abs=near)


def test_shots_and_marginals_come_from_all_ranks(setup, ansatz):
    result, expected = ansatz.run(setup, 20_000), ansatz.amplitudes(0.3)
    qubits = [13, 0, 12, 11]
    (chances,) = reference.marginal(expected[None], qubits)
    assert result.state.probabilities(qubits) == pytest.approx(
        chances, abs=TOLERANCE[setup.precision]
    )
    assert np.abs(expected[result.samples @ (1 << np.arange(QUBITS))]).min() > 0
    counts = np.bincount(result.samples[:, qubits] @ [1, 2, 4, 8], minlength=16)
    assert counts / 20_000 == pytest.approx(chances, abs=0.02)


def test_a_gradient_matches_differences(route, ansatz):
    options = {"gradient": True, "representation": "sector", **route._asdict()}
    found = simulator.estimate(ansatz.circuit(), HAMILTONIAN, inputs={"a": 0.3}, **options)
    vectors = map(ansatz.amplitudes, (0.3 - 1e-5, 0.3 + 1e-5))
    low, high = (np.vdot(vector, hamiltonian_times(vector)).real for vector in vectors)
    near = max(1e-7, TOLERANCE[route.precision])
    assert found.gradients["a"] == pytest.approx((high - low) / 2e-5, abs=near)


def test_a_state_evolves_in_its_sector_and_can_leave_it(route, ansatz):
    state, term, near = ansatz.run(route).state, ansatz.amplitudes(0.3), TOLERANCE[route.precision]
    expected = term
    for order in range(1, 12):
        term = -0.02j / order * hamiltonian_times(term)
        expected = expected + term
    evolved = simulator.evolve(HAMILTONIAN, 0.02, initial_state=state, transport=route.transport)
    assert evolved.stats.representation == "sector"
    flip = simulator.loads(f"OPENQASM 3.0; qubit[{QUBITS}] q; x q[{QUBITS - 1}];")
    left = simulator.run(flip, shots=0, initial_state=evolved.state, transport=route.transport)
    assert np.abs(left.state.gather() - np.roll(expected, 1 << QUBITS - 1)).max() < near
