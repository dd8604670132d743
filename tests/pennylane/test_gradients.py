"""The adjoint method against backpropagation through default.qubit, with autograd."""

from unittest import mock

import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
from pennylane.exceptions import DeviceError, QuantumFunctionError

from simulator.pennylane import execution
from tests.support.pennylane_oracle import (
    OPERATIONS,
    WIRES,
    apply_at_random,
    assert_close,
    assert_same_gradient,
    dense_state,
    device,
    expected_gradient,
    hermitian,
    loss_of,
    oracle,
    random_circuit,
    unitary,
)

ANGLES = np.array([0.3, -1.1, 2.4, 0.8])


def has_angles(name):
    width, make = OPERATIONS[name]
    return make(np.zeros(3), WIRES[:width]) != make(np.ones(3), WIRES[:width])


def ansatz(x):
    dense_state()
    qml.RX(x[0], "b")
    qml.CRY(x[1], ["b", 1])
    qml.Rot(x[2], 0.5, x[0], 3)
    qml.IsingXX(x[3], [3, 0])


@pytest.mark.parametrize("name", list(filter(has_angles, OPERATIONS)))
def test_an_operation_is_differentiated_under_controls_and_adjoints(backend_name, name):
    def circuit(angles):
        rng = np.random.default_rng(list(name.encode()))
        dense_state()
        for step, modifiers in enumerate(("", "a", "cac")):
            apply_at_random(name, angles[step], rng, modifiers)
        return qml.expval(qml.Projector(unitary(len(WIRES))[0], WIRES))

    assert_same_gradient(backend_name, circuit, np.arange(1.0, 10).reshape(3, 3))


@pytest.mark.parametrize("seed", range(4))
def test_random_circuits_match_in_gradient(backend_name, seed):
    assert_same_gradient(backend_name, *random_circuit(seed))


def test_a_state_of_many_tiles_matches_in_gradient(backend_name):
    circuit, angles = random_circuit(8, depth=10)
    # The circuit's wires lie far apart, so that no one tile holds them all.
    wires = [label for place, wire in enumerate(WIRES) for label in (wire, 10 + place)] + [20]

    def spread(x):
        for first, second in zip(wires[1::2], wires[2::2], strict=True):
            qml.RY(x[0, 0], first)
            qml.CRX(x[0, 1], [first, second])
        return *circuit(x), qml.expval(qml.Hermitian(hermitian(4), wires[::4]))

    assert_same_gradient(backend_name, spread, angles, wires=wires)


def test_single_precision_gradients_are_close(backend_name):
    circuit, angles = random_circuit(5)
    qnode = qml.QNode(circuit, device(backend_name, c_dtype=np.complex64), diff_method="adjoint")
    found = qml.grad(loss_of(qnode))(qml.numpy.array(angles))
    assert_close(found, expected_gradient(circuit, angles), 1e-4)


def fixed_unitaries(x):
    qml.QubitUnitary(unitary(2), ["b", 1])
    qml.RX(x[0], "b")
    qml.QubitUnitary(unitary(5), WIRES[:5])
    qml.RY(0.4, 1)
    qml.CRY(x[1], [3, 1])
    qml.DiagonalQubitUnitary(np.exp(1j * np.arange(4)), [1, "b"])
    qml.RX(x[2], 1)
    return qml.expval(qml.Hermitian(hermitian(2), [1, "b"])), qml.expval(qml.Z(1))


def adjoint_rx(x):
    qml.adjoint(qml.RX(x[0], "b"))
    qml.adjoint(qml.adjoint(qml.RX(x[1], 1)))
    return qml.expval(qml.Y("b") + 2 * qml.Y(1))


def rot_and_inverse(x):
    qml.Rot(x[0], x[1], x[2], "b")
    qml.CNOT(["b", 1])
    qml.adjoint(qml.Rot(x[3], x[0], x[1], "b"))
    return qml.expval(qml.X("b") @ qml.Y(1))


def prepared_then_crx(x):
    dense_state([1, "b"])
    qml.CRX(x[0], ["b", 1])
    return qml.expval(qml.Y(1))


