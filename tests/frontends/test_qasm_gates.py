"""What gates, modifiers and dialects do to a dense state, against Qiskit and stated matrices."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit.library import CXGate, HGate, RXGate, SwapGate, UGate
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, random_unitary
from scipy.linalg import block_diag, expm, fractional_matrix_power

import simulator
from tests.support.reading import (
    V2,
    V3,
    assert_acts_as,
    assert_refused,
    dense_state,
    evolved,
    only_key,
)

X, Y, Z = (Operator.from_label(letter).data for letter in "XYZ")
A, B, C = 0.3, 1.45, -0.7


def legacy(text):
    return qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)


@pytest.mark.parametrize("gate", qasm2.LEGACY_CUSTOM_INSTRUCTIONS[:-1], ids=lambda gate: gate.name)
def test_a_standard_gate_has_qiskits_phase_in_both_versions(gate):
    angles = ",".join(["2", "1.45", "-0.7", "0.3"][: gate.num_params])
    qubits = ",".join(f"q[{qubit}]" for qubit in [3, 0, 4, 1, 2][: gate.num_qubits])
    body = f"qreg q[5]; {gate.name}({angles}) {qubits};"
    for header in (V2, V3):
        assert_acts_as(header + body, legacy(V2 + body))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("exporter", [qasm2, qasm3], ids=["2", "3"])
def test_qiskits_exports_keep_their_meaning(exporter, seed):
    circuit = random_circuit(5, 12, max_operands=4, seed=seed)
    expected = Operator(circuit).data @ dense_state(5)
    assert abs(np.vdot(expected, evolved(exporter.dumps(circuit)))) == pytest.approx(1, abs=1e-10)


def test_pennylanes_exports_keep_their_meaning():
    qml = pytest.importorskip("pennylane")
    gates = [qml.Rot(A, B, C, 0), qml.GlobalPhase(A), qml.SX(1), qml.IsingXY(B, [2, 0])]
    tape = qml.tape.QuantumScript(gates)
    expected = qml.matrix(tape, wire_order=[2, 1, 0]) @ dense_state(3)
    assert abs(np.vdot(expected, evolved(qml.to_openqasm(tape)))) == pytest.approx(1, abs=1e-10)


def axis(angle):
    return np.cos(angle) * X + np.sin(angle) * Y


def turn(generator, angle):
    return expm(-0.5j * angle * generator)


# As their makers state them, with the first qubit as the highest bit.
DIALECTS = {
    f"cphaseshift00({A})": np.diag([np.exp(1j * A), 1, 1, 1]),
    f"cphaseshift01({A})": np.diag([1, np.exp(1j * A), 1, 1]),
    f"cphaseshift10({A})": np.diag([1, 1, np.exp(1j * A), 1]),
    f"xy({A})": turn(np.kron(X, X) + np.kron(Y, Y), -A / 2),
    f"pswap({A})": block_diag(1, np.exp(1j * A) * X, 1),
    f"gpi({A})": axis(A),
    f"gpi2({A})": turn(axis(A), np.pi / 2),
    f"prx({A}, {B})": turn(axis(B), A),
    f"ms({A}, {B}, {C})": turn(np.kron(axis(A), axis(B)), C),
    "cv": block_diag(1, 1, fractional_matrix_power(X, 0.5)),
    f"yy({A})": turn(np.kron(Y, Y), A),
    f"U1q({A}, {B})": turn(axis(B), A),
    "ZZ": turn(np.kron(Z, Z), np.pi / 2),
    f"Rxxyyzz({A}, {B}, {C})": turn(A * np.kron(X, X) + B * np.kron(Y, Y) + C * np.kron(Z, Z), 1),
    "order2": np.eye(4),
}


@pytest.mark.parametrize("call", DIALECTS)
def test_a_gate_of_braket_or_quantinuum_has_its_makers_matrix(call):
    operands = "$0" if len(DIALECTS[call]) == 2 else "$1, $0"
    assert_acts_as(f"OPENQASM 3; {call} {operands};", DIALECTS[call])


def test_brakets_unitary_pragma_is_a_gate():
    matrix = random_unitary(4, seed=1).data
    rows = [", ".join(f"{z.real} {z.imag:+}im" for z in row) for row in matrix]
    pragma = f"#pragma braket unitary([[{'], ['.join(rows)}]]) q[1], q[0]"
    assert_acts_as(
        f"OPENQASM 3;\nqubit[2] q;\n{pragma}\n#pragma braket verbatim\nbox {{ }}", matrix
    )


@pytest.mark.parametrize(
    ("pragma", "reason"),
    [
        ("unitary([[1, 1], [0, 1]]) q[0]", "not unitary"),
        ("unitary([[1, 0], [0]]) q[0]", "rows of numbers"),
        ("unitary([[0, 1], [1, 0]]) q[0], q[1]", "is for 1 qubit"),
    ],
)
def test_a_pragma_that_would_be_simulated_wrongly_is_refused(pragma, reason):
    assert_refused(f"qubit[2] q;\n#pragma braket {pragma}\n", 2, reason)


PAIR = "gate pair(t) a, b { h a; cx a, b; rx(t) b; gphase(t / 3); }"


def pair(angle):
    circuit = QuantumCircuit(2, global_phase=angle / 3)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.rx(angle, 1)
    return Operator(circuit).data


def controlled(matrix, state=1):
    """With the control as the lowest bit."""
    on, off = np.diag([1 - state, state]), np.diag([state, 1 - state])
    return np.kron(matrix, on) + np.kron(np.eye(len(matrix)), off)


def power(gate, exponent):
    return fractional_matrix_power(Operator(gate).data, exponent)


MODIFIED = {
    "inv @ pair(0.3)": pair(0.3).conj().T,
    "ctrl @ pair(0.3)": controlled(pair(0.3)),
    "negctrl @ inv @ ctrl @ pair(0.3)": controlled(controlled(pair(0.3).conj().T), 0),
    "negctrl(2) @ U(1, 2, 3)": controlled(controlled(UGate(1, 2, 3).to_matrix(), 0), 0),
    "ctrl @ gphase(0.3)": np.diag([1, np.exp(0.3j)]),
    "ctrl @ rz(2 * pi)": np.kron(np.eye(2), Z),
    "pow(0) @ pair(0.3)": np.eye(4),
    "pow(3) @ pair(0.3)": power(pair(0.3), 3),
    "pow(-2) @ pair(0.3)": power(pair(0.3), -2),
    "pow(1000) @ pair(0.3)": np.linalg.matrix_power(pair(0.3), 1000),
    "ctrl @ pow(0.4) @ pair(0.3)": controlled(power(pair(0.3), 0.4)),
    "pow(0.5) @ pow(5) @ pair(0.3)": power(power(pair(0.3), 5), 0.5),
    "pow(0.3) @ rx(7)": power(RXGate(7), 0.3),
    "pow(0.3) @ inv @ p(4)": power(np.diag([1, np.exp(-4j)]), 0.3),
    "pow(0.5) @ inv @ z": np.diag([1, 1j]),
    "inv @ pow(0.5) @ z": np.diag([1, -1j]),
    "pow(0.5) @ p(-pi)": np.diag([1, 1j]),
    **{
        f"pow(0.25) @ {gate.name}": expm(0.125j * np.pi * (np.eye(len(m := gate.to_matrix())) - m))
        for gate in (HGate(), CXGate(), SwapGate())
    },
}


@pytest.mark.parametrize("call", MODIFIED)
def test_modifiers_act_on_the_whole_gate_and_its_phase(call):
    qubits = len(MODIFIED[call]).bit_length() - 1
    names = ", ".join(f"w{qubit}" for qubit in range(qubits))
    declarations = V3 + PAIR + "".join(f"qubit w{qubit};" for qubit in range(qubits))
    # Once a gate is known, its calls take the short cut. Those in a box go to the reference parser.
    declarations += f"gate unused {names} {{ {call} {names}; }}"
    for program in ("{0} {1};", "box {{ {0} {1}; }}", "gate g {1} {{ {0} {1}; }} g {1};"):
        assert_acts_as(declarations + program.format(call, names), MODIFIED[call])


def test_a_loop_in_a_gate_is_written_out():
    gate = "gate g(t) a { for int i in [1:3] { if (i != 2) rx(t * i) a; } }"
    assert_acts_as(V3 + gate + "qubit q; g(0.1) q;", RXGate(0.4))


def test_a_gate_is_repeated_over_registers():
    text = V2 + "qreg a[2]; qreg b[2]; qreg c[1]; h a; cx a, b; crz(0.3) c[0], b; barrier a, b;"
    assert_acts_as(text, legacy(text))


@pytest.mark.parametrize(
    "formula",
    ["-2^2", "2^-1", "2^3^0.5", "1/2/4", "1-2-3", "-pi*-0.5", "pi*1e-1", "+1.5*pi", "ln(exp(.5))"],
)
def test_a_formula_of_version_2_has_qiskits_value(formula):
    text = V2 + f"gate g(t) a {{ rx(t*({formula})) a; }} qreg q[1]; rz({formula}) q[0]; g(2) q[0];"
    assert_acts_as(text, legacy(text))


def test_an_opaque_gate_that_the_library_knows_is_simulated():
    text = V2 + "opaque delay(t) a; opaque U1q(s, t) a; qreg q[1]; delay(9) q; U1q(pi, 0) q;"
    assert only_key(text) == "1"


def test_a_gate_that_is_defined_after_the_librarys_was_used_takes_over():
    assert only_key(V2 + "qreg q[2]; x q[0]; x q[1]; gate x a { z a; } x q[1];") == "11"


def test_registers_may_have_the_names_of_gates():
    assert only_key(V3 + "qubit[2] x; const float rx = pi; x x[0]; rx(rx) x[1];") == "11"


def test_physical_qubits_are_in_rising_order_and_idle_ones_take_no_room():
    circuit = simulator.loads(V3 + "x $90; barrier $1, $7; delay[4dt] $2; z $7; cx $90, $8;")
    assert only_key(circuit) == "110"


@pytest.mark.parametrize(
    ("program", "warns"),
    [
        ("ctrl @ flip q[0], q[1];", True),
        ("flip q[0]; inv @ negctrl @ flip q[0], q[1]; ctrl @ flip q[1], q[0];", True),
        ("U(1, 2, 3) q[0]; ctrl @ U(2 * pi, 0, 0) q[0], q[1];", True),
        ("gate outer a { h a; pow(2) @ flip a; } ctrl @ outer q[0], q[1];", True),
        ("gate cflip a, b { ctrl @ flip a, b; }\ncflip q[0], q[1];", True),
        ("input float t; def f(qubit a, qubit b) { ctrl @ U(t, 0, 0) a, b; }", True),
        ("flip q; inv @ flip q[0]; ctrl @ u(1, 2, 3) q[0], q[1]; ctrl @ h q[0], q[1];", False),
        ("gate unused a, b { ctrl @ flip a, b; }", False),
        ("gate shift(t) a { U(0, 0, t) a; } ctrl @ shift(1) q[0], q[1];", False),
        ("gate U(s, t, v) a { rx(s) a; } ctrl @ U(1, 2, 3) q[0], q[1];", False),
    ],
)
def test_a_control_that_shows_the_phase_of_u_gets_one_warning(program, warns):
    text = f"{V3} gate flip a {{ U(pi, 0, pi) a; gphase(-pi / 2); }} qubit[2] q;\n{program}"
    found = simulator.loads(text).warnings
    assert [warning.startswith("<text>:2: this controls ") for warning in found] == [True] * warns


def test_repeats_of_one_warning_do_not_crowd_out_another():
    text = V3 + "qubit[2] q;" + "rx(1 / 2) q;\n" * 50 + "ctrl @ U(1, 0, 0) q[0], q[1];"
    *repeats, last = simulator.loads(text).warnings
    assert len(repeats) < 20
    assert "this controls U" in last
