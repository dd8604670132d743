"""What real tools write beyond the two specifications."""

import operator

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import Gate

import simulator
from simulator.circuit.events import Collapse
from tests.support.reading import V2, V3, assert_acts_as, assert_refused, counts, events, only_key

HQS = 'OPENQASM 2.0; include "hqslib1.inc"; '
# a is 6 and b is 3, both by measurement.
MEASURED = """qreg q[4]; creg a[4]; creg b[4]; creg c[5];
    x q[1]; x q[2]; measure q -> a; x q[0]; x q[2]; measure q -> b;"""


def value_of_c(statements):
    return int(only_key(HQS + MEASURED + statements).split()[0], 2)


OPERATORS = {
    "^": operator.xor,
    "&": operator.and_,
    "|": operator.or_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@pytest.mark.parametrize("symbol", OPERATORS)
def test_an_operator_of_pytket_acts_on_registers_and_numbers(symbol):
    for left, right, values in [("a", "b", (6, 3)), ("b", "a", (3, 6)), ("29", "b", (29, 3))]:
        assert value_of_c(f"c = ({left} {symbol} {right});") == OPERATORS[symbol](*values) % 32


@pytest.mark.parametrize(
    ("statements", "value"),
    [
        ("c = 37;", 5),
        ("c = a;", 6),
        ("c = (-1);", 31),
        ("c = (-a);", 26),
        ("c = (~a);", 25),
        ("c = a[1];", 1),
        ("c = a | b ^ 1 & a + 2 * b ** 2 << 1;", (6 | 3 ^ 1 & 6 + 2 * 3**2 << 1) % 32),
        ("c = (b - a) / 2;", 31),
        ("c = b ** 4000000001;", pow(3, 4000000001, 32)),
        ("c = (a << 4000000000) + b ** -1;", 0),
        ("c[4] = 1; c[0] = a[1]; c[1] = a[0];", 0b10001),
        ("c[0] = a[1] ^ b[1]; c[1] = a[1] & (~ b[2]); c[2] = (~a[1]);", 0b010),
        ("c[0] = ((~(a[1] ^ 1)) == b[0]); c[1] = (~(a < b)); c[2] = a;", 0b011),
        ("if(a>=6) c[0] = 1; if(a<6) c[1] = 1; if(b[0]==1) c = c + 4; if(a!=6) c = 0;", 5),
        ("c = 1; if(c==1) c = 2; if(c==1) c = 3;", 2),
        ("creg x[1]; creg input[2]; x = 1; input[1] = x[0]; creg d[2]; d = input;", 2),
        ("creg wide[80]; wide = 1 << 79; creg d[2]; d = wide >> 78;", 2),
    ],
)
def test_an_assignment_of_version_2_keeps_the_low_bits(statements, value):
    assert value_of_c(statements) == value


def test_a_caret_is_xor_in_an_assignment_and_a_power_in_an_angle():
    text = "qreg q[1]; creg c[2]; c = 1 ^ 3; if(c==2) rx(pi * 1 ^ 3) q[0]; measure q[0] -> c[0];"
    assert only_key(HQS + text) == "11"


def test_assignments_follow_each_shots_outcomes():
    text = """qreg q[3]; creg c[3]; h q[0]; h q[1]; measure q[0] -> c[0]; measure q[1] -> c[1];
        c[2] = c[0] ^ c[1]; if(c[2]==1) x q[2]; measure q[2] -> c[2];"""
    assert set(counts(HQS + text, shots=200)) == {"000", "011", "101", "110"}


def test_copying_bits_in_version_2_leaves_a_measurement_final():
    text = "qreg q[2]; creg a[2]; creg b[2]; h q; measure q -> a; b = a; a[0] = b[1];"
    assert Collapse not in map(type, events(HQS + text))


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("c = add(c, c);", "add calls code outside the file"),
        ("RNGseed(c);", "RNGseed calls code outside the file"),
        ("c = JOB_shotnum;", "JOB_shotnum calls code outside the file"),
        ("c = measure q;", "OPENQASM 3.0"),
        ("bit[2] d;", "OPENQASM 3.0"),
        ("q = 1;", "a creg or one of its bits is needed"),
        ("c = pi;", "a creg or one of its bits is needed"),
        ("c = 0.5;", "a whole number"),
        ("c = 1 / c;", "division by zero"),
        ("c = 1 << -1;", "undefined"),
        ("d = 1;", "d is not declared"),
        ("gate g a { c = 1; }", "a gate's body"),
    ],
)
def test_an_assignment_that_cannot_be_simulated_is_refused(statement, reason):
    assert_refused(HQS + "qreg q[2]; creg c[2];\n" + statement, 2, reason)


