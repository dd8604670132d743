"""The fine points of OpenQASM 3's arithmetic: durations, widths, order and exactness."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from qiskit import qasm3
from qiskit.circuit.library import PhaseGate, RXGate, RYGate
from qiskit.quantum_info import Operator

import simulator
from tests.support.reading import V3, assert_acts_as, assert_refused, only_key


def holds(program, fact, **inputs):
    check = f"output bit seen; qubit probe; if ({fact}) x probe; seen = measure probe;"
    circuit = pickle.loads(pickle.dumps(simulator.loads(V3 + program + check)))
    return only_key(circuit, **inputs) == "1"


@pytest.mark.parametrize(
    ("program", "fact"),
    [
        ("", "1us == 1000ns && 1ms == 1000µs && 0.3s == 300ms && !(1us < 1000ns) && 1us >= 1000ns"),
        ("", "0.1us + 0.2us == 300ns && 0.1 * 30ns == 3ns && 1us / 49 * 49 == 1us"),
        ("", "3us / 1ns == 3000 && int(0.29us / 10ns) == 29 && 1s + 1e-9ns > 1s"),
        ("", "100dt > 50dt && 2 * 50dt == 100dt && 100dt / 40dt == 2.5 && -1dt < 0ns"),
        ("", "1us + 2dt > 1us + 1dt && 1us + 1dt - 1dt == 1000ns && 0dt == 0s && 1dt != 0s"),
        ("duration d; for int i in [1:10] d += 0.1ns;", "d == 1ns"),
        ("array[duration, 2] d = {8dt, 4dt}; d[0] -= d[1];", "d[0] == d[1] && d[0] / 1dt == 4"),
        ("duration d = 1s; for int i in [1:1000] d *= 0.999;", "d > 367ms && d < 368ms"),
        ("stretch s; duration d = 2 * s + 1dt - durationof({}) / 2; float f = 1dt / 1ns;", "true"),
    ],
)
def test_durations_are_exact(program, fact):
    assert holds(program, fact)


@pytest.mark.parametrize(("value", "same"), [("1000ns", "1us"), (3e-7, "300ns"), ("-8dt", "-8dt")])
def test_a_duration_that_is_an_input_is_exact(value, same):
    assert holds("input duration d;", f"d == {same} && 3 * d / ({same}) == 3", d=value)


@pytest.mark.parametrize(
    "program",
    [
        "if (100dt > 50ns) delay[1ns] q; else if (durationof({ x q; }) > 1ns) barrier q;",
        "stretch s; duration d = 8dt; if (s > d && d < 1us) { duration e; e = s; d = e; }",
        "duration t; while (t < 1us) { box { delay[8dt] q; } t += 8dt; }",
    ],
)
def test_any_durations_can_be_compared_to_decide_only_timing(program):
    assert holds("qubit q; duration m; if (2dt > 1dt) m = 1ns;" + program, "m == 1ns")


def test_a_ratio_of_durations_can_be_an_angle():
    text = V3 + "input duration d; input float t; qubit q; rx(t * d / 40dt) q;"
    assert_acts_as(text, RXGate(0.75), d="10dt", t=3)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("if (100dt > 50ns) x q;", "depends on the length of dt"),
        ("stretch s; if (s == 0ns) x q;", "cannot be compared"),
        ("int n; if (1dt > 1ns) delay[1ns] q; else n = 1;", "depends on the length of dt"),
        ("duration t; while (t < 1us) { x q; t += 8dt; }", "depends on the length of dt"),
        ("rx(100dt / 50ns) q;", "finite"),
        ("rx(1ns / 0dt) q;", "division by zero"),
    ],
)
def test_what_depends_on_a_devices_timing_is_refused(statement, reason):
    assert_refused(V3 + "qubit q;\n" + statement, 2, reason)


@pytest.mark.parametrize(
    ("program", "fact"),
    [
        ('bit[4] a = "0101";', '~(a & 1) == "1110" && ~(2 | a) == "1000" && ~(a ^ 0xF) == a'),
        ('bit[4] a = "0101";', '(a | 8) << 1 == "1010" && rotr(a & 1, 1) == 8 && (a ^ 1)[2]'),
        ('bit[4] a = "0101";', "(a ^ ~0) == 10 && (a & ~1) == 4 && popcount(~(a & 0xFF)) == 2"),
        ('bit[4] a = "0101"; int i = 2;', "(a | 16) == 21 && ~(a & 1 << i) == 11"),
        ('bit[4] a = "0111"; bit[2] low = a & 3; bit[6] wide = a | 8;', "low == 3 && wide == 15"),
        ('uint[4] a = 5; bit[4] b = "0110"; bit[2] c = "01";', "~(a & b) == 11 && ~(c | b) == 8"),
        ("const uint[8] a = 5;", "~(a & 1) == 254 && ~(a | 2) >> 4 == 15"),
        ("bit b = 1; bool t = true;", "~(b & 1) == 0 && ~(t ^ 1) == 1 && !~(b & t)"),
        ("int[8] a = -1;", "(a & 0xFF) == 255 && (a & 0x7F) << 1 == -2 && popcount(a) == 8"),
    ],
)
def test_a_bitwise_result_keeps_its_operands_width(program, fact):
    assert holds(program, fact)


@pytest.mark.parametrize(
    ("program", "fact"),
    [
        ("int v; for int i in [0:3] v |= (c[i] & 1) << i;", "v == 5"),
        ("bool t = true;", "(c[1] ^ 1) << 3 == 8 && (1 & t) << 2 == 4 && (c[0] & 1 | 0) << 1 == 2"),
        ("def three() -> int { return 3; }", "((c[0] & 1) ^ (c[1] & 1)) << three() == 8"),
        ("uint[1] u = 1;", "c[0] << 1 == 0 && u << 1 == 0 && (c & c[0]) << 4 == 0"),
    ],
)
def test_a_single_bit_beside_a_literal_is_not_shifted_out(program, fact):
    assert holds('bit[4] c = "0101";' + program, fact)


def test_unsigned_arithmetic_wraps_only_when_it_is_stored_or_cast():
    program = "uint a = 1; uint b = 2; uint[4] c = a - b;"
    assert holds(program, "a - b == -1 && uint[8](a - b) == 255 && c == 15")


COUNTER = """int n = 1; array[int, 4] a = {10, 20, 30, 40}; qubit[4] q; bit[4] c;
    def next() -> int { n += 1; return n; } def pair(int s, int t) -> int { return 10 * s + t; }"""


@pytest.mark.parametrize(
    ("program", "fact"),
    [
        ("", "n + next() == 3 && next() + n == 6"),
        ("", "n * 100 + (n * 10 + next()) + n == 114"),
        ("", "n != next() && mod(n, next()) == 2"),
        ("", "pair(n, next()) == 12 && pair(pair(n, next()), n) == 233"),
        ("int r = n + int(n == 0 && next() > 0); r += n + int(n == 1 && next() > 0);", "r == 3"),
        ("n += next();", "n == 3"),
        ("a[next()] += 1;", "n == 2 && a[2] == 31"),
        ("a[n] = next();", "a[1] == 2 && a[2] == 30"),
        ("a[next()] = next();", "a[2] == 3"),
        ("uint[4] u; u[n] = next() == 2; u[next()] ^= 1;", "u == 10 && n == 3"),
        ("array[int, 2, 3] m = {{1, 2, 3}, {4, 5, 6}};", "m[n, next()] == 6"),
        ("array[int, 2, 3] m = {{1, 2, 3}, {4, 5, 6}};", "m[n][next()] == 6"),
        ("int s; for int i in [n:next()] s += i; for int i in {n, next()} s += i;", "s == 8"),
        ("x q[n:next()]; c = measure q;", 'c == "0110"'),
        ("let r = q[n] ++ q[next()]; x r; c = measure q;", 'c == "0110"'),
        ("rx(n * pi) q[next()]; c = measure q;", 'c == "0100"'),
        ("pow(n) @ x q[next()]; c = measure q;", 'c == "0100"'),
        ("x q[1]; cx q[n], q[next()]; c = measure q;", 'c == "0110"'),
        ("x q[1]; measure q[n] -> c[next()];", 'c == "0100"'),
        ("x q[2]; c[n] = measure q[next()];", 'c == "0010"'),
        ("def look() -> bit { x q[0]; c[0] = measure q[0]; return c[0]; }", "c[0] ^ look()"),
        (
            "def put(mutable array[int, #dim=1] v, int k) -> int { v[0] = k; return 0; }",
            "a[1] + put(a[n:3], next()) == 20 && a[1] == 2",
        ),
    ],
)
def test_an_operand_is_read_before_a_later_call_changes_it(program, fact):
    assert holds(COUNTER + program, fact)


@pytest.mark.parametrize(
    ("program", "warns"),
    [
        ("two(q[0], q[0]);", True),
        ("let r = q[1:2]; two(r[0], q[1]);", True),
        ("many(q, q[2]);", True),
        ("many(q[{0, 1, 0}], other);", True),
        ("for int i in [0:2] two(q[i], q[i]);", True),
        ("for int i in [0:2] many(q, q[i]);", True),
        ("def outer(qubit[3] r) { many(r, r[1]); }", True),
        ("for int i in [0:2] { reset q[i]; two(q[1], q[i]); }", True),
        ("def outer(qubit[3] r, int i) { two(r[i], r[2 - i]); } outer(q, 0); outer(q, 1);", True),
        ("input int k; for int i in [0:2] if (i != 1) two(q[1], q[i]); two(q[k], other);", False),
        ("two(q[0], q[1]); many(q, other); for int i in [0:1] two(q[i], q[i + 1]);", False),
        ("def outer(qubit[3] r, qubit s) { many(r, s); two(r[0], r[1]); }", False),
    ],
)
def test_one_qubit_passed_twice_to_a_subroutine_gets_a_warning(program, warns):
    head = (
        "def two(qubit a, qubit b) { } def many(qubit[3] a, qubit b) { } qubit[3] q; qubit other;"
    )
    warnings = simulator.loads(f"{V3}{head}\n{program}").warnings
    assert [w.startswith("<text>:2: ") and "same qubit twice" in w for w in warnings] == [
        True
    ] * warns


# Each gate with a power that makes it the identity.
ORDERS = {
    "x q[0]": 2,
    "h q[1]": 2,
    "t q[0]": 8,
    "sx q[0]": 4,
    "cx q[1], q[0]": 2,
    "ctrl @ s q[0], q[1]": 4,
    "rx(pi) q[0]": 4,
    "cp(2 * pi / 7) q[0], q[1]": 7,
    "rz(-3 * pi / 5) q[1]": 20,
    "cycle q[0], q[1]": 3,
    "bell q[0], q[1]": 8,
}
TWO_QUBITS = (
    V3 + "gate cycle a, b { cx a, b; cx b, a; } gate bell a, b { h a; cx a, b; } qubit[2] q;"
)


@pytest.mark.parametrize("call", ORDERS)
@pytest.mark.parametrize("exponent", ["2**60", "2**60 + 1", "-(3**41)", "10**400 + 3"])
def test_a_huge_whole_power_of_a_gate_is_exact(call, exponent):
    once = Operator(qasm3.loads(f"{TWO_QUBITS} {call};")).data
    expected = np.linalg.matrix_power(once, eval(exponent) % ORDERS[call])
    assert_acts_as(f"{TWO_QUBITS} pow({exponent}) @ {call};", expected)


@pytest.mark.parametrize(
    "program",
    [
        "x q; x q; pow(1152921504606846977) @ x q;",
        "pow(k) @ x q;",
        "pow(k) @ rx(pi) q;",
        "bit[64] b = k; pow(b) @ x q;",
        "gate g a { pow(2**60 + 1) @ x a; } inv @ g q;",
        "pow(2**70 + 2) @ pow(0.5) @ x q;",
        "pow(2**80) @ rx(pi / 2**80) q;",
        "if ((-1) ** -k == -1 && (-1.0) ** k == -1 && 3 ** 40 % 10 == 1) x q;",
    ],
)
def test_an_odd_exponent_stays_odd_wherever_it_comes_from(program):
    assert only_key(V3 + "input int k; qubit q;" + program, k="2**60 + 1") == "1"


@pytest.mark.parametrize(("angle", "exponent"), [(0.3, 2**60 + 1), (1e22, 3), (-2.5, 10**30)])
def test_a_power_of_a_rotation_multiplies_its_angle_without_rounding(angle, exponent):
    pi = Fraction("3.14159265358979323846264338327950288419716939937510582097494")
    expected = float(Fraction(angle) * exponent % (4 * pi))
    text = V3 + f"input float t; qubit q; pow({exponent}) @ rx(t) q;"
    assert_acts_as(text, RXGate(expected), t=angle)


def test_a_whole_exponent_that_overflows_is_refused():
    assert_refused("int k = -1; qubit q;\npow(2 ** k * 10**308 * 10) @ x q;", 2, "finite")


@pytest.mark.parametrize("call", ["U(1, t, 0.5)", "u3(1, 1e17, 0.5)", "inv @ U(-1, -0.5, -t)"])
def test_a_small_angle_is_not_lost_beside_a_huge_one(call):
    expected = PhaseGate(1e17).to_matrix() @ RYGate(1).to_matrix() @ PhaseGate(0.5).to_matrix()
    assert_acts_as(V3 + f"input float t; qubit q; {call} q;", expected, t=1e17)


def test_gpi_keeps_its_sign_at_a_huge_angle():
    assert_acts_as("qubit q; gpi(1e17) q;", np.array([[0, np.exp(-1e17j)], [np.exp(1e17j), 0]]))


@pytest.mark.parametrize(
    ("program", "fact"),
    [
        ("", "3 ** 40 == 12157665459056928801 && pow(3, 40) == 3 ** 40 && 2 ** 64 + 1 > 2 ** 64"),
        ("uint u = 3; u **= 40; int n = 39;", "u == 3 * pow(pow(3, 1), mod(n, 100))"),
        ("qubit r; int n = 2; pow(pow(n, 70) + 1) @ x r; bit b = measure r;", "b"),
    ],
)
def test_a_power_of_integers_is_exact(program, fact):
    assert holds(program, fact)
