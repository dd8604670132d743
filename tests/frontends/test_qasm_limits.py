"""Programs past a stated limit are refused, and the manual states the limits truly."""

import pickle
import re
from pathlib import Path

import pytest

import simulator
from simulator.circuit import limits
from tests.support.reading import V2, V3, assert_refused, counts, only_key


def doubling(times, leaf="x a;"):
    gates = [f"gate g{n} a {{ g{n - 1} a; g{n - 1} a; }}" for n in range(1, times + 1)]
    return f"gate g0 a {{ {leaf} }} {' '.join(gates)} g{times} q;"


def wrapping(times, modifier=""):
    gates = [f"gate g{n} a {{ {modifier} g{n - 1} a; }}" for n in range(1, times + 1)]
    return f"gate g0 a {{ h a; }} {' '.join(gates)} g{times} q;"


TOO_MUCH = {
    "a gate that doubles itself": (doubling(60), "5,000,000 gates"),
    "an empty gate that doubles itself": (doubling(60, ""), "5,000,000 gates"),
    "a large gate, often": (doubling(20) + "for int i in [0:9] g20 q;", "5,000,000 gates"),
    "a large gate after a branch": (f"bit b = measure q; if (b) x q; {doubling(60)}", "gates"),
    "a large power": ("input float t; gate g a { h a; rx(t) a; } pow(1e12) @ g q;", "gates"),
    "deep gates": (wrapping(300), "200 levels"),
    "deep brackets": (f"rx({'(' * 9000}1{')' * 9000}) q;", "200 levels"),
    "deep blocks": ("{" * 9000 + "}" * 9000, "200 levels"),
    "deep signs": (f"int a = {'-' * 9000}1;", "nested too deeply"),
    "endless recursion": ("def f() { f(); } f();", "200 nested subroutine calls"),
    "an endless loop": ("while (true) { h q; measure q; }", "never ends"),
    "a long loop": ("for int i in [0:10 ** 30] x q;", "1,000,000 loop iterations"),
    "qubits": ("qreg r[1000000000];", "10,000 qubits"),
    "bits": ("creg c[1000000000];", "65,536 bits"),
    "an array": ("array[int, 100000, 100000] a;", "1,000,000 classical values"),
    "controls": ("ctrl(10 ** 12) @ x q;", "10,000 qubits"),
    "a wide type": ("uint[1000000000] a;", "4,096 bits"),
    "a tower of powers": ("int a = 9 ** 9 ** 9;", "4,096 bits"),
    "a long shift": ("int a = 1 << 10 ** 12;", "4,096 bits"),
    "a long number": (f"rx({'9' * 9000}) q;", "number"),
    "a long physical qubit": (f"x ${'9' * 9000};", "4,096 bits"),
    "a wide cast": ("int a = int(bit[10 ** 10](1));", "1,000,000 elements"),
    "a wide parameter": ("def f(qubit[10 ** 30] r) { x r[0:1]; }", "1,000,000 elements"),
    "many empty registers": ("array[bit[0], 10 ** 10] a;", "1,000,000 classical values"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_program_past_a_limit_is_refused_on_loading(name):
    program, reason = TOO_MUCH[name]
    assert_refused(V3 + "qubit q;\n" + program, 2, reason)


@pytest.mark.parametrize(
    ("limit", "program", "reason"),
    [
        ("MAX_ITERATIONS", "int i; while (i >= 0) i += 1;", "loop iterations"),
        ("MAX_STEPS", "def f(int n) { if (n > 0) { f(n - 1); f(n - 1); } } f(60);", "steps"),
        ("MAX_MEASUREMENTS", "for int i in [0:999] measure q;", "measurements"),
        ("MAX_MEASURING_ITERATIONS", "bit b; while (!b) { z q; b = measure q; }", "while loops"),
    ],
)
def test_a_program_that_runs_on_and_on_is_stopped(monkeypatch, limit, program, reason):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(simulator.InputError, match=f"<text>:2: .* limit of 100 .*{reason}"):
        counts(V3 + "qubit q;\n" + program)


def test_programs_just_inside_the_limits_of_nesting_run_and_can_be_broadcast():
    deep = limits.MAX_NESTING - 2
    sums = " + ".join(["t"] * 1000)
    for program in (
        "bit b = measure q; if (b) x q;" + wrapping(deep) + "h q; x q; b = measure q;",
        wrapping(deep, "inv @") + "h q; x q;",
        "int i;" + "if (i == 0) {" * deep + "x q;" + "}" * deep,
        f"float t = {'(' * deep}pi / 1000{')' * deep}; t = {sums}; rx(t) q;",
    ):
        circuit = pickle.loads(pickle.dumps(simulator.loads(V3 + "qubit q;" + program)))
        assert only_key(circuit) == "1"


def test_includes_cannot_go_round_or_multiply(tmp_path):
    for number in range(40):
        (tmp_path / f"{number}.inc").write_text(f'include "{number + 1}.inc";' * 2)
    (tmp_path / "40.inc").write_text("")
    (tmp_path / "cycle.inc").write_text('\ninclude "main.qasm";')
    for name, reason in [
        ("cycle", "cycle.inc:2: the includes form a cycle"),
        ("0", "32 nested includes"),
        ("10", "1,000 includes"),
    ]:
        (tmp_path / "main.qasm").write_text(V2 + f'include "{name}.inc";')
        with pytest.raises(simulator.InputError, match=reason):
            simulator.load(tmp_path / "main.qasm")


def test_a_file_that_is_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    (tmp_path / "large.qasm").write_text("qreg q[1];" + "x q;" * 1000)
    with pytest.raises(simulator.InputError, match="1,000 bytes"):
        simulator.load(tmp_path / "large.qasm")


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "openqasm.md").read_text()
    stated = set(re.findall(r"\| ([\d,]+)[^|]*\|\n", manual.partition("## Limits")[2]))
    values = {value for name, value in vars(limits).items() if name.startswith("MAX_")}
    assert stated == {f"{value:,}" for value in values}


@pytest.mark.parametrize(
    "statement",
    [
        "x q[n];",
        "x q[1:n:0];",
        "int k = 1 >> -n;",
        "ctrl(-n) @ x q;",
        "bit[-n] b;",
        "sizeof(q, n);",
    ],
)
def test_a_number_too_long_to_print_does_not_spoil_the_message(statement):
    with pytest.raises(simulator.InputError, match=r"^<text>:2: .{10,120}$"):
        simulator.loads("qubit[2] q; const bit[20000] n = -1;\n" + statement)


@pytest.mark.parametrize("kind", ["int", "bit[2]"])
def test_an_input_too_long_to_print_is_refused(kind):
    with pytest.raises(simulator.InputError, match="does not fit"):
        counts(f"qubit q; input {kind} n;", n=10**5000)


def test_a_power_in_a_very_wide_creg_is_refused():
    assert_refused(V2 + "qreg q[1]; creg c[30000]; c = ~c;\nc = 3 ** c;", 2, "4,096 bits")
