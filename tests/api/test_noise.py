"""Noisy jobs against Qiskit Aer's density matrix and its samples."""

import sys
from unittest import mock

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, random_statevector
from qiskit_aer import noise
from scipy import stats

import simulator
from simulator.engine.paths import executor, history, trajectories
from simulator.engine.paths.history import History
from tests.support import noise_oracle as oracle
from tests.support.rank_checks import checks_in

METHODS = ["trajectories", "density_matrix"]


def random_words(rng, qubits, count=6):
    return [SparsePauliOp("".join(rng.choice(list("IXYZ"), qubits))) for _ in range(count)]


def values_in(density, words):
    return np.array([density.expectation_value(word).real for word in words])


def random_case(seed, qubits, gates=16):
    rng = np.random.default_rng(seed)
    return rng, oracle.random_circuit(rng, qubits, gates), oracle.random_model(rng, qubits)


def assert_within_errors(found, expected):
    assert (np.abs(found.values - expected) <= 5 * found.errors + 1e-9).all()


def check_exact_values(backend):
    for seed, qubits in enumerate([2, 3, 5, 7]):
        rng, circuit, model = random_case(seed, qubits)
        words = random_words(rng, qubits)
        found = simulator.estimate(circuit, words, noise=model, backend=backend)
        expected = values_in(oracle.aer_density(circuit, model), words)
        np.testing.assert_allclose(found.values, expected, rtol=0, atol=1e-9)
        assert found.stats.method == "density_matrix"
        assert not found.errors.any()


def check_averages_over_trajectories(backend):
    rng, circuit, model = random_case(10, 5, gates=6)
    words = [*random_words(rng, 5), SparsePauliOp("IIIIZ"), SparsePauliOp("ZIIII")]
    found = simulator.estimate(
        circuit, words, noise=model, trajectories=600, seed=1, backend=backend
    )
    assert_within_errors(found, values_in(oracle.aer_density(circuit, model), words))
    assert found.stats.method == "trajectories"
    assert 0 < found.errors.max() < 1.01 / np.sqrt(600)


def check_samples(backend):
    _, circuit, model = random_case(20, 4, gates=6)
    saved = circuit.copy()
    for qubit in range(4):
        local = model._local_quantum_errors.get("measure", {}).get((qubit,))
        if error := local or model._default_quantum_errors.get("measure"):
            saved.append(error, [qubit])
    expected = oracle.aer_density(saved, model).probabilities()
    for method in METHODS:
        with oracle.method_of_sampling(method):
            result = simulator.sample(circuit, noise=model, shots=1000, seed=2, backend=backend)
        assert result.stats.method == method
        assert oracle.fits(result.counts, expected)
        assert not oracle.fits({key[::-1]: n for key, n in result.counts.items()}, expected)


def check_feed_forward(backend):
    rng = np.random.default_rng(30)
    circuit = oracle.random_dynamic_circuit(rng, 3)
    model = oracle.add_readout_errors(rng, oracle.random_model(rng, 3))
    result = simulator.sample(circuit, noise=model, shots=500, seed=3, backend=backend)
    assert oracle.are_alike(result.counts, oracle.aer_counts(circuit, model, 1500))