def basis_state_then_crx(x):
    qml.BasisState([1, 0], ["b", 1])
    qml.CRX(x[0], ["b", 1])
    return qml.expval(qml.Y(1))


def all_angles_zero(x):
    ansatz(x - ANGLES)
    return qml.probs(["b", 1])


def uccsd(x):
    singles, doubles = [WIRES[:5], WIRES[1:4]], [[WIRES[:2], WIRES[2:6]], [WIRES[:2], WIRES[4:]]]
    qml.UCCSD(x, WIRES, singles, doubles, np.array([1, 1, 0, 0, 0, 0, 0]))
    return qml.probs()


def trainable_embedding(x):
    qml.AmplitudeEmbedding(x, ["b", 1], normalize=True)
    qml.CRX(x[0], ["b", 1])
    return qml.probs([1])


def padded_uniform_embedding(x):
    qml.AmplitudeEmbedding(x[:3] - ANGLES[:3] + 1, [1, "b"], pad_with=0, normalize=True)
    qml.QubitUnitary(unitary(3), ["b", 0, 1])
    return qml.probs([1]), qml.expval(qml.Projector(unitary(4)[0], WIRES[:4]))


def complex_state_alone(x):
    qml.StatePrep(qml.math.exp(1j * x) * np.array([0.1, 0.7, 0.5, 0.5]), [1, "b"])
    return qml.expval(qml.Y(1) @ qml.X("b"))


def batch_of_states(x):
    qml.AmplitudeEmbedding(qml.math.stack([x, x**2, x + 1]), [1, "b"], normalize=True)
    qml.CRY(x[0], ["b", 1])
    return qml.expval(qml.X(1))


def trainable_diagonal(x):
    dense_state()
    qml.DiagonalQubitUnitary(qml.math.exp(1j * x), [1, "b"])
    return qml.expval(qml.X(1) + qml.Y("b"))


def trainable_coefficients(x):
    ansatz(x)
    return qml.expval(qml.Hamiltonian(x[:2] ** 2, [qml.X("b") @ qml.Z(1), qml.Y(3)]))


def wide_observables(x):
    ansatz(x)
    return (
        qml.expval(qml.Hermitian(hermitian(5), WIRES[:5]) @ qml.X(1) + qml.Z("b")),
        qml.expval(qml.Projector([1, 0, 1, 1], [1, "b", 0, 3])),
    )


def with_snapshot(x):
    qml.RX(x[0], "b")
    qml.Snapshot(measurement=qml.expval(2 * qml.X("b")))
    qml.RY(x[1], "b")
    return qml.expval(qml.Z("b"))


@pytest.mark.parametrize(
    "circuit",
    [
        *(fixed_unitaries, adjoint_rx, rot_and_inverse, prepared_then_crx, basis_state_then_crx),
        *(all_angles_zero, uccsd, trainable_embedding, trainable_coefficients, wide_observables),
        *(padded_uniform_embedding, complex_state_alone, batch_of_states, trainable_diagonal),
        with_snapshot,
    ],
)
def test_each_derivative_lands_on_its_own_parameter(backend_name, circuit):
    assert_same_gradient(backend_name, circuit, ANGLES)


def test_a_sparse_hamiltonian_has_the_gradient_of_its_matrix(backend_name):
    matrix = hermitian(len(WIRES)) * (abs(hermitian(len(WIRES), 1)) > 0.03)

    def measuring(observable):
        return lambda x: (ansatz(x), qml.expval(observable))[1]

    sparse = measuring(qml.SparseHamiltonian(scipy.sparse.csr_matrix(matrix), WIRES[::-1]))
    qnode = qml.QNode(sparse, device(backend_name), diff_method="adjoint")
    expected = expected_gradient(measuring(qml.Hermitian(matrix, WIRES[::-1])), ANGLES)
    assert_close(qml.grad(loss_of(qnode))(qml.numpy.array(ANGLES)), expected)


