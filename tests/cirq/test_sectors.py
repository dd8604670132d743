"""Cirq's circuits run in a sector with no option."""

import itertools

import cirq
import numpy as np
import pytest
import sympy

import simulator
from simulator.cirq import Simulator

GATES = {
    "FSimGate": lambda angle: cirq.FSimGate(angle, 0.3),
    "givens": cirq.givens,
    "ISWAP": lambda angle: cirq.ISWAP**angle,
    "PhasedFSimGate": lambda angle: cirq.PhasedFSimGate(angle, 0.1, 0.2, 0.3, 0.4),
}


def chain(gate, width, filled, angle=1.3):
    qubits = cirq.LineQubit.range(width)
    hops = (gate(angle).on(*pair) for pair in [*itertools.pairwise(qubits)] * 2)
    return cirq.Circuit(cirq.X.on_each(qubits[n] for n in filled), hops), qubits


@pytest.mark.parametrize("name", GATES)
@pytest.mark.usefixtures("early_search")
def test_a_sector_is_found_and_has_cirqs_state(name):
    circuit, _ = chain(GATES[name], 18, [0, 3, 4, 11])
    assert simulator.run(circuit, backend="cpu").stats.representation == "sector"
    found = Simulator(backend="cpu").simulate(circuit).final_state_vector
    np.testing.assert_allclose(found, circuit.final_state_vector(dtype=complex), atol=1e-12)


def one_particle(gate, width, angle):
    """Return the amplitude of each place of a particle that starts at the first."""
    vector, matrix = np.eye(width, dtype=complex)[0], cirq.unitary(gate(angle))
    for low in [*range(width - 1)] * 2:
        vector[low : low + 2] = matrix[2:0:-1, 2:0:-1] @ vector[low : low + 2]
    return vector


@pytest.mark.parametrize("name", ["FSimGate", "givens"])
def test_48_qubits_give_amplitudes_values_and_samples(name):
    width, angles, ours = 48, [1.3, 1.45], Simulator(backend="cpu", seed=1)
    circuit, qubits = chain(GATES[name], width, [0], sympy.Symbol("a"))
    sweep, states = cirq.Points("a", angles), [1 << width - 1 - n for n in range(width)]
    expected = np.array([one_particle(GATES[name], width, angle) for angle in angles])
    found = ours.compute_amplitudes_sweep(circuit, states, sweep)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    values = ours.simulate_expectation_values_sweep(circuit, [*map(cirq.Z, qubits)], sweep)
    np.testing.assert_allclose(values, 1 - 2 * np.abs(expected) ** 2, atol=1e-12)
    results = ours.run_sweep(circuit + cirq.measure(*qubits, key="m"), sweep, 4000)
    for result, vector in zip(results, expected, strict=True):
        assert (result.measurements["m"].sum(axis=1) == 1).all()
        means = result.measurements["m"].mean(axis=0)
        np.testing.assert_allclose(means, np.abs(vector) ** 2, atol=0.03)


def test_a_whole_state_of_48_qubits_is_refused():
    with pytest.raises(simulator.OutOfMemoryError, match="48 qubits"):
        Simulator(backend="cpu").simulate(chain(cirq.givens, 48, [0])[0])


def test_a_basis_state_serves_as_the_start_of_48_qubits():
    circuit, qubits = chain(cirq.givens, 48, [])
    values = Simulator(backend="cpu").simulate_expectation_values(
        circuit, [*map(cirq.Z, qubits)], initial_state=1 << 47
    )
    expected = 1 - 2 * np.abs(one_particle(cirq.givens, 48, 1.3)) ** 2
    np.testing.assert_allclose(values, expected, atol=1e-12)