def check_gradients(backend):
    angles, circuit = ParameterVector("t", 3), QuantumCircuit(3)
    circuit.ry(angles[0], [0, 1])
    circuit.crx(2 * angles[1], 0, 2)
    circuit.rzz(angles[2] * angles[0], 1, 2)
    circuit.rx(0.4, 1)
    rng, at = np.random.default_rng(40), np.array([0.7, -0.4, 1.3])
    model, word = oracle.random_model(rng, 3), SparsePauliOp(["ZYI", "IXZ"])
    circuit = circuit.decompose("crx")
    found = simulator.estimate(
        circuit, word, inputs={"t": at}, gradient=True, noise=model, backend=backend
    )

    def value(point):
        return values_in(oracle.aer_density(circuit.assign_parameters(point), model), [word])[0]

    slopes = [(value(at + step) - value(at - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert found.values == pytest.approx(value(at), abs=1e-9)
    np.testing.assert_allclose(found.gradients["t"], slopes, rtol=0, atol=1e-8)


@pytest.mark.parametrize("check", checks_in(sys.modules[__name__]))
def test_one_rank_matches(check, backend_name):
    check(backend_name)


def test_four_ranks_match_in_both_ways_of_sharing(check_on_ranks):
    check_on_ranks(4)


@pytest.mark.parametrize("method", METHODS)
def test_readout_errors_are_independent_of_the_shots(method, precision):
    rng, circuit, model = random_case(50, 3)
    circuit.measure_all()
    oracle.add_readout_errors(rng, model)
    with oracle.method_of_sampling(method):
        result = simulator.sample(circuit, noise=model, shots=4000, seed=0, precision=precision)
    assert oracle.are_alike(result.counts, oracle.aer_counts(circuit, model, 4000))
    rows, tallies = np.unique(result.samples[:, ::-1], axis=0, return_counts=True)
    assert dict(zip(("".join(map(str, r)) for r in rows), tallies, strict=True)) == result.counts


@pytest.mark.parametrize("seed", range(3))
def test_small_batches_and_short_queues_give_the_same_distribution(seed, monkeypatch):
    rng = np.random.default_rng(60 + seed)
    circuit, model = oracle.random_dynamic_circuit(rng, 3), oracle.random_model(rng, 3)
    words = ["Z0", "X1 Z0", "Y0 Y1", "Z2"]
    exact = simulator.estimate(circuit, words, noise=model).values
    monkeypatch.setattr(History, "capacity", 50)
    monkeypatch.setattr(executor, "_MOST_PENDING", 2)
    monkeypatch.setattr(trajectories, "_MOST_ERRORS", 200)
    monkeypatch.setattr(trajectories, "_LEAST_NORM", 0.9)
    monkeypatch.setattr(history, "_MOST_KEPT_ENTRIES", 1000 * seed)
    assert_within_errors(
        simulator.estimate(circuit, words, noise=model, trajectories=500, seed=seed), exact
    )


@pytest.mark.parametrize(
    "error", [noise.pauli_error([("X", 0.3), ("I", 0.7)]), noise.reset_error(0, 0.3)]
)
def test_every_shot_draws_its_own_errors(error):
    """Shots that shared a trajectory would spread the counts of many runs too widely."""
    circuit, shots = QuantumCircuit(1), 40
    circuit.append(error, [0])
    with oracle.method_of_sampling("trajectories"):
        results = simulator.sample(circuit, inputs=[{}] * 200, shots=shots, seed=1)
    ones = np.array([result.counts.get("1", 0) for result in results])
    statistic = ((ones - 0.3 * shots) ** 2).sum() / (shots * 0.3 * 0.7)
    assert oracle.SIGNIFICANCE < stats.chi2.sf(statistic, len(ones)) < 1 - oracle.SIGNIFICANCE
    assert abs(np.mean([result.samples[0, 0] for result in results]) - 0.3) < 0.15


@pytest.mark.parametrize(
    ("gates", "expected"),
    [
        ("x q[0];", -(1 - 0.3 * 4 / 3)),
        ("cx q[1], q[0];", 1 - 0.15 * 16 / 15),
        ("ccx q[2], q[1], q[0];", 1 - 0.15 * 64 / 63),
        ("gate twice a { x a; x a; } twice q[0];", 1 - 0.3 * 4 / 3),
        ("id q[0]; barrier q; delay[9ns] q; gphase(1);", 1 - 0.3 * 4 / 3),
    ],
)
def test_uniform_noise_follows_each_gate_once(gates, expected):
    model = simulator.Noise(one_qubit=0.3, two_qubit=0.15, readout=0.2)
    found = simulator.estimate(simulator.loads("qubit[3] q;" + gates), "Z0", noise=model)
    assert found.values == pytest.approx(expected, abs=1e-12)


def test_a_composite_gate_of_qiskits_is_one_gate():
    inner, circuit = QuantumCircuit(2), QuantumCircuit(2)
    inner.x([0, 0, 1])
    circuit.append(inner.to_gate(), [0, 1])
    found = simulator.estimate(circuit, "Z0", noise=simulator.Noise(0.3, 0.15))
    assert found.values == pytest.approx(0.84, abs=1e-12)


def test_a_flipped_readout_feeds_later_conditions():
    circuit = simulator.loads("qubit[2] q; bit[2] c; c[0] = measure q[0]; if (c[0]) x q[1];")
    model = simulator.Noise(readout=0.25)
    assert simulator.estimate(circuit, ["Z0", "Z1"], noise=model).values == pytest.approx([1, 0.5])


def test_light_cones_keep_a_wide_noisy_circuit_small():
    gates = "".join(f"ry(0.{q + 1}) q[{q}]; " for q in range(60))
    gates += "".join(f"cx q[{q}], q[{q + 1}]; " for q in range(0, 60, 2))
    found = simulator.estimate(
        simulator.loads("qubit[100] q;" + gates), ["Z0", "Z99"], noise=simulator.Noise(0, 0.15)
    )
    assert found.values == pytest.approx([0.84 * np.cos(0.1), 1], abs=1e-12)
    assert found.stats.simulated_qubits <= 4


def test_noise_starts_from_a_given_state():
    rng, circuit, model = random_case(70, 3)
    start, words = random_statevector(8, seed=1), random_words(rng, 3)
    prepared = QuantumCircuit(3)
    prepared.set_density_matrix(DensityMatrix(start))
    expected = values_in(oracle.aer_density(prepared.compose(circuit), model), words)
    options = {"noise": model, "initial_state": start.data, "seed": 1}
    assert simulator.estimate(circuit, words, **options).values == pytest.approx(expected, abs=1e-9)
    assert_within_errors(simulator.estimate(circuit, words, trajectories=500, **options), expected)
    assert_within_errors(simulator.estimate(circuit, words, shots=500, **options), expected)


def test_the_cheaper_method_takes_the_shots():
    def method(qubits, shots):
        circuit = simulator.loads(f"qubit[{qubits}] q; h q; rx(1) q;")
        return simulator.sample(circuit, noise=simulator.Noise(0.1), shots=shots).stats.method

    assert (method(4, 10_000), method(14, 10)) == ("density_matrix", "trajectories")
    assert simulator.sample(simulator.loads("qubit q; h q;")).stats.method == "statevector"


def test_only_a_single_trajectory_leaves_a_state():
    circuit, model = simulator.loads("qubit q; x q;"), simulator.Noise(1e-9)
    with pytest.raises(simulator.InputError, match="no one final state"):
        _ = simulator.run(circuit, noise=model).state
    damped = simulator.loads("qubit q; h q;\n#pragma braket noise amplitude_damping(0.64) q")
    states = {
        tuple(np.abs(simulator.run(damped, shots=1, seed=seed).state.gather()).round(6))
        for seed in range(12)
    }
    assert states == {(1, 0), (0.857493, 0.514496)}


def test_a_matrix_that_does_not_fit_names_trajectories():
    circuit, word = simulator.loads("qubit[26] q; h q;"), " ".join(f"X{q}" for q in range(26))
    with pytest.raises(simulator.OutOfMemoryError, match="trajectories=N"):
        simulator.estimate(circuit, word, noise=simulator.Noise(0.1), representation="dense")


def test_paths_share_plans_however_many_there_are():
    rounds = "rx(0.3) q[0]; cx q[0], q[1]; c[i] = measure q[1]; reset q[1];"
    circuit = simulator.loads(f"qubit[2] q; bit[20] c; for int i in [0:19] {{ {rounds} }}")
    with mock.patch.object(History, "capacity", 10_000):
        few, many = (
            simulator.sample(circuit, shots=n, seed=1, representation="dense").stats
            for n in (100, 2000)
        )
    assert many.paths > 4 * few.paths
    assert many.passes == few.passes <= 21


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"noise": 0.1}, "noise must be a simulator.Noise"),
        ({"trajectories": 1}, "trajectories must be a whole number from 2"),
        ({"trajectories": 2.5}, "trajectories must be a whole number from 2"),
        ({"trajectories": 9, "shots": 9}, "give shots or trajectories"),
    ],
)
def test_bad_arguments_are_refused(options, cause):
    with pytest.raises(simulator.InputError, match=cause):
        simulator.estimate(simulator.loads("qubit q;"), "Z0", **options)


@pytest.mark.parametrize("chance", [-0.1, 1.5, float("nan"), "0.1", None, True])
def test_a_probability_is_refused_by_name(chance):
    with pytest.raises(simulator.InputError, match="probability two_qubit must be"):
        simulator.Noise(two_qubit=chance)
