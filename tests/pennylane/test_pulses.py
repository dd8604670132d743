"""Time-dependent `qml.evolve`, against the same circuits with SciPy's propagators in its place."""

import math
from functools import partial
from unittest import mock

import numpy as np
import pennylane as qml
import pytest
from pennylane import X, Y, Z
from pennylane.exceptions import DeviceError
from pennylane.pulse import ParametrizedEvolution
from scipy.integrate import solve_ivp

from simulator.errors import InputError
from simulator.pennylane.translate import operations, pulses
from tests.support.pennylane_oracle import (
    WIRES,
    assert_close,
    dense_state,
    device,
    hermitian,
    oracle,
)

A, B, C, D = WIRES[:4]


def wave(p, t):
    return p * math.sin(2 * t)


def ramp(p, t):
    return p * t


def traced_wave(p, t):
    return p * qml.math.sin(2 * t)


def driven(first=wave):
    with qml.QueuingManager.stop_recording():
        terms = [Z(C) @ Y(A), qml.Identity(A), X(A) + 0.5 * Y(C), Y(A) @ Y(C) + Z(A)]
        return qml.dot([0.7, 0.4, first, ramp], terms)


H = driven()


def pulse(params=(0.8, -0.5), t=(0.1, 0.5), hamiltonian=H, **options):
    return ParametrizedEvolution(hamiltonian, params, t, **options)


def exact(params=(0.8, -0.5), t=(0.1, 0.5), hamiltonian=H):
    wires, size = hamiltonian.wires, 1 << len(hamiltonian.wires)
    with qml.QueuingManager.stop_recording():
        parts = np.array([qml.matrix(term, wires) for term in hamiltonian.ops])

    def slope(time, y):
        drives = [f(p, time) for f, p in zip(hamiltonian.coeffs_parametrized, params, strict=True)]
        matrix = np.tensordot([*hamiltonian.coeffs_fixed, *drives], parts, 1)
        return (-1j * matrix @ y.reshape(size, size)).ravel()

    span, start = (t[0], t[-1]) if np.ndim(t) else (0, t), np.eye(size, dtype=complex).ravel()
    found = solve_ivp(slope, span, start, "DOP853", rtol=1e-13, atol=1e-14).y[:, -1]
    return qml.QubitUnitary(found.reshape(size, size), wires)


@pytest.fixture(params=["multiplied", "applied"])
def no_matrix(request, monkeypatch, empty_caches):
    """Forbid PennyLane's matrix, and have a narrow pulse go its own way or that of a wide one."""
    if request.param == "applied":
        monkeypatch.setattr(operations, "MULTIPLIED_QUBITS", 0)
    with mock.patch.object(ParametrizedEvolution, "matrix", side_effect=AssertionError):
        yield


def measured(evolve):
    outcome = qml.measure(A)
    qml.cond(outcome, evolve, lambda: qml.adjoint(evolve(t=0.2)))()
    qml.measure(C, reset=True)
    evolve(t=0.1)


