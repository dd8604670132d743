"""Calls that differ between two ranks, calls from threads, and calls from forked workers."""

import functools
import multiprocessing
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pennylane as qml
import pytest
from mpi4py import MPI

import simulator
from tests.support.rank_checks import shared_folder

world = MPI.COMM_WORLD
rank = world.rank
TURN = simulator.loads("input float t; qubit[6] q; reset q; h q; ry(t) q;")
RING = "for int l in [0:2] { ry(t) q; for int i in [0:11] cx q[i], q[(i + l + 1) % 12]; }"
LAYERS = simulator.loads(f"input float t; qubit[12] q; {RING}")


def run_on(backend, circuit, **options):
    circuit = simulator.loads(circuit) if isinstance(circuit, str) else circuit
    return simulator.run(circuit, backend=backend, **options)


def check_differences_are_raised_on_every_rank(backend):
    run = functools.partial(run_on, backend)

    def estimate(observables, inputs, **options):
        return simulator.estimate(TURN, observables, inputs=inputs, backend=backend, **options)

    one, other = (run(TURN, inputs={"t": t}).state for t in (0, 1))
    with shared_folder() as folder:
        np.save(f"{folder}/{rank}.npy", np.eye(64)[rank])
        branching = "qubit[6] q; bit c; h q; c = measure q[0]; if (c) "
        for call in [
            lambda: run(TURN, inputs={"t": 0.3 + rank}),
            lambda: run(f"qubit[6] q; bit c; x q[0]; c = measure q[{rank}];"),
            lambda: run(branching + f"rx({rank}) q[1];"),
            lambda: run("qubit[6] q;", initial_state=np.ones(64) / 8 * (1 - 2 * rank)),
            lambda: run("qubit[6] q;", initial_state=f"{folder}/{rank}.npy"),
            lambda: run("qubit[6] q;", initial_state=[one, other][rank]),
            lambda: run("qubit[6] q;", precision=["single", "double"][rank]),
            lambda: estimate(f"Z{rank}", {"t": 0}),
            lambda: estimate("Z0", [{"t": 0}] * (2 + rank)),
            lambda: estimate("Z0", {"t": 0}, gradient=bool(rank)),
            lambda: estimate("Z0", {"t": 0}) if rank else run(TURN, inputs={"t": 0}),
            lambda: one.expval(f"{rank} * Z0"),
            lambda: one.probabilities([rank]),
            lambda: one.amplitudes([0]) if rank else one.gather(),
            lambda: [one, other][rank].gather(),
        ]:
            with pytest.raises(simulator.InputError, match="ranks 0 and 1 were given different"):
                call()
    with pytest.raises(simulator.InputError, match="acts on qubit 9"):
        estimate(f"Z{9 * rank}", {"t": 0})


def check_threads_get_what_they_would_in_turn(backend):
    def job(number, comm):
        # The ranks' threads arrive in opposite orders.
        time.sleep(0.02 * (number if rank else 3 - number))
        options = {"inputs": {"t": 0.3 + number}, "shots": 0, "comm": comm}
        return [run_on(backend, LAYERS, **options).state.gather() for _ in range(3)]

    in_turn = [job(number, None) for number in range(4)]
    for comms in ([None] * 4, [world.Dup() for _ in range(4)], [MPI.COMM_SELF] * 4):
        with ThreadPoolExecutor(4) as pool:
            assert np.allclose(list(pool.map(job, range(4), comms)), in_turn)


def turn(angle):
    qml.RX(angle, 0)
    return qml.expval(qml.Z(0))


def check_used_devices_pickle(backend):
    for comm in (None, world.Dup(), MPI.COMM_SELF):
        device = qml.device("simulator.qubit", wires=6, backend=backend, comm=comm)
        qml.grad(qml.QNode(turn, device))(qml.numpy.array(0.1))
        assert np.isclose(qml.QNode(turn, pickle.loads(pickle.dumps(device)))(0.4), np.cos(0.4))


def in_worker(angle, where):
    return simulator.estimate(TURN, "Z0", inputs={"t": angle}, backend=where).values


def check_forked_workers_run_alone(backend):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.isclose(pool.apply_async(in_worker, (rank, "auto")).get(60), -np.sin(rank))
        if backend != "cpu":
            with pytest.raises(simulator.MachineError, match="forked after CUDA"):
                pool.apply_async(in_worker, (rank, backend)).get(60)
    assert np.isclose(in_worker(1, backend), -np.sin(1))
