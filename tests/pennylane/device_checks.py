"""What only shows on several ranks. test_launches.py runs these on four."""

import functools

import numpy as np
import pennylane as qml
import pytest
from mpi4py import MPI
from pennylane.exceptions import DeviceError

from tests.support.pennylane_oracle import (
    WIRES,
    assert_close,
    assert_same_values,
    dense_state,
    device,
)

COMM = MPI.COMM_WORLD


def rotation(angle=0.5, wire="b", measure=qml.Z):
    qml.RX(angle, wire)
    return qml.expval(measure("b"))


def check_the_state_is_split_and_amplitudes_cross_ranks(backend_name):
    dev = device(backend_name)

    @qml.qnode(dev)
    def circuit():
        dense_state()
        qml.H(WIRES[0])
        return qml.probs(WIRES[0])

    with qml.Tracker(dev) as tracker:
        circuit()
    assert tracker.totals["exchanges"] == 1
    assert 0 < tracker.totals["bytes_sent"] < 16 * 2 ** len(WIRES) / COMM.size


def check_fewer_wires_than_ranks_work(backend_name):
    def circuit(wires):
        dense_state(range(wires))
        qml.QFT(range(wires))
        return qml.state(), qml.probs(), qml.expval(qml.Y(0))

    for wires in (1, 2, 5):
        assert_same_values(backend_name, functools.partial(circuit, wires), wires=wires)


def check_unseeded_shots_and_outcomes_agree_on_all_ranks(backend_name):
    np.random.seed(COMM.rank)

    @qml.qnode(device(backend_name), shots=30)
    def circuit():
        dense_state()
        outcome = qml.measure("b", reset=True)
        return qml.sample(outcome), qml.sample(), qml.classical_shadow(["b", 1])

    own = circuit()
    assert_close(COMM.allgather(own), [own] * COMM.size, 0)


def check_ranks_with_different_circuits_are_told_so(backend_name):
    qnode = qml.QNode(rotation, device(backend_name))
    for odd in ({"angle": 0.6}, {"wire": 1}, {"measure": qml.Y}):
        with pytest.raises(DeviceError, match="ranks 0 and 2 were handed different circuits"):
            qnode(**(odd if COMM.rank == 2 else {}))
        assert_close(qnode(), np.cos(0.5))


def check_ranks_with_different_losses_are_told_so(backend_name):
    qnode = qml.QNode(rotation, device(backend_name), device_vjp=True)
    with pytest.raises(DeviceError, match="different circuits or parameters"):
        qml.grad(lambda x: (1 + COMM.rank) * qnode(x))(qml.numpy.array(0.5))


def check_without_mpi_each_rank_runs_its_own_circuits(backend_name):
    for step in range(COMM.rank):
        qnode = qml.QNode(rotation, device(backend_name, mpi=False))
        assert_close(qnode(COMM.rank + step / 2), np.cos(COMM.rank + step / 2))


def check_each_communicator_runs_its_own_circuits(backend_name):
    half = COMM.rank % 2
    qnode = qml.QNode(rotation, device(backend_name, comm=COMM.Split(half)))
    assert_close(qml.grad(qnode)(qml.numpy.array(1.0 + half)), -np.sin(1 + half))