@pytest.mark.parametrize("measurements", [1, 2])
@pytest.mark.parametrize("trainable", [[2], [1, 3, 6]])
def test_jacobian_jvp_and_vjp_agree_with_parameter_shifts(backend_name, measurements, trainable):
    readouts = [qml.probs([1, "b"]), qml.expval(qml.Y(3) @ qml.Z("b"))][:measurements]
    operations = qml.tape.make_qscript(ansatz)(ANGLES).operations
    tape = qml.tape.QuantumScript(operations, readouts, trainable_params=trainable)
    shifted, combine = qml.gradients.param_shift(tape)
    expected = combine(oracle().execute(oracle().preprocess_transforms()(shifted)[0]))
    columns = [
        np.reshape(j, (len(trainable), -1)) for j in (expected if readouts[1:] else [expected])
    ]
    dev, jacobian = device(backend_name), np.hstack(columns)
    assert_close(dev.compute_derivatives(tape), expected)

    tangent = np.arange(1.0, len(trainable) + 1)
    assert_close(np.hstack(dev.compute_jvp(tape, tuple(tangent))), tangent @ jacobian)
    cotangent = np.cos(np.arange(jacobian.shape[1]))
    nested = (cotangent[:4], cotangent[4]) if readouts[1:] else cotangent
    assert_close(np.array(dev.compute_vjp(tape, nested)), jacobian @ cotangent)


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("trainable_rows", [False, True])
def test_a_broadcast_is_differentiated_row_by_row(backend_name, rows, trainable_rows):
    data = np.linspace(0.2, 2, 2 * rows).reshape(rows, 2)

    def circuit(x, features):
        qml.AngleEmbedding(features if trainable_rows else data, ["b", 1], "Y")
        qml.CRX(x[0], ["b", 1])
        qml.Rot(x[1], x[2], x[3], 1)
        return qml.expval(qml.Z(1))

    assert_same_gradient(backend_name, circuit, ANGLES, data)


@pytest.mark.parametrize(
    "measure",
    [lambda: qml.var(qml.X("b") @ qml.Z(1)), lambda: qml.probs(op=qml.X("b") @ qml.Y(1))],
    ids=["variance", "rotated_probs"],
)
def test_what_the_adjoint_cannot_do_falls_back_or_is_refused(backend_name, measure):
    def circuit(x):
        ansatz(x)
        return measure()

    assert_same_gradient(backend_name, circuit, ANGLES, diff_method="best")
    with pytest.raises(QuantumFunctionError, match="does not support adjoint"):
        assert_same_gradient(backend_name, circuit, ANGLES)


def test_second_derivatives_fall_back_on_parameter_shifts(backend_name):
    @qml.qnode(device(backend_name), max_diff=2)
    def circuit(x):
        qml.RX(x, "b")
        return qml.expval(qml.Z("b"))

    assert_close(qml.grad(qml.grad(circuit))(qml.numpy.array(0.4)), -np.cos(0.4))


def test_gradients_with_shots_fall_back_on_parameter_shifts(backend_name):
    @qml.qnode(device(backend_name, seed=1), shots=10_000)
    def circuit(x):
        qml.RX(x, "b")
        return qml.expval(qml.Z("b"))

    assert_close(qml.grad(circuit)(qml.numpy.array(0.4)), -np.sin(0.4), 0.04)


@pytest.mark.parametrize(
    ("middle", "cause"),
    [
        (lambda x: qml.QubitUnitary(np.diag([1, 2]), "b"), "not unitary"),
        (lambda x: qml.measure(1, postselect=0), "mid-circuit"),
    ],
)
def test_a_circuit_that_cannot_be_undone_runs_but_has_no_gradient(backend_name, middle, cause):
    @qml.qnode(device(backend_name))
    def circuit(x):
        qml.RX(x, "b")
        middle(x)
        return qml.expval(qml.Y("b"))

    assert circuit(qml.numpy.array(0.4)) < 0
    with pytest.raises(DeviceError, match=cause):
        qml.grad(circuit)(qml.numpy.array(0.4))


@pytest.mark.parametrize("name", ["QubitUnitary", "Hermitian"])
def test_a_trainable_matrix_is_refused_by_name(backend_name, name):
    @qml.qnode(device(backend_name))
    def circuit(matrix):
        op = getattr(qml, name)(matrix, "b")
        return qml.expval(op if name == "Hermitian" else qml.Z("b"))

    assert circuit(qml.numpy.eye(2)) == 1
    with pytest.raises(DeviceError, match=f"{name} is trainable"):
        qml.grad(circuit)(qml.numpy.eye(2))


