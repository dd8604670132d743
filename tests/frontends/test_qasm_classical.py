"""The classical part of OpenQASM 3: types, expressions, control flow and subroutines."""

import pytest

import simulator
from tests.support.reading import V2, V3, assert_refused, counts, only_key

# Each program leaves a condition that must hold, by the specification or by plain arithmetic.
FACTS = [
    ("int a = 7;", "a / 2 == 3 && -a / 2 == -3 && -a % 2 == -1 && a / 2.0 == 3.5"),
    ("int a = 2;", "a ** 10 == 1024 && a ** -1 == 0.5 && mod(7, a) == 1"),
    ("uint[4] a = 15; a += 2;", "a == 1"),
    ("int[4] a = 7; a += 1;", "a == -8"),
    ("uint[4] a = 0b0110;", "~a == 9 && a << 2 == 8 && a >> 1 == 3 && (a ^ 0xF) == 9"),
    ('uint[8] a = 1_0; a[0] = 1; a[6:7] = "10";', "a == 139 && a[-1] && !a[2]"),
    ('bit[4] b = "0011";', 'b[0] && !b[3] && b == 3 && ~b == "1100" && b << 1 == "0110"'),
    ('bit[4] b = "1001";', 'rotl(b, 1) == "0011" && rotr(b, 1) == "1100" && popcount(b) == 2'),
    ('bit[2] b = "11";', "int[2](b) == -1 && uint[2](b) == 3 && bool(b)"),
    ('bit[4] b = "0001"; b = b[3:-1:0];', 'b == "1000" && b[{3, 0}] == "01"'),
    ("bit b = 1; b ^= 1; bool t = !b;", "t && ~b && !~t"),
    ("angle[4] a = 3 * pi / 2; a += a;", 'a == pi && bit[4](a) == "1000" && a / 2 == pi / 2'),
    ("angle[4] a = pi / 8; a <<= 2; a[0] = 1;", "float(a) == 5 * pi / 8 && -a == 11 * pi / 8"),
    ("angle[2] a = 0.9; angle[8] w = a;", "w == pi / 2 && (2 * w) / w == 2"),
    ("float f = -2.7;", "int(f) == -2 && floor(f) == -3 && ceiling(f) == -2"),
    ("float f = 1;", "arcsin(f) == π / 2 && log(ℇ) == f && τ == 2 * pi && sqrt(4 * f) == 2"),
    ("complex[float[64]] z = 1 + 2im;", "z * z == -3 + 4im && imag(z) == 2 && real(z) == 1"),
    ("duration d = 2us; d += d;", "d / 1ms > 0.00399 && d / 1ms < 0.00401 && d > 1ns"),
    ("const int n = 3; array[int[8], n] a = {1, 2, n};", "a[-1] == 3 && sizeof(a) == 3"),
    ("array[int, 2, 2] a = {{1, 2}, {3, 4}}; a[0] = a[1];", "a[0, 1] == 4 && a[0][0] == 3"),
    ("array[int, 2, 2] a = {{1, 2}, {3, 4}}; array[float, 2] c = a[:, 1];", "c[1] / c[0] == 2"),
    ('array[bit[2], 2] a = {"01", "10"}; a[0][1] = 1;', "a[0] == 3"),
    ("bit[2] a; bit b; let j = b ++ a[1:-1:0]; j[1] = 1; j[0] = 1;", "a == 2 && b"),
    ("int s = 0; for int i in [1:4] s += i; for i in [10:-5:0] s += i;", "s == 25"),
    ("float s; for float f in {0.5, 2} s += f; for i in [1:0] s = 0;", "s == 2.5"),
    ('bit[3] b = "101"; int s; for bit e in b s += e;', "s == 2"),
    ("int s; for int i in [0:9] { if (i == 1) continue; if (i == 4) break; s += i; }", "s == 5"),
    ("int s; for int i in [0:2] { int fresh; fresh += 1; s += fresh; }", "s == 3"),
    ("int a = 1; while (true) { a *= 3; if (a > 99) break; }", "a == 243"),
    ("int a = 1; { int a = 2; a += 1; }", "a == 1"),
    ("int a = 2; if (a == 1) a = 5; else if (a == 2) { a = 6; } else a = 7;", "a == 6"),
    (
        "int a = 2; switch (a) { case 1, 2 { a = 3; } case 3 { a = 4; } default { a = 5; } }",
        "a == 3",
    ),
    ("int a = 9; switch (a) { case 1 { a = 3; } default { a = 5; } }", "a == 5"),
    ("array[int, 1] a; int i = 1;", "!(i < 1 && a[i] == 0) && (i == 1 || a[i] == 0)"),
    ("def f(int n) -> int { if (n < 2) return n; return f(n - 1) + f(n - 2); }", "f(10) == 55"),
    ("def f(bit[2] b) -> bit[2] { b[0] = 1; return b; } bit[2] c;", "f(c) == 1 && c == 0"),
    (
        "def f(mutable array[int, #dim=1] a) { a[sizeof(a) - 1] = 7; } array[int, 4] v; f(v[0:1]);",
        "v[1] == 7 && v[3] == 0",
    ),
]


