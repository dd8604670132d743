"""Whole files: awkward forms, the specification's examples, encodings and includes."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import simulator
from simulator.distributed.world import World
from simulator.frontends.qasm import library
from tests.support.reading import V2, V3, assert_refused, counts, only_key

FORMS = Path(__file__).parent / "forms"
EXPECTED = json.loads((FORMS / "expected.json").read_text())


def run_valid_forms():
    world = World.of()
    for name, expected in EXPECTED.items():
        if "error_line" in expected:
            continue
        loaded = simulator.load(FORMS / f"{name}.qasm") if world.rank == 0 else None
        result = simulator.run(world.broadcast(loaded), inputs=expected.get("inputs"), shots=64)
        if "counts_key" in expected:
            assert result.counts == {expected["counts_key"]: 64}, name
        for index, found in enumerate(result.state.gather() if "state" in expected else []):
            wanted = expected["state"].get(str(index), [0, 0])
            np.testing.assert_allclose([found.real, found.imag], wanted, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("ranks", [1, 4])
def test_every_valid_form_gives_its_result(on_ranks, ranks):
    on_ranks(ranks, run_valid_forms)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "error_line" in EXPECTED[name]])
def test_an_invalid_form_is_refused_at_its_line(name):
    with pytest.raises(simulator.InputError, match=f"{name}.qasm:{EXPECTED[name]['error_line']}: "):
        simulator.load(FORMS / f"{name}.qasm")


# The keys that each example can give, or else its line and the reason for refusing it.
SPECIFICATION = {
    "adder": {"10000"},
    "alignment": {"000", "100"},
    "arrays": "76: first_dimension is already declared",
    "cphase": "9: q is not declared",
    "dd": "25: u takes 3 parameters",
    "defcal": "1: defcalgrammar is pulse-level",
    "gateteleport": "6: extern",
    "inverseqft1": {"0000"},
    "inverseqft2": {"0 0 0 0"},
    "ipe": {"00", "01", "10", "11"},
    "msd": "80: success is not declared",
    "qec": {"01 000"},
    "qft": {f"{value:04b}" for value in range(16)},
    "qpt": {"0", "1"},
    "rb": {"00"},
    "rus": {"0 00", "1 00"},
    "scqec": "16: extern",
    "t1": "13: extern",
    "teleport": {f"{a} {b} {c}" for a in "01" for b in "01" for c in "01"},
    "varteleport": "31: bellprep is a subroutine",
    "vqe": "17: extern",
}


@pytest.mark.parametrize(("name", "expected"), SPECIFICATION.items())
def test_an_example_of_the_specification_runs_or_is_refused_truly(outside_circuits, name, expected):
    path = outside_circuits / "openqasm-spec" / f"{name}.qasm"
    if isinstance(expected, str):
        with pytest.raises(simulator.InputError, match=f"{name}.qasm:{expected}"):
            simulator.load(path)
    else:
        assert set(counts(simulator.load(path))) <= expected


# Shortened from what each tool writes for a measurement that steers a gate.
FEED_FORWARD = {
    "Cirq": V3 + "qubit[2] q; bit[1] m_a; x q[0]; m_a[0] = measure q[0]; if (m_a!=0) x q[1];"
    "m_a[0] = measure q[1];",
    "pytket": 'OPENQASM 2.0; include "hqslib1.inc"; qreg q[2]; creg c[1]; x q[0];'
    "measure q[0] -> c[0]; if(c[0]==1) x q[1]; measure q[1] -> c[0];",
    "older Qiskit": V3 + "bit[1] c; qubit[2] _all_qubits; let q = _all_qubits[0:1]; x q[0];"
    "c[0] = measure q[0]; int switch_dummy; switch_dummy = c;"
    "switch (switch_dummy) { case 1 { x q[1]; } } c[0] = measure q[1];",
}


@pytest.mark.parametrize("tool", FEED_FORWARD)
def test_conditions_work_as_each_tool_writes_them(tool):
    assert only_key(FEED_FORWARD[tool]) == "1"


LINES = {
    2: ["OPENQASM 2.0;", "qreg q[2];", "creg c[2];", "x q[1];", "measure q -> c;"],
    3: ["OPENQASM 3;", "qubit[2] q;", "bit[2] c;", "for int i in {1} x q[i];", "c = measure q;"],
}
SAVINGS = {
    "a byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", " // end\r"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "no last newline": lambda text: text.rstrip() + " // end",
    "comments": lambda text: text.replace("\n", " /* “é” ; { */ // it's 量子 /*\n"),
    "names": lambda text: text.replace(" q", " θ_é").replace(" c", " 量").replace("\nc ", "\n量 "),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("version", LINES)
def test_the_way_a_file_is_saved_changes_neither_results_nor_lines(version, saving):
    text = "\n".join(LINES[version]) + "\n"
    assert only_key(SAVINGS[saving](text).encode()) == "10"
    assert_refused(SAVINGS[saving](text + "\nfrob q;\n").encode(), 7, "unknown gate frob")


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("latin-1", 2)])
def test_another_encoding_is_named_as_the_cause(encoding, line):
    assert_refused("qreg q[1];\n// é\n".encode(encoding), line, "not UTF-8")


def test_includes_are_found_beside_the_file_that_names_them(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "outer.inc").write_text('include "inner.inc"; gate both a { flip a; }')
    (tmp_path / "lib" / "inner.inc").write_text("\ufeffgate flip a { x a; }")
    (tmp_path / "main.qasm").write_text(V3 + 'include "lib/outer.inc"; qubit[2] q; both q[0];')
    circuit = simulator.load(tmp_path / "main.qasm")
    (tmp_path / "lib" / "inner.inc").write_text("\n\ngate flip a { x b; }")
    assert only_key(pickle.loads(pickle.dumps(circuit))) == "01"
    with pytest.raises(simulator.InputError, match=r"inner\.inc:3: b is not declared"):
        simulator.load(tmp_path / "main.qasm")


@pytest.mark.parametrize("name", ["absent.inc", "~nobody/x.qasm", "~no-such-user/x", "a\0b"])
def test_a_missing_include_is_refused_at_its_line(name):
    assert_refused(V2 + f'\ninclude "{name}";', 2, f"cannot read {name!r}")


def test_an_include_can_name_a_file_in_any_folder(tmp_path):
    (tmp_path / "flip.inc").write_text("gate flip a { x a; }")
    assert only_key(f'{V3} include "{tmp_path}/flip.inc"; qubit q; flip q;') == "1"


@pytest.mark.parametrize(
    ("function", "argument", "reason"),
    [
        (simulator.load, "absent.qasm", "absent.qasm.*No such file"),
        (simulator.load, "~no-such-user/x.qasm", "cannot read '~no-such-user/x.qasm'"),
        (simulator.load, ".", "Is a directory"),
        (simulator.load, V2 + "qreg q[1];", "use loads"),
        (simulator.loads, Path("bell.qasm"), "use load"),
        (simulator.loads, "", "no qubits"),
        (simulator.from_qiskit, V2, "takes a QuantumCircuit"),
    ],
)
def test_a_wrong_argument_is_named(function, argument, reason):
    with pytest.raises(simulator.InputError, match=reason):
        function(argument)


def test_the_manual_has_a_working_example_and_lists_every_gate():
    manual = (Path(__file__).parents[2] / "docs" / "openqasm.md").read_text()
    (example,) = re.findall(r"```qasm\n(.*?)```", manual, re.S)
    assert only_key(example, theta="pi") == "11 1"
    names = {
        re.sub(r"^(order|group)\d+", r"\g<1>2", n) for n in library.NAMES | library.DEFINITIONS
    }
    assert names <= set(re.findall(r"`(\w+)`", manual))


def test_version_2_is_read_without_the_reference_parser():
    script = "import simulator, sys; simulator.load(sys.argv[1]); print('antlr4' in sys.modules)"
    command = [sys.executable, "-c", script, FORMS / "if_register_value.qasm"]
    assert subprocess.check_output(command, text=True) == "False\n"
