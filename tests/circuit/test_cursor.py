"""What a circuit asks of the engine: which measurements branch, and what new inputs cost."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from qiskit.circuit.library import RXGate, RYGate

import simulator
from simulator.circuit.events import Apply, Collapse, Finish, Read
from tests.support.reading import V2, V3, assert_acts_as, events, only_key

HEAD = V3 + "qubit[3] q; bit[3] c; h q;"


@pytest.mark.parametrize(
    ("program", "measured"),
    [
        ("c[0] = measure q[0]; barrier q; cx q[1], q[2]; c[2] = measure q[1];", {0: 0, 2: 1}),
        ("c[0] = measure q[0]; delay[9ns] q; id q[0]; c[1] = measure q[0];", {0: 0, 1: 0}),
        ("c[0] = measure q[0]; c[0] = measure q[1];", {0: 1}),
        ("c[0] = measure q[0]; c[0] = 0; if (c[0]) x q[1];", {}),
        ("c[0] = measure q[0]; if (c[1]) x q[0];", {0: 0}),
        ("c[0] = measure q[2]; c[1] = c[0];", {0: 2, 1: 2}),
        ("for int i in [0:2] { s q[i]; c[2 - i] = measure q[i]; }", {0: 2, 1: 1, 2: 0}),
        ("def f(qubit[3] a) -> bit[3] { return measure a; } c = f(q);", {0: 0, 1: 1, 2: 2}),
        ("gate post a { } c[1] = measure q[0]; post q[0];", {1: 0}),
    ],
)
def test_a_measurement_that_is_final_in_effect_never_branches(program, measured):
    apply, finish = events(HEAD + program)
    assert isinstance(apply, Apply)
    assert (finish.bits, finish.measured) == ((0, 0, 0), measured)


@pytest.mark.parametrize(
    ("program", "collapses"),
    [
        ("c = measure q; h q[1];", [Collapse(1)]),
        ("c = measure q; if (c[2]) c[0] = 0;", [Collapse(2)]),
        ("c = measure q; reset q[0];", [Collapse(0, reset=True)]),
        ("measure q[1]; int i = 1; h q[i];", [Collapse(1)]),
    ],
)
def test_only_a_qubit_that_is_used_again_or_read_collapses(program, collapses):
    found = [event for event in events(HEAD + program) if isinstance(event, Collapse)]
    assert [replace(event, serial=None) for event in found] == collapses


def test_a_copy_of_a_cursor_goes_its_own_way():
    text = "def f(qubit a) -> int { bit b = measure a; return b + 1; } c = f(q[0]) + 2 * f(q[1]);"
    cursors, results = [simulator.loads(HEAD + text).start()], []
    while cursors:
        cursor = cursors.pop()
        while isinstance(event := cursor.advance(), Apply | Collapse):
            pass
        if isinstance(event, Finish):
            results.append(event.bits)
        for outcome in (1, 0) if isinstance(event, Read) else ():
            cursors.append(cursor.copy())
            cursors[-1].answer(dict.fromkeys(event.serials, outcome), 0)
    assert results == [(1, 1, 0), (1, 0, 1), (0, 0, 1), (0, 1, 1)]


def test_paths_share_the_sequences_that_they_have_in_common():
    circuit = simulator.loads(V2 + "qreg q[1]; creg c[1]; h q; measure q -> c; s q; h q;")
    assert events(circuit, 0)[2].operation is events(circuit, 1)[2].operation


ANSATZ = """input float t; input array[float[64], 2] w; qubit q;
    gate g(a) b { ry(a / 2) b; ry(t) b; }
    def f(float a, qubit b) { ry(a) b; }
    float sum = t; for int i in [0:1] sum += w[i];
    g(2 * t) q; f(sin(sum), q); inv @ ry(w[1]) q; pow(t) @ ry(0.5) q;"""


def test_new_inputs_give_the_same_sequence_with_new_angles():
    circuit = pickle.loads(pickle.dumps(simulator.loads(V3 + ANSATZ)))
    first = events(circuit, t=0, w=[0, 0])[0].operation
    for t, w in [(0, [0, 0]), (0.3, np.array([0.1, -2]))]:
        assert events(circuit, t=t, w=w)[0].operation is first
        assert_acts_as(circuit, RYGate(2.5 * t + np.sin(t + sum(w)) - w[1]), t=t, w=w)


def test_new_inputs_keep_the_plans_of_gates_after_a_measurement():
    circuit = simulator.loads(HEAD + "input float t; c = measure q; if (c[0]) rx(t / 2) q[1];")
    first, second = (events(circuit, 1, t=t)[-2] for t in (0, 3))
    assert first.operation.key == second.operation.key
    assert (first.angles.tolist(), second.angles.tolist()) == ([[0]], [[1.5]])


def test_inputs_can_decide_which_gates_run():
    text = "input uint[2] n; input bool f; qubit[4] q; for i in [0:n] x q[i]; if (f) x q[0];"
    circuit = simulator.loads(V3 + text)
    assert only_key(circuit, n=2, f=True) == "0110"
    assert only_key(circuit, n=0, f=False) == "0001"


def test_an_input_can_be_the_exponent_of_any_gate():
    circuit = simulator.loads(V3 + "input float k; qubit q; pow(k) @ x q; gphase(-k * pi / 2);")
    for exponent in (0.3, 2):
        assert_acts_as(circuit, RXGate(exponent * np.pi), k=exponent)


@pytest.mark.parametrize(
    ("type_", "value", "fact"),
    [
        ("float", "-pi/2", "v == -pi / 2"),
        ("float", " 1/2 ", "v == 0.5"),
        ("float", np.float32(0.5), "v == 0.5"),
        ("angle[8]", "-pi/2", "v == 3 * pi / 2"),
        ("int", "-9007199254740993", "v + 9007199254740992 == -1"),
        ("uint[8]", "0xff", "v == 255"),
        ("bool", "True", "v"),
        ("bit[3]", "011", "v == 3"),
        ("bit[3]", [1, 0, 0], "v == 1"),
        ("complex", "1+2im", "imag(v) == 2"),
        ("duration", "2us", "v > 1999ns && v < 2001ns"),
        ("array[int, 2, 2]", "[[1, 2], [3, 4]]", "v[1, 0] == 3"),
    ],
)
def test_an_input_takes_numbers_and_text(type_, value, fact):
    assert only_key(V3 + f"input {type_} v; qubit q; if ({fact}) x q;", v=value) == "1"


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "<text>:2: no value is given for inputs a, n, w"),
        ({"a": 1, "n": 1, "w": [1, 2], "b": 1}, "no input named b. Its inputs are a, n, w"),
        ({"a": "0,5", "n": 1, "w": [1, 2]}, "input a: '0,5' is not a number"),
        ({"a": np.nan, "n": 1, "w": [1, 2]}, "input a: a finite number"),
        ({"a": None, "n": 1, "w": [1, 2]}, "input a: float takes one number"),
        ({"a": 10**400, "n": 1, "w": [1, 2]}, "input a: a number is too large"),
        ({"a": 1, "n": 1.5, "w": [1, 2]}, "input n: a whole number"),
        ({"a": 1, "n": 4, "w": [1, 2]}, r"input n: 4 does not fit in uint\[2\]"),
        ({"a": 1, "n": 1, "w": [1]}, "input w: .* takes 2 values"),
        ({"a": 0, "n": 1, "w": [1, 2]}, "<text>:3: division by zero"),
    ],
)
def test_bad_inputs_are_named(inputs, message):
    text = "\ninput float a; input uint[2] n; input array[float, 2] w;\nqubit q; rx(1 / a) q;"
    with pytest.raises(simulator.InputError, match=message):
        simulator.loads(V3 + text).start(inputs)


def test_a_circuit_tells_its_size_before_it_runs():
    text = """input float t; bit b; gate g a, d { h a; swap a, d; }
        b = measure q[0]; if (b) g q[0], q[1];"""
    circuit = simulator.loads(HEAD + text)
    assert (circuit.qubits, circuit.registers, circuit.inputs) == (3, (("c", 3), ("b", 1)), ("t",))
    assert (circuit.gate_count, circuit.widest) == (5, 2)