@pytest.mark.parametrize(("program", "fact"), FACTS)
def test_classical_code_computes_what_the_specification_says(program, fact):
    check = f"output bit[2] seen; qubit[2] q; if ({fact}) x q[0]; else x q[1]; seen = measure q;"
    assert only_key(V3 + program + check) == "01"


@pytest.mark.parametrize(
    ("program", "key"),
    [
        ("x q[1:2];", "0110"),
        ("x q[0:2:3]; x q[-1];", "1101"),
        ("let a = q[{3, 0}] ++ q[1]; x a[0]; cx a[0], a[2];", "1010"),
        ("for int i in [0:1] { let a = q[i:i + 1]; x a; }", "0101"),
        ("def flip(qubit[2] a, qubit b) { x a[1]; cx a[1], b; } flip(q[1:2], q[0]);", "0101"),
        ("qubit[0] none; bit[0] nothing; x none; x q[3];", "1000"),
        ("x q[0]; end; x q[1];", "0001"),
        ("const int n = 4; if (n > 4) x q[4]; else x q[3];", "1000"),
        ("stretch g; box [9ns] { delay[2 * g] q; barrier; x q[0]; nop q[1]; }", "0001"),
        ("@bind [a; it's\nx q[2];\npragma anything { goes\nx q[0];", "0101"),
    ],
)
def test_statements_act_on_the_qubits_that_they_name(program, key):
    assert only_key(V3 + "qubit[4] q;\n" + program) == key


def test_the_last_register_is_leftmost_and_unwritten_bits_are_zero():
    text = V3 + 'qubit q; bit a; bit[3] b; bit[2] c = "10"; x q; b[1] = measure q;'
    assert only_key(text) == "10 010 0"


def test_a_loop_repeats_until_its_measurement_succeeds():
    text = V3 + "qubit[2] q; bit[2] c; while (c != 3) { reset q; h q; c = measure q; }"
    assert counts(text, shots=20) == {"11": 20}


def test_a_subroutine_can_measure_inside_an_expression():
    text = """def look(qubit a) -> bit { return measure a; }
        qubit[3] q; bit[3] c; h q[0:1]; if (look(q[0]) ^ look(q[1])) x q[2]; c = measure q;"""
    assert set(counts(V3 + text, shots=200)) == {"000", "011", "101", "110"}


@pytest.mark.parametrize(
    ("program", "warns"),
    [
        ("rx(1/2) q;", True),
        ("rx(sin(3/2) * pi) q;", True),
        ("float t = 1/2;", True),
        ("for int i in [0:1] rx(i / 2 * pi) q;", True),
        ("rx(4/2) q; rx(1.0/2) q; rx(pi/2) q; int i = 3/2; rx(i) q[1/2];", False),
    ],
)
def test_integer_division_warns_when_it_makes_an_angle(program, warns):
    warnings = simulator.loads(V3 + "qubit[1] q;\n" + program).warnings
    assert [warning[:27] for warning in warnings] == ["<text>:2: dividing integers"] * warns


