"""Exact values over more paths than could be followed, against recurrences on density matrices."""

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, Pauli, SparsePauliOp

import simulator
from simulator.errors import InputError
from simulator.qiskit import EstimatorV2

RESET = Kraus([[[1, 0], [0, 0]], [[0, 1], [0, 0]]])
ROUND = "rx(a) q[0]; rzz(0.4) q[0], q[1]; rxx(0.9) q[1], q[2]; ryy(0.3) q[1], q[2];"
HEAD = "input float a; qubit[3] q; bit[40] c; bit b; int n = 0;"
# Each has 40 rounds, and leaves qubit 2 in |0> after each.
COOLINGS = {
    "reset": f"for int i in [0:39] {{ {ROUND} reset q[2]; }}",
    "a bit for each": "".join(
        f"{ROUND} c[{i}] = measure q[2]; if (c[{i}]) x q[2];" for i in range(40)
    ),
    "computed bits": f"for int i in [0:39] {{ {ROUND} c[i] = measure q[2]; if (c[i]) x q[2]; }}",
    "one bit": f"for int i in [0:39] {{ {ROUND} b = measure q[2]; if (b) reset q[2]; }}",
    "measured again": f"for int i in [0:39] {{ {ROUND} b = measure q[2];"
    "if (b) { x q[2]; c[i] = measure q[2]; if (c[i]) x q[2]; } }",
    "until it is 0": f"for int i in [0:39] {{ {ROUND} b = measure q[2];"
    "while (b) { rx(3.1) q[2]; b = measure q[2]; } }",
    "counted": f"for int i in [0:39] {{ {ROUND} b = measure q[2];"
    "if (b) { x q[2]; n = (n + 1) % 3; } }",
    "in a subroutine": "def cool(qubit a) { bit m = measure a; if (m) x a; }"
    f"for int i in [0:39] {{ {ROUND} cool(q[2]); }}",
    "read at the end": f"for int i in [0:39] {{ {ROUND} c[i] = measure q[2]; reset q[2]; }}"
    "if (c[7]) z q[2];",
}


def cooled(angle, rounds=40):
    step = QuantumCircuit(3)
    step.rx(angle, 0)
    step.rzz(0.4, 0, 1)
    step.rxx(0.9, 1, 2)
    step.ryy(0.3, 1, 2)
    state = DensityMatrix.from_label("00+").evolve(Pauli("IXI"))
    for _ in range(rounds):
        state = state.evolve(step).evolve(RESET, [2])
    return [state.expectation_value(Pauli(word)).real for word in ("IIZ", "IZY")]


def assert_cools(name, backend, angles=(0.0, 0.5, 1.3)):
    circuit = simulator.loads(HEAD + "h q[0]; x q[1];" + COOLINGS[name])
    rows = [{"a": angle} for angle in angles]
    found = simulator.estimate(circuit, ["Z0", "Y0 Z1"], inputs=rows, backend=backend)
    np.testing.assert_allclose(found.values, [*map(cooled, angles)], atol=1e-11)
    assert found.stats.method == "density_matrix" and not found.errors.any()


@pytest.mark.parametrize("name", COOLINGS)
def test_forty_rounds_merge(backend_name, name):
    assert_cools(name, backend_name)


def check_merging(backend):
    assert_cools("computed bits", backend)
    assert_cools("measured again", backend, [0.5])


def test_paths_merge_on_four_ranks(check_on_ranks):
    check_on_ranks(4)


def test_a_loop_that_repeats_until_success_merges_under_readout_error(backend_name):
    text = "qubit[2] q; bit b = 1; while (b) { rx(0.3) q[0]; reset q[1]; ry(2) q[1]; "
    text += "cry(0.5) q[0], q[1]; b = measure q[1]; }"
    noise = simulator.Noise(readout=0.1)
    found = simulator.estimate(simulator.loads(text), "Z0 + Y0", noise=noise, backend=backend_name)
    turn = np.cos(0.15) * np.eye(2) - 1j * np.sin(0.15) * Pauli("X").to_matrix()
    zero, one = (np.diag(of([1, 1.25])) @ turn for of in (np.cos, np.sin))
    state, done = np.diag([1, 0j]), 0
    for _ in range(400):
        was_zero, was_one = (kraus @ state @ kraus.conj().T for kraus in (zero, one))
        state, done = 0.1 * was_zero + 0.9 * was_one, done + 0.9 * was_zero + 0.1 * was_one
    assert found.values == pytest.approx(
        np.trace(SparsePauliOp(["Z", "Y"]).to_matrix() @ done), abs=1e-11
    )
    assert found.stats.paths < 400


