"""Qiskit's state preparations set amplitudes exactly, wherever they stand."""

import pickle
import sys

import numpy as np
import pytest
import qiskit_aer  # noqa: F401  (It adds set_statevector to QuantumCircuit.)
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import StatePreparation
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, Statevector, random_statevector

import simulator
from tests.support.rank_checks import checks_in


def vector(qubits, seed=0):
    return random_statevector(2**qubits, seed=seed).data


def final_state(circuit, backend="cpu", **options):
    return simulator.run(circuit, backend=backend, **options).state.gather()


def placed(amplitudes, qubits, width):
    """The state with these amplitudes on some qubits, and the others |0>."""
    whole, index = np.zeros(2**width, complex), np.arange(len(amplitudes))
    whole[sum((index >> bit & 1) << qubit for bit, qubit in enumerate(qubits))] = amplitudes
    return Statevector(whole)


def check_all_qubits_get_the_vector_bit_for_bit(backend):
    bell_curve = np.exp(-(np.linspace(-4, 4, 2**8) ** 2))
    for amplitudes in (vector(8), bell_curve / np.linalg.norm(bell_curve)):
        for method in ("initialize", "prepare_state", "set_statevector"):
            circuit = QuantumCircuit(8)
            getattr(circuit, method)(amplitudes)
            assert np.array_equal(final_state(circuit, backend), amplitudes)


def check_some_qubits_in_any_order_beside_other_gates(backend):
    for qubits in ([7, 0, 3, 8, 2], [5, 1], [4]):
        for method in ("initialize", "prepare_state"):
            amplitudes, circuit = vector(len(qubits)), QuantumCircuit(9, global_phase=0.3)
            others = QuantumCircuit(9, global_phase=0.3)
            for one in (circuit, others):
                one.h(6)
            getattr(circuit, method)(amplitudes, qubits)
            for one in (circuit, others):
                one.cx(qubits[0], 6)
            expected = placed(amplitudes, qubits, 9).evolve(others).data
            assert np.abs(final_state(circuit, backend) - expected).max() < 1e-14


def check_two_preparations_have_a_gradient_and_light_cones(backend):
    angle, circuit = Parameter("t"), QuantumCircuit(60)
    for part in range(12):
        circuit.initialize(vector(5, part), range(5 * part, 5 * part + 5))
    circuit.ry(angle, 4)
    circuit.cx(4, 5)
    rows = [{angle: 0.2}, {angle: 0.9}]
    out = simulator.estimate(circuit, ["Z5", "X59"], inputs=rows, gradient=True, backend=backend)

    def value(part, letter, qubit):
        return Statevector(vector(5, part)).expectation_value(SparsePauliOp(letter), [qubit]).real

    z, x, t = value(0, "Z", 4), value(0, "X", 4), np.array([0.2, 0.9])
    assert out.values[:, 0] == pytest.approx((z * np.cos(t) - x * np.sin(t)) * value(1, "Z", 0))
    assert out.values[:, 1] == pytest.approx([value(11, "X", 4)] * 2)
    slopes = (-z * np.sin(t) - x * np.cos(t)) * value(1, "Z", 0)
    assert out.gradients[angle][:, 0] == pytest.approx(slopes)


def check_entangled_qubits_are_reset_first(backend):
    circuit, qubits = QuantumCircuit(7), [6, 0, 2, 3, 4]
    circuit.ry(0.7, [1, 5])
    circuit.cx([1, 5], [0, 6])
    before = DensityMatrix(circuit).reset(qubits)
    circuit.initialize(vector(5), qubits)
    words = [SparsePauliOp(word) for word in ("IIIIIXI", "IZIIIZI", "XZYIZZX")]
    expected = before.evolve(np.outer(vector(5), np.eye(32)[0]), qubits)
    values = simulator.estimate(circuit, words, backend=backend).values
    assert values == pytest.approx([expected.expectation_value(w).real for w in words], abs=1e-12)


@pytest.mark.parametrize("check", checks_in(sys.modules[__name__]))
def test_one_rank_matches(check, backend_name):
    check(backend_name)


def test_several_ranks_match(check_on_ranks):
    check_on_ranks(4)


@pytest.mark.parametrize(("method", "phase"), [("initialize", 0.5), ("set_statevector", 0)])
@pytest.mark.parametrize("qubits", [2, 6])
def test_overwriting_all_qubits_takes_one_path_and_aers_phase(method, phase, qubits):
    circuit = QuantumCircuit(qubits, global_phase=0.5)
    circuit.h(range(qubits))
    getattr(circuit, method)(vector(qubits))
    for start in (None, vector(qubits, 1)):
        found = final_state(circuit, initial_state=start)
        assert found == pytest.approx(vector(qubits) * np.exp(1j * phase), abs=1e-14)


def test_a_measurement_before_an_overwrite_keeps_its_outcome():
    circuit = QuantumCircuit(5, 2)
    circuit.h(0)
    circuit.measure(0, 0)
    circuit.initialize(np.eye(32)[1])
    circuit.measure(0, 1)
    assert simulator.run(circuit).counts.keys() == {"10", "11"}


@pytest.mark.parametrize("qubits", [2, 5])
def test_prepare_state_is_qiskits_unitary_where_its_qubits_are_not_zero(qubits):
    leading, later = QuantumCircuit(qubits), QuantumCircuit(qubits)
    later.h(1)
    for circuit in (leading, later):
        circuit.prepare_state(vector(qubits))
    assert final_state(later) == pytest.approx(Statevector(later).data, abs=1e-9)
    converted, start = pickle.loads(pickle.dumps(simulator.from_qiskit(leading))), vector(qubits, 1)
    expected = Statevector(start).evolve(leading).data
    assert final_state(converted, initial_state=start) == pytest.approx(expected, abs=1e-9)
    assert final_state(converted) == pytest.approx(vector(qubits), abs=1e-15)


def test_prepare_state_in_a_loop_or_inverted_is_not_taken_to_start_from_zero():
    gate = StatePreparation(vector(2))
    looped, twice, back = QuantumCircuit(2), QuantumCircuit(2), QuantumCircuit(2)
    with looped.for_loop(range(2)):
        looped.append(gate, [0, 1])
    for circuit, second in ((twice, gate), (back, gate.inverse())):
        circuit.append(gate, [0, 1])
        circuit.append(second, [0, 1])
    assert final_state(looped) == pytest.approx(Statevector(twice).data, abs=1e-9)
    assert final_state(back) == pytest.approx([1, 0, 0, 0], abs=1e-9)


@pytest.mark.parametrize("label", ["+0r1", 5, "1"])
def test_labels_and_numbers_prepare_product_states(label):
    circuit = QuantumCircuit(1 if label == "1" else 4)
    circuit.initialize(label)
    assert final_state(circuit) == pytest.approx(Statevector(circuit).data)
