"""Templates that run as one operation, against their decompositions on default.qubit."""

import numpy as np
import pennylane as qml
import pytest

from tests.support.pennylane_oracle import (
    WIRES,
    assert_close,
    assert_same_gradient,
    assert_same_values,
    dense_state,
    device,
    expected_gradient,
    loss_of,
    oracle,
)

FOUR = WIRES[:4]
FILLED = np.array([1, 1, 0, 0])
SINGLES, DOUBLES = qml.qchem.excitations(2, 4)
STRINGS = qml.qchem.excitations_to_wires(SINGLES, DOUBLES, FOUR)
WORDS = [qml.X("b") @ qml.Y(3) @ qml.Z(0), qml.Z("b"), qml.Y("a") @ qml.Y(3), qml.I(0)]


class Squared(qml.operation.Operation):
    @staticmethod
    def compute_decomposition(angle, wires):
        return [qml.RX(angle**2, wires)]


def trotter(x, **options):
    return qml.TrotterProduct(qml.dot(x[1:], WORDS), x[0], check_hermitian=False, **options)


def grouped(time, last):
    parts = qml.sum(0.3 * qml.Z("b") @ qml.Z(3), last), 0.7 * qml.X(3)
    return qml.TrotterProduct(qml.sum(*parts), time, n=2, order=2)


# By name, the shape of a template's weights, and a function of them that makes it.
TEMPLATES = {
    "uccsd": ((2, 3), lambda x: qml.UCCSD(x, FOUR, *STRINGS, FILLED, n_repeats=2)),
    "paired": ((1, 6), lambda x: qml.kUpCCGSD(x, FOUR, 1, 0, FILLED)),
    "givens": (
        3,
        lambda x: qml.AllSinglesDoubles(x, FOUR, FILLED, [FOUR[::2], FOUR[1::2]], [FOUR]),
    ),
    "fabric": ((2, 1, 2), lambda x: qml.GateFabric(x, FOUR, FILLED)),
    "constant angles": ((1, 1, 2), lambda x: qml.GateFabric(x, FOUR, FILLED, include_pi=True)),
    "unitary": (15, lambda x: qml.ArbitraryUnitary(x, FOUR[:2])),
    "strong": ((2, 4, 3), lambda x: qml.StronglyEntanglingLayers(x, FOUR, imprimitive=qml.CZ)),
    "basic": ((2, 4), lambda x: qml.BasicEntanglerLayers(x, FOUR, qml.RY)),
    "own rotation": ((1, 4), lambda x: qml.BasicEntanglerLayers(x, FOUR, Squared)),
    "embedding": (3, lambda x: qml.AngleEmbedding(x, FOUR, "Y")),
    "listed": (2, lambda x: qml.AngleEmbedding([x[1], 0.3, x[0]], FOUR)),
    "first order": (5, lambda x: trotter(x, n=3)),
    "second order": (5, lambda x: trotter(x, n=2, order=2)),
    "fourth order": (5, lambda x: trotter(x, order=4)),
    "commuting group": (1, lambda x: grouped(x[0], -0.4 * qml.Z(3))),
    "approximate": (5, lambda x: qml.ApproxTimeEvolution(qml.dot(x[1:], WORDS), x[0], 2)),
}


def weights_of(shape):
    return np.random.default_rng(0).uniform(-1, 1, shape)


def circuit_of(make):
    def circuit(weights):
        qml.RY(qml.math.sum(weights), "aux")
        make(weights)
        qml.CRX(qml.math.sum(weights**2), ["aux", "b"])
        return qml.expval(qml.X("b") @ qml.Z(3) + qml.Y("aux") + qml.Z("a"))

    return circuit


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_has_the_state_of_its_decomposition(backend_name, name):
    shape, make = TEMPLATES[name]

    def circuit(weights):
        make(weights)
        return qml.state()

    for factor in (1, -0.6):
        assert_same_values(backend_name, circuit, factor * weights_of(shape))


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_has_the_gradient_of_its_decomposition(backend_name, name):
    shape, make = TEMPLATES[name]
    assert_same_gradient(backend_name, circuit_of(make), weights_of(shape))


@pytest.mark.parametrize("name", ["strong", "first order", "fourth order"])
def test_controls_and_adjoints_reach_every_gate(backend_name, name):
    shape, make = TEMPLATES[name]

    def modified(weights):
        qml.H(1)
        qml.ctrl(qml.adjoint(make(weights)), ["aux", 1], [1, 0])

    assert_same_gradient(backend_name, circuit_of(modified), weights_of(shape))


def test_a_trotter_term_whose_words_do_not_commute_is_exact(backend_name):
    def circuit():
        dense_state()
        grouped(0.8, 0.5 * qml.X("b"))
        return qml.state()

    with qml.queuing.AnnotatedQueue() as queue:
        circuit()
    preparation, product, _ = queue.queue
    factors = [qml.matrix(factor, WIRES) for factor in product.decomposition()]
    expected = np.linalg.multi_dot([*factors[::-1], preparation.data[0]])
    assert_close(qml.QNode(circuit, device(backend_name))(), expected)


