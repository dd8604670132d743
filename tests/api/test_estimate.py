"""Values and gradients of `estimate` and `sample`, against Qiskit's Statevector."""

import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import SparsePauliOp, Statevector, random_statevector

import simulator
from tests.support.rank_checks import checks_in

TOLERANCE = 1e-9


def random_sums(rng, qubits, count, weight):
    def word():
        places = rng.choice(qubits, weight, replace=False).tolist()
        return "".join(rng.choice(list("XYZ"), weight)), places, rng.normal()

    return [SparsePauliOp.from_sparse_list([word(), word()], qubits) for _ in range(count)]


def qiskit_values(circuit, observables, row, start=None):
    bound = circuit.assign_parameters(dict(zip(circuit.parameters, row, strict=True)))
    state = Statevector(bound) if start is None else Statevector(start).evolve(bound)
    return np.array([state.expectation_value(one).real for one in observables])


def slope(function, step=4e-3):
    """The derivative at 0, by central differences of sixth order."""
    weights = {1: 3 / 4, 2: -3 / 20, 3: 1 / 60}
    return sum(w * (function(n * step) - function(-n * step)) for n, w in weights.items()) / step


def assert_matches(circuit, observables, table, backend, start=None, padding=0):
    """`padding` adds qubits that are busy but unobserved, which only light cones can leave out."""
    qubits = circuit.num_qubits
    wide = QuantumCircuit(qubits + padding).compose(circuit, range(qubits))
    for qubit in range(qubits, qubits + padding):
        wide.h(qubit)
    placed = [one.apply_layout(list(range(qubits)), qubits + padding) for one in observables]
    rows = [dict(zip(circuit.parameters, row, strict=True)) for row in table]
    options = {"inputs": rows, "backend": backend, "initial_state": start}
    out = simulator.estimate(wide, placed, gradient=True, **options)
    expected = [qiskit_values(circuit, observables, row, start) for row in table]
    assert np.abs(out.values - expected).max() < TOLERANCE
    assert not out.errors.any()
    # One random direction for each row tests all the derivatives at once.
    by_parameter = np.stack([out.gradients[p] for p in circuit.parameters], axis=-1)
    directions = np.random.default_rng(0).normal(size=table.shape) / np.sqrt(table.shape[1])
    for number in {0, len(table) - 1}:
        row, way = table[number], directions[number]
        along = slope(lambda t, r=row, w=way: qiskit_values(circuit, observables, r + t * w, start))
        assert np.abs(by_parameter[number] @ way - along).max() < TOLERANCE
    return out


def check_a_sweep_of_an_ansatz(backend):
    rng, circuit = np.random.default_rng(1), efficient_su2(7, reps=1)
    table = rng.normal(size=(5, circuit.num_parameters))
    out = assert_matches(circuit, random_sums(rng, 7, 3, 3), table, backend)
    assert out.values.shape == (5, 3)
    assert out.stats.active_ranks >= min(2, out.stats.ranks)


def check_expressions_and_an_initial_state(backend):
    rng, a, b = np.random.default_rng(2), Parameter("a"), Parameter("b")
    circuit = QuantumCircuit(6, global_phase=a)
    for qubit in range(6):
        circuit.u(a * b.sin(), b / (2 + a * a), qubit * a, qubit)
        circuit.crx(a.exp() - b, qubit, (qubit + 2) % 6)
    circuit.rzz(b**2, 0, 5)
    start = random_statevector(64, seed=3).data
    assert_matches(circuit, random_sums(rng, 6, 2, 4), rng.normal(size=(3, 2)), backend, start)


def check_light_cones_of_a_shallow_circuit(backend):
    rng, angles, circuit = np.random.default_rng(3), ParameterVector("t", 12), QuantumCircuit(12)
    for qubit in range(12):
        circuit.ry(angles[qubit], qubit)
    for first in (*range(0, 11, 2), *range(1, 11, 2)):
        circuit.rzz(angles[first], first, first + 1)
        circuit.cx(first + 1, first)
    observables = [
        SparsePauliOp.from_sparse_list([("X", [q], 1), ("", [], 2)], 12) for q in (0, 11)
    ]
    out = assert_matches(circuit, observables, rng.normal(size=(5, 12)), backend, padding=40)
    assert out.stats.simulated_qubits <= 8


def check_openqasm_inputs_of_every_shape(backend):
    text = "input float a; input array[float, 2] w; input int n; qubit[5] q; gate g x { ry(a) x; }"
    text += "g q[0]; for int i in [1:n] rx(w[0] * sin(w[1])) q[4]; cx q[4], q[1];"
    rows = [{"a": 0.1 * n, "w": [0.3, n - 0.5], "n": n % 3} for n in range(6)]
    out = simulator.estimate(
        simulator.loads(text), ["Z0", "Z1"], inputs=rows, gradient=True, backend=backend
    )
    assert out.gradients.keys() == {"a", "w"}
    for number, row in enumerate(rows):
        a, (u, v), n = row.values()
        turn = n * u * np.sin(v)
        by_w = -np.sin(turn) * n * np.array([np.sin(v), u * np.cos(v)])
        assert out.values[number] == pytest.approx([np.cos(a), np.cos(turn)], abs=TOLERANCE)
        assert out.gradients["a"][number] == pytest.approx([-np.sin(a), 0], abs=TOLERANCE)
        assert np.abs(out.gradients["w"][number] - [[0, 0], by_w]).max() < TOLERANCE


