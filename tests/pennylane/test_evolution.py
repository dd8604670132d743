"""Exponentials of Pauli sums that the engine applies as polynomials."""

from functools import partial
from itertools import pairwise
from unittest import mock

import numpy as np
import pennylane as qml
import pytest
from pennylane import X, Y, Z
from pennylane.exceptions import DeviceError
from scipy.sparse.linalg import expm_multiply

import simulator
from simulator.engine.machine import budget
from simulator.engine.machine.machine import Machine
from simulator.pennylane.translate import evolution
from simulator.pennylane.translate.parameters import exponential_in
from tests.support.pennylane_oracle import (
    WIRES,
    assert_close,
    assert_same_values,
    dense_state,
    device,
    loss_of,
    oracle,
)

CONTROLS, TARGETS = WIRES[:2], WIRES[2:]
POINT = np.array([0.4, 0.9, -0.6])
OBSERVABLE = X(WIRES[0]) @ Y(WIRES[3]) + 0.5 * Z(WIRES[2]) + Y(WIRES[1]) @ X(WIRES[6])


def without_matrices():
    """Take the polynomial even at widths for which the oracles are quick."""
    return mock.patch.object(evolution, "MATRIX_WIRES", 4)


@pytest.fixture
def narrow():
    with without_matrices():
        yield


def chain(wires=TARGETS):
    """A sum that does not split, with complex entries and a word that flips every wire."""
    wires = list(wires)
    terms = [qml.prod(*map(X, wires)), *map(X, wires), *map(Z, wires)]
    terms += [Y(a) @ Z(b) for a, b in pairwise(wires)]
    return qml.dot(np.random.default_rng(1).uniform(-1, 1, len(terms)).tolist(), terms)


def measured():
    return qml.expval(OBSERVABLE), qml.probs(WIRES[1:4])


def slopes(function, point, step=1e-5):
    shifts = step * np.eye(len(point))
    return np.array([function(point + s) - function(point - s) for s in shifts]) / (2 * step)


def assert_exact(backend_name, generator, coefficient, tolerance, **options):
    wires = sorted(generator.wires)
    start = dense_state(wires)

    @qml.qnode(device(backend_name, wires, **options))
    def circuit():
        qml.apply(start)
        qml.exp(generator, coefficient)
        return qml.state()

    matrix = generator.sparse_matrix(wires)
    expected = np.array([expm_multiply(c * matrix, start.data[0]) for c in np.ravel(coefficient)])
    errors = np.linalg.norm(circuit() - expected, axis=1)
    assert (errors < tolerance * np.linalg.norm(expected, axis=1)).all()


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex128, 1e-12), (np.complex64, 2e-5)])
def test_a_broadcast_of_times_is_exact(backend_name, dtype, tolerance):
    times = np.array([0.7, 0.0, -2.5, 1e-9])
    generator = chain(range(11)) + 0.3 * qml.I(0)
    assert_exact(backend_name, generator, -1j * times, tolerance, c_dtype=dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex128, 1e-12), (np.complex64, 2e-5)])
@pytest.mark.parametrize("coefficient", [-0.8, 0.3 - 0.6j, np.array([0.2, 0.1 + 0.4j])])
def test_an_exponential_that_is_not_unitary_is_exact(backend_name, coefficient, dtype, tolerance):
    with pytest.warns(UserWarning, match="not unitary"):
        assert_exact(backend_name, chain(range(9)), coefficient, tolerance, c_dtype=dtype)


def test_a_generator_need_not_be_hermitian(backend_name):
    assert_exact(backend_name, 1j * chain(range(9)), 0.6, 1e-12)
    with pytest.warns(UserWarning, match="not unitary"):
        assert_exact(backend_name, chain(range(9)) + 0.4j * Y(2), -0.6j, 1e-12)


def test_a_long_time_is_cut_into_steps(backend_name, narrow):
    def circuit():
        dense_state()
        qml.evolve(chain(), 200.0)
        return qml.state()

    assert_same_values(backend_name, circuit)


def test_a_sum_too_wide_for_any_matrix_runs(backend_name):
    # The words anticommute, so the sum's square is 1.
    generator = 0.6 * qml.prod(*map(X, range(19))) + 0.8 * qml.prod(*map(Z, range(19)))
    circuit = qml.QNode(
        lambda time: (qml.evolve(generator, time), qml.expval(Z(7)))[1], device(backend_name, 19)
    )
    assert_close(circuit(0.4), 1 - 0.72 * np.sin(0.4) ** 2)
    assert_close(qml.grad(circuit)(qml.numpy.array(0.4)), -0.72 * np.sin(0.8))


