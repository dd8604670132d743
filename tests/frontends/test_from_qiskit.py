"""`from_qiskit`, against Qiskit's own operators and Aer."""

import pickle

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm3, transpile
from qiskit.circuit import Clbit, Gate, Parameter, ParameterVector, Qubit, library
from qiskit.circuit.classical import expr, types
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import SparsePauliOp, random_clifford, random_unitary

import simulator
from simulator import from_qiskit
from tests.support.reading import assert_acts_as, counts, dense_state, events, evolved, only_key


def holding(operation):
    circuit = QuantumCircuit(max(operation.num_qubits, 1), global_phase=0.2)
    circuit.append(operation, range(operation.num_qubits)[::-1])
    return circuit


def custom(angle, name="custom"):
    circuit = QuantumCircuit(2, name=name, global_phase=angle / 3)
    circuit.rx(angle, 0)
    circuit.cx(0, 1)
    return circuit.to_gate()


def test_every_standard_gate_keeps_its_matrix():
    for gate in library.get_standard_gate_name_mapping().values():
        if isinstance(gate, Gate):
            circuit = holding(gate.base_class(*[0.3, 1.45, -0.7, 2][: len(gate.params)]))
            assert_acts_as(from_qiskit(circuit), circuit)


OPERATIONS = {
    "a gate with a standard name": lambda: custom(0.3, name="cx"),
    "open controls": lambda: library.CCXGate(ctrl_state="01"),
    "cu with an open control": lambda: library.CUGate(1, 2, 3, 0.4, ctrl_state=0),
    "controlled cu": lambda: library.CUGate(1, 2, 3, 0.4).control(1, annotated=False),
    "a controlled composite": lambda: custom(0.3).control(2, ctrl_state=1, annotated=False),
    "annotations": lambda: (
        custom(0.3).power(0.4, annotated=True).control(1, annotated=True).inverse()
    ),
    "mcx": lambda: library.MCXGate(5, ctrl_state=9),
    "mcp": lambda: library.MCPhaseGate(0.3, 3),
    "several targets": lambda: library.MCMTGate(library.HGate(), 2, 2),
    "a matrix": lambda: library.UnitaryGate(random_unitary(8, seed=1)),
    "a diagonal": lambda: library.DiagonalGate(np.exp(1j * np.arange(8)).tolist()),
    "a Hamiltonian": lambda: library.HamiltonianGate(np.diag([1, 2, 3, 4]), 0.3),
    "qft": lambda: library.QFTGate(4),
    "a permutation": lambda: library.PermutationGate([2, 0, 1]),
    "an evolution": lambda: library.PauliEvolutionGate(SparsePauliOp(["XYZ", "ZZZ"]), 0.3),
    "a preparation": lambda: library.StatePreparation(dense_state(2)),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_of_the_library_keeps_its_matrix(name):
    circuit = holding(OPERATIONS[name]())
    assert_acts_as(from_qiskit(circuit), circuit)


def test_a_clifford_acts_up_to_a_phase():
    clifford = random_clifford(3, seed=1)
    circuit = QuantumCircuit(3)
    circuit.append(clifford, range(3))
    expected = clifford.to_matrix() @ dense_state(3)
    assert abs(np.vdot(expected, evolved(from_qiskit(circuit)))) == pytest.approx(1)


def test_initialize_replaces_the_state():
    circuit = QuantumCircuit(2)
    circuit.h([0, 1])
    circuit.initialize("10")
    assert only_key(from_qiskit(circuit)) == "10"


def test_a_gate_with_many_controls_stays_one_gate():
    assert from_qiskit(holding(library.MCXGate(20))).gate_count == 2


def parameterised():
    angle, weights = Parameter("θ"), ParameterVector("w", 2)
    circuit = QuantumCircuit(3, global_phase=angle / 2)
    circuit.ry(angle.sin() * weights[1] + 1, 0)
    circuit.append(custom(weights[0] * 2), [2, 1])
    circuit.append(custom(angle).control(1, annotated=False), [0, 1, 2])
    return circuit, angle, weights


def test_parameters_become_inputs_of_one_sequence():
    circuit, angle, weights = parameterised()
    ours = pickle.loads(pickle.dumps(from_qiskit(circuit)))
    assert ours.inputs == ("w[0]", "w[1]", "θ")
    bound = circuit.assign_parameters({angle: 0.3, weights: [1, 2]})
    assert_acts_as(ours, bound, θ=0.3, w=[1, 2])
    by_object = ours.start({angle: 0, weights[0]: 0, weights[1]: 0}).advance()
    assert by_object.operation is events(ours, θ=1, w=[1, 1])[0].operation


def test_assigned_parameters_reach_into_controlled_gates():
    circuit, angle, weights = parameterised()
    bound = circuit.assign_parameters({angle: 0.3, weights: [1, 2]})
    assert_acts_as(from_qiskit(bound), bound)


def with_control_flow():
    qubits, first, second = QuantumRegister(3), ClassicalRegister(2, "a"), ClassicalRegister(3, "b")
    circuit = QuantumCircuit(qubits, first, second)
    with circuit.for_loop(range(1, 4)) as turn:
        circuit.ry(turn * 0.3, 0)
        circuit.cx(0, 1)
    circuit.measure([0, 1], first)
    with circuit.if_test((first, 1)) as otherwise:
        circuit.h(2)
    with otherwise:
        circuit.ry(0.7, 2)
    with circuit.switch(first) as case:
        with case(0, 3):
            circuit.x(1)
        with case(case.DEFAULT):
            circuit.reset(0)
    with circuit.while_loop(expr.logic_and(first[0], expr.less(first, 3))):
        circuit.h(0)
        circuit.measure(0, first[0])
    circuit.measure(qubits, second)
    return circuit


DYNAMIC = {
    "control flow": with_control_flow,
    "random": lambda: random_circuit(3, 6, measure=True, conditional=True, reset=True, seed=5),
}


@pytest.mark.parametrize("read", [from_qiskit, lambda c: simulator.loads(qasm3.dumps(c))])
@pytest.mark.parametrize("name", DYNAMIC)
def test_dynamic_circuits_have_aers_distribution(name, read):
    aer, shots, circuit = pytest.importorskip("qiskit_aer").AerSimulator(), 4000, DYNAMIC[name]()
    job = aer.run(transpile(circuit, aer, optimization_level=0), shots=shots, seed_simulator=1)
    expected, found = job.result().get_counts(), counts(read(circuit), shots)
    for key in expected.keys() | found.keys():
        theirs, ours = expected.get(key, 0), found.get(key, 0)
        assert abs(theirs - ours) <= 4.5 * (theirs + ours) ** 0.5, key


def test_variables_and_jumps_steer_a_loop():
    circuit = QuantumCircuit(2, 2)
    limit = circuit.add_input("limit", types.Uint(4))
    turns = circuit.add_var("turns", expr.lift(0, types.Uint(4)))
    with circuit.for_loop(range(9)):
        circuit.store(turns, expr.add(turns, 1))
        with circuit.if_test(expr.equal(turns, 1)):
            circuit.continue_loop()
        with circuit.box():
            circuit.x(0)
        with circuit.if_test(expr.equal(turns, limit)):
            circuit.break_loop()
    circuit.measure(0, 0)
    circuit.store(expr.index(turns, 3), True)
    circuit.store(circuit.clbits[1], expr.greater(turns, 10))
    assert [only_key(from_qiskit(circuit), limit=limit) for limit in (2, 3)] == ["01", "10"]


def test_bits_outside_registers_are_reported_as_one():
    circuit = QuantumCircuit([Qubit(), Clbit()], ClassicalRegister(2))
    circuit.x(0)
    circuit.measure(0, 1)
    assert only_key(from_qiskit(circuit)) == "010"


def test_an_opaque_gate_is_refused_by_name_and_index():
    circuit = QuantumCircuit(1, name="mine")
    circuit.h(0)
    circuit.append(Gate("mystery", 1, []), [0])
    with pytest.raises(simulator.InputError, match="<mine>:1: mystery is opaque"):
        from_qiskit(circuit)