def check_values_are_averaged_over_paths(backend):
    text = "input float t; qubit[5] q; bit c; gate g x { ry(t) x; } g q[0]; c = measure q[0];"
    text += "if (c) g q[4]; h q[1]; h q[2]; h q[3];"
    angles = np.array([0.3, 1.2, 2.5])
    rows = [{"t": t} for t in angles]
    out = simulator.estimate(simulator.loads(text), ["X0", "X4"], inputs=rows, backend=backend)
    expected = np.stack([0 * angles, np.sin(angles / 2) ** 2 * np.sin(angles)], axis=1)
    assert np.abs(out.values - expected).max() < TOLERANCE


def check_each_row_has_its_own_shots(backend):
    circuit = simulator.loads(
        "input float t; qubit[6] q; bit c; h q; ry(t) q[5]; c = measure q[5];"
    )
    angles = [-np.pi / 2, np.pi / 2, 0.4, 0.4, -1.0]
    options = {"inputs": [{"t": t} for t in angles], "shots": 4000, "seed": 1, "backend": backend}
    results = simulator.sample(circuit, **options)
    ones = [result.counts.get("1", 0) / 4000 for result in results]
    assert ones[:2] == [0, 1]
    assert ones == pytest.approx((1 + np.sin(angles)) / 2, abs=0.035)
    assert (results[2].samples != results[3].samples).any()
    assert [r.counts for r in simulator.sample(circuit, **options)] == [r.counts for r in results]


@pytest.mark.parametrize("check", checks_in(sys.modules[__name__]))
def test_one_rank_matches(check, backend_name):
    check(backend_name)


@pytest.mark.parametrize("ranks", [3, 4])
def test_several_ranks_match_in_both_ways_of_sharing(check_on_ranks, ranks):
    check_on_ranks(ranks)


TURN = "input float t; qubit[2] q; ry(t) q[0]; cx q[0], q[1];"


@pytest.mark.parametrize(
    ("observables", "inputs", "shape"),
    [
        ("Z0", {"t": 1}, ()),
        (["Z0"], {"t": 1}, (1,)),
        ("Z0", [{"t": 1}] * 3, (3,)),
        (["Z0", "Z1"], [{"t": 1}] * 3, (3, 2)),
        ([], [{"t": 1}] * 3, (3, 0)),
        (["Z0", "Z1"], [], (0, 2)),
    ],
)
def test_only_a_list_has_an_axis(observables, inputs, shape):
    out = simulator.estimate(simulator.loads(TURN), observables, inputs=inputs, gradient=True)
    assert np.shape(out.values) == np.shape(out.errors) == shape
    if inputs:
        assert np.shape(out.gradients["t"]) == shape
        assert np.allclose(out.gradients["t"], -np.sin(1))


def test_shots_give_values_within_their_standard_errors(backend_name):
    options = {"inputs": {"t": 1}, "shots": 10_000, "seed": 0, "backend": backend_name}
    out = simulator.estimate(simulator.loads(TURN), ["Z0", "2*X0 X1 + 1"], **options)
    assert out.errors == pytest.approx([np.sin(1) / 100, 2 * np.cos(1) / 100], rel=0.05)
    assert (np.abs(out.values - [np.cos(1), 2 * np.sin(1) + 1]) < 4 * out.errors).all()


def test_more_rows_than_a_batch_keep_their_order(backend_name):
    angles = np.linspace(0, 3, 2500)
    rows = [{"t": t} for t in angles]
    out = simulator.estimate(
        simulator.loads(TURN), "Z1", inputs=rows, gradient=True, backend=backend_name
    )
    assert np.abs(out.values - np.cos(angles)).max() < TOLERANCE
    assert np.abs(out.gradients["t"] + np.sin(angles)).max() < TOLERANCE


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TURN, {"inputs": [{"t": 1}, {"u": 1}]}, "in row 1 .* no input named u"),
        (TURN, {"inputs": [{"t": 1}, {"t": float("nan")}]}, "in row 1 .* bad value for input t"),
        (TURN, {"inputs": [0.1, 0.2]}, "must map names to values"),
        (TURN, {"inputs": {"t": 1}, "gradient": True, "shots": 5}, "take no shots"),
        (TURN + "reset q[0];", {"inputs": {"t": 1}, "gradient": True}, "mid-circuit"),
        ("qubit q;", {}, "acts on qubit 1"),
    ],
)
def test_a_bad_request_is_named(text, options, message):
    with pytest.raises(simulator.InputError, match=message):
        simulator.estimate(simulator.loads(text), "Z1", **options)


def test_surplus_values_for_a_vector_are_refused():
    angles, circuit = ParameterVector("t", 2), QuantumCircuit(1)
    circuit.ry(angles[0] + angles[1], 0)
    with pytest.raises(simulator.InputError, match=r"takes 2 values, not the shape \(3, 2\)"):
        simulator.run(circuit, inputs={"t": [[0, 0], [3, 3], [3, 0]]})


def test_a_long_sweep_shows_its_progress(monkeypatch, capsys):
    monkeypatch.setattr("simulator.api.progress._QUIET_SECONDS", 0)
    simulator.estimate(simulator.loads(TURN), "Z0", inputs=[{"t": 1}] * 3, progress=True)
    assert "100%" in capsys.readouterr().err
