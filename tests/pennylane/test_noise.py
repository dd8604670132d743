"""Channels and noise models on the device, against default.mixed."""

import sys

import numpy as np
import pennylane as qml
import pytest
from qiskit.quantum_info import Kraus, random_quantum_channel

import simulator
from tests.support.noise_oracle import fits, method_of_sampling
from tests.support.rank_checks import checks_in

ANGLES = np.array([0.9, -0.5, 1.7])
OPERATORS = Kraus(random_quantum_channel(4, rank=3, seed=1)).data


def noisy_gates(angles, chance=0.2):
    for wire in range(3):
        qml.RY(angles[wire], wire)
    qml.AmplitudeDamping(0.3, 0)
    qml.CRX(angles[0], [0, 2])
    qml.QubitChannel(OPERATORS, [2, 1])
    qml.BitFlip(chance, 1)
    qml.PhaseFlip(0.1, 2)
    qml.DoubleExcitation(angles[2], [0, 1, 2, 3])
    qml.PauliError("XZ", 0.2, [0, 2])
    qml.GeneralizedAmplitudeDamping(0.2, 0.3, 1)
    qml.ThermalRelaxationError(0.1, 1, 1.5, 0.2, 0)
    qml.ThermalRelaxationError(0.1, 1, 0.5, 0.2, 1)
    qml.Rot(*angles, 0)
    qml.ResetError(0.1, 0.2, 2)
    qml.PhaseDamping(0.3, 0)
    qml.DepolarizingChannel(0.1, 1)


def both(circuit, backend="cpu", **options):
    ours = qml.device("simulator.qubit", wires=4, backend=backend, seed=1)
    return qml.QNode(circuit, ours, **options), qml.QNode(
        circuit, qml.device("default.mixed", wires=4)
    )


def check_every_analytic_measurement(backend):
    def circuit(angles):
        noisy_gates(angles)
        hermitian = qml.Hermitian(np.array([[1, 2j], [-2j, 3]]), 1)
        return (
            *(qml.expval(qml.X(0) @ qml.Y(2) + 0.5 * qml.Z(1)), qml.expval(hermitian @ qml.Z(0))),
            *(qml.var(qml.X(0) @ qml.Z(1)), qml.var(hermitian), qml.expval(qml.Projector([1], 2))),
            *(qml.probs([2, 0]), qml.probs(op=qml.Y(1)), qml.density_matrix([2, 0]), qml.state()),
            *(qml.purity([0, 1, 2]), qml.vn_entropy([0, 1, 3]), qml.mutual_info([0], [1, 2])),
        )

    ours, theirs = both(circuit, backend)
    for found, expected in zip(ours(ANGLES), theirs(ANGLES), strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def check_samples_in_each_bin(backend):
    def circuit():
        noisy_gates(ANGLES)
        return qml.counts(wires=[0, 1, 2])

    def probabilities():
        noisy_gates(ANGLES)
        return qml.probs([0, 1, 2])

    expected = both(probabilities)[1]()
    for method in ("trajectories", "density_matrix"):
        with method_of_sampling(method):
            bins = qml.set_shots(both(circuit, backend)[0], [150, 150])()
        assert all(fits(counts, expected) for counts in bins)


@pytest.mark.parametrize("check", checks_in(sys.modules[__name__]))
def test_one_rank_matches(check, backend_name):
    check(backend_name)


def test_four_ranks_match(check_on_ranks):
    check_on_ranks(4)


def energy(angles, chance=0.2):
    noisy_gates(angles, chance)
    return qml.expval(qml.X(0) @ qml.Z(1) + qml.Z(2))


@pytest.mark.parametrize("method", ["best", "adjoint", "parameter-shift"])
def test_angles_are_differentiated(method):
    ours, theirs = both(energy, diff_method=method)
    at = qml.numpy.array(ANGLES)
    slopes = [(theirs(ANGLES + h) - theirs(ANGLES - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(qml.grad(ours)(at), slopes, rtol=0, atol=1e-8)


def test_a_channels_probability_is_differentiated():
    found, expected = (qml.grad(node, 1)(ANGLES, qml.numpy.array(0.2)) for node in both(energy))
    assert found == pytest.approx(expected, abs=1e-7)


def test_a_broadcast_has_a_matrix_for_each_row():
    ours, theirs = both(energy)
    rows = np.outer(ANGLES, [1, 2, 3, 4])
    assert ours(rows) == pytest.approx([theirs(row) for row in rows.T], abs=1e-9)


def test_trajectories_average_to_the_exact_value():
    device = qml.device("simulator.qubit", trajectories=4000, seed=1, backend="cpu")
    found, expected = qml.QNode(energy, device)(ANGLES), both(energy)[1](ANGLES)
    assert 1e-9 < abs(found - expected) < 5 * 2 / np.sqrt(4000)


def test_a_noise_model_is_added_to_a_qnode_or_to_the_device():
    model = qml.NoiseModel(
        {qml.noise.op_eq(qml.RY): qml.noise.partial_wires(qml.AmplitudeDamping, 0.3)},
        meas_map={qml.noise.meas_eq(qml.expval): qml.noise.partial_wires(qml.BitFlip, 0.1)},
    )

    def circuit(angle):
        qml.RY(angle, 0)
        qml.CNOT([0, 1])
        return qml.expval(qml.Z(1))

    ours, theirs = both(circuit)
    at, expected = qml.numpy.array(1.1), qml.add_noise(theirs, model)
    for noisy in (
        qml.add_noise(ours, model),
        qml.QNode(circuit, qml.add_noise(ours.device, model)),
    ):
        assert noisy(at) == pytest.approx(expected(at), abs=1e-9)
        assert qml.grad(noisy)(at) == pytest.approx(qml.grad(expected)(at), abs=1e-9)


def test_noise_works_with_measurements_and_conditions():
    def circuit():
        qml.RY(1.2, 0)
        qml.AmplitudeDamping(0.3, 0)
        outcome = qml.measure(0, reset=True)
        qml.cond(outcome, qml.BitFlip)(0.25, 1)
        return qml.expval(outcome), qml.expval(qml.Z(1)), qml.expval(qml.Z(0))

    one = 0.7 * np.sin(0.6) ** 2
    assert both(circuit)[0]() == pytest.approx((one, 1 - one / 2, 1), abs=1e-9)


def test_a_channel_that_loses_the_trace_is_refused_with_its_wires():
    class Leak(qml.operation.Channel):
        @staticmethod
        def compute_kraus_matrices():
            return [np.diag([1, 0.5])]

    def circuit():
        Leak(wires=2)
        return qml.expval(qml.Z(2))

    with pytest.raises(simulator.InputError, match=r"Leak on the wires \[2\].*trace-preserving"):
        both(circuit)[0]()
