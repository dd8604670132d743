"""Circuits that Qiskit has saved as QPY, and Cirq as JSON."""

import gzip
import io
import json
import pickle
import sys

import numpy as np
import pytest

import simulator


def dumped(circuits):
    from qiskit import qpy

    qpy.dump(circuits, file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def from_qiskit():
    """Two qubits that turn by a and by 2 w[0] - w[2], and a third that copies an outcome."""
    qiskit = pytest.importorskip("qiskit")
    a, w = qiskit.circuit.Parameter("a"), qiskit.circuit.ParameterVector("w", 3)
    circuit = qiskit.QuantumCircuit(4, 2)
    circuit.ry(a, 0)
    circuit.ry(2 * w[0] - w[2], 1)
    circuit.x(3)
    circuit.measure(3, 0)
    with circuit.if_test((0, 1)):
        circuit.x(2)
    circuit.measure(2, 1)
    return circuit


@pytest.fixture
def from_cirq():
    """The same."""
    cirq, sympy = pytest.importorskip("cirq"), pytest.importorskip("sympy")
    q, (a, first, last) = cirq.LineQubit.range(4), map(sympy.Symbol, ("a", "w[0]", "w[2]"))
    turns = cirq.ry(a)(q[0]), cirq.ry(2 * first - last)(q[1]), cirq.X(q[3])
    copy = cirq.measure(q[3], key="c"), cirq.X(q[2]).with_classical_controls("c")
    return cirq.Circuit(turns, copy, cirq.measure(q[2], key="d"))


@pytest.fixture(params=["c.qpy", "c.json"])
def file(request, tmp_path):
    path = tmp_path / request.param
    if path.suffix == ".qpy":
        path.write_bytes(dumped(request.getfixturevalue("from_qiskit")))
    else:
        circuit = request.getfixturevalue("from_cirq")
        path.write_text(sys.modules["cirq"].to_json(circuit))
    return path


VALUES = "--expval", "X0", "--expval", "X1", "--json"
INPUTS = "--input", "a=pi/6", "--input", "w[0]=0.5", "--input", "w[2]=0.25"


def assert_values(report):
    np.testing.assert_allclose([*report["expvals"].values()], [0.5, np.sin(0.75)])
    assert [key.replace(" ", "") for key in report["counts"]] == ["11"]


def test_run_and_plan_take_the_file_with_its_parameters_as_inputs(cli, file):
    assert_values(json.loads(cli("run", file, *INPUTS, *VALUES).stdout))
    assert_values(json.loads(cli("run", "-", *INPUTS, *VALUES, input=file.read_bytes()).stdout))
    assert json.loads(cli("plan", file, *INPUTS, "--json").stdout)["qubits"] == 4


def test_load_takes_it_under_any_name_and_compressed(file):
    (packed := file.with_name("saved.gz")).write_bytes(gzip.compress(file.read_bytes()))
    assert sorted(simulator.load(packed).inputs) == ["a", "w[0]", "w[2]"]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("a,w[0],w[1],w[2]\npi/6,0.5,9,0.25\n", ()),
        ('a,w\npi/6,"[0.5, 9, 1/4]"\n', ()),
        ("a\npi/6\n", ("--input", "w=[0.5, 9, 0.25]")),
    ],
)
def test_a_vector_is_given_whole_or_by_element(cli, from_qiskit, tmp_path, table, options):
    (rows := tmp_path / "rows.csv").write_text(table)
    done = cli("run", "-", "--sweep", rows, *options, *VALUES, input=dumped(from_qiskit))
    assert_values(json.loads(done.stdout)["rows"][0])


@pytest.mark.slow
@pytest.mark.parametrize("file", ["c.qpy"], indirect=True)
def test_it_runs_on_two_ranks(mpirun, file):
    assert_values(json.loads(mpirun(2, "-m", "simulator", "run", file, *INPUTS, *VALUES).stdout))


def test_the_circuit_survives_being_sent_to_other_ranks(file):
    circuit = pickle.loads(pickle.dumps(simulator.load(file)))
    inputs = {"a": 0, "w[0]": 0.5, "w[2]": 0.25}
    assert simulator.estimate(circuit, "X1", inputs=inputs).values == pytest.approx(np.sin(0.75))


def test_a_file_that_is_cut_short_is_refused(cli, file):
    content = file.read_bytes()
    for size in (0, 3, 8, 30, len(content) // 2, len(content) - 1):
        file.write_bytes(content[:size])
        done = cli("run", file, *INPUTS)
        assert done.returncode == 2 and file.name in done.stderr
        assert "cut short" in done.stderr or "does not start as" in done.stderr


def test_a_missing_library_s_extra_is_named(cli, file, monkeypatch):
    extra = "qiskit" if file.suffix == ".qpy" else "cirq"
    monkeypatch.setitem(sys.modules, extra, None)
    done = cli("run", file)
    assert done.returncode == 3 and f"statevector-simulator[{extra}]" in done.stderr


def test_qpy_with_several_circuits_or_from_a_newer_qiskit_is_refused(from_qiskit):
    with pytest.raises(simulator.InputError, match="holds 2 circuits"):
        simulator.loads(dumped([from_qiskit] * 2))
    with pytest.raises(simulator.InputError, match=r"version 200 of QPY.*Upgrade Qiskit"):
        simulator.loads(b"QISKIT\xc8" + dumped(from_qiskit)[7:])


def test_json_that_is_not_one_circuit_is_refused(from_cirq):
    import cirq

    assert simulator.loads(cirq.to_json([from_cirq.freeze()])).qubits == 4
    for text, message in {
        cirq.to_json([from_cirq] * 2): "holds 2 circuits",
        cirq.to_json(cirq.LineQubit(0)): "holds a LineQubit, and no cirq.Circuit",
        '{"cirq_type": "FutureGate"}': "FutureGate.*newer Cirq",
        '{"errors": []}': "is JSON, but no circuit",
    }.items():
        with pytest.raises(simulator.InputError, match=message):
            simulator.loads(text)
