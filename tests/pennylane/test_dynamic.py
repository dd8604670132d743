"""Mid-circuit measurements on the device, against deferred measurements on default.qubit."""

import numpy as np
import pennylane as qml
import pytest
from pennylane.exceptions import DeviceError

from tests.support.pennylane_oracle import (
    WIRES,
    apply_at_random,
    assert_close,
    dense_state,
    device,
    hermitian,
    loss_of,
    shuffled,
)

SHOTS = 40_000
SCATTER = 5 / SHOTS**0.5


def deferred(circuit):
    """The oracle takes an extra wire for each measurement, where the device has none to spare."""
    reference = qml.device("default.qubit", wires=[*WIRES, *range(4, 12)])
    return qml.QNode(circuit, reference, mcm_method="deferred")


def random_dynamic_circuit(seed, postselect):
    def circuit(x=0.7):
        rng, outcomes = np.random.default_rng(seed), []
        dense_state(seed=seed)
        for step in range(3):
            measured, first, second, *_ = shuffled(rng)
            qml.CRY(x, [first, measured])
            wanted = seed % 2 if postselect and step == 1 else None
            outcomes.append(qml.measure(measured, reset=step != seed % 3, postselect=wanted))
            qml.cond(outcomes[-1], qml.RX, qml.RY)(x, second)
            qml.cond(sum(outcomes) == 1, qml.IsingXY)(1.3, [measured, first])
            apply_at_random("Unitary3", None, rng, "")
        return (
            qml.expval(0.6 * qml.X(measured) @ qml.Z(first) + 0.4 * qml.Y(second)),
            qml.var(qml.Hermitian(hermitian(2) / 2, [first, second])),
            qml.probs([second, measured]),
            qml.expval(outcomes[0] - outcomes[2] / 2),
            qml.var(outcomes[2]),
            qml.probs(op=outcomes[::-1]),
        )

    return circuit


