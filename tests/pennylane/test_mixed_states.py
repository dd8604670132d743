"""`QubitDensityMatrix`, and channels that are exact to a few digits, against default.mixed."""

import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as pnp

import simulator


def random_matrix(qubits, rank, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(1 << qubits, rank, 2)) @ [1, 1j]
    return vectors @ vectors.conj().T / np.linalg.norm(vectors) ** 2


def both(function, wires, backend="cpu", diff_method="best", **options):
    ours = qml.device("simulator.qubit", wires=wires, backend=backend, seed=1, **options)
    theirs = qml.device("default.mixed", wires=wires)
    return qml.QNode(function, ours, diff_method=diff_method), qml.QNode(function, theirs)


def operations(angles, matrix, wires):
    qml.RY(angles[0], "a")
    qml.CRX(angles[1], ["a", "b"])
    qml.CNOT(["b", "c"])
    qml.Snapshot("before")
    qml.QubitDensityMatrix(matrix, wires)
    qml.Snapshot("after")
    qml.CRY(angles[2], ["b", "a"])
    qml.IsingXX(angles[3], ["c", "d"])


ANGLES = pnp.array([0.7, 1.9, -0.6, 0.4])
SETTINGS = [
    (random_matrix(1, 2), ["b"]),
    (random_matrix(2, 3), ["d", "b"]),
    (np.diag([0.1, 0, 0.6, 0.3]), ["c", "b"]),
    (random_matrix(4, 1), ["a", "b", "c", "d"]),
]


@pytest.mark.parametrize(("matrix", "wires"), SETTINGS)
def test_states_and_snapshots_are_those_of_default_mixed(backend_name, matrix, wires):
    def circuit():
        operations(ANGLES, matrix, wires)
        return qml.density_matrix([*"abcd"])

    found, expected = (qml.snapshots(own)() for own in both(circuit, [*"abcd"], backend_name))
    assert found.keys() == expected.keys()
    for key in found:
        np.testing.assert_allclose(found[key], expected[key], atol=1e-12)


@pytest.mark.parametrize(("matrix", "wires"), SETTINGS)
def test_shots_and_trajectories_follow_the_mixed_state(backend_name, matrix, wires):
    def circuit():
        operations(ANGLES, matrix, wires)
        return qml.probs([*"abcd"])

    ours, theirs = both(circuit, [*"abcd"], backend_name, trajectories=20_000)
    for found in ours(), qml.set_shots(ours, 20_000)():
        np.testing.assert_allclose(found, theirs(), atol=0.012)


@pytest.mark.parametrize("method", ["best", "parameter-shift"])
def test_the_other_parameters_have_gradients(method):
    def circuit(angles):
        operations(angles, *SETTINGS[1])
        return qml.expval(qml.Z("a") + qml.Y("c") @ qml.X("d"))

    found, expected = (qml.grad(own)(ANGLES) for own in both(circuit, [*"abcd"], "cpu", method))
    np.testing.assert_allclose(found, expected, atol=1e-10)


def test_a_gradient_by_the_matrix_is_refused():
    def circuit(share):
        qml.QubitDensityMatrix(share * np.diag([1, 0]) + (1 - share) * np.diag([0, 1]), 0)
        return qml.expval(qml.Z(0))

    for method in "best", "adjoint":
        with pytest.raises(Exception, match=r"[Cc]annot differentiate|does not support"):
            qml.grad(both(circuit, 1, "cpu", method)[0])(pnp.array(0.3))


def test_it_replaces_a_prepared_state_and_a_measured_one_under_a_condition():
    matrix = random_matrix(1, 2)

    def circuit():
        qml.StatePrep(np.array([0, 0.6, 0, 0.8]), [0, 1])
        qml.cond(qml.measure(0), qml.QubitDensityMatrix)(matrix, 1)
        return qml.density_matrix(1)

    np.testing.assert_allclose(both(circuit, 2)[0](), 0.64 * matrix + np.diag([0, 0.36]))


def test_the_first_wire_is_the_highest_bit_of_a_wide_matrix():
    matrix, wires = random_matrix(8, 3), [*range(8)][::-1]

    def circuit():
        qml.QubitDensityMatrix(matrix, wires)
        return qml.density_matrix(wires)

    np.testing.assert_allclose(both(circuit, 8)[0](), matrix, atol=1e-14)


def test_trajectories_of_a_wide_matrix_follow_it_in_each_row(backend_name):
    def circuit(angle):
        qml.RY(angle, 7)
        qml.CNOT([7, 0])
        qml.QubitDensityMatrix(random_matrix(7, 3), range(7))
        qml.CRX(angle, [7, 1])
        qml.BitFlip(0.2, 2)
        return qml.probs([1, 2, 5, 7])

    ours, theirs = both(circuit, 8, backend_name, trajectories=50_000)
    expected = [theirs(0.5), theirs(2.0)]
    np.testing.assert_allclose(ours(np.array([0.5, 2.0])), expected, atol=0.005)


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (np.eye(2), "has the trace 1, but this one has 2"),
        ([[0.5, 0.1], [0.3, 0.5]], "Hermitian, but this one differs from its adjoint by 0.2"),
        ([[0.5, 0.7], [0.7, 0.5]], "no negative eigenvalue, but this one has -0.2"),
        (np.diag([1.5, -0.5]), "no negative eigenvalue"),
        (np.eye(4) / 4, r"of 1 qubit has the shape \(2, 2\), not \(4, 4\)"),
        (np.diag([np.nan, 1]), "must be finite"),
    ],
)
def test_a_matrix_that_is_no_density_matrix_is_refused(matrix, words):
    def circuit():
        qml.QubitDensityMatrix(np.array(matrix), "w")
        return qml.state()

    with pytest.raises(simulator.InputError, match=r"on the wires \['w'\]: .*" + words):
        both(circuit, ["w"])[0]()


@pytest.mark.filterwarnings("ignore:.*is not unitary")
@pytest.mark.parametrize(("trajectories", "near"), [(None, 2e-5), (20_000, 0.02)])
def test_matrices_of_a_few_digits_are_taken_as_pennylane_takes_them(trajectories, near):
    def circuit():
        qml.QubitUnitary(0.70711 * np.array([[1, 1], [1, -1]]), 0)
        qml.QubitChannel([0.83666 * np.eye(2), 0.547723 * np.diag([1, -1])], 0)
        qml.QubitChannel([np.diag([1, 0.83666]), np.array([[0, 0.547723], [0, 0]])], 0)
        return qml.expval(qml.X(0)), qml.expval(qml.Z(0))

    ours, theirs = both(circuit, 1, trajectories=trajectories)
    np.testing.assert_allclose(ours(), theirs(), atol=near)
