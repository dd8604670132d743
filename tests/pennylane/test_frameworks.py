"""Values and gradients through JAX and PyTorch, against autograd through default.qubit."""

import numpy as np
import pennylane as qml
import pytest

from tests.support.pennylane_oracle import (
    assert_close,
    device,
    expected_gradient,
    loss_of,
    oracle,
    random_circuit,
    unitary,
)

WEIGHTS = np.array([0.3, -1.1, 2.4])
FEATURES = np.linspace(0.2, 2, 6).reshape(3, 2)


def entangle(weights):
    qml.CRX(weights[0], ["b", 1])
    qml.Rot(weights[1], weights[2], 0.4, 1)


def model(weights, features):
    qml.AngleEmbedding(features, ["b", 1], "Y")
    entangle(weights)
    return qml.expval(qml.Z(1))


def embedded(weights, features):
    qml.AmplitudeEmbedding(features, ["b"], normalize=True)
    entangle(weights)
    return qml.expval(qml.Y(1))


def two_readouts(weights):
    qml.H("b")
    entangle(weights)
    return qml.expval(qml.Y(1)), qml.probs([1, "b"])


@pytest.mark.parametrize("device_vjp", [False, True])
@pytest.mark.parametrize("jit", [False, True])
def test_jax_gradients_of_a_random_circuit_match(backend_name, jax, jit, device_vjp):
    circuit, angles = random_circuit(3, depth=8)
    qnode = qml.QNode(circuit, device(backend_name), diff_method="adjoint", device_vjp=device_vjp)
    both = jax.value_and_grad(loss_of(qnode))
    value, gradient = (jax.jit(both) if jit else both)(jax.numpy.array(angles))
    assert_close(value, loss_of(qml.QNode(circuit, oracle()))(angles))
    assert_close(gradient, expected_gradient(circuit, angles))


@pytest.mark.parametrize(("mode", "device_vjp"), [("jacfwd", False), ("jacrev", True)])
def test_jax_jacobians_match(backend_name, jax, mode, device_vjp):
    qnode = qml.QNode(two_readouts, device(backend_name), device_vjp=device_vjp)
    reference = qml.QNode(two_readouts, oracle())
    expected = [
        qml.jacobian(lambda x, place=place: reference(x)[place])(qml.numpy.array(WEIGHTS))
        for place in range(2)
    ]
    assert_close(getattr(jax, mode)(qnode)(jax.numpy.array(WEIGHTS)), expected)


@pytest.mark.parametrize("device_vjp", [False, True])
@pytest.mark.parametrize("how", ["broadcast", "vmap", "loop"])
def test_jax_differentiates_a_batch_under_jit(backend_name, jax, how, device_vjp):
    qnode = qml.QNode(model, device(backend_name), device_vjp=device_vjp)
    batched = {
        "broadcast": qnode,
        "vmap": jax.vmap(qnode, (None, 0)),
        "loop": lambda weights, rows: jax.lax.map(lambda row: qnode(weights, row), rows),
    }
    found = jax.jit(jax.grad(loss_of(batched[how]), (0, 1)))(WEIGHTS, FEATURES)
    assert_close(found, expected_gradient(model, WEIGHTS, FEATURES))


def test_jax_vmap_can_be_nested(backend_name, jax):
    qnode, weights = qml.QNode(model, device(backend_name)), np.outer([1, 2], WEIGHTS)
    table = jax.jit(jax.vmap(jax.vmap(qnode, (None, 0)), (0, None)))(weights, FEATURES)
    assert_close(table, np.array([qml.QNode(model, oracle())(row, FEATURES) for row in weights]))


@pytest.mark.parametrize("device_vjp", [False, True])
def test_jax_jit_takes_a_state_as_data(backend_name, jax, device_vjp):
    data = unitary(2)[0]

    def circuit(weights, amplitudes=data):
        qml.StatePrep(amplitudes, [1, "b"])
        entangle(weights)
        return qml.expval(qml.Z(1))

    loss = loss_of(qml.QNode(circuit, device(backend_name), device_vjp=device_vjp))
    found = jax.jit(jax.grad(loss))(WEIGHTS, data)
    assert_close(found, expected_gradient(circuit, WEIGHTS))


