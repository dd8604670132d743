"""Small tapes with different gates, which run as the rows of one job."""

from itertools import pairwise

import numpy as np
import pennylane as qml
import pytest

from tests.support.job_rows import job_rows
from tests.support.pennylane_oracle import OPERATIONS, WIRES, assert_close, device, oracle


def tapes_around(make, width):
    """Tapes with a prefix each of one circuit, of which every other has one more operation."""
    angles = np.random.default_rng(0).normal(size=(len(WIRES), 3))
    start = [qml.Rot(*own, wire) for own, wire in zip(angles, WIRES, strict=True)]
    rest = [qml.CRX(0.7, pair) for pair in pairwise(WIRES)]
    rest += map(qml.H, WIRES)
    measurements = [qml.probs(WIRES[:4]), qml.expval(qml.Y("b") @ qml.X(3))]
    extras = [[make(angles[n % 7], WIRES[:width])] * (n % 2) for n in range(len(rest))]
    return [
        qml.tape.QuantumScript([*start, *extra, *rest[:n]], measurements)
        for n, extra in enumerate(extras)
    ]


@pytest.mark.slow
def test_every_operation_gives_its_own_results_among_other_tapes(backend_name):
    for width, make in OPERATIONS.values():
        tapes = tapes_around(make, width)
        assert_close(qml.execute(tapes, device(backend_name)), qml.execute(tapes, oracle()))


@pytest.mark.parametrize("wires", [WIRES, None])
def test_only_tapes_with_the_same_measurements_are_merged(backend_name, wires):
    tapes = tapes_around(lambda x, w: qml.ctrl(qml.adjoint(qml.T(w[0])), w[1], [0]), 2)
    tapes[3] = tapes[3].copy(measurements=[qml.probs(WIRES[1:5]), tapes[3].measurements[1]])
    with job_rows() as rows:
        assert_close(qml.execute(tapes, device(backend_name, wires)), qml.execute(tapes, oracle()))
    assert rows == [len(tapes) - 1, 1]


def test_wide_tapes_are_not_merged():
    measured = [qml.expval(qml.Z(0))]
    tapes = [qml.tape.QuantumScript(map(qml.H, range(n)), measured) for n in range(10, 24)]
    with job_rows() as rows:
        assert_close(qml.execute(tapes, device("cpu", 24)), (0.0,) * len(tapes))
    assert rows == [1] * len(tapes)


def test_merged_tapes_keep_their_phases_and_their_prepared_states(backend_name):
    for width, make in OPERATIONS.values():
        tapes = [
            qml.tape.QuantumScript(
                [qml.StatePrep(np.exp(1j * n * np.arange(4)) / 2, WIRES[1:3]), *tape.operations],
                [qml.state()],
            )
            for n, tape in enumerate(tapes_around(make, width))
        ]
        assert_close(qml.execute(tapes, device(backend_name)), qml.execute(tapes, oracle()))


def test_gradients_of_separate_tapes_come_from_one_job(backend_name):
    def tape(x):
        gates = [qml.RX(x, WIRES[0]), qml.CRY(2 * x, WIRES[:2])]
        return qml.tape.QuantumScript(gates, [qml.expval(qml.Z(WIRES[1]))])

    tapes = [*map(tape, (0.1, 0.7, 1.9))]
    with job_rows() as rows:
        found = device(backend_name).compute_derivatives(tapes)
    assert rows == [3]
    shifted, combine = qml.gradients.param_shift(tapes)
    assert_close(found, combine(qml.execute(shifted, oracle())))


def test_a_broadcast_with_feed_forward_is_one_job(backend_name):
    def circuit(x):
        qml.RX(x, WIRES[0])
        qml.cond(qml.measure(WIRES[0]), qml.RY)(2 * x, WIRES[1])
        return qml.expval(qml.Z(WIRES[1]))

    angles = np.linspace(0.1, 3, 9)
    with job_rows() as rows:
        found = qml.QNode(circuit, device(backend_name))(angles)
    assert rows == [9]
    assert_close(found, np.cos(angles / 2) ** 2 + np.sin(angles / 2) ** 2 * np.cos(2 * angles))


def test_a_metric_tensor_matches(backend_name):
    def circuit(weights):
        qml.StronglyEntanglingLayers(weights, WIRES[:2])
        return qml.expval(qml.Z("b"))

    weights = qml.numpy.array(np.random.default_rng(0).normal(size=(1, 2, 3)))
    found, expected = (
        qml.metric_tensor(qml.QNode(circuit, dev), aux_wire="aux")(weights)
        for dev in (device(backend_name), oracle())
    )
    assert_close(found, expected)
