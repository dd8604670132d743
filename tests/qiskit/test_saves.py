"""Save instructions, with Aer as the oracle."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import AerSimulator, noise

import simulator
from simulator.qiskit import SimulatorBackend, save_methods

OPERATOR = SparsePauliOp(["XY", "ZI", "II"], [0.5, -1, 2])
SAVES = {
    "save_statevector": (),
    "save_statevector_dict": (),
    "save_state": (),
    "save_amplitudes": (["0x1", "0x6"],),
    "save_amplitudes_squared": (["101", "10"],),
    "save_probabilities": ([2, 0],),
    "save_probabilities_dict": ([3, 1],),
    "save_density_matrix": ([3, 0],),
    "save_expectation_value": (OPERATOR, [2, 1]),
    "save_expectation_value_variance": (OPERATOR, [0, 2]),
}
AVERAGES = list(SAVES)[4:]


def gates(seed):
    """On three of four qubits, so that one is idle."""
    circuit = transpile(random_circuit(3, 3, seed=seed), basis_gates=["u", "cx"])
    return QuantumCircuit(4, 2).compose(circuit, [0, 1, 2])


def save(circuit, names, suffix="", ours=False, **keywords):
    for name in names:
        method = save_methods._METHODS[name] if ours else getattr(QuantumCircuit, name)
        method(circuit, *SAVES[name], label=name + suffix, **keywords)


def assert_same(found, expected, tolerance=1e-10):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key in expected.keys() - {"counts"}:
            assert_same(found[key], expected[key], tolerance)
    else:
        assert isinstance(expected, type(found))
        np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize("ours", [False, True])
@pytest.mark.parametrize("places", [1, 2])
def test_saves_at_the_end_and_on_the_way_are_those_of_aer(device, ours, places):
    circuits = QuantumCircuit(4, 2), QuantumCircuit(4, 2)
    for circuit, is_ours in zip(circuits, (ours, False), strict=True):
        for place in range(places):
            circuit.compose(gates(place), inplace=True)
            save(circuit, SAVES, str(place), is_ours)
        circuit.measure(3, 0)
    backend = SimulatorBackend(device=device)
    found = backend.run(transpile(circuits[0], backend, optimization_level=0)).result().data()
    assert_same(found, AerSimulator(method="statevector").run(circuits[1]).result().data())


def teleportation():
    circuit = QuantumCircuit(3, 2)
    circuit.ry(0.7, 0)
    circuit.h(1)
    circuit.cx([1, 0], [2, 1])
    circuit.h(0)
    circuit.measure([0, 1], [0, 1])
    return circuit


def teleported(key):
    amplitudes = np.array([np.cos(0.35), np.sin(0.35) * (-1) ** (key & 1)])
    return np.kron(amplitudes[:: -1 if key & 2 else 1], np.eye(4)[key])


def test_conditional_saves_are_sorted_by_the_bits(device):
    circuit = teleportation()
    circuit.save_statevector(conditional=True)
    circuit.save_probabilities([2], conditional=True, unnormalized=True)
    data = SimulatorBackend(device=device).run(circuit, seed_simulator=1).result().data()
    assert len(data["counts"]) == 4
    for key, count in data["counts"].items():
        state = teleported(int(key, 16))
        np.testing.assert_allclose(data["statevector"][key], state, atol=1e-12)
        expected = count * Statevector(state).probabilities([2])
        np.testing.assert_allclose(data["probabilities"][key], expected, atol=1e-9)


def test_a_list_for_each_shot_has_the_order_of_the_memory():
    circuit = teleportation()
    circuit.save_statevector(pershot=True)
    circuit.save_probabilities([0])
    data = SimulatorBackend().run(circuit, shots=20, memory=True, seed_simulator=1).result().data()
    keys = [int(key, 16) for key in data["memory"]]
    np.testing.assert_allclose(data["statevector"], [*map(teleported, keys)], atol=1e-12)
    assert data["probabilities"][1] == pytest.approx(np.mean(np.array(keys) & 1))


def test_a_single_state_is_that_of_a_random_shot():
    circuit = QuantumCircuit(1, 1)
    circuit.ry(2 * np.arcsin(0.5), 0)
    circuit.measure(0, 0)
    circuit.save_statevector()
    result = SimulatorBackend().run([circuit] * 200, shots=50, seed_simulator=2).result()
    ones = [abs(result.get_statevector(number)[1]) for number in range(200)]
    assert set(np.round(ones, 12)) == {0, 1}
    assert 30 < sum(ones) < 70


def test_saves_in_loops_and_branches_are_read_at_each_visit():
    circuit = QuantumCircuit(1, 1)
    with circuit.for_loop(range(3)):
        circuit.ry(0.4, 0)
        circuit.save_expectation_value(SparsePauliOp("Z"), [0], "each", pershot=True)
        circuit.save_expectation_value(SparsePauliOp("Z"), [0], "mean")
        circuit.save_statevector("last")
    with circuit.if_test((0, 1)):
        circuit.save_statevector("never")
    data = SimulatorBackend().run(circuit, shots=1).result().data()
    values = np.cos([0.4, 0.8, 1.2])
    assert data.keys() == {"each", "mean", "last"}
    np.testing.assert_allclose([*data["each"], data["mean"]], [*values, values.mean()])
    np.testing.assert_allclose(data["last"], [np.cos(0.6), np.sin(0.6)])


def noisy_case(**keywords):
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.amplitude_damping_error(0.1), ["u"])
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.05, 2), ["cx"])
    circuit = gates(3)
    save(circuit, AVERAGES, "0", **keywords)
    circuit.reset(1)
    circuit.compose(gates(4), inplace=True)
    save(circuit, AVERAGES, "1", **keywords)
    circuit.measure([0, 1], [0, 1])
    aer = AerSimulator(method="density_matrix", noise_model=model)
    return circuit, model, aer.run(circuit, shots=100).result().data()


def test_averages_under_noise_are_exact(device):
    circuit, model, expected = noisy_case()
    result = SimulatorBackend(device=device).run(circuit, noise_model=model).result()
    assert_same(result.data(), expected)
    assert sum(result.get_counts().values()) == 1024


def test_conditional_averages_under_noise_come_from_the_shots(device):
    circuit, model, expected = noisy_case(conditional=True)
    backend = SimulatorBackend(device=device, noise_model=model, seed_simulator=1)
    assert_same(backend.run(circuit, shots=40000).result().data(), expected, 0.02)


@pytest.mark.parametrize(
    ("add", "words"),
    [
        (lambda c: c.save_superop(), "save_superop is not supported"),
        (lambda c: [c.save_statevector(), c.save_statevector()], "'statevector' of a save"),
        (lambda c: c.save_probabilities(label="counts"), "'counts' of a save"),
    ],
)
def test_a_save_that_cannot_be_met_is_refused(add, words):
    circuit = QuantumCircuit(2)
    add(circuit)
    with pytest.raises(simulator.InputError, match=words):
        SimulatorBackend().run(circuit).result()


def check_saves_on_several_ranks(backend):
    device = "CPU" if backend == "cpu" else "GPU"
    test_saves_at_the_end_and_on_the_way_are_those_of_aer(device, False, 2)
    test_conditional_saves_are_sorted_by_the_bits(device)
    test_averages_under_noise_are_exact(device)
    test_a_list_for_each_shot_has_the_order_of_the_memory()


@pytest.mark.parametrize("backend_name", ["cpu", "cuda"], indirect=True)
def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)