MISTAKES_OF_BOTH = [
    ("x q[0]\nx q[1];", "';'"),
    ("hh q[0];", "unknown gate hh"),
    ("x q[2];", "index 2 is out of range"),
    ("rz q[0];", "rz takes 1 parameter, not 0"),
    ("cx q[0];", "cx takes 2 qubits, not 1"),
    ("cx q[0], q;", "same qubit twice"),
    ("qreg r[3]; cx q, r;", "of one size"),
    ("x c[0];", "a qubit is needed"),
    ("rx(q[0]) q[1];", "qubit"),
    ("rx(1/0) q[0];", "division by zero"),
    ("rx(1e999) q[0];", "finite"),
    ("rx(sqrt(-1)) q[0];", "undefined for -1"),
    ("rx(t) q[0];", "t is not declared"),
    ("creg q[1];", "q is already declared"),
    ("measure q -> c[0];", "2 qubits cannot be measured into 1 bit"),
    ("measure q[0] -> q[1];", "qubit"),
    ("gate g a { g a; }", "unknown gate g"),
    ("gate g a { x q[0]; }", "only on its own qubits"),
    ("gate g a, a { }", "a is already declared"),
    ("gate g a { reset a; }", "gate"),
    ("gate g(t) a { rx(1/t) a; } g(0) q[0];", "division by zero"),
    ("gate g a { x a;", "the end of the text"),
    ("/* x q[0];\n", "never closed"),
    ("x q[0]; \x1b[31m", "'\\x1b'"),
    ("OPENQASM 2.0;", "first statement"),
    ("measure q -> c; if (c == 1) cx q[0], q[0];", "same qubit twice"),
]
MISTAKES_OF_2 = [("qubit r;", "not OpenQASM 2"), ("x q[-1];", "a whole number")]
MISTAKES_OF_3 = [
    ("extern f(int) -> bit;", "extern"),
    ("defcal x $0 { play(d0, w); }", "defcal is pulse-level"),
    ("cal { }", "cal is pulse-level"),
    ("h;", "given no qubits"),
    ("int n = 2; qubit[n] r;", "a constant is needed"),
    ("const int n = 1; n = 2;", "assigns to a constant"),
    ("float t; gate g a { rx(t) a; }", "cannot use the variable t"),
    ("x q[0.5];", "an integer is needed"),
    ("x q[1:0];", "is empty"),
    ("for int i in [0:0:1] x q;", "step of 0"),
    ("for int i in [0:2] x q[i];", "index 2 is out of range"),
    ("for int i in [0:1] cx q[i], q[1];", "same qubit twice"),
    ("let a = q ++ q[0];", "part of itself"),
    ('c = "101";', "bit[3] cannot be used as bit[2]"),
    ("array[int, 2] a = {1, 2, 3};", "do not fit"),
    ("def f(readonly array[int, 1] a) { a[0] = 1; }", "read-only"),
    ("def f(qubit[3] a) { } f(q);", "qubit[2] cannot be used as qubit[3]"),
    ("def f() -> int { } int a = f();", "without returning"),
    ("switch (1) { case 1 { } case 1 { } }", "two cases"),
    ("gate g a { qubit b; }", "cannot be declared in a gate"),
    ("gate g a { int i; }", "can hold only gates"),
    ("break;", "outside loop"),
    ("ctrl(0) @ x q[0];", "at least 1 control"),
    ("rx(2 ^ 0.5) q[0];", "an integer is needed"),
    ("rx(durationof({x q[0];}) / 1ns) q[0];", "finite"),
]


@pytest.mark.parametrize(
    ("header", "statement", "reason"),
    [(V2, *case) for case in MISTAKES_OF_BOTH + MISTAKES_OF_2]
    + [(V3, *case) for case in MISTAKES_OF_BOTH + MISTAKES_OF_3],
    ids=lambda value: {V2: "2", V3: "3"}.get(value),
)
def test_a_mistake_is_refused_on_loading_with_its_line(header, statement, reason):
    assert_refused(f"{header}\nqreg q[2]; creg c[2];\nx q[0];\n{statement}", 4, reason)


def test_a_mistake_in_a_block_has_its_own_line():
    assert_refused(V3 + "qubit q;\nfor int i in [0:1] {\n  x q;\n  x r;\n}", 4, "r is not declared")


def test_a_mistake_that_only_one_outcome_leads_to_is_refused_in_the_run():
    circuit = simulator.loads(V3 + "qubit[1] q; h q; bit c = measure q[0];\nx q[c];")
    with pytest.raises(simulator.InputError, match="<text>:2: index 1 is out of range"):
        counts(circuit)
