"""Reading Stim files as people save them, and refusing faulty ones by their line."""

import re
import subprocess
import sys

import numpy as np
import pytest
import stim

import simulator
from simulator import InputError

CLEAN = "H 0\nREPEAT 2 {\nR_X(0.3) 1\nCX 0 1\nM(0.1) 1\n}\nDETECTOR rec[-1] rec[-2]\n"
FORMS = {
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "lower case": CLEAN.lower(),
    "comments": "# Größe; {\n\n" + CLEAN.replace("\n", " # T 0; }\n"),
    "tabs and no last line feed": CLEAN.replace(" ", "\t").replace("\n", " \n\t").rstrip(),
    "shared lines": CLEAN.replace("{\n", "{ ").replace("}\n", "} "),
    "tags": CLEAN.replace("H ", "H[a # b) {] ").replace("REPEAT", "REPEAT[{]"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["code.stim", "CODE.STIM", "code.txt"])
def test_a_saved_file_gives_the_shots_of_the_clean_text(form, name, tmp_path):
    (path := tmp_path / name).write_bytes(FORMS[form].encode())
    found, clean = (
        simulator.sample(circuit, shots=100, seed=1)
        for circuit in (simulator.load(path), simulator.loads(CLEAN))
    )
    assert np.array_equal(found.samples, clean.samples)
    assert np.array_equal(found.detectors, clean.detectors)


@pytest.mark.parametrize("first", ["TICK", "SHIFT_COORDS(1)", "CX sweep[0] 0", "E(0.1) !Z0"])
def test_text_is_known_as_stim_s_by_its_first_instruction(first):
    assert simulator.sample(simulator.loads(f"{first}\nM !0"), shots=1).counts == {"1": 1}


def test_an_object_keeps_every_digit_of_its_arguments():
    circuit = stim.Circuit()
    circuit.append("X_ERROR", [0], 0.123456789012)
    assert simulator.estimate(circuit, "Z0").values == pytest.approx(0.753086421976, abs=1e-13)


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("FOO 0", "gate not found: 'FOO'"),
        ("CX 0", "requires an even number of targets"),
        ("X_ERROR(1.5) 0", "probability"),
        ("H[open 0", "tag"),
        ("H é", "outside ASCII"),
        ("}", "closes no block"),
        ("REPEAT 2 {\nH 0", "never closed"),
        ("REPEAT 2\n{\n}", "missing '{'"),
        ("REPEAT 0 {\n}", "0 times"),
        ("DETECTOR rec[-2]", "no rec[-2] among 1 record"),
        ("CX rec[-0] 0", "no rec[-0]"),
        ("CX 0 rec[-1]", "CX would change rec[-1]"),
        ("XCZ sweep[0] 0", "XCZ would change sweep[0]"),
        ("MPP X0*Z0", "X0*Z0 is not Hermitian"),
        ("T(0.1) 0", "T takes no angle"),
        ("R_Z 0", "R_Z takes 1 angle, not 0"),
        ("R_Z(0.1 0", "for 'R_Z' didn't end"),
        ("U3(0.1, 0.2) 0", "U3 takes 3 angles, not 2"),
        ("R_Z(pi/4) 0", "number of half-turns"),
        ("R_Z(1e999) 0", "number of half-turns"),
        ("I[R_Z(theta=0.3)] 0", "number of half-turns"),
        ("I[R_Z(phi=0.3*pi)] 0", "R_Z takes theta"),
        ("R_XX(0.1) 0", "R_XX requires an even number"),
        ("H 10000", "limit of 10,000 qubits"),
        ("MPP X0*X16000000*X0", "limit of 10,000 qubits"),
        ("H 99999999999", "too large"),
        ("OBSERVABLE_INCLUDE(1e30)", "limit of 65,536 observables"),
        ("REPEAT 100000 {\nM 0\n}", "limit of 65,536 measurement records"),
        ("REPEAT 300000 {\nR 0\n}", "limit of 200,000 measurements and resets"),
        ("REPEAT 1000000000000000 {\n}", "limit of 1,000,000 loop iterations"),
        ("REPEAT 9000 {\nREPEAT 9000 {\nH 0\n}\n}", "limit of 1,000,000 loop iterations"),
        ("REPEAT 1 {" * 300, "limit of 200 nested blocks"),
        (f"REPEAT 900000 {{\nH{' 0' * 20}\n}}", "limit of 10,000,000 instructions and targets"),
        (f"REPEAT 3000 {{ C_XYZ{' 0' * 1000}\n}}", "limit of 5,000,000 gates"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_by_file_and_line(fault, message, tmp_path):
    (path := tmp_path / "bad.stim").write_text(f"# A comment\nM 0\n{fault}")
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}:3: .*{re.escape(message)}"):
        simulator.load(path)


@pytest.mark.parametrize(
    ("content", "message"), [(b"# Nothing\n", "no qubits"), ("H 0".encode("utf-16"), "not UTF-8")]
)
def test_a_file_without_a_circuit_is_refused(content, message, tmp_path):
    (path := tmp_path / "bad.stim").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.stim:1: .*{message}"):
        simulator.load(path)


def test_a_fault_in_an_object_has_the_line_that_it_is_printed_on():
    circuit = stim.Circuit("H 0\nREPEAT 2 {\nM 0\n}\nDETECTOR rec[-3]")
    assert str(circuit).splitlines()[4] == "DETECTOR rec[-3]"
    with pytest.raises(InputError, match=r"^<stim circuit>:5: there is no rec"):
        simulator.sample(circuit)


@pytest.mark.parametrize("use", ["simulator.loads('H 0')", "import simulator.sinter"])
def test_without_stim_the_error_names_the_extra(use):
    script = f"import sys, simulator; sys.modules['stim'] = None; {use}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "statevector-simulator[stim]" in done.stderr