OPERATIONS = {
    "scalar time": lambda evolve: evolve(t=0.3),
    "several times": lambda evolve: evolve(t=[0.1, 0.2, 0.45]),
    "backwards": lambda evolve: evolve(t=[0.4, 0.1]),
    "adjoint": lambda evolve: qml.adjoint(evolve()),
    "controlled": lambda evolve: qml.ctrl(qml.adjoint(evolve()), [D, B], [0, 1]),
    "square": lambda evolve: qml.pow(evolve(), 2.0),
    "negative power": lambda evolve: qml.pow(qml.adjoint(evolve()), -2),
    "product": lambda evolve: qml.prod(X(A), evolve()),
    "other wires": lambda evolve: qml.map_wires(evolve(), {A: C, C: D}, queue=True, replace=True),
    "broadcast": lambda evolve: (qml.RX(np.array([0.1, 0.9]), A), evolve()),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_pulse_gives_the_right_state_without_a_matrix(backend_name, no_matrix, name):
    def circuit(evolve):
        dense_state()
        OPERATIONS[name](evolve)
        return qml.state()

    found = qml.QNode(partial(circuit, pulse), device(backend_name))()
    assert_close(found, qml.QNode(partial(circuit, exact), oracle())(), 2e-10)


def test_a_pulse_can_depend_on_a_measurement(backend_name, no_matrix):
    def circuit(evolve):
        qml.RY(1.0, A), qml.RX(0.4, C)
        measured(evolve)
        return qml.probs([A, C])

    expected = qml.QNode(partial(circuit, exact), oracle(None), mcm_method="tree-traversal")()
    assert_close(qml.QNode(partial(circuit, pulse), device(backend_name))(), expected)


@pytest.mark.parametrize(("trajectories", "tolerance"), [(None, 1e-9), (4000, 0.05)])
def test_a_pulse_runs_between_channels(backend_name, no_matrix, trajectories, tolerance):
    def circuit(evolve):
        qml.RY(1.0, A), qml.Hadamard(B), qml.BitFlip(0.3, C)
        qml.ctrl(evolve((3, 2), 0.4), B)
        qml.AmplitudeDamping(0.2, A)
        return qml.expval(Y(A)), qml.expval(X(B)), qml.expval(Y(B)), qml.expval(X(C))

    ours = device(backend_name, trajectories=trajectories, seed=1)
    expected = qml.QNode(partial(circuit, exact), qml.device("default.mixed", wires=[A, B, C]))()
    assert_close(qml.QNode(partial(circuit, pulse), ours)(), expected, tolerance)


def test_tapes_share_a_pulse_only_if_it_is_the_same(backend_name):
    variants = [
        {},
        {"params": (0.8, -0.5 + 1e-7)},
        {"t": (0.1, 0.4)},
        {"hamiltonian": driven(ramp)},
    ]

    def tapes(evolve):
        measurements = [qml.state()]
        gates = ([qml.Hadamard(A), evolve(**own)] for own in [*variants, {}])
        return [qml.tape.QuantumScript(own, measurements) for own in gates]

    with mock.patch.object(pulses, "magnus_exponents", wraps=pulses.magnus_exponents) as convert:
        found = qml.execute(tapes(pulse), device(backend_name))
    assert convert.call_count == len(variants)
    assert_close(found, qml.execute(tapes(exact), oracle()))


def test_a_function_that_changes_between_calls_is_read_again(backend_name):
    level = [0.0]
    op = pulse([0], 1.0, qml.dot([lambda p, t: level[0]], [X(A)]))
    qnode = qml.QNode(lambda: (qml.apply(op), qml.expval(Z(A)))[1], device(backend_name))
    for level[0] in (0.2, 0.5):
        assert_close(qnode(), math.cos(2 * level[0]))


@pytest.mark.parametrize("complementary", [False, True])
def test_intermediate_times_are_a_broadcast(backend_name, no_matrix, complementary):
    def state(evolve, t, **options):
        ops = [dense_state(), qml.adjoint(evolve(t=t, **options))]
        return qml.tape.QuantumScript(ops, [qml.state()])

    times = [0.0, 0.1, 0.3]
    tape = state(pulse, times, return_intermediate=True, complementary=complementary)
    rows = [state(exact, [t, times[-1]] if complementary else [0, t]) for t in times]
    assert_close(
        qml.execute([tape], device(backend_name))[0], np.array(qml.execute(rows, oracle()))
    )


def test_a_wide_pulse_runs_and_a_tighter_tolerance_is_kept(backend_name, no_matrix):
    def field(wires):
        return qml.dot([0.7, wave], [qml.sum(*map(gate, wires)) for gate in (Z, X)])

    def circuit():
        pulse([0.8], 0.1, field(range(14)), atol=1e-13)
        return qml.expval(Y(13))

    column = exact([0.8], 0.1, qml.dot([0.7, wave], [Z(0), X(0)])).matrix()[:, 0]
    expected = (column.conj() @ Y(0).matrix() @ column).real
    assert_close(qml.QNode(circuit, device(backend_name, 14))(), expected, 2e-13)


def test_a_function_that_fails_is_named(backend_name):
    tape = qml.tape.QuantumScript([pulse(hamiltonian=driven(lambda p, t: np.nan))], [qml.state()])
    with pytest.raises(InputError, match="term 1 must be one finite real number"):
        qml.execute([tape], device(backend_name))


def jax_hamiltonians(jnp):
    def cosine(p, t):
        return p * jnp.cos(t)

    steps, window = qml.pulse.pwc((0, 0.4)), qml.pulse.rect(jnp.polyval, [(0.1, 0.3)])
    lowering = (X(A) + 1j * Y(A)) / 2
    return {
        "shapes": lambda: (steps * X(A) + window * Y(B) + Z(A) @ Z(B), [[1.0, -2, 3], [2.0, 1]]),
        "transmon": lambda: (
            qml.pulse.transmon_interaction([0.5, 0.6], [(3, 0)], 0.05, [3, 0])
            + qml.pulse.transmon_drive(cosine, 0.3, qml.pulse.constant, [0]),
            [0.2, 0.55],
        ),
        "Rydberg": lambda: (
            qml.pulse.rydberg_interaction([[0, 0], [0, 12]], [A, B])
            + qml.pulse.rydberg_drive(cosine, cosine, cosine, [A, B]),
            [0.2, 0.3, 0.1],
        ),
        "narrow matrix": lambda: (cosine * qml.Hermitian(hermitian(2), [C, A]) + Z(A), [0.7]),
        "wide matrix": lambda: (cosine * qml.Hermitian(hermitian(4), WIRES[:4]) + Z(A), [0.7]),
        "decay": lambda: (cosine * lowering + Z(A), [0.7]),
        "complex function": lambda: (qml.dot([lambda p, t: 1j * p * t, 1], [X(A), Z(A)]), [0.7]),
    }


@pytest.mark.filterwarnings("ignore:.*unitary")
@pytest.mark.parametrize(
    "name",
    ["shapes", "transmon", "Rydberg", "narrow matrix", "wide matrix", "decay", "complex function"],
)
def test_pennylanes_hamiltonians_match_default_qubit(backend_name, jax, name):
    hamiltonian, params = jax_hamiltonians(jax.numpy)[name]()
    op = qml.evolve(hamiltonian)(params, 0.5, dense=True, atol=1e-12, rtol=1e-12)
    tape = qml.tape.QuantumScript([dense_state(), op], [qml.state()])
    with mock.patch.object(ParametrizedEvolution, "matrix", side_effect=op.matrix) as matrix:
        found = qml.execute([tape], device(backend_name))
    assert matrix.called == (name in ("wide matrix", "decay", "complex function"))
    assert_close(found, qml.execute([tape], oracle()), 1e-8)


def rotated(evolve, angle, amplitude=0.8, **options):
    qml.RY(angle, A)
    evolve((amplitude, -0.5), **options)
    qml.RX(angle, C)
    return qml.expval(Y(A) @ Z(C))


def slope(function, x):
    return (function(x + 1e-4) - function(x - 1e-4)) / 2e-4


@pytest.mark.parametrize("method", ["adjoint", "parameter-shift"])
def test_other_gates_have_gradients(backend_name, no_matrix, method):
    qnode = qml.QNode(partial(rotated, pulse), device(backend_name), diff_method=method)
    expected = slope(qml.QNode(partial(rotated, exact), oracle()), 0.4)
    assert_close(qml.grad(qnode)(qml.numpy.array(0.4)), expected, 1e-7)


def test_jit_takes_traced_parameters_and_differentiates_other_gates(backend_name, jax, no_matrix):
    times = jax.numpy.array([0.1, 0.5])
    qnode = qml.QNode(
        partial(rotated, qml.evolve(driven(traced_wave)), t=times), device(backend_name)
    )
    expected = qml.QNode(partial(rotated, exact), oracle())
    jitted = jax.jit(jax.value_and_grad(qnode))
    for amplitude in (0.8, 0.3):
        at = partial(expected, amplitude=amplitude)
        assert_close(jitted(0.4, amplitude), (at(0.4), slope(at, 0.4)), 1e-7)
    assert_close(jax.grad(qnode)(0.4), slope(expected, 0.4), 1e-7)


@pytest.mark.parametrize("method", ["finite-diff", qml.gradients.pulse_odegen])
def test_a_pulses_parameters_have_gradients_by_other_methods(backend_name, jax, method):
    def circuit(evolve, amplitude):
        evolve([amplitude], 0.4)
        return qml.expval(Y(A))

    hamiltonian = qml.dot([0.7, ramp], [Z(A), X(A)])
    ours = partial(circuit, qml.evolve(hamiltonian))
    expected = qml.QNode(partial(circuit, partial(exact, hamiltonian=hamiltonian)), oracle())
    found = jax.jit(jax.grad(qml.QNode(ours, device(backend_name), diff_method=method)))(0.8)
    assert_close(found, slope(expected, 0.8), 1e-6)


@pytest.mark.parametrize("method", ["best", "parameter-shift"])
def test_shifts_of_a_pulses_parameters_are_refused(backend_name, jax, method):
    qnode = qml.QNode(partial(rotated, pulse, 0.4), device(backend_name), diff_method=method)
    with pytest.raises(DeviceError, match="Use diff_method='finite-diff'"):
        jax.grad(qnode)(0.8)


HIDDEN = {
    "times": lambda x: pulse(t=x),
    "constant coefficients": lambda x: pulse([1.0], 0.3, qml.dot([x, ramp], [Z(A), X(A)])),
    "values that its functions close over": lambda x: pulse(hamiltonian=driven(lambda p, t: x * t)),
}


@pytest.mark.parametrize("method", ["best", "finite-diff"])
@pytest.mark.parametrize("what", HIDDEN)
def test_a_derivative_that_pennylane_would_lose_is_refused(backend_name, jax, what, method):
    def circuit(x):
        qml.ctrl(qml.prod(HIDDEN[what](x), X(A)), B)
        return qml.expval(Y(A))

    qnode = qml.QNode(circuit, device(backend_name), diff_method=method)
    with pytest.raises(DeviceError, match=f"has traced {what}"):
        jax.jit(jax.grad(qnode))(0.4)