FORMS = {
    "plain": lambda t: qml.evolve(chain(), t),
    "exponential": lambda t: qml.exp(chain(), 0.5j * t),
    "anti-Hermitian": lambda t: qml.exp(1j * chain(), t),
    "adjoint": lambda t: qml.adjoint(qml.evolve(chain(), t)),
    "power": lambda t: qml.pow(qml.evolve(chain(), t), 2),
    "controlled": lambda t: qml.ctrl(
        qml.adjoint(qml.evolve(chain() + 0.7 * qml.I(TARGETS[0]), t)), CONTROLS, [True, False]
    ),
}


def layered(form, x):
    dense_state()
    FORMS[form](x[0])
    qml.CRY(x[1], WIRES[1:3])
    qml.evolve(chain(WIRES[:5]), 0.3)
    FORMS[form](x[2])
    qml.H(WIRES[3])
    return measured()


def assert_same_slopes(qnode, reference):
    found, expected = loss_of(qnode), loss_of(reference)
    assert_close(found(POINT), expected(POINT))
    assert_close(qml.grad(found)(qml.numpy.array(POINT)), slopes(expected, POINT), 1e-7)


def assert_adjoint_is_right(backend_name, circuit, wires=WIRES):
    qnode = qml.QNode(circuit, device(backend_name, wires), diff_method="adjoint")
    assert_same_slopes(qnode, qml.QNode(circuit, oracle(wires), diff_method=None))


@pytest.mark.parametrize("form", FORMS)
def test_the_adjoint_method_differentiates_by_times(backend_name, narrow, form):
    assert_adjoint_is_right(backend_name, partial(layered, form))


def test_a_broadcast_of_times_is_differentiated(backend_name, narrow):
    def circuit(times):
        dense_state()
        FORMS["controlled"](times)
        return qml.expval(OBSERVABLE)

    times, reference = np.array([0.2, -1.3]), qml.QNode(circuit, oracle(), diff_method=None)
    found = qml.grad(lambda t: qml.QNode(circuit, device(backend_name))(t).sum())
    expected = slopes(lambda t: sum(map(reference, t)), times)
    assert_close(found(qml.numpy.array(times)), expected, 1e-7)


def test_an_initial_state_is_differentiated_through_an_evolution(backend_name, narrow):
    def circuit(x):
        qml.StatePrep(qml.math.stack([x[0], x[1], x[2], x[0]]), WIRES[2:4], normalize=True)
        qml.evolve(chain(), 0.5)
        return measured()

    assert_adjoint_is_right(backend_name, circuit)


def test_jit_traces_a_time_and_a_complex_coefficient(backend_name, narrow, jax):
    def circuit(time, other):
        dense_state()
        qml.evolve(chain(), time)
        qml.exp(chain(WIRES[:5]), -1j * other)
        return qml.expval(OBSERVABLE)

    found, expected = qml.QNode(circuit, device(backend_name)), qml.QNode(circuit, oracle())
    assert_close(jax.jit(found)(0.4, 0.7), expected(0.4, 0.7), 1e-5)
    slope = slopes(lambda t: expected(t[0], 0.7), np.array([0.4]))[0]
    assert_close(jax.jit(jax.grad(lambda t: found(t, 0.7)))(0.4), slope, 1e-5)


def test_finite_differences_reach_the_generator(backend_name, narrow):
    def circuit(field):
        dense_state()
        qml.exp(chain() + qml.s_prod(field, Y(TARGETS[0])), -0.4j)
        return qml.expval(OBSERVABLE)

    found = qml.QNode(circuit, device(backend_name), diff_method="finite-diff")
    expected = slopes(lambda x: qml.QNode(circuit, oracle())(x[0]), np.array([0.7]))[0]
    assert_close(qml.grad(found)(qml.numpy.array(0.7)), expected, 1e-5)


