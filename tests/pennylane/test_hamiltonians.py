"""Long Pauli sums, which are converted once and must follow any change."""

import copy
import gc
import weakref

import numpy as np
import pennylane as qml
import pytest

from simulator.pennylane import execution
from simulator.pennylane.measure import hamiltonians
from tests.support.pennylane_oracle import (
    WIRES,
    assert_close,
    assert_same_gradient,
    assert_same_values,
    device,
    oracle,
)

WORDS = [
    p(a) @ q(b)
    for a, b in [WIRES[:2], WIRES[1:3]]
    for p in (qml.X, qml.Z)
    for q in (qml.X, qml.Y, qml.Z)
]
COEFFICIENTS = np.random.default_rng(0).normal(size=len(WORDS))
WEIGHTS = np.random.default_rng(1).normal(size=(1, 3, 3))

BUILDERS = {
    "combination": lambda c: qml.Hamiltonian(c, WORDS),
    "sum": lambda c: qml.dot(c, WORDS),
    "scaled": lambda c: qml.s_prod(2.0, qml.dot(c, WORDS)),
    "marked trainable": lambda c: qml.Hamiltonian(qml.numpy.array(c), WORDS),
}


def circuit(weights, observable, measure=qml.expval):
    qml.StronglyEntanglingLayers(weights, WIRES[:3])
    return measure(observable)


def expected(coefficients):
    return qml.QNode(circuit, oracle())(WEIGHTS, qml.dot(coefficients, WORDS))


@pytest.mark.parametrize("kind", BUILDERS)
def test_repeated_calls_hand_the_engine_one_readout(backend_name, monkeypatch, kind):
    observable, readouts, execute = BUILDERS[kind](COEFFICIENTS), [], execution.execute

    def recording(call, settings, jobs, *arguments, **options):
        readouts.extend(job.readouts[0] for job in jobs)
        return execute(call, settings, jobs, *arguments, **options)

    monkeypatch.setattr(execution, "execute", recording)
    assert_same_values(backend_name, circuit, WEIGHTS, observable)
    monkeypatch.delattr(hamiltonians, "operator_of")
    assert_same_gradient(backend_name, lambda weights: circuit(weights, observable), WEIGHTS)
    assert len(readouts) == 3
    assert all(readout is readouts[0] for readout in readouts)


def test_one_sum_serves_any_wire_order_and_measurement(backend_name):
    observable = qml.dot(COEFFICIENTS, WORDS)
    for wires in (WIRES, WIRES[::-1]):
        for measure in (qml.expval, qml.var):
            assert_same_values(backend_name, circuit, WEIGHTS, observable, measure, wires=wires)
    sampled = qml.QNode(circuit, device(backend_name, seed=0), shots=20_000)(WEIGHTS, observable)
    assert_close(sampled, expected(COEFFICIENTS), 0.2)


def test_a_new_sum_is_not_mistaken_for_an_old_one(backend_name):
    qnode = qml.QNode(circuit, device(backend_name))
    for factor in (1, 2, 3):
        found = qnode(WEIGHTS, qml.dot(factor * COEFFICIENTS, WORDS))
        assert_close(found, factor * expected(COEFFICIENTS))


def test_an_edited_pauli_sentence_is_read_again(backend_name):
    qnode, observable = qml.QNode(circuit, device(backend_name)), qml.dot(COEFFICIENTS, WORDS)
    qnode(WEIGHTS, observable)
    observable.pauli_rep[next(iter(observable.pauli_rep))] += 1
    assert_close(qnode(WEIGHTS, observable), expected(COEFFICIENTS + np.eye(len(WORDS))[0]))


def test_a_tensor_that_changes_in_place_is_read_again(backend_name, torch):
    coefficients = torch.tensor(COEFFICIENTS)
    qnode, observable = (
        qml.QNode(circuit, device(backend_name)),
        qml.Hamiltonian(coefficients, WORDS),
    )
    qnode(WEIGHTS, observable)
    coefficients *= 3
    assert_close(qnode(WEIGHTS, observable), 3 * expected(COEFFICIENTS))


def test_coefficients_can_be_trained_beside_a_constant_sum(backend_name):
    constant = qml.dot(COEFFICIENTS, WORDS)

    def both(weights, coefficients):
        return circuit(weights, constant), qml.expval(qml.Hamiltonian(coefficients, WORDS))

    assert_same_gradient(backend_name, both, WEIGHTS, -COEFFICIENTS)


def test_jit_takes_coefficients_as_constants_or_arguments(backend_name, jax):
    qnode = qml.QNode(circuit, device(backend_name))
    constant = qml.dot(jax.numpy.array(COEFFICIENTS), WORDS)
    assert_close(jax.jit(lambda w: qnode(w, constant))(WEIGHTS), expected(COEFFICIENTS))
    varied = jax.jit(lambda w, c: qnode(w, qml.dot(c, WORDS)))
    for factor in (1, 2):
        assert_close(varied(WEIGHTS, factor * COEFFICIENTS), factor * expected(COEFFICIENTS))


@pytest.mark.parametrize("kind", BUILDERS)
def test_a_copy_of_a_sum_is_not_read_again(kind):
    observable = BUILDERS[kind](COEFFICIENTS)
    assert hamiltonians.fixed_sum(observable) is hamiltonians.fixed_sum(copy.copy(observable))


def test_a_copy_with_other_coefficients_is_read_again(backend_name):
    qnode, observable = qml.QNode(circuit, device(backend_name)), qml.dot(COEFFICIENTS, WORDS)
    qnode(WEIGHTS, observable)
    doubled = qml.ops.functions.bind_new_parameters(copy.copy(observable), 2 * COEFFICIENTS)
    assert_close(qnode(WEIGHTS, doubled), 2 * expected(COEFFICIENTS))


@pytest.mark.parametrize("kind", BUILDERS)
def test_a_sum_is_not_kept_alive(kind):
    observable = BUILDERS[kind](COEFFICIENTS)
    fixed = weakref.ref(hamiltonians.fixed_sum(observable))
    del observable
    gc.collect()
    assert fixed() is None
