"""Small tapes with different gates, which run as the rows of one job."""

from itertools import pairwise

import numpy as np
import pennylane as qml
import pytest

from simulator.pennylane.merging import mergers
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
    assert [merger.members for merger in mergers(tapes)] == [[0, 1, 2, *range(4, len(tapes))]]
    assert_close(qml.execute(tapes, device(backend_name, wires)), qml.execute(tapes, oracle()))


def test_wide_tapes_are_not_merged():
    measured = [qml.expval(qml.Z(0))]
    tapes = [qml.tape.QuantumScript(map(qml.H, range(n)), measured) for n in range(10, 24)]
    assert not list(mergers(tapes))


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