def test_the_adjoint_method_refuses_to_undo_imaginary_time(backend_name, narrow):
    @qml.qnode(device(backend_name), diff_method="adjoint")
    def circuit(angle):
        qml.RX(angle, TARGETS[0])
        qml.exp(chain(), -0.3)
        return qml.expval(OBSERVABLE)

    with pytest.warns(UserWarning, match="not unitary"), pytest.raises(DeviceError, match="undo"):
        qml.grad(circuit)(qml.numpy.array(0.3))


def test_light_cones_keep_the_evolutions_that_matter(backend_name, narrow):
    def circuit(x, blocks):
        for first in range(0, 6 * blocks, 6):
            qml.RY(x[0], first + 5)
            qml.ctrl(qml.evolve(chain(range(first, first + 5)), x[1]), first + 5)
            qml.RX(x[2], first)
        return qml.expval(Z(0) + X(5)), qml.expval(Z(5)), qml.expval(Y(5))

    assert_same_slopes(
        qml.QNode(partial(circuit, blocks=10), device(backend_name, 60)),
        qml.QNode(partial(circuit, blocks=1), oracle(6), diff_method=None),
    )


def test_a_light_cone_keeps_a_change_of_the_norm(backend_name, narrow):
    def circuit(idle):
        qml.adjoint(qml.exp(chain(range(5)) + 0.3j * X(1), 0.2 - 0.3j))
        for wire in range(5, 6 + idle):
            qml.RX(0.3, wire)
        return qml.expval(Z(5))

    with pytest.warns(UserWarning, match="not unitary"):
        found = qml.QNode(circuit, device(backend_name, 60))(54)
    assert_close(found, qml.QNode(circuit, oracle(6))(0))


def dynamic(x, noise=lambda: None):
    dense_state()
    qml.evolve(chain(), x[0])
    first = qml.measure(TARGETS[0], reset=True)
    qml.cond(first, qml.evolve)(chain(), x[1])
    noise()
    second = qml.measure(CONTROLS[0])
    qml.cond(second, qml.RX, qml.RY)(x[2], TARGETS[1])
    qml.evolve(chain(WIRES[1:6]), 0.2)
    return qml.expval(Y(WIRES[3]) + Z(WIRES[2])), qml.probs(WIRES[1:4])


def damping():
    qml.AmplitudeDamping(0.3, TARGETS[1])
    qml.DepolarizingChannel(0.2, TARGETS[2])


def noisy(x):
    dense_state()
    qml.PauliError("Y", 0.3, TARGETS[0])
    FORMS["controlled"](x[0])
    damping()
    qml.Rot(x[1], x[2], 0.1, TARGETS[1])
    qml.evolve(chain(), 0.1)
    qml.BitFlip(0.2, TARGETS[0])
    return measured()


@qml.transform
def with_matrices(tape):
    def known(op):
        return op if exponential_in(op) is None else qml.QubitUnitary(op.matrix(), op.wires)

    return [tape.copy(operations=[*map(known, tape.operations)])], lambda results: results[0]


def on_default_mixed(circuit, spare=()):
    """The oracle for noise, which has no exponentials of its own."""
    dev = qml.device("default.mixed", wires=[*WIRES, *spare])
    return with_matrices(qml.defer_measurements(qml.QNode(circuit, dev, diff_method=None)))


def test_evolutions_run_beside_measurements_and_conditions(backend_name, narrow):
    expected = qml.QNode(dynamic, oracle(None), mcm_method="deferred")(POINT)
    assert_close(qml.QNode(dynamic, device(backend_name))(POINT), expected)
    sampled = qml.QNode(dynamic, device(backend_name, seed=1), shots=20_000)(POINT)
    assert_close(sampled, expected, 0.04)


def test_a_conditional_evolution_is_differentiated(backend_name, narrow):
    assert_adjoint_is_right(backend_name, dynamic, wires=None)


def test_exact_noise_is_differentiated_by_times(backend_name, narrow):
    assert_same_slopes(qml.QNode(noisy, device(backend_name)), on_default_mixed(noisy))


def test_trajectories_pass_through_evolutions(backend_name, narrow):
    def circuit():
        qml.RY(0.4, TARGETS[2])
        qml.PauliError("XY", 0.4, TARGETS[:2])
        qml.evolve(chain(), 0.6)
        damping()
        qml.evolve(chain(), 0.4)
        qml.BitFlip(0.3, TARGETS[0])
        return qml.probs(TARGETS[:3])

    expected = on_default_mixed(circuit)()
    averaged = qml.QNode(circuit, device(backend_name, trajectories=10_000, seed=1))()
    assert_close(averaged, expected, 0.01)
    with mock.patch("simulator.engine.dense_choice._DENSITY_COST", 1 << 40):
        sampled = qml.QNode(circuit, device(backend_name, seed=1), shots=20_000)()
    assert_close(sampled, expected, 0.015)


