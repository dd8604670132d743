"""Observables from every source, and what is read from a result with them."""

import gzip
import itertools
import pickle
import warnings

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp, random_statevector

import simulator
from simulator.api.state import storage_of

VECTOR = random_statevector(8, seed=4)
SUM = SparsePauliOp(["IYZ", "XII", "III"], [0.5, -2, 3])


@pytest.fixture
def state(backend_name):
    return simulator.run(QuantumCircuit(3), initial_state=VECTOR.data, backend=backend_name).state


def from_cirq():
    cirq = pytest.importorskip("cirq")
    a, b, c = cirq.LineQubit.range(3)
    return 0.5 * cirq.Z(a) * cirq.Y(b) - 2 * cirq.X(c) + 3


def from_openfermion():
    return pytest.importorskip("openfermion").QubitOperator("0.5 [Z0 Y1] + -2 [X2] + 3 []")


@pytest.mark.parametrize(
    "source",
    [
        lambda: "0.5*Z0 Y1 - 2*X2 + 3",
        lambda: SUM,
        lambda: SparseObservable(SUM),
        lambda: 0.5 * qml.Z(0) @ qml.Y(1) - 2 * qml.X(2) + 3 * qml.I(0),
        lambda: qml.Hermitian(SUM.to_matrix(), [2, 1, 0]),
        from_cirq,
        from_openfermion,
    ],
)
def test_every_source_gives_the_same_value(state, source):
    observable, expected = simulator.Observable(source()), VECTOR.expectation_value(SUM).real
    assert state.expval(source()) == pytest.approx(expected)
    values = state.expval([observable, Pauli("-IIX"), pickle.loads(pickle.dumps(observable))])
    assert values == pytest.approx([expected, -VECTOR.expectation_value(Pauli("IIX")), expected])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lines.txt", b"# A comment.\n0.5 Z0 Y1\n-2 X2\n3\n"),
        ("windows.txt", b"\xef\xbb\xbf0.5 Z0 Y1\r\n\r\n-2\tX2\r\n3 I"),
        ("sum.txt", b"0.5*Z0 Y1 -\n 2*X2 + 3"),
        ("lines.txt.gz", gzip.compress(b"0.5 Z0 Y1\n-2 X2\n3\n", mtime=0)),
    ],
)
def test_a_file_has_a_term_on_each_line_or_one_sum(state, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert state.expval(tmp_path / name) == pytest.approx(VECTOR.expectation_value(SUM).real)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (SparsePauliOp("XII", 1j), "Hermitian"),
        (SparsePauliOp("XI"), "is for 2 qubits, but the circuit has 3"),
        (qml.X("a"), "qubits are numbers"),
        (0.5, "not a float"),
    ],
)
def test_what_is_no_observable_of_the_state_is_refused(state, source, message):
    with pytest.raises(simulator.InputError, match=message):
        state.expval(source)


def test_a_list_of_words_takes_the_passes_of_their_sum():
    state = simulator.run(simulator.loads("qubit[18] q; ry(0.5) q;"), shots=0).state
    words, work = (
        [f"Z{a} Z{b}" for a, b in itertools.combinations(range(18), 2)],
        storage_of(state).work,
    )
    passes = [work.passes]
    for observable in (" + ".join(words), words):
        assert np.sum(state.expval(observable)) == pytest.approx(153 * np.cos(0.5) ** 2)
        passes.append(work.passes)
    assert passes[2] - passes[1] == passes[1] - passes[0] > 0


def test_a_dollar_names_a_physical_qubit_and_a_plain_index_warns():
    circuit = simulator.loads("OPENQASM 3; x $1; cx $2, $3;")
    state = simulator.run(circuit, shots=0).state
    assert circuit.physical_qubits == {1: 0, 2: 1, 3: 2}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert state.expval(["Z$1", "Z$2", "Z$9", "X$9"]).tolist() == [-1, 1, 1, 0]
    with pytest.warns(UserWarning, match=r"\$1 is qubit 0"):
        assert state.expval("Z1") == 1


def test_amplitudes_take_keys_and_samples():
    text = (
        "qubit[3] q; bit a; bit[2] b; a = measure q[2]; b[0] = measure q[0]; b[1] = measure q[1];"
    )
    result = simulator.run(simulator.loads(text), initial_state=VECTOR.data, shots=20)
    indices = [int(key[-1] + key[:2], 2) for key in result.counts]
    assert result.state.amplitudes(result.counts) == pytest.approx(VECTOR.data[indices])
    indices = result.samples @ [4, 1, 2]
    assert result.state.amplitudes(result.samples) == pytest.approx(VECTOR.data[indices])
    with pytest.raises(simulator.InputError, match="has 2 bits"):
        result.state.amplitudes(["01"])


def test_a_result_pickles_without_its_state():
    result = simulator.run(simulator.loads("qubit[2] q; x q[1];"), shots=3)
    back = pickle.loads(pickle.dumps(result))
    assert (back.counts, back.samples.shape, back.stats) == ({"10": 3}, (3, 2), result.stats)
    assert np.asarray(result.state).tolist() == [0, 0, 1, 0]
    with pytest.raises(simulator.InputError, match="pickling leaves it out"):
        _ = back.state


def test_reprs_say_what_things_are(state):
    assert repr(state) == "<simulator.State of 3 qubits>"
    assert repr(simulator.Observable(SUM)).endswith("of 3 terms: 0.5 Z0 Y1 - 2 X2 + 3>")
    assert repr(simulator.estimate(QuantumCircuit(1), ["Z0"])) == "<simulator estimate [1.]>"


class Axis(qml.operation.Operator):
    is_verified_hermitian = True

    def __init__(self, wires, angle):
        self._hyperparameters = {"angle": angle}
        super().__init__(wires=wires)

    @staticmethod
    def compute_matrix(angle):
        return np.array([[np.cos(angle), np.sin(angle)], [np.sin(angle), -np.cos(angle)]])


def test_the_device_tells_apart_observables_that_differ_in_a_hyperparameter():
    tapes = [qml.tape.QuantumScript([qml.RY(0.4, 0)], [qml.expval(Axis(0, a))]) for a in (0, 1.5)]
    values = qml.execute(tapes, qml.device("simulator.qubit", wires=2), diff_method=None)
    assert values == pytest.approx(np.cos([0.4, 1.1]))
