"""Shots of circuits that are far wider than the qubits alive at once, against recurrences."""

import functools

import cirq
import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from scipy.linalg import expm

import simulator
import simulator.cirq
from simulator.qiskit import SamplerV2
from tests.support.reading import all_alive

SHOTS = 4000
# Five standard errors of the mean of so many bits.
BOUND = 2.5 / SHOTS**0.5
ANGLES = 0.2 + 0.3 * np.sin(np.arange(100)) ** 2


def ones_in_chain(qubits, angles=ANGLES, error=0.0):
    """Bit i of ry on each qubit and a ladder of cx is the parity of i + 1 independent coins."""
    return (1 - (1 - 2 * error) * np.cumprod(np.cos(angles[:qubits]))) / 2


sample_densely = functools.partial(simulator.sample, representation="dense")


def chain(qubits, is_early, scale=1):
    circuit = QuantumCircuit(qubits, qubits)
    for qubit in range(qubits):
        circuit.ry(scale * ANGLES[qubit], qubit)
    for qubit in range(qubits - 1):
        circuit.cx(qubit, qubit + 1)
        if is_early:
            circuit.measure(qubit, qubit)
    last = range(qubits - 1 if is_early else 0, qubits)
    circuit.measure(last, last)
    return circuit


def assert_is_chain(samples, angles=ANGLES):
    """Neighbours differ by one coin, which shows their joint distribution too."""
    qubits = samples.shape[1]
    assert np.abs(samples.mean(axis=0) - ones_in_chain(qubits, angles)).max() < BOUND
    coins = (samples[:, 1:] != samples[:, :-1]).mean(axis=0)
    assert np.abs(coins - np.sin(angles[1:qubits] / 2) ** 2).max() < BOUND


@pytest.mark.parametrize("is_early", [True, False])
def test_the_width_is_that_of_the_qubits_alive_at_once(backend_name, is_early):
    result = sample_densely(chain(100, is_early), shots=SHOTS, seed=1, backend=backend_name)
    assert (result.stats.simulated_qubits, result.stats.method) == (2, "statevector")
    assert_is_chain(result.samples)


def check_rows_and_readout_errors(backend):
    scales, noise = [1.0, 0.5, 0.0], simulator.Noise(readout=0.1)
    rows = [{"s": scale} for scale in scales]
    circuit = chain(40, False, Parameter("s"))
    found = sample_densely(circuit, inputs=rows, shots=SHOTS, noise=noise, seed=2, backend=backend)
    for scale, result in zip(scales, found, strict=True):
        expected = ones_in_chain(40, scale * ANGLES, 0.1)
        assert np.abs(result.samples.mean(axis=0) - expected).max() < BOUND


# Each teleports ry(0.3)|0> down 41 qubits, which leaves the byproduct Z^a X^b of each hop.
HOP = "h q[i + 1]; cx q[i + 1], q[i + 2]; cx q[i], q[i + 1]; h q[i];"
HOP += "c[i] = measure q[i]; c[i + 1] = measure q[i + 1];"
WIRES = {
    "corrected at once": ("if (c[i + 1]) x q[i + 2]; if (c[i]) z q[i + 2];", ""),
    "nested": (
        "if (c[i]) { if (c[i + 1]) y q[i + 2]; else z q[i + 2]; } else if (c[i + 1]) x q[i + 2];",
        "",
    ),
    "by a parity": ("flip ^= c[i + 1];", "if (flip) x q[40];"),
    "after a loop": (
        "if (c[i + 1]) x q[i + 2]; while (c[i]) { z q[i + 2]; reset q[i]; c[i] = measure q[i]; }",
        "",
    ),
}


@pytest.mark.parametrize("name", WIRES)
def test_feed_forward_of_any_form_keeps_the_state_narrow(backend_name, name):
    each, last = WIRES[name]
    text = "qubit[41] q; bit[41] c; bool flip = false; ry(0.3) q[0];"
    text += f"for int i in [0:2:38] {{ {HOP} {each} }} {last} c[40] = measure q[40];"
    shots = 30 if name == "after a loop" else SHOTS
    result = sample_densely(simulator.loads(text), shots=shots, seed=3, backend=backend_name)
    assert result.stats.simulated_qubits <= 4
    assert abs(result.samples[:, 40].mean() - np.sin(0.15) ** 2) < 0.8 / shots**0.5


def check_a_measured_qubit_comes_back_with_its_true_outcome(backend):
    text = "qubit[40] q; bit[40] c; bit[40] d; ry(1) q; c = measure q; x q; d = measure q;"
    noise = simulator.Noise(readout=0.1)
    result = sample_densely(
        simulator.loads(text), shots=SHOTS, noise=noise, seed=4, backend=backend
    )
    first, second = result.samples[:, :40], result.samples[:, 40:]
    assert abs((first == second).mean() - 2 * 0.1 * 0.9) < BOUND / 4
    assert abs(first.mean() - (0.1 + 0.8 * np.sin(0.5) ** 2)) < BOUND / 4


