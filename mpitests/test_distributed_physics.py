"""Overlaps, entanglement, evolution and ground states, against NumPy's dense algebra."""

import numpy as np
import pytest

import simulator

from . import reference
from .states import TOLERANCE, random_words, some_qubits


def text_of(words, weights):
    terms = (" ".join(f"{letter}{qubit}" for qubit, letter in enumerate(word)) for word in words)
    return " + ".join(f"{weight} {term}" for weight, term in zip(weights, terms, strict=True))


def matrix_of(words, weights):
    identity = np.eye(1 << len(words[0]), dtype=complex)
    images = [reference.apply_word(identity, word).T for word in words]
    return np.tensordot(weights, images, 1)


def state_of(amplitudes, options):
    circuit = simulator.loads(f"OPENQASM 2.0; qreg q[{len(amplitudes).bit_length() - 1}];")
    return simulator.run(circuit, shots=0, initial_state=amplitudes, **options).state


@pytest.fixture
def qubits(rank_bits):
    """Enough to be split over 32 ranks, and few enough for a dense eigensystem."""
    return min(6 + rank_bits, 9)


def test_operators_between_two_states_match(route, rng, qubits):
    (bra, ket), words = reference.random_states(rng, qubits, 2), random_words(rng, qubits, 12)
    a, b = (state_of(own, route._asdict()) for own in (bra, ket))
    weights, near = rng.normal(size=(len(words), 2)) @ [1, 1j], TOLERANCE[route.precision]
    image = matrix_of(words, weights) @ ket
    assert b.apply(text_of(words, weights)).gather() == pytest.approx(image, abs=near)
    assert a.inner(b) == pytest.approx(np.vdot(bra, ket), abs=near)
    assert a.inner(b, text_of(words, weights)) == pytest.approx(np.vdot(bra, image), abs=near)


def test_an_entropy_matches(setup, rng, qubits):
    amplitudes, listed = reference.random_states(rng, qubits), some_qubits(rng, qubits, 3)
    weights = np.linalg.eigvalsh(reference.density_matrix(amplitudes, listed)[0])
    found = state_of(amplitudes[0], setup._asdict()).entropy(listed)
    assert found == pytest.approx(-weights @ np.log2(weights), abs=TOLERANCE[setup.precision])


def test_evolution_and_the_ground_state_match(setup, rng, qubits):
    words = random_words(rng, qubits, 6)
    weights = rng.normal(size=len(words))
    energies, vectors = np.linalg.eigh(matrix_of(words, weights))
    hamiltonian, near = text_of(words, weights), TOLERANCE[setup.precision]
    (start,) = reference.random_states(rng, qubits)
    with simulator.evolve(hamiltonian, 0.5, initial_state=start, **setup._asdict()) as out:
        expected = vectors @ (np.exp(-0.5j * energies) * (start @ vectors.conj()))
        assert out.state.gather() == pytest.approx(expected, abs=near)
    with simulator.ground_state(hamiltonian, **setup._asdict()) as out:
        assert out.energy == pytest.approx(energies[0], abs=near)
