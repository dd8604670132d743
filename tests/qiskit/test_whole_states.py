"""Saving and setting whole states and operators, with Aer or quantum_info as the oracle."""

import io

import numpy as np
import pytest
from qiskit import QuantumCircuit, qpy, transpile
from qiskit import quantum_info as qi
from qiskit.circuit import Parameter
from qiskit.circuit.random import random_circuit, random_clifford_circuit
from qiskit_aer import AerSimulator, noise

import simulator
from simulator.qiskit import AdjointGradient, EstimatorV2, SimulatorBackend, save_methods
from tests.qiskit.test_saves import SAVES, assert_same, save


def data_of(circuit, **options):
    return SimulatorBackend(**options).run(circuit, seed_simulator=1).result().data()


def gates(qubits, seed):
    return transpile(random_circuit(qubits, 3, seed=seed), basis_gates=["u", "cx"])


@pytest.mark.parametrize("layout", [[0, 1, 2, 3], [70, 2, 5, 1]])
@pytest.mark.parametrize("is_other_used", [False, True])
def test_saves_among_added_qubits_are_those_of_aer(device, layout, is_other_used):
    circuit = gates(4, 0)
    save(circuit, SAVES)
    padded = QuantumCircuit(80)
    if is_other_used:
        padded.h(4)
        padded.x(9)
    padded.compose(circuit, layout, inplace=True)
    # Among idle qubits, Aer puts the operator of an expectation value on the wrong ones.
    compact = QuantumCircuit(4).compose(circuit, np.argsort(np.argsort(layout)).tolist())
    expected = AerSimulator(method="statevector").run(compact).result().data()
    assert_same(data_of(padded, device=device), expected)


def test_a_state_that_is_entangled_with_other_qubits_is_refused():
    saved = QuantumCircuit(1)
    saved.save_statevector()
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    with pytest.raises(simulator.InputError, match=r"\[1\] are entangled with some of \[0\]"):
        data_of(circuit.compose(saved, [1]))


def test_a_dictionary_lists_what_passes_the_threshold():
    circuit = QuantumCircuit(1)
    circuit.ry(0.02, 0)
    circuit.save_statevector_dict("amplitudes")
    circuit.save_probabilities_dict()
    data = data_of(circuit, zero_threshold=1e-3)
    assert [[*data["amplitudes"]], [*data["probabilities"]]] == [["0x0", "0x1"], [0]]


def test_a_unitary_is_saved_at_each_place_with_its_phase(device):
    first, second, start = gates(3, 1), gates(3, 2), qi.random_unitary(8, seed=3)
    first.global_phase = 0.3
    circuit = first.copy()
    circuit.save_unitary("first")
    circuit.compose(second.copy_empty_like().compose(second.to_gate()), inplace=True)
    circuit.save_unitary("both", pershot=True)
    circuit.set_unitary(start)
    circuit.append(second.to_gate(), range(3))
    circuit.save_state()
    circuit.global_phase = first.global_phase
    data = data_of(circuit, device=device, shots=2)
    assert data["first"] == qi.Operator(first)
    assert data["both"] == [qi.Operator(first).compose(second)] * 2
    assert data["unitary"] == start.compose(second)


def test_a_unitary_among_added_qubits_is_that_of_aer_for_each_binding():
    circuit = gates(3, 4)
    circuit.crx(angle := Parameter("angle"), 0, 2)
    circuit.save_unitary()
    padded = QuantumCircuit(30).compose(circuit, [20, 3, 7])
    binds = [{angle: [0.3, 1.1]}]
    found = SimulatorBackend().run(padded, parameter_binds=binds).result()
    for number, value in enumerate(binds[0][angle]):
        expected = AerSimulator().run(padded.assign_parameters([value])).result()
        assert found.get_unitary(number) == expected.get_unitary()


def test_tableaus_of_wide_circuits_are_those_of_qiskit():
    start, clifford = qi.random_clifford(60, seed=1), random_clifford_circuit(60, 200, seed=2)
    circuit = QuantumCircuit(60)
    circuit.set_stabilizer(start)
    circuit.compose(clifford, inplace=True)
    circuit.save_clifford()
    circuit.save_stabilizer("each", pershot=True)
    circuit.save_state()
    data, expected = data_of(circuit, shots=2), start.compose(clifford)
    assert data["clifford"] == expected
    assert [data["stabilizer"], *data["each"]] == [qi.StabilizerState(expected)] * 3


@pytest.mark.parametrize("seed", range(6))
def test_a_stabilizer_state_after_a_measurement_is_that_of_its_outcome(seed):
    before, after = (random_clifford_circuit(5, n, seed=seed + n) for n in (30, 4 * seed))
    circuit = QuantumCircuit(5, 1).compose(before)
    circuit.measure(2, 0)
    circuit.compose(after, inplace=True)
    circuit.save_stabilizer(conditional=True)
    data = data_of(circuit)
    assert data["stabilizer"].keys() == data["counts"].keys()
    for key, found in data["stabilizer"].items():
        state = qi.Statevector(before).evolve(np.diag(np.eye(2)[int(key, 16)]), [2]).evolve(after)
        overlap = qi.Statevector(found.clifford.to_circuit()).inner(state)
        assert abs(overlap) == pytest.approx(np.linalg.norm(state))


