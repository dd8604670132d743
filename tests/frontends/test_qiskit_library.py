"""Qiskit's library at widths where no dense matrix fits, and Aer's instructions."""

import io
import warnings

import numpy as np
import pytest
from qiskit import QuantumCircuit, qpy
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    Gate,
    InverseModifier,
    PowerModifier,
    library,
)
from qiskit.quantum_info import Operator, Pauli, SparsePauliOp, random_unitary
from qiskit.synthesis import MatrixExponential

import simulator
from simulator import from_qiskit
from tests.support.reading import assert_acts_as, dense_state, evolved, only_key

# A dense matrix on this many qubits would take 16 TiB.
WIDE = 20

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def holding(operation):
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits)
    return circuit


def angles(qubits):
    return np.random.default_rng(qubits).normal(size=1 << qubits).tolist()


def word(qubits):
    return ("XYZ" * qubits)[:qubits]


def formula(variables):
    return " ^ ".join(f"(x{i} & ~x{(i + 1) % variables})" for i in range(variables))


def unitaries(count):
    return [random_unitary(2, seed=seed).data for seed in range(count)]


GATES = {
    "permutation": lambda: library.PermutationGate([3, 0, 5, 1, 2, 4]),
    "comparator": lambda: library.IntegerComparatorGate(5, 21),
    "multiplexer": lambda: library.UCGate(unitaries(32)),
    "multiplexer up to a diagonal": lambda: library.UCGate(unitaries(32), up_to_diagonal=True),
    "multiplexer with idle controls": lambda: library.UCGate(unitaries(4) * 8),
    "ucrx": lambda: library.UCRXGate(angles(5)),
    "ucry": lambda: library.UCRYGate(angles(5)),
    "ucrz": lambda: library.UCRZGate(angles(5)),
    "reciprocal": lambda: library.ExactReciprocalGate(5, 0.25),
    "signed reciprocal": lambda: library.ExactReciprocalGate(5, 0.25, neg_vals=True),
    "phase oracle": lambda: library.PhaseOracleGate(formula(6)),
    "bit flip oracle": lambda: library.BitFlipOracleGate(formula(5)),
    "isometry": lambda: library.Isometry(dense_state(6), 0, 0),
    "several targets": lambda: library.MCMTGate(library.RYGate(0.3), 3, 3, ctrl_state=1),
    "unused ancilla": lambda: library.MCXVChain(3, dirty_ancillas=True),
    "piecewise": lambda: library.PiecewiseLinearPauliRotationsGate(4, [0, 5], [0.1, 0.2], [0.3, 1]),
}


@pytest.mark.parametrize("name", GATES)
def test_a_structured_gate_keeps_its_matrix_also_under_modifiers(name):
    gate = GATES[name]()
    assert_acts_as(from_qiskit(holding(gate)), holding(gate))
    modified = holding(AnnotatedOperation(gate, [InverseModifier(), ControlModifier(1, 0)]))
    inverse = Operator(holding(gate)).data.conj().T
    expected = np.kron(inverse, np.diag([1, 0])) + np.kron(np.eye(len(inverse)), np.diag([0, 1]))
    assert_acts_as(from_qiskit(modified), expected)


@pytest.mark.parametrize("geq", [True, False])
@pytest.mark.parametrize("value", [-1, 0, 1, 2.5, 4, 7, 8, 9])
def test_a_comparator_is_right_at_every_bound(value, geq):
    circuit = holding(library.IntegerComparatorGate(3, value, geq))
    assert_acts_as(from_qiskit(circuit), circuit)


def test_a_pauli_operator_takes_modifiers():
    circuit = holding(AnnotatedOperation(Pauli("iXY"), InverseModifier()))
    assert_acts_as(from_qiskit(circuit), Pauli("-iXY").to_matrix())


NUMBER = 0b0100_1101_0011_1000_1011
TOP = 1 << WIDE - 1

