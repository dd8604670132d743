"""Gradients under noise against default.mixed, by angles, initial states and channels."""

import numpy as np
import pennylane as qml
import pytest

from simulator.engine import shifts

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex")

STATES = np.array([[1.0, 0, 0, 0], [0.6, 0, 0.8, 0], [0.5, -0.5, 0.5, 0.5]])
ANGLES = np.array([0.1, 0.5, 0.9])
CHANNELS = {
    "BitFlip": (qml.BitFlip, [0.0]),
    "DepolarizingChannel": (qml.DepolarizingChannel, [0.2]),
    "AmplitudeDamping": (qml.AmplitudeDamping, [0.3]),
    "strong damping": (qml.AmplitudeDamping, [0.999]),
    "no damping": (qml.PhaseDamping, [0.0]),
    "GeneralizedAmplitudeDamping": (qml.GeneralizedAmplitudeDamping, [0.3, 1.0]),
    "ResetError": (qml.ResetError, [0.1, 0.3]),
    "ThermalRelaxationError": (qml.ThermalRelaxationError, [0.1, 5e-5, 3e-5, 2e-5]),
    "PauliError": (lambda p, wires: qml.PauliError("XY", p, wires=[0, 1]), [0.2]),
}


def assert_as_on_default_mixed(circuit, *values, tolerance=1e-7, **options):
    def slopes(device):
        node = qml.QNode(circuit, device)

        def loss(*given):
            results = node(*given)
            flat = qml.math.hstack(
                [
                    qml.math.ravel(one)
                    for one in (results if isinstance(results, tuple) else [results])
                ]
            )
            return flat @ np.cos(np.arange(len(flat)))

        found = qml.grad(loss)(*map(qml.numpy.array, values))
        return np.hstack([*map(np.ravel, found if values[1:] else [found])])

    ours = slopes(qml.device("simulator.qubit", wires=2, seed=1, **options))
    np.testing.assert_allclose(
        ours, slopes(qml.device("default.mixed", wires=2)), tolerance, tolerance
    )


def tail(angle, chance=0.1):
    qml.RY(angle, 0)
    qml.CNOT([0, 1])
    qml.AmplitudeDamping(chance, 0)
    # With a probability of zero, default.mixed's own gradient would be NaN.
    qml.RX(0.4, 0), qml.RX(0.6, 1)
    return qml.expval(qml.X(0) @ qml.X(1) + qml.Z(0)), qml.probs(wires=1)


@pytest.mark.parametrize("numbers", [3, 1 << 20])
def test_a_batch_of_fixed_states_has_a_gradient_in_parts_of_any_size(
    backend_name, numbers, monkeypatch
):
    monkeypatch.setattr(shifts, "_PART_NUMBERS", numbers)

    def circuit(angle):
        qml.AmplitudeEmbedding(STATES, wires=[0, 1])
        return tail(angle)

    assert_as_on_default_mixed(circuit, 0.3, backend=backend_name)


@pytest.mark.parametrize("features", [STATES[0], 3 * STATES[1], STATES])
def test_a_state_with_zero_amplitudes_has_a_gradient(features):
    def circuit(features, angle, chance):
        qml.AmplitudeEmbedding(features, wires=[1, 0], normalize=True)
        return tail(angle, chance)

    assert_as_on_default_mixed(circuit, features, 0.3, 0.2)


def test_a_complex_state_has_a_gradient_over_trajectories_too():
    def circuit(phases):
        qml.StatePrep(qml.math.exp(1j * phases) * STATES[1], wires=[0, 1])
        return tail(0.4, 0.3)

    assert_as_on_default_mixed(circuit, np.arange(4.0))
    assert_as_on_default_mixed(circuit, np.arange(4.0), tolerance=0.03, trajectories=3 * 10**5)


@pytest.mark.parametrize("name", CHANNELS)
def test_a_channel_is_differentiated_beside_a_broadcast(name):
    kind, values = CHANNELS[name]

    def circuit(angles, *numbers):
        qml.RX(angles, 0)
        qml.U3(0.9, 0.3, 0.2, 1)
        kind(*numbers, wires=0)
        return tail(0.7)

    assert_as_on_default_mixed(circuit, ANGLES, *values, tolerance=1e-6)


def test_a_channel_is_the_only_trainable_operation():
    def circuit(chance):
        qml.X(0)
        qml.AmplitudeDamping(chance, 0)
        return qml.expval(qml.Z(0))

    assert_as_on_default_mixed(circuit, 0.3)
    assert_as_on_default_mixed(circuit, 0.3, tolerance=1e-5, c_dtype=np.complex64)


@pytest.mark.parametrize("how", ["device", "variance", "outcome", "finite-diff"])
@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_float32_parameter_has_its_gradient(framework, how, request):
    library = request.getfixturevalue(framework)
    method = how if how == "finite-diff" else "best"

    @qml.qnode(qml.device("simulator.qubit", wires=2), diff_method=method)
    def circuit(gamma):
        qml.RX(1.3, 0)
        qml.AmplitudeDamping(gamma, 0)
        if how == "outcome":
            qml.cond(qml.measure(1), qml.X)(0)
        return (qml.var if how == "variance" else qml.expval)(qml.Z(0))

    if framework == "torch":
        circuit(gamma := library.tensor(0.3, requires_grad=True)).backward()
        found = gamma.grad
    else:
        # In JAX's 64-bit mode, PennyLane refuses such a parameter on its own devices too.
        with library.enable_x64(False):
            found = library.grad(circuit)(library.numpy.float32(0.3))
    slope, mean = 1 - np.cos(1.3), 0.3 + 0.7 * np.cos(1.3)
    assert float(found) == pytest.approx(-2 * mean * slope if how == "variance" else slope, 1e-3)


def test_a_controlled_u3_is_shifted_beside_a_measurement():
    def circuit(angles):
        qml.Hadamard(0)
        qml.ctrl(qml.adjoint(qml.U3(*angles, 1)), 0, [False])
        qml.cond(qml.measure(0), qml.ctrl(qml.U3, 1))(*angles, wires=0)
        return qml.expval(qml.X(0) + qml.Y(1) + qml.Z(0))

    ours, theirs = (
        qml.grad(qml.QNode(circuit, qml.device(name)))(qml.numpy.array(ANGLES))
        for name in ("simulator.qubit", "default.qubit")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-9)