@pytest.mark.parametrize("ours", [False, True])
@pytest.mark.parametrize(
    ("name", "given", "state"),
    [
        ("set_statevector", qi.random_statevector(8, seed=1), lambda own: own),
        ("set_density_matrix", qi.random_density_matrix(8, 3, seed=1), lambda own: own),
        ("set_density_matrix", np.diag([0, 0.5, 0, 0.2, 0.3, 0, 0, 0]), lambda own: own),
        ("set_unitary", qi.random_unitary(8, seed=1), lambda own: own.data[:, 0]),
        ("set_stabilizer", qi.random_clifford(3, seed=1), lambda own: own.to_circuit()),
    ],
)
def test_a_set_instruction_replaces_the_state_and_takes_no_noise(device, ours, name, given, state):
    circuit = gates(3, 5)
    (save_methods._METHODS[name] if ours else getattr(QuantumCircuit, name))(circuit, given)
    circuit.save_density_matrix()
    found = data_of(circuit, device=device, noise_model=simulator.Noise(0.1, 0.1))
    np.testing.assert_allclose(found["density_matrix"], qi.DensityMatrix(state(given)), atol=1e-12)


def test_a_mixed_state_of_some_qubits_leaves_the_others_as_they_were(device):
    before, after, matrix = gates(4, 6), gates(4, 7), qi.random_density_matrix(4, seed=2)
    setting = QuantumCircuit(2)
    setting.set_density_matrix(matrix)
    circuit = before.compose(setting, [3, 2]).compose(after)
    rest = qi.partial_trace(qi.Statevector(before), [2, 3])
    expected = matrix.reverse_qargs().tensor(rest).evolve(after)
    qpy.dump(circuit.measure_all(inplace=False), file := io.BytesIO())
    (loaded,) = qpy.load(io.BytesIO(file.getvalue()))
    circuit.save_state()
    assert data_of(circuit, device=device)["density_matrix"] == expected
    # Only trajectories leave a state vector.
    loaded.save_statevector()
    counts = data_of(loaded, device=device, shots=20_000)["counts"]
    shares = [counts.get(hex(index), 0) / 20_000 for index in range(16)]
    np.testing.assert_allclose(shares, expected.probabilities(), atol=0.012)


def test_a_mixed_state_is_wider_than_any_kraus_channel_and_has_gradients():
    matrix, circuit = qi.random_density_matrix(256, 2, seed=3), QuantumCircuit(8)
    circuit.set_density_matrix(matrix)
    circuit.ry(Parameter("angle"), 7)
    z, x = (matrix.expectation_value(qi.Pauli(own + "IIIIIIX")).real for own in "ZX")
    value = EstimatorV2().run([(circuit, "ZIIIIIIX", [0.4])]).result()[0].data.evs
    (gradient,) = AdjointGradient().run([circuit], ["Z7 X0"], [[0.4]]).result().gradients
    assert value == pytest.approx(z * np.cos(0.4) - x * np.sin(0.4))
    assert gradient == pytest.approx(-z * np.sin(0.4) - x * np.cos(0.4))


def in_a_loop(circuit):
    with circuit.for_loop(range(2)):
        circuit.save_unitary()


@pytest.mark.parametrize(
    ("add", "words"),
    [
        (lambda c: [c.save_unitary(), c.measure_all()], "only gates, but this one has measure"),
        (lambda c: [c.save_unitary(), c.save_statevector()], "save_statevector, which is about"),
        (in_a_loop, "save_unitary stands inside a loop"),
        (lambda c: [c.h(0), c.t(0), c.save_stabilizer()], "as a stabilizer state is none"),
        (lambda c: [c.reset(0), c.save_clifford()], "only Clifford gates"),
        (lambda c: [c.append(noise.reset_error(0.1), [0]), c.save_clifford()], "only Clifford"),
        (lambda c: [c.save_clifford("a"), c.save_probabilities(label="a")], "'a' of a save"),
        (lambda c: save_methods._METHODS["set_statevector"](c, [1, 1]), "norm 1, not 1.414"),
        (lambda c: save_methods._METHODS["set_unitary"](c, np.ones((2, 2))), "a unitary matrix"),
        (lambda c: save_methods._METHODS["set_density_matrix"](c, np.eye(4)), "all 1 qubits"),
        (lambda c: save_methods._METHODS["set_density_matrix"](c, np.eye(2)), "trace 1, but"),
    ],
)
def test_what_cannot_be_saved_or_set_is_refused(add, words):
    circuit = QuantumCircuit(1)
    with pytest.raises(simulator.InputError, match=words):
        add(circuit)
        data_of(circuit)


def check_whole_states_on_several_ranks(backend):
    device = "CPU" if backend == "cpu" else "GPU"
    test_saves_among_added_qubits_are_those_of_aer(device, [70, 2, 5, 1], True)
    test_a_unitary_is_saved_at_each_place_with_its_phase(device)
    test_a_mixed_state_of_some_qubits_leaves_the_others_as_they_were(device)


@pytest.mark.parametrize("backend_name", ["cpu", "cuda"], indirect=True)
def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)