def test_a_template_reaches_the_device_as_one_operation(backend_name):
    dev = device(backend_name)

    @qml.qnode(dev)
    def circuit(weights):
        TEMPLATES["uccsd"][1](weights)
        trotter(weights.ravel()[:5], n=50)
        return qml.expval(qml.Z(3))

    with qml.Tracker(dev) as tracker:
        qml.grad(circuit)(qml.numpy.array(weights_of((2, 3))))
    assert tracker.history["resources"][0].num_gates == 2


def test_a_template_runs_under_a_condition(backend_name):
    def circuit(weights):
        qml.H("aux")
        qml.cond(qml.measure("aux"), qml.BasicEntanglerLayers)(weights, FOUR)
        qml.RX(0.3, "b")
        return qml.probs(FOUR)

    assert_same_values(backend_name, circuit, weights_of((2, 4)), mcm_method="tree-traversal")


def batched(weights, features):
    qml.AngleEmbedding(features, FOUR[:2])
    qml.RY(features[:, 0], "a")
    qml.TrotterProduct(qml.dot([0.2, 0.5, -1, 0.3], WORDS), weights[0, 0], n=2)
    qml.BasicEntanglerLayers(weights, FOUR)
    qml.RX(weights[0, 1], 3)
    return qml.expval(qml.Z(3)), qml.probs(FOUR[:2])


def test_rows_and_shared_weights_are_differentiated_together(backend_name):
    assert_same_gradient(backend_name, batched, weights_of((2, 4)), weights_of((3, 2)))


def test_the_time_of_a_trotter_product_can_be_broadcast(backend_name):
    def circuit(time):
        qml.TrotterProduct(qml.dot([0.2, 0.5, -1, 0.3], WORDS), time, n=2, order=2)
        return qml.expval(qml.Z(3))

    expected = [qml.QNode(circuit, oracle())(time) for time in (0.3, 0.9)]
    found = qml.QNode(circuit, device(backend_name))(np.array([0.3, 0.9]))
    assert_close(found, np.array(expected))


def test_a_jacobian_asked_for_by_hand_has_an_entry_for_each_gate(backend_name):
    layers = qml.BasicEntanglerLayers(weights_of((1, 4)), FOUR)
    tape = qml.tape.QuantumScript([layers], [qml.expval(qml.Z(3))])
    found = []
    for dev in (device(backend_name), oracle()):
        pipeline, config = dev.preprocess(qml.devices.ExecutionConfig(gradient_method="adjoint"))
        found.append(dev.compute_derivatives(pipeline([tape])[0], config))
    assert_close(*found)


@pytest.mark.parametrize("name", ["uccsd", "second order", "commuting group"])
def test_torch_differentiates_a_template(backend_name, torch, name):
    shape, make = TEMPLATES[name]
    weights = torch.tensor(weights_of(shape), requires_grad=True)
    loss_of(qml.QNode(circuit_of(make), device(backend_name)))(weights).backward()
    assert_close(weights.grad, expected_gradient(circuit_of(make), weights_of(shape)))


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("name", ["uccsd", "second order"])
def test_jax_differentiates_a_template(backend_name, jax, name, jit):
    shape, make = TEMPLATES[name]
    gradient = jax.grad(loss_of(qml.QNode(circuit_of(make), device(backend_name))))
    found = (jax.jit(gradient) if jit else gradient)(jax.numpy.array(weights_of(shape)))
    assert_close(found, expected_gradient(circuit_of(make), weights_of(shape)))


@pytest.mark.parametrize("jit_first", [False, True])
def test_jax_differentiates_rows_and_weights_under_jit(backend_name, jax, jit_first):
    loss = loss_of(qml.QNode(batched, device(backend_name), diff_method="adjoint"))
    gradient = jax.grad(jax.jit(loss), (0, 1)) if jit_first else jax.jit(jax.grad(loss, (0, 1)))
    arguments = weights_of((2, 4)), weights_of((3, 2))
    assert_close(gradient(*arguments), expected_gradient(batched, *arguments))


def test_the_jitted_program_does_not_grow_with_the_batch(backend_name, jax):
    loss = loss_of(qml.QNode(batched, device(backend_name), diff_method="adjoint"))
    trace = jax.make_jaxpr(jax.grad(loss, (0, 1)))
    few, many = (trace(weights_of((2, 4)), weights_of((rows, 2))) for rows in (2, 40))
    assert len(few.eqns) == len(many.eqns)


def test_tapes_of_one_jitted_call_share_a_callback(backend_name, jax):
    def circuit(weights):
        qml.BasicEntanglerLayers(weights, FOUR)
        return qml.expval(qml.Z(3)), qml.expval(qml.Y(3))

    dev, weights = device(backend_name), weights_of((2, 4))
    loss = loss_of(qml.transforms.split_non_commuting(qml.QNode(circuit, dev)))
    with qml.Tracker(dev) as tracker:
        found = jax.jit(jax.grad(loss))(weights).block_until_ready()
    assert_close(found, expected_gradient(circuit, weights))
    assert tracker.totals["derivative_batches"] == 1