def test_a_value_that_only_a_rare_branch_reads_is_not_lost():
    text = "qubit[3] q; bit[8] c; bit early; ry(1) q[0]; early = measure q[0];"
    text += (
        "for int i in [0:7] { reset q[1]; ry(2.5) q[1]; c[i] = measure q[1]; if (c[i]) z q[1]; }"
    )
    text += "if (c == 255) { if (early) x q[2]; } for int i in [0:29] { h q[1]; reset q[1]; }"
    found = simulator.estimate(simulator.loads(text), "Z2", backend="cpu")
    assert found.stats.method == "density_matrix"
    assert found.values == pytest.approx(1 - 2 * np.sin(0.5) ** 2 * np.sin(1.25) ** 16, abs=1e-12)


def test_pennylane_merges_and_keeps_the_outcomes_that_it_reports():
    @qml.qnode(qml.device("simulator.qubit", wires=3), diff_method=None)
    def values():
        qml.H(0)
        qml.X(1)
        outcomes = []
        for _ in range(40):
            qml.RX(0.5, 0)
            qml.IsingZZ(0.4, [0, 1])
            qml.IsingXX(0.9, [1, 2])
            qml.IsingYY(0.3, [1, 2])
            outcomes.append(qml.measure(2))
            qml.cond(outcomes[-1], qml.X)(2)
        return qml.expval(qml.Z(0)), qml.expval(qml.Y(0) @ qml.Z(1)), qml.expval(outcomes[0])

    np.testing.assert_allclose(values(), [*cooled(0.5), np.sin(0.6) ** 2], atol=1e-11)


def wide(qubits, turn):
    """Forty resets of a qubit that `turn` may have moved, beside too many others for a matrix."""
    circuit = QuantumCircuit(qubits)
    circuit.h(range(1, qubits))
    for _ in range(40):
        circuit.crx(turn, 1, 0)
        circuit.reset(0)
    return circuit


def test_certain_outcomes_keep_the_state_vector():
    for qubits in (10, 18):
        found = simulator.estimate(wide(qubits, 0.0), "X1 + Z0", backend="cpu")
        assert (found.stats.method, found.stats.paths) == ("statevector", 1)
        assert found.values == pytest.approx(2)


def endless():
    circuit = wide(17, 0.0)
    for _ in range(40):
        circuit.rx(1.5, 0)
        circuit.cz(0, 1)
        circuit.reset(0)
    return circuit


def test_paths_that_could_never_end_are_refused_with_what_to_ask_for():
    with pytest.raises(InputError, match=r"could never end.*trajectories=N"):
        simulator.estimate(
            endless(), "X1 + Z0", backend="cpu", gpu_memory="1GB", representation="dense"
        )
    found = simulator.estimate(
        endless(),
        "Z0 + X2",
        backend="cpu",
        gpu_memory="1GB",
        representation="dense",
        trajectories=2,
    )
    assert found.stats.method == "trajectories" and found.values == pytest.approx(2)


def test_the_estimator_takes_trajectories_for_them_only_with_a_precision():
    estimator = EstimatorV2(
        seed=1,
        options={"backend_options": {"gpu_memory": "1GB", "shots": 8, "representation": "dense"}},
    )
    pub = endless(), SparsePauliOp.from_sparse_list([("Z", [0], 1)], 17)
    with pytest.raises(InputError, match="precision above 0"):
        estimator.run([pub]).result()
    assert abs(estimator.run([pub], precision=0.25).result()[0].data.evs - 1) < 1.25


def test_outcomes_that_all_stay_in_use_are_refused_under_noise_too():
    text = "qubit[2] q; bit[60] c; for int i in [0:59] { h q[0]; c[i] = measure q[0]; }"
    circuit = simulator.loads(text + "if (popcount(c) > 30) x q[1];")
    for noise in (None, simulator.Noise(0.01)):
        with pytest.raises(InputError, match="stay in use"):
            simulator.estimate(circuit, "Z1", noise=noise, backend="cpu")


def test_trajectories_that_could_never_end_are_refused():
    circuit, noise = (
        simulator.loads("qubit[2] q; h q[0]; cx q[0], q[1];"),
        simulator.Noise(0.1, 0.1),
    )
    with pytest.raises(InputError, match=r"could never end.*exact values"):
        simulator.estimate(circuit, "Z0", noise=noise, trajectories=10**12, representation="dense")
    rare = simulator.estimate(
        circuit, "Z0 Z1", noise=simulator.Noise(1e-9, 1e-9), trajectories=10**12
    )
    assert rare.values == pytest.approx(1, abs=1e-8)