def test_a_density_matrix_takes_conditional_evolutions(backend_name, narrow):
    circuit = partial(dynamic, noise=damping)
    expected = on_default_mixed(circuit, [4, 5])(POINT)
    assert_close(qml.QNode(circuit, device(backend_name))(POINT), expected)


def test_trajectories_of_a_kraus_channel_refuse_imaginary_time(backend_name, narrow):
    @qml.qnode(device(backend_name, trajectories=10))
    def circuit():
        qml.exp(chain(), -0.3)
        damping()
        return qml.expval(OBSERVABLE)

    with (
        pytest.warns(UserWarning, match="not unitary"),
        pytest.raises(simulator.InputError, match="an exponential is not unitary"),
    ):
        circuit()


@pytest.mark.parametrize(("time", "complaint"), [(1e9, "limit is 100,000"), (np.nan, "finite")])
@pytest.mark.parametrize("measures", [False, True])
def test_an_absurd_time_is_refused(backend_name, time, complaint, measures):
    @qml.qnode(device(backend_name, 12))
    def circuit():
        if measures:
            qml.measure(0)
        qml.evolve(chain(range(12)), time)
        return qml.expval(Z(0))

    with pytest.raises(simulator.InputError, match=complaint):
        circuit()


@pytest.mark.parametrize("measures", [False, True])
def test_the_extra_states_are_refused_before_any_is_allocated(backend_name, measures):
    @qml.qnode(device(backend_name, 26))
    def circuit():
        if measures:
            qml.measure(0)
        qml.evolve(chain(range(26)), 0.1)
        return qml.expval(Z(0))

    pools = [budget.Pool("pool", "the pool", 5 << 29)]
    with (
        mock.patch.object(Machine, "_device_pools", return_value=pools),
        mock.patch.object(Machine, "_allocate", side_effect=AssertionError),
        pytest.raises(simulator.OutOfMemoryError, match=r"holds 3 states.* At most 25 qubits fit"),
    ):
        circuit()


def test_a_gradient_counts_its_costate_too(backend_name):
    tape = qml.tape.QuantumScript([qml.evolve(chain(range(26)), 0.1)], [qml.expval(Z(0))])
    dev = device(backend_name, 26)
    (tape,), _ = dev.preprocess_transforms()([tape])
    with (
        mock.patch.object(Machine, "_device_pools", return_value=[budget.Pool(0, "pool", 7 << 29)]),
        pytest.raises(simulator.OutOfMemoryError, match="gradient of an evolution holds 4 states"),
    ):
        dev.compute_derivatives([tape])


def test_narrow_and_commuting_generators_take_any_time(backend_name):
    @qml.qnode(device(backend_name, 12))
    def circuit():
        qml.evolve(qml.sum(*(X(wire) @ X(wire + 1) for wire in range(11))), 1e9)
        qml.evolve(chain(range(5)) + chain(range(5, 12)), 1e6)
        qml.evolve(chain(range(9)), 1e6)
        return qml.probs(0)

    assert_close(circuit().sum(), 1, 1e-6)


def check_wide_sums_are_exact(backend_name):
    assert_exact(backend_name, chain(range(10)), -1j * np.array([0.7, -0.2]), 1e-12)
    assert_exact(backend_name, chain(range(10)), -0.7j, 2e-5, c_dtype=np.complex64)
    with pytest.warns(UserWarning, match="not unitary"):
        assert_exact(backend_name, chain(range(9)), 0.1 - 0.1j, 1e-12)


def check_gradients_paths_and_noise(backend_name):
    dev = device(backend_name)
    with without_matrices():
        assert_adjoint_is_right(backend_name, partial(layered, "controlled"))
        expected = qml.QNode(dynamic, oracle(None), mcm_method="deferred")(POINT)
        assert_close(qml.QNode(dynamic, dev)(POINT), expected)
        assert_close(qml.QNode(noisy, dev)(POINT), on_default_mixed(noisy)(POINT))


def test_evolutions_run_on_four_ranks(check_on_ranks):
    check_on_ranks(4)