@pytest.mark.parametrize(
    "check",
    [check_rows_and_readout_errors, check_a_measured_qubit_comes_back_with_its_true_outcome],
)
def test_on_one_rank(check, backend_name):
    check(backend_name)


def test_on_three_ranks(check_on_ranks):
    check_on_ranks(3)


def test_commuting_gates_are_reordered():
    circuit = QuantumCircuit(48)
    circuit.h(range(48))
    for qubit in np.random.default_rng(0).permutation(47).tolist():
        circuit.rzz(0.9, qubit, qubit + 1)
    circuit.h(range(48))
    result = sample_densely(circuit, shots=SHOTS, seed=5, backend="cpu")
    assert result.stats.simulated_qubits == 2
    expected = (1 - np.cos(0.9) ** np.r_[1, [2] * 46, 1]) / 2
    assert np.abs(result.samples.mean(axis=0) - expected).max() < BOUND


def test_relaxation_holds_under_reuse(backend_name):
    steps = (
        f"cx q[{i}], q[{i + 1}];\n#pragma braket noise amplitude_damping(0.03) q[{i + 1}]"
        for i in range(39)
    )
    circuit = simulator.loads("\n".join(["qubit[40] q; x q[0];", *steps, ""]))
    result = sample_densely(circuit, shots=SHOTS, seed=6, backend=backend_name)
    assert (result.stats.simulated_qubits, result.stats.method) == (2, "trajectories")
    assert np.abs(result.samples.mean(axis=0) - 0.97 ** np.arange(40)).max() < BOUND


def test_estimates_from_shots_reuse_qubits_in_each_basis():
    circuit = chain(70, False).remove_final_measurements(False)
    everything = " ".join(f"Z{qubit}" for qubit in range(70))
    found = simulator.estimate(circuit, ["Z0 Z69", everything, "X69", "X0 X1"], shots=SHOTS, seed=7)
    cosines = np.cos(ANGLES[:70])
    expected = (
        cosines[1:].prod(),
        cosines[1::2].prod(),
        np.sin(ANGLES[69]),
        np.sin(ANGLES[0]) * np.sin(ANGLES[2]),
    )
    assert np.abs(found.values - expected).max() < 2 * BOUND


def test_every_front_end_reuses_qubits():
    (result,) = SamplerV2(seed=8).run([chain(70, False)], shots=SHOTS).result()
    assert_is_chain(result.data.c.to_bool_array(order="little"))
    line = cirq.LineQubit.range(70)
    circuit = cirq.Circuit(cirq.ry(angle)(q) for angle, q in zip(ANGLES, line, strict=False))
    circuit.append([*map(cirq.CNOT, line, line[1:]), cirq.measure(*line, key="m")])
    assert_is_chain(
        simulator.cirq.Simulator(seed=8).run(circuit, repetitions=SHOTS).measurements["m"]
    )

    @qml.qnode(qml.device("simulator.qubit", wires=70, seed=8), shots=SHOTS)
    def samples():
        qml.StatePrep([np.cos(ANGLES[0] / 2), np.sin(ANGLES[0] / 2)], wires=0)
        for wire in range(1, 70):
            qml.RY(ANGLES[wire], wire)
            qml.CNOT([wire - 1, wire])
        return qml.sample()

    assert_is_chain(samples())


def test_an_evolution_runs_on_reused_qubits():
    def terms(first):
        return qml.sum(
            *(qml.X(first + n) + 0.7 * qml.Z(first + n) @ qml.Z(first + n + 1) for n in range(8))
        )

    @qml.qnode(qml.device("simulator.qubit", wires=45, seed=9), shots=400)
    def samples():
        for first in range(0, 45, 9):
            qml.evolve(terms(first), 0.6)
        return qml.sample()

    state = expm(-0.6j * qml.matrix(terms(0), wire_order=range(9)))[:, 0].reshape((2,) * 9)
    ones = [np.sum(np.abs(state.take(1, wire)) ** 2) for wire in range(9)]
    assert np.abs(samples().reshape(-1, 9).mean(axis=0) - ones).max() < 2.5 / 2000**0.5


def test_reuse_is_taken_only_where_it_is_cheaper():
    def width(circuit, shots):
        return sample_densely(circuit, shots=shots, backend="cpu").stats.simulated_qubits

    assert width(chain(22, False), 10) == 2
    assert width(chain(16, False), 100_000) == 16
    assert width(simulator.loads(all_alive(18)), 1) == 18


def test_a_matrix_that_is_not_unitary_reweights_earlier_qubits():
    @qml.qnode(qml.device("simulator.qubit", wires=20, seed=1, backend="cpu"), shots=50)
    def samples():
        qml.H(0)
        for wire in range(19):
            qml.CNOT([wire, wire + 1])
        qml.QubitUnitary(np.diag([0, 1]), 19)
        return qml.sample()

    with pytest.warns(UserWarning, match="not unitary"):
        assert samples().all()


def test_a_run_whose_state_does_not_fit_points_to_sample():
    with pytest.raises(simulator.OutOfMemoryError, match=r"simulator\.sample"):
        simulator.run(chain(50, False), backend="cpu", representation="dense")