@pytest.mark.parametrize("postselect", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_random_dynamic_circuits_match_with_and_without_shots(backend_name, seed, postselect):
    circuit, dev = random_dynamic_circuit(seed, postselect), device(backend_name, seed=1)
    expected = deferred(circuit)()
    assert_close(qml.QNode(circuit, dev)(), expected)
    sampled = qml.QNode(circuit, dev, shots=SHOTS, postselect_mode="fill-shots")
    assert_close(sampled(), expected, SCATTER)


def teleport(angle=0.9):
    qml.RY(angle, "b")
    qml.H(3), qml.CNOT([3, 1])
    qml.CNOT(["b", 3]), qml.H("b")
    qml.cond(qml.measure(3), qml.X)(1)
    qml.cond(qml.measure("b"), qml.Z)(1)
    return qml.expval(qml.X(1))


@pytest.mark.parametrize(
    ("method", "shots"), [("tree-traversal", None), ("deferred", None), ("one-shot", SHOTS)]
)
def test_every_named_method_teleports(backend_name, method, shots):
    dev = device(backend_name, None if method == "deferred" else WIRES, seed=1)
    found = qml.QNode(teleport, dev, mcm_method=method, shots=shots)()
    assert_close(found, np.sin(0.9), SCATTER if shots else 1e-9)


def test_a_broadcast_branches_row_by_row(backend_name):
    angles = np.array([0.1, 0.9, 2.0])
    assert_close(qml.QNode(teleport, device(backend_name))(angles), np.sin(angles))


def test_the_cost_follows_the_paths_and_not_the_shots(backend_name):
    dev = device(backend_name, seed=1)
    with qml.Tracker(dev) as tracker:
        for shots in (200, 200_000):
            qml.QNode(teleport, dev, shots=shots)()
    few, many = tracker.history["passes"]
    assert many < 2 * few


def test_one_wire_can_be_measured_hundreds_of_times(backend_name):
    @qml.qnode(device(backend_name, 1, seed=1), shots=2)
    def circuit():
        for _ in range(200):
            qml.H(0)
            outcome = qml.measure(0)
        return qml.sample(outcome), qml.sample(wires=[0])

    last, final = circuit()
    assert last.tolist() == final[:, 0].tolist()


def test_each_shot_keeps_its_outcomes_with_its_final_sample(backend_name):
    @qml.qnode(device(backend_name, seed=1), shots=[200, 200])
    def circuit():
        qml.H("b"), qml.H(0)
        first, second = qml.measure("b", reset=True), qml.measure(0)
        qml.cond(first, qml.X)(1)
        return (
            qml.sample([first, second]),
            qml.sample(wires=[1, 0, "b"]),
            qml.counts(first + second),
        )

    for outcomes, finals, sums in circuit():
        assert_close(outcomes, finals[:, :2], 0)
        assert not finals[:, 2].any()
        assert sums == dict(zip(*np.unique(outcomes.sum(axis=1), return_counts=True), strict=True))
        assert np.count_nonzero(np.diff(outcomes[:, 0])) > 60, "the shots are not sorted by path"


def test_reduced_states_are_those_of_the_mixture(backend_name):
    def circuit():
        dense_state()
        qml.cond(qml.measure("b", reset=True), qml.RY)(1.0, 1)
        return qml.density_matrix([1, "b"]), qml.purity(WIRES[:6]), qml.vn_entropy(WIRES[1:])

    assert_close(qml.QNode(circuit, device(backend_name))(), deferred(circuit)())


def bell_pair(measure, postselect, angle=np.pi / 3):
    qml.RY(angle, 0)
    qml.CNOT([0, 1])
    qml.measure(0, postselect=postselect)
    return measure()


def test_the_state_is_given_for_one_path_and_refused_for_a_mixture(backend_name):
    qnode = qml.QNode(bell_pair, device(backend_name, 2))
    assert_close(qnode(qml.state, 1), np.array([0, 0, 0, 1]))
    with pytest.raises(DeviceError, match="mixture"):
        qnode(qml.state, None)


@pytest.mark.parametrize(
    ("mode", "fewest", "most"), [("hw-like", 180, 320), ("fill-shots", 1000, 1000)]
)
def test_postselection_drops_shots_or_replaces_them(backend_name, mode, fewest, most):
    qnode = qml.QNode(bell_pair, device(backend_name, 2, seed=1), shots=1000, postselect_mode=mode)
    samples = qnode(qml.sample, 1)
    assert fewest <= len(samples) <= most
    assert samples.all()


def test_an_impossible_postselection_gives_no_number(backend_name):
    def run(measure, **options):
        return qml.QNode(bell_pair, device(backend_name, 2), **options)(measure, 1, angle=0)

    assert np.isnan(run(qml.probs)).all()
    assert np.isnan(run(lambda: qml.expval(qml.Z(1)), shots=10))
    assert run(qml.sample, shots=10).shape == (0, 2)
    assert run(qml.counts, shots=10) == {}
    with pytest.raises(DeviceError, match="probability of zero"):
        run(qml.sample, shots=10, postselect_mode="fill-shots")


@pytest.mark.parametrize("diff_method", ["best", "adjoint"])
def test_gradients_pass_through_feed_forward(backend_name, diff_method):
    def circuit(x):
        qml.RY(x[0], "b")
        qml.cond(qml.measure("b"), qml.RX)(x[1], 1)
        qml.RY(x[2], 1)
        return qml.expval(qml.Z(1))

    x = qml.numpy.array([0.8, 1.3, -0.4])
    found = qml.grad(loss_of(qml.QNode(circuit, device(backend_name), diff_method=diff_method)))(x)
    assert_close(found, qml.grad(loss_of(deferred(circuit)))(x))


@pytest.mark.parametrize(
    ("c_dtype", "shots", "tolerance"),
    [(np.complex128, None, 1e-12), (np.complex64, None, 1e-5), (np.complex128, SHOTS, SCATTER)],
)
@pytest.mark.parametrize("measure", [qml.expval, qml.var])
def test_gates_under_a_condition_keep_their_shift_rules(
    backend_name, measure, c_dtype, shots, tolerance
):
    def circuit(x):
        qml.RY(x[0], "b")
        qml.RY(0.7, 0)
        outcome = qml.measure("b")
        qml.cond(outcome, qml.CRX, qml.IsingXX)(x[1], [0, 1])
        qml.cond(outcome == 0, qml.Rot)(0.2, x[2], x[1], 1)
        qml.cond(outcome, qml.BasicEntanglerLayers)(x[None, 2:], [1, 0])
        return measure(qml.Z(1)), qml.probs([0])

    x, dev = qml.numpy.array([1.8, 1.3, -0.4, 0.9]), device(backend_name, c_dtype=c_dtype, seed=1)
    found = qml.grad(loss_of(qml.QNode(circuit, dev, shots=shots)))(x)
    assert_close(found, qml.grad(loss_of(deferred(circuit)))(x), tolerance)


@pytest.mark.parametrize(("c_dtype", "tolerance"), [(np.complex128, 1e-6), (np.complex64, 5e-4)])
@pytest.mark.parametrize("diff_method", ["finite-diff", "spsa"])
def test_finite_differences_pass_through_postselection(
    backend_name, diff_method, c_dtype, tolerance
):
    def circuit(x):
        qml.RY(x, "b")
        qml.CRY(1.0, ["b", 1])
        qml.measure(1, postselect=0)
        return qml.expval(qml.Z("b"))

    x, dev = qml.numpy.array(0.8), device(backend_name, c_dtype=c_dtype)
    found = qml.grad(qml.QNode(circuit, dev, diff_method=diff_method))(x)
    assert_close(found, qml.grad(deferred(circuit))(x), tolerance)
