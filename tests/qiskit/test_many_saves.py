"""Long series of save instructions, whose states are read together."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, Statevector

from simulator.engine.paths import history, series
from simulator.qiskit import SimulatorBackend
from simulator.qiskit.save_methods import add_save_methods
from tests.support.backends import QISKIT_DEVICES

add_save_methods()
ENERGY = SparsePauliOp(["XY", "ZI"], [0.5, -2])


def random_steps(qubits, count, seed=0):
    """Return short circuits, few of which differ in their structure. Some are empty."""
    rng, steps = np.random.default_rng(seed), []
    for kind in rng.integers(5, size=count):
        step, first = QuantumCircuit(qubits), int(rng.integers(2))
        if kind == 1:
            step.swap(first, qubits - 1)
        if kind >= 2:
            step.u(*rng.normal(size=3), first)
            step.cry(rng.normal(), first, qubits - 1)
        if kind == 4:
            step.h(range(qubits))
        steps.append(step)
    return steps


def with_saves(circuit, steps, prefix=""):
    for number, step in enumerate(steps):
        circuit.compose(step, inplace=True)
        circuit.save_expectation_value(ENERGY, [number % 2, 2], label=f"{prefix}e{number}")
        circuit.save_probabilities([2, 0], label=f"{prefix}p{number}")
    return circuit


def assert_saved(data, states, prefix="", tolerance=1e-12):
    for number, state in enumerate(states):
        energy = state.expectation_value(ENERGY, [number % 2, 2])
        assert data[f"{prefix}e{number}"] == pytest.approx(energy.real, abs=tolerance)
        found = data[f"{prefix}p{number}"]
        np.testing.assert_allclose(found, state.probabilities([2, 0]), atol=tolerance)


def states_after(state, steps):
    return [state := state.evolve(step) for step in steps]


def assert_series_matches(device, qubits, precision="double", tolerance=1e-12):
    steps, circuit = random_steps(qubits, 40), QuantumCircuit(qubits, global_phase=0.4)
    expected = states_after(Statevector(circuit), steps)
    for number, step in enumerate(steps):
        with_saves(circuit, [step], f"{number}")
        circuit.save_statevector(f"v{number}")
    circuit.measure_all()
    data = SimulatorBackend(device=device, precision=precision).run(circuit).result().data()
    assert sum(data["counts"].values()) == 1024
    for number, state in enumerate(expected):
        assert_saved(data, [state], f"{number}", tolerance)
        np.testing.assert_allclose(data[f"v{number}"], state, atol=tolerance)


@pytest.mark.parametrize("qubits", [3, 10, 13])
def test_every_save_has_its_own_state(device, qubits):
    assert_series_matches(device, qubits)
    assert_series_matches(device, qubits, "single", 1e-4)


def test_a_series_is_cut_where_it_would_keep_too_much(monkeypatch):
    monkeypatch.setattr(series, "_MOST_KEPT", 11 << 4)
    assert_series_matches("CPU", 4)


def test_equal_saves_are_read_at_once(monkeypatch):
    from simulator.engine.readout.exact import Probabilities

    rows, read = [], Probabilities.read
    monkeypatch.setattr(
        Probabilities, "read", lambda *given: rows.append(given[1].storage.batch) or read(*given)
    )
    circuit = QuantumCircuit(3)
    for number in range(200):
        circuit.rx(0.1, number % 3)
        circuit.save_probabilities(label=f"p{number}")
    SimulatorBackend().run(circuit).result()
    assert rows == [200]


def test_circuits_that_differ_in_their_angles_keep_their_own_saves():
    steps, circuits = random_steps(3, 12), [QuantumCircuit(3), QuantumCircuit(3)]
    for angle, circuit in enumerate(circuits):
        circuit.ry(angle, 0)
    starts = [*map(Statevector, circuits)]
    result = SimulatorBackend().run([with_saves(own, steps) for own in circuits]).result()
    for number, start in enumerate(starts):
        assert_saved(result.data(number), states_after(start, steps))


def test_a_path_that_is_replayed_saves_once(monkeypatch):
    monkeypatch.setattr(history.History, "_may_keep", lambda self: False)
    steps = random_steps(3, 20)
    circuit = with_saves(QuantumCircuit(3, 1), steps)
    circuit.save_probabilities([0], label="sum", unnormalized=True)
    circuit.h(0)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.reset(1)
    circuit.measure(1, 0)
    data = SimulatorBackend().run(circuit, shots=500).result().data()
    states = states_after(Statevector.from_label("000"), steps)
    assert_saved(data, states)
    np.testing.assert_allclose(data["sum"], 500 * states[-1].probabilities([0]), atol=1e-9)


def test_a_series_of_density_matrices(device):
    noise = pytest.importorskip("qiskit_aer.noise")
    model, error = noise.NoiseModel(), noise.amplitude_damping_error(0.2)
    model.add_all_qubit_quantum_error(error, "u")
    steps, state, expected = random_steps(3, 20), DensityMatrix.from_label("000"), []
    for step in steps:
        for gate in step.data:
            qubits = [step.find_bit(qubit).index for qubit in gate.qubits]
            state = state.evolve(gate.operation, qubits)
            state = state.evolve(error.to_quantumchannel(), qubits) if gate.name == "u" else state
        expected.append(state)
    backend = SimulatorBackend(noise_model=model, device=device)
    assert_saved(backend.run(with_saves(QuantumCircuit(3), steps)).result().data(), expected)


def check_a_series_on_several_ranks(backend):
    for qubits in (3, 12):
        assert_series_matches(QISKIT_DEVICES[backend], qubits)


@pytest.mark.parametrize("backend_name", ["cpu", "cuda"], indirect=True)
def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)