def test_gradients_taken_out_of_order_use_their_own_states(backend_name):
    def circuit(x):
        ansatz(x)
        return qml.expval(qml.Y(1))

    def loss(dev):
        qnode = qml.QNode(circuit, dev)
        return lambda x: qnode(x) * qnode(2 * x) + qnode(x) ** 2

    x = qml.numpy.array(ANGLES)
    assert_close(qml.grad(loss(device(backend_name)))(x), qml.grad(loss(oracle()))(x))


def test_a_gate_without_a_shift_rule_gets_a_step_that_suits_complex64(backend_name):
    class Turn(qml.operation.Operation):
        @staticmethod
        def compute_matrix(angle):
            return qml.RY.compute_matrix(angle)

    def circuit(x):
        Turn(x, 0)
        return qml.expval(qml.Z(0))

    dev, x = device(backend_name, c_dtype=np.complex64), qml.numpy.array(0.8)
    assert_close(
        qml.grad(qml.QNode(circuit, dev, diff_method="parameter-shift"))(x), -np.sin(x), 5e-4
    )


def test_a_step_that_the_user_names_is_kept(backend_name):
    def circuit(x):
        qml.RY(x, 0)
        return qml.expval(qml.Z(0))

    dev, step = device(backend_name, c_dtype=np.complex64), {"h": 0.5, "approx_order": 1}
    qnode = qml.QNode(circuit, dev, diff_method="finite-diff", gradient_kwargs=step)
    assert_close(qml.grad(qnode)(qml.numpy.array(1.0)), (np.cos(1.5) - np.cos(1)) / 0.5, 1e-5)


@pytest.mark.parametrize(("on_execution", "calls"), [("best", 1), (True, 1), (False, 2)])
def test_value_and_gradient_come_from_one_job(backend_name, on_execution, calls):
    def circuit(angles):
        ansatz(angles)
        return qml.expval(qml.X("b") @ qml.Z(3))

    angles = qml.numpy.array(ANGLES)
    ours = qml.grad(qml.QNode(circuit, device(backend_name), grad_on_execution=on_execution))
    theirs = qml.grad(qml.QNode(circuit, oracle()))
    with mock.patch.object(execution, "execute", wraps=execution.execute) as spy:
        assert_close(ours(angles), theirs(angles))
    assert_close(ours.forward, theirs.forward)
    assert spy.call_count == calls


@pytest.mark.parametrize("on_execution", ["best", True, False])
def test_a_tracker_counts_one_run_and_one_gradient(backend_name, on_execution):
    dev = device(backend_name)
    qnode = qml.QNode(
        lambda x: (ansatz(x), qml.expval(qml.Z(3)))[1], dev, grad_on_execution=on_execution
    )
    with qml.Tracker(dev) as tracker:
        qml.grad(qnode)(qml.numpy.array(ANGLES))
    keys = ["batches", "simulations", "executions", "derivative_batches", "derivatives"]
    assert [tracker.totals.get(key) for key in keys] == [1] * 5
    assert len(tracker.history["results"]) == 1


def test_a_call_that_is_not_differentiated_takes_no_gradient(backend_name):
    qnode = qml.QNode(lambda x: (ansatz(x), qml.expval(qml.Z(3)))[1], device(backend_name))
    with mock.patch.object(execution, "execute", wraps=execution.execute) as spy:
        qnode(qml.numpy.array(ANGLES))
    assert [job.gradient for job in spy.call_args.args[2]] == [None]


def test_a_constant_tape_may_run_beside_one_that_is_differentiated(backend_name):
    def total(angle, on):
        tapes = [
            qml.tape.QuantumScript([qml.RX(x, 0)], [qml.expval(qml.Z(0))]) for x in (angle, 1.0)
        ]
        return sum(qml.execute(tapes, on, diff_method="adjoint"))

    gradient = qml.grad(total, argnums=0)
    assert_close(gradient(qml.numpy.array(0.3), device(backend_name)), -np.sin(0.3))
    assert_close(gradient.forward, np.cos(0.3) + np.cos(1))
