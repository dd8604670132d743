"""Operations that must not become dense matrices, and broadcasts over those that take none."""

import warnings

import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
from pennylane import X, Y, Z
from pennylane.exceptions import DeviceError

import simulator
from tests.support.pennylane_oracle import (
    assert_close,
    assert_same_values,
    dense_state,
    device,
    hermitian,
    oracle,
    unitary,
)

# A dense matrix on this many wires would take 16 TiB.
WIDE = 20
# Wide enough for the rules of wide operations, and narrow enough for default.qubit.
WIRES = list(range(7))


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def word(wires):
    return qml.prod(*((X, Y, Z)[wire % 3](wire) for wire in wires))


def mixer(wires):
    return qml.sum(*map(X, wires))


def ising(wires):
    return 0.7 * mixer(wires) + qml.sum(*((0.3 + w) * Z(w - 1) @ Z(w) for w in wires[1:]))


def monomial(images, phases=1.0):
    entries = np.broadcast_to(phases, len(images))
    return scipy.sparse.csr_matrix((entries, (images, np.arange(len(images)))))


def amplitudes(wires):
    vector = normal(1 << wires, 2) @ [1, 1j]
    return vector / np.linalg.norm(vector)


OPERATIONS = {
    "mixer": lambda: qml.evolve(mixer(WIRES), 0.3),
    "partly commuting": lambda: qml.evolve(mixer(WIRES) + 0.4 * Z(0) @ Z(1) + qml.I(0), 0.3),
    "sum of Hadamards": lambda: qml.evolve(qml.sum(*map(qml.H, WIRES)), 0.3),
    "projector": lambda: qml.evolve(qml.Projector([1, 0, 1, 1, 0, 0, 1], WIRES), 0.3),
    "sparse generator": lambda: qml.evolve(
        qml.SparseHamiltonian(monomial(range(128), normal(128)), WIRES), 0.3
    ),
    "sparse diagonal": lambda: qml.QubitUnitary(
        monomial(range(128), np.exp(1j * normal(128))), WIRES
    ),
    "sparse permutation": lambda: qml.QubitUnitary(
        monomial(np.argsort(normal(128)), np.exp(1j * normal(128))), WIRES[::-1]
    ),
    "root of a word": lambda: qml.pow(word(WIRES), 0.3),
    "long power": lambda: qml.pow(qml.TrotterProduct(X(0) + Z(0) @ Z(1), 0.3), 70),
    "block encoding": lambda: qml.BlockEncode(normal(3, 2) / 9, WIRES),
    "selected rotation": lambda: qml.SelectPauliRot(normal(64), WIRES[1:], 0, "X"),
    "Mottonen": lambda: qml.MottonenStatePreparation(amplitudes(7), WIRES),
    "sequence": lambda: qml.ControlledSequence(qml.U3(0.1, 0.2, 0.3, 0), WIRES[1:]),
    "multiplier": lambda: qml.Multiplier(3, WIRES[:3], None, WIRES[3:6]),
    "modular multiplier": lambda: qml.Multiplier(2, WIRES[:2], 3, WIRES[2:6]),
    "product": lambda: qml.OutMultiplier(WIRES[:2], WIRES[2:4], WIRES[4:]),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_decomposed_operation_matches_default_qubit(backend_name, name):
    def circuit():
        dense_state(WIRES)
        OPERATIONS[name]()
        return qml.state()

    assert_same_values(backend_name, circuit, wires=WIRES)


@pytest.mark.parametrize(
    "make", [lambda: qml.GroverOperator(WIRES), lambda: qml.FlipSign(5, WIRES)]
)
def test_the_root_of_a_reflection_turns_its_negative_part_by_i(backend_name, make):
    @qml.qnode(device(backend_name, WIRES))
    def circuit():
        dense_state(WIRES)
        qml.pow(make(), 0.5)
        return qml.state()

    start = dense_state(WIRES).data[0]
    reflected = qml.matrix(make(), WIRES) @ start
    assert_close(circuit(), (start + reflected) / 2 + 1j * (start - reflected) / 2)


def test_fable_matches_default_qubit(backend_name):
    def circuit():
        dense_state(range(9))
        qml.FABLE(normal(16, 16) / 9, range(9))
        return qml.state()

    assert_same_values(backend_name, circuit, wires=9)


def test_a_sparse_state_can_be_prepared_midway(backend_name):
    @qml.qnode(device(backend_name, 3))
    def circuit():
        X(0)
        qml.StatePrep(scipy.sparse.csr_matrix([[0, 0.6, 0, 0.8j]]), [1, 2])
        return qml.state()

    assert_close(circuit(), np.array([0, 0, 0, 0, 0, 0.6, 0, 0.8j]))


@pytest.mark.parametrize("name", ["mixer", "sparse diagonal", "sparse permutation", "Mottonen"])
def test_the_power_of_minus_one_undoes_an_operation(backend_name, name):
    @qml.qnode(device(backend_name, WIRES))
    def circuit():
        qml.RY(0.3, 2)
        OPERATIONS[name]()
        qml.pow(OPERATIONS[name](), -1)
        return qml.expval(Z(2))

    assert_close(circuit(), np.cos(0.3))


ALL = range(WIDE)
STATES = np.arange(2**WIDE)

# By name, an operation, and the expectation of Z on the last wire after it.
WIDE_OPERATIONS = {
    "mixer": (lambda: qml.evolve(mixer(ALL), 0.3), np.cos(0.6)),
    "word": (lambda: qml.exp(word(ALL), 0.3j), np.cos(0.6)),
    "root": (lambda: qml.pow(word(ALL), 0.3), np.cos(0.3 * np.pi)),
    "sparse flip": (lambda: qml.QubitUnitary(monomial(STATES[::-1]), ALL), -1),
    "permutation": (lambda: (X(0), qml.Permute(list(ALL)[::-1], ALL)), -1),
    "sequence": (
        lambda: (X(0), qml.ControlledSequence(qml.U3(1e-6, 0, 0, WIDE - 1), ALL[:-1])),
        np.cos(2**18 * 1e-6),
    ),
}


@pytest.mark.parametrize("name", WIDE_OPERATIONS)
def test_a_wide_operation_needs_no_matrix(backend_name, name):
    make, expected = WIDE_OPERATIONS[name]
    qnode = qml.QNode(lambda: (make(), qml.expval(Z(WIDE - 1)))[1], device(backend_name, WIDE))
    assert_close(qnode(), expected)


def test_modular_arithmetic_takes_one_step_for_each_bit(backend_name):
    @qml.qnode(device(backend_name, 13))
    def circuit():
        qml.BasisEmbedding(101, range(7))
        X(8)
        qml.ModExp(range(7), [7, 8], 2, 3, range(9, 13))
        return qml.probs([7, 8])

    assert_close(circuit(), np.eye(4)[pow(2, 101, 3)])
    assert len(qml.workflow.construct_tape(circuit, "device")().operations) < 5000


@pytest.mark.parametrize(
    "circuit",
    [
        lambda: (word(ALL) + Z(0), qml.expval(Z(0)))[1],
        lambda: qml.expval(qml.exp(word(ALL), 0.3)),
    ],
)
def test_a_matrix_that_cannot_fit_is_refused_beforehand(backend_name, circuit):
    with pytest.raises(simulator.OutOfMemoryError, match=r"on 20 wires .*needs .* GiB"):
        qml.QNode(circuit, device(backend_name, WIDE))()


NOT_UNITARY = {
    "matrix": lambda: qml.QubitUnitary(np.array([[1, 1], [0, 1]]), 0),
    "controlled": lambda: qml.ctrl(qml.QubitUnitary(2 * unitary(4), WIRES[:4]), 5),
    "diagonal": lambda: qml.QubitUnitary(monomial(range(128), normal(128)), WIRES),
    "sparse": lambda: qml.QubitUnitary(monomial(np.arange(128)[::-1], 2.0), WIRES),
    "imaginary time": lambda: qml.exp(word(WIRES) + 0.5 * qml.I(0), -0.3),
    "scaled": lambda: 2 * word(WIRES),
}


@pytest.mark.parametrize("name", NOT_UNITARY)
def test_a_matrix_that_is_not_unitary_is_applied_with_a_warning(backend_name, name):
    def circuit():
        dense_state(WIRES)
        NOT_UNITARY[name]()
        return qml.state()

    with pytest.warns(UserWarning, match="not unitary"):
        assert_same_values(backend_name, circuit, wires=WIRES)


def test_a_matrix_in_single_precision_gets_no_warning(backend_name):
    @qml.qnode(device(backend_name, WIRES))
    def circuit():
        qml.QubitUnitary(unitary(6).astype(np.complex64), WIRES[:6])
        return qml.expval(Z(6))

    with warnings.catch_warnings(action="error"):
        assert_close(circuit(), 1, 1e-6)


OF_TIME = {
    "exponential": lambda t: qml.exp(Z(0), 1j * t),
    "commuting sum": lambda t: qml.evolve(X(0) + 0.6 * X(1), t),
    "Ising model": lambda t: qml.evolve(ising(WIRES[:3]), t),
    "Hermitian": lambda t: qml.evolve(qml.Hermitian(hermitian(2), [1, 0]), t),
    "controlled": lambda t: qml.ctrl(qml.adjoint(qml.evolve(X(0) + 0.6 * X(1), t)), 2),
    "fermionic swap": lambda t: qml.FermionicSWAP(t, [0, 1]),
    "Trotter product": lambda t: qml.TrotterProduct(X(0) + Z(0) @ Z(1), t, n=2),
}
ONLY_BROADCAST = {
    "exponent": lambda t: qml.pow(X(0), t),
    "generator": lambda t: qml.evolve(t * X(0) + 0.6 * X(1), 0.4),
    "special unitary": lambda t: qml.SpecialUnitary(np.multiply.outer(t, [1, 2, 3]), 0),
    "conditional": lambda t: qml.cond(qml.measure(2), qml.exp)(Z(0), 1j * t),
}


def timed(name, dev, measure=qml.expval, **options):
    @qml.qnode(dev, **options)
    def circuit(time):
        dense_state(range(3))
        (OF_TIME | ONLY_BROADCAST)[name](time)
        return measure(X(0) + 0.5 * Y(0) @ Z(1) + Z(0))

    return circuit


def expected_slope(name, time, measure=qml.expval):
    reference = timed(name, oracle(4), measure, diff_method=None)
    return (reference(time + 1e-5) - reference(time - 1e-5)) / 2e-5


@pytest.mark.parametrize("measure", [qml.expval, qml.var])
@pytest.mark.parametrize("name", OF_TIME | ONLY_BROADCAST)
def test_a_broadcast_gives_what_its_rows_give(backend_name, name, measure):
    reference = timed(name, oracle(4), measure, diff_method=None)
    found = timed(name, device(backend_name, 4), measure)(np.array([0.1, 0.7]))
    assert_close(found, np.array([reference(0.1), reference(0.7)]))


@pytest.mark.parametrize("name", OF_TIME)
def test_an_evolution_is_differentiated_by_its_time(backend_name, name):
    circuit, times = timed(name, device(backend_name, 4)), qml.numpy.array([0.1, 0.7])
    expected = np.array([expected_slope(name, 0.1), expected_slope(name, 0.7)])
    assert_close(qml.grad(circuit)(times[0]), expected[0], 1e-7)
    assert_close(qml.grad(lambda t: circuit(t).sum())(times), expected, 1e-7)


def test_a_sound_shift_rule_differentiates_a_variance(backend_name):
    circuit = timed("commuting sum", device(backend_name, 4), qml.var)
    expected = expected_slope("commuting sum", 0.3, qml.var)
    assert_close(qml.grad(circuit)(qml.numpy.array(0.3)), expected, 1e-7)


@pytest.mark.parametrize("name", ["exponential", "controlled"])
def test_an_unsound_shift_rule_is_not_taken_in_silence(backend_name, name):
    dev, time = device(backend_name, 4), qml.numpy.array(0.3)
    with pytest.raises(DeviceError, match="cannot differentiate"):
        qml.grad(timed(name, dev, qml.var))(time)
    with pytest.warns(UserWarning, match="no sound shift rule"):
        qml.grad(timed(name, dev, diff_method="parameter-shift"))(time)


def test_a_jitted_broadcast_is_split_into_scalar_rows(backend_name, jax):
    circuit, times = timed("fermionic swap", device(backend_name, 4)), np.array([0.1, 0.7])
    assert_close(jax.jit(circuit)(times), circuit(times), 1e-5)
