"""Seeded damage to valid files: no traceback, and agreement with the reference parsers."""

import contextlib
import random
import re

import numpy as np
import openqasm3
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Statevector

import simulator
from tests.support.reading import dense_state, events, evolved

PLAIN = """
gate turn(s, t) a, b { rx(s / 2 - t) a; cx a, b; U(sin(s), -t, 2.5e-1) b; }
qreg q[3];
qreg r[1];
h q;
turn(pi / 4, 0.5) q[0], q[2];
cp(-pi * 0.25) q[1], r[0];
rz(0.3) q[2];
u3(1.0, (2.0 + 3) * 4, .5) r[0];
ccx q[2], q[0], q[1];
"""
VERSION_2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";' + PLAIN + "rx(2 ^ 3) r;\nbarrier q, r;\n"
VERSION_3 = "OPENQASM 3.0;" + PLAIN + "ctrl @ inv @ pow(2) @ turn(1, 2) r[0], q[-1], q[0];\n"
RICH = """OPENQASM 3.0;
input float[64] t; const int n = 2; qubit[n] q; bit[n] c; angle[4] a = pi / 2; uint[4] u = 3;
array[float, 2, 2] w = {{1, 2}, {3, 4.5}}; let both = q[1] ++ q[{0}]; duration d = 2ns;
complex z = 1im; gate g(s) x, y { for int i in [0:1] { negctrl @ pow(s) @ h x, y; } }
def f(qubit x, bit[2] b, mutable array[float, #dim=1] v) -> bit { v[0] *= b[1]; return measure x; }
for uint i in [0:n - 1] { rx(t * w[i, 1] + a) both[i]; u <<= 1; if (u[2] && !c[0]) continue; }
c[0] = f(q[0], c, w[0]); a[0:1] = rotl(c, 1); g(real(z) + 0.5) q[0], q[1]; delay[d * 2] q;
switch (int[2](~c)) { case 0, 1 { reset q; } default { gphase(sizeof(w, 1) % 3); } }
while (u > 1) { u /= 2; } measure q[0:1] -> c;
"""
STRANGERS = """0 -1 7 0.5 1e400 pi q c $0 ( ) [ ] { } ; , : @ = - ** / ~ " // /* \\ \0 é ² ٣ if else
    gate measure barrier reset true "01" 1dt 2im ++ int bit qubit float angle sizeof"""


def mutations(text, count):
    tokens = re.findall(r'"[^"]*"|[\w.]+(?:e-\d)?|->|\+\+|&&|<<=|[*/]=|\s+|\S', text)
    places = [place for place, token in enumerate(tokens) if token.strip()]
    pool = [tokens[place] for place in places] + STRANGERS.split()
    rng = random.Random(count)
    for _ in range(count):
        mutant, place = tokens.copy(), rng.choice(places)
        token, other = tokens[place], rng.choice(pool)
        alike = rng.choice([kin for kin in pool if kin[0].isalnum() == token[0].isalnum()])
        mutant[place] = rng.choice(["", other, alike, alike, f"{token} {other}", token[:-1]])
        yield "".join(mutant)


def loaded(text):
    try:
        return simulator.loads(text)
    except simulator.InputError as error:
        assert re.match(r"<text>:\d+: [^\n]+\.\Z", str(error)), text
        return None


def test_damaged_programs_run_or_are_refused_with_a_line():
    circuits = [circuit for text in mutations(RICH, 250) if (circuit := loaded(text))]
    assert 10 < len(circuits) < 200
    for circuit in circuits:
        with contextlib.suppress(simulator.InputError):
            events(circuit, 1, **dict.fromkeys(circuit.inputs, 1))


def test_version_2_that_qiskit_accepts_has_the_same_meaning():
    compared = 0
    for text in mutations(VERSION_2, 1500):
        ours = loaded(text)
        try:
            theirs = qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
            expected = Statevector(dense_state(theirs.num_qubits)).evolve(theirs).data
        except Exception:
            continue
        # Qiskit lets angles through that are not finite.
        if np.isfinite(expected).all():
            assert ours is not None, text
            np.testing.assert_allclose(evolved(ours), expected, atol=1e-11, err_msg=text)
            compared += 1
    assert compared > 50


@pytest.mark.slow
def test_our_reader_of_version_3_agrees_with_the_reference_parser():
    compared = 0
    for text in mutations(VERSION_3, 160):
        ours = loaded(text)
        try:
            tree = openqasm3.parse(text)
        except Exception:
            continue
        # An annotation sends a statement to the reference parser.
        for statement in tree.statements:
            statement.annotations = [openqasm3.ast.Annotation("reference")]
        theirs = loaded(openqasm3.dumps(tree))
        assert (ours is None) == (theirs is None), text
        if ours is not None:
            np.testing.assert_allclose(evolved(ours), evolved(theirs), atol=1e-11, err_msg=text)
            compared += 1
    assert compared > 10