def test_jax_differentiates_by_a_batch_of_states(backend_name, jax):
    loss = loss_of(qml.QNode(embedded, device(backend_name)))
    found = jax.jit(jax.grad(loss, (0, 1)))(WEIGHTS, FEATURES)
    assert_close(found, expected_gradient(embedded, WEIGHTS, FEATURES))


def test_jax_jit_returns_states_and_samples(backend_name, jax):
    def circuit(angle, measure):
        qml.RX(angle, 0)
        return measure()

    dev = device(backend_name, 2, c_dtype=np.complex64)
    state = jax.jit(qml.QNode(circuit, dev), static_argnums=1)(np.pi, qml.state)
    assert_close(state, np.array([0, 0, -1j, 0]), 1e-6)
    samples = jax.jit(qml.QNode(circuit, dev, shots=3), static_argnums=1)(np.pi, qml.sample)
    assert samples.tolist() == [[1, 0]] * 3


def test_torch_gradients_of_a_random_circuit_match(backend_name, torch):
    circuit, angles = random_circuit(3, depth=8)
    tensor = torch.tensor(angles, requires_grad=True)
    loss_of(qml.QNode(circuit, device(backend_name), diff_method="adjoint"))(tensor).backward()
    assert_close(tensor.grad, expected_gradient(circuit, angles))


@pytest.mark.parametrize("circuit", [model, embedded])
def test_torch_differentiates_by_a_batch_of_inputs_in_one_tape(backend_name, torch, circuit):
    dev = device(backend_name)
    weights, features = (torch.tensor(x, requires_grad=True) for x in (WEIGHTS, FEATURES))
    with qml.Tracker(dev) as tracker:
        loss_of(qml.QNode(circuit, dev))(weights, features).backward()
    assert_close((weights.grad, features.grad), expected_gradient(circuit, WEIGHTS, FEATURES))
    assert tracker.totals["vjps"] == 1


def test_a_torch_layer_trains_as_on_default_qubit(backend_name, torch):
    def gradients(dev):
        torch.manual_seed(0)
        qnode = qml.QNode(lambda inputs, weights: model(weights, inputs), dev)
        network = torch.nn.Sequential(
            torch.nn.Linear(2, 2), qml.qnn.TorchLayer(qnode, {"weights": 3})
        )
        network(torch.tensor(FEATURES).float()).square().sum().backward()
        return [parameter.grad for parameter in network.parameters()]

    assert_close(gradients(device(backend_name)), gradients(oracle()), 1e-5)


def feed_forward(weights):
    qml.RY(1.2, "b")
    outcome = qml.measure("b")
    qml.cond(outcome, qml.RX)(weights[0], 1)
    qml.cond(outcome == 0, qml.BasicEntanglerLayers)(weights[None, 1:], [0, 1])
    return qml.expval(qml.Z(1))


def feed_forward_gradient():
    one, sin, cos = np.sin(0.6) ** 2, np.sin(WEIGHTS), np.cos(WEIGHTS)
    return [-one * sin[0], -(1 - one) * sin[1] * cos[2], -(1 - one) * cos[1] * sin[2]]


@pytest.mark.parametrize("jit", [False, True])
def test_jax_shifts_gates_under_a_condition(backend_name, jax, jit):
    gradient = jax.grad(qml.QNode(feed_forward, device(backend_name)))
    found = (jax.jit(gradient) if jit else gradient)(jax.numpy.array(WEIGHTS))
    assert_close(found.tolist(), feed_forward_gradient(), 1e-12)


def test_torch_shifts_gates_under_a_condition(backend_name, torch):
    weights = torch.tensor(WEIGHTS, requires_grad=True)
    qml.QNode(feed_forward, device(backend_name))(weights).backward()
    assert_close(weights.grad.tolist(), feed_forward_gradient(), 1e-12)