# By name, a gate and the basis state that it makes of NUMBER.
WIDE_GATES = {
    "rotation of the qubits": (
        lambda: library.PermutationGate([WIDE - 1, *range(WIDE - 1)]),
        NUMBER << 1,
    ),
    "comparator": (lambda: library.IntegerComparatorGate(WIDE - 1, NUMBER), TOP | NUMBER),
    "strict comparator": (lambda: library.IntegerComparatorGate(WIDE - 1, NUMBER + 1), NUMBER),
    "weighted sum": (
        lambda: library.WeightedSumGate(15, [2] * 15),
        (NUMBER + (2 * (NUMBER % 2**15).bit_count() << 15)) % 2**WIDE,
    ),
    "linear function": (
        lambda: library.LinearFunction(np.eye(WIDE) + np.eye(WIDE, k=1)),
        NUMBER ^ NUMBER >> 1,
    ),
    "bit flip oracle": (
        lambda: library.BitFlipOracleGate(" ^ ".join(f"x{i}" for i in range(WIDE - 1))),
        TOP * (NUMBER.bit_count() % 2) | NUMBER,
    ),
    "pauli": (lambda: library.PauliGate("XY" * (WIDE // 2)), 2**WIDE - 1 - NUMBER),
    "several targets": (
        lambda: library.MCMTGate(library.XGate(), 2, WIDE - 2),
        NUMBER ^ 2**WIDE - 4,
    ),
}


@pytest.mark.parametrize("name", WIDE_GATES)
def test_a_wide_gate_moves_a_basis_state(name):
    make, expected = WIDE_GATES[name]
    circuit = QuantumCircuit(WIDE)
    circuit.x([qubit for qubit in range(WIDE) if NUMBER >> qubit & 1])
    circuit.append(make(), circuit.qubits)
    assert int(only_key(from_qiskit(circuit)), 2) == expected


def test_the_root_of_a_wide_pauli_gate_squares_to_it():
    gate = library.PauliGate(word(12))
    root = holding(AnnotatedOperation(gate, PowerModifier(0.5)))
    assert_acts_as(from_qiskit(root.compose(root)), Pauli(word(12)))


def test_an_evolution_follows_its_own_synthesis():
    gate = library.PauliEvolutionGate(SparsePauliOp(["XY", "ZI"], [0.4, 0.9]), 0.7)
    assert_acts_as(from_qiskit(holding(gate)), gate.definition)


class OwnExponential(MatrixExponential):
    """It may synthesise otherwise, so its own definition is taken."""


class Tabulated(Gate):
    def __init__(self, qubits, matrix):
        super().__init__("tabulated", qubits, [])
        self.matrix = matrix

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.matrix(), dtype)


@pytest.mark.parametrize(
    "make",
    [
        lambda: library.PauliEvolutionGate(Pauli(word(WIDE)), 1, synthesis=OwnExponential()),
        lambda: Tabulated(WIDE, lambda: pytest.fail("the matrix was asked for")),
    ],
)
def test_a_matrix_that_cannot_fit_is_refused_beforehand(make):
    with pytest.raises(simulator.OutOfMemoryError, match=r"on 20 qubits needs .* GiB"):
        from_qiskit(holding(make()))


SHEAR = np.array([[1, 1], [0, 1]], complex)


@pytest.mark.parametrize(
    "gate", [library.UnitaryGate(SHEAR, check_input=False), Tabulated(1, lambda: SHEAR)]
)
def test_a_matrix_that_is_not_unitary_is_applied_with_a_warning(gate):
    with pytest.warns(UserWarning, match="not unitary"):
        circuit = from_qiskit(holding(gate))
    np.testing.assert_allclose(evolved(circuit), SHEAR @ dense_state(1))


def test_a_matrix_in_single_precision_gets_no_warning():
    matrix = random_unitary(64, seed=1).data.astype(np.complex64)
    assert not from_qiskit(holding(library.UnitaryGate(matrix, check_input=False))).warnings


SAVES = {
    "save_statevector": (),
    "save_statevector_dict": (),
    "save_state": (),
    "save_density_matrix": (),
    "save_probabilities": (),
    "save_probabilities_dict": (),
    "save_amplitudes": ([0, 1],),
    "save_amplitudes_squared": ([0, 1],),
    "save_expectation_value": (Pauli("ZZ"), [0, 1]),
    "save_expectation_value_variance": (Pauli("ZZ"), [0, 1]),
    "save_matrix_product_state": (),
    "save_stabilizer": (),
    "save_clifford": (),
    "save_superop": (),
    "save_unitary": (),
}


@pytest.mark.parametrize("name", SAVES)
def test_aers_save_instructions_have_no_effect(name):
    circuit = QuantumCircuit(2, 2)
    circuit.x(1)
    getattr(circuit, name)(*SAVES[name], label="first")
    with circuit.for_loop(range(2)):
        getattr(circuit, name)(*SAVES[name], label="second")
    circuit.measure([0, 1], [0, 1])
    with warnings.catch_warnings(action="error"):
        assert only_key(from_qiskit(circuit)) == "10"


def test_a_save_instruction_has_no_effect_after_qpy():
    circuit, file = QuantumCircuit(2), io.BytesIO()
    circuit.x(1)
    circuit.save_statevector()
    qpy.dump(circuit, file)
    assert only_key(from_qiskit(qpy.load(io.BytesIO(file.getvalue()))[0])) == "10"