def test_opaque_gates_that_qiskit_renames_keep_their_meaning():
    wait, circuit = QuantumCircuit(1, name="wait"), QuantumCircuit(2)
    wait.delay(5, 0)
    circuit.delay(16, 0)
    circuit.delay(2.5, 1, "us")
    circuit.append(wait, [0])
    for qubit, angle in [(0, 0.1), (1, 0.2), (1, 0.3)]:
        circuit.append(Gate("gpi", 1, [angle]), [qubit])
    assert only_key(qasm2.dumps(circuit)) == "01"


@pytest.mark.parametrize("gate", ["rx_90(1) a", "delay_1 a", "frob_140000000000016(1) a"])
def test_an_opaque_gate_that_only_looks_renamed_is_refused(gate):
    assert_refused(f"{V2} opaque {gate.replace('(1)', '(t)')}; qreg a[1];\n{gate};", 2, "is opaque")


@pytest.mark.parametrize(
    ("entry", "value"),
    [
        ("-1", -1),
        ("-1.0im", -1j),
        ("1 im", 1j),
        ("0 - 1im", -1j),
        ("0 - -1im", 1j),
        ("-0.6 + -.8im", -0.6 - 0.8j),
        ("6.123233995736766e-17 - 1.0im", -1j),
        ("-1.0 + 1.2246467991473532e-16im", -1),
        ("6E-1 - -8_0e-2im", 0.6 + 0.8j),
        ("0.70711 + 0.70711im", 0.70711 + 0.70711j),
    ],
)
def test_an_entry_of_brakets_matrices_is_read_in_every_form(entry, value):
    text = f"qubit q;\n#pragma braket unitary([[0, {entry}], [1.0, 0]]) q"
    assert_acts_as(text, np.array([[0, value], [1, 0]]))


@pytest.mark.parametrize(("root", "warns"), [("0.70711", True), ("0.70710678", False)])
def test_a_matrix_that_is_unitary_to_few_digits_gets_a_warning(root, warns):
    text = f"qubit q;\n#pragma braket unitary([[{root}, {root}], [{root}, -{root}]]) q"
    found = [warning.split(",")[0] for warning in simulator.loads(text).warnings]
    assert found == ["<text>:2: the matrix is not unitary"] * warns


@pytest.mark.parametrize("entry", ["0", "0.9999", "1e200", "1e400im", "nan"])
def test_a_matrix_that_is_far_from_unitary_is_refused(entry):
    assert_refused(f"qubit q;\n#pragma braket unitary([[1, 0], [0, {entry}]]) q", 2, "not unitary")


def test_a_register_gives_brakets_matrix_its_qubits_in_order():
    cnot = np.eye(4)[[0, 1, 3, 2]].tolist()
    assert only_key(f"qubit[2] q; x q[0];\n#pragma braket unitary({cnot}) q") == "11"


@pytest.mark.parametrize(
    ("subroutine", "call"),
    [
        ("f(creg b[2], qreg r[2]) { if (b[0] && !b[1]) x r[1]; }", "f(c, q);"),
        ("f(creg b[3 - 1], creg d, qreg a) { if (b == d) x a; }", "f(c, c[0], q[1]);"),
        ("f(creg b[1], qreg a[1]) { if (b[0]) x a[0]; }", "f(c[0], q[1]);"),
        ("f(bit[1] b, qubit[1] a) { if (b[0]) x a; }", "for int i in [0:1] f(c[1 - i], q[i]);"),
        ("f(bit b, qubit a) { if (b) x a; }", "for int i in [0:1] f(c[1 - i:1 - i], q[i:i]);"),
        ("f(qubit[1] a) -> bit[1] { x a; return measure a; }", "c[1] = f(q[1]); c[0] = 0;"),
    ],
)
def test_a_subroutine_takes_old_style_registers_and_registers_of_one(subroutine, call):
    assert only_key(f'{V3} def {subroutine} qubit[2] q; bit[2] c = "01"; {call}') == "10"
