"""Braket's noise with inputs as probabilities, and channels that are exact to a few digits."""

import pickle

import numpy as np
import pytest

import simulator

ROWS = [{"p": p, "a": a} for p, a in [(0.0, 0.3), (0.25, 0.3), (0.25, 1.1), (1.0, 2.0)]]


def circuit_of(*lines):
    return simulator.loads("\n".join(["input float p; input float a; qubit[2] q; bit c;", *lines]))


@pytest.mark.parametrize(
    ("noise", "factor"),
    [
        ("bit_flip(p) q[0]", lambda p: 1 - 2 * p),
        ("depolarizing(0.75 * sin(p) ** 2) q", lambda p: np.cos(p) ** 2),
        ("pauli_channel(p / 4, 0.1, p / 2) q[0]", lambda p: 0.8 - p / 2),
        ("two_qubit_depolarizing(p) q[0], q[1]", lambda p: 1 - 16 * p / 15),
        ("generalized_amplitude_damping(p, 0.5) q[0]", lambda p: 1 - p),
    ],
)
@pytest.mark.parametrize("before", ["", "h q[1]; c = measure q[1]; if (c) x q[1];"])
def test_each_row_has_its_own_probability(backend_name, before, noise, factor):
    circuit = circuit_of(before, "ry(a) q[0];", f"#pragma braket noise {noise}")
    expected = [factor(row["p"]) * np.cos(row["a"]) for row in ROWS]
    found = simulator.estimate(circuit, "Z0", inputs=ROWS, backend=backend_name)
    np.testing.assert_allclose(found.values, expected, atol=1e-12)
    drawn = simulator.estimate(circuit, "Z0", inputs=ROWS, trajectories=10_000, seed=1)
    np.testing.assert_allclose(drawn.values, expected, atol=0.04)
    single = simulator.estimate(pickle.loads(pickle.dumps(circuit)), "Z0", inputs=ROWS[2])
    assert single.values == pytest.approx(expected[2])


@pytest.mark.parametrize("representation", ["dense", "frame"])
def test_shots_of_a_qubit_that_only_noise_touches_have_each_rows_errors(representation):
    circuit = simulator.loads(
        "input float p; qubit[2] q; bit[2] c;\n#pragma braket noise bit_flip(p) q[0]\n"
        "c[0] = measure q[0]; if (c[0]) x q[1];\n#pragma braket noise bit_flip(p) q[1]\n"
        "c[1] = measure q[1];"
    )
    rows = [{"p": 0}, {"p": 1}]
    found = simulator.sample(circuit, inputs=rows, shots=50, representation=representation)
    assert [own.counts for own in found] == [{"00": 50}, {"01": 50}]


@pytest.mark.parametrize("before", ["", "h q[1]; c = measure q[1]; if (c) x q[1];"])
def test_a_probability_out_of_range_is_refused_with_its_row(before):
    circuit = circuit_of(before, "#pragma braket noise amplitude_damping(2 * p) q[0]")
    with pytest.raises(
        simulator.InputError, match=r"\b3\b.*:3: .*damping must be from 0 to 1, not 2"
    ):
        simulator.estimate(circuit, "Z0", inputs=ROWS)


def test_a_gradient_by_a_probability_is_refused():
    circuit = circuit_of("#pragma braket noise bit_flip(p / 2) q[0]")
    with pytest.raises(simulator.InputError, match=r"by the input p, .*probability of noise"):
        simulator.estimate(circuit, "Z0", inputs=ROWS[1], gradient=True)


@pytest.mark.filterwarnings("ignore:.*is not unitary")
@pytest.mark.parametrize(("trajectories", "near"), [(None, 2e-5), (20_000, 0.02)])
def test_braket_matrices_may_have_five_digits(trajectories, near):
    circuit = simulator.loads(
        "qubit q;\n#pragma braket unitary([[0.70711, 0.70711], [0.70711, -0.70711]]) q\n"
        "#pragma braket noise kraus([[1, 0], [0, 0.83666]], [[0, 0.54772], [0, 0]]) q"
    )
    found = simulator.estimate(circuit, ["X0", "Z0"], trajectories=trajectories, seed=1)
    np.testing.assert_allclose(found.values, [0.7**0.5, 0.3], atol=near)


def test_aer_errors_may_be_composed_of_several_with_five_digits():
    noise = pytest.importorskip("qiskit_aer.noise")
    error = noise.kraus_error([np.diag([1, 0.83666]), np.array([[0, 0.54773], [0, 0]])])
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(error.compose(error).compose(error), "x")
    found = simulator.estimate(simulator.loads("qubit q; x q;"), "Z0", noise=model)
    assert found.values == pytest.approx(1 - 2 * 0.7**3, abs=5e-5)
