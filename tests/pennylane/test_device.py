"""The device's arguments, and what it keeps and frees in a training loop."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pennylane as qml
import psutil
import pytest
from autograd import make_vjp

import simulator
from simulator.engine.machine.machine import Machine
from simulator.engine.plans import planning
from tests.support.pennylane_oracle import WIRES, assert_close, device, loss_of, oracle, unitary

SHAPE = qml.StronglyEntanglingLayers.shape(2, len(WIRES))


def weights_for(seed):
    return qml.numpy.array(np.random.default_rng(seed).uniform(0, 6, SHAPE))


def layers(weights, features=(0.3, 0.6)):
    qml.AngleEmbedding(features, WIRES[:2])
    qml.StronglyEntanglingLayers(weights, WIRES)
    return qml.expval(qml.sum(*map(qml.Z, WIRES)))


def coin():
    qml.H(0)
    return qml.sample(wires=[0])


class Shards:
    """Counts the states that hold memory."""

    def __init__(self):
        self.alive = weakref.WeakValueDictionary()
        self.most = 0

    def add(self, shard):
        self.alive[id(shard)] = shard
        self.most = max(self.most, len(self.alive))
        return shard


@pytest.fixture
def shards(monkeypatch):
    counter, allocate = Shards(), Machine.allocate
    monkeypatch.setattr(Machine, "allocate", lambda *args: counter.add(allocate(*args)))
    return counter


def test_lightning_gpus_arguments_are_accepted(backend_name):
    tuning = {"batch_obs": True, "mpi": True, "mpi_buf_size": 64, "use_async": True}
    with pytest.warns(qml.exceptions.PennyLaneDeprecationWarning):
        dev = device(backend_name, 2, c_dtype=np.complex64, shots=5, seed=1, **tuning)
    assert (dev.name, dev.c_dtype) == ("simulator.qubit", np.complex64)
    assert qml.QNode(coin, dev)().shape == (5, 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"c_dtype": np.float64}, "c_dtype must be"),
        ({"backend": "gpu"}, "no back end 'gpu'"),
        ({"transport": "nvlink"}, "no transport 'nvlink'"),
        ({"comm": 0}, "intracommunicator"),
        ({"comm": 0, "mpi": False}, "cannot also take a comm"),
    ],
)
def test_a_bad_argument_is_named(options, cause):
    with pytest.raises(simulator.InputError, match=cause):
        qml.device("simulator.qubit", wires=2, **options)


@pytest.mark.parametrize("wires", [45, 63, 64, 65, 300])
def test_too_many_wires_are_refused_as_out_of_memory(backend_name, wires):
    @qml.qnode(device(backend_name, wires, representation="dense"))
    def qnode():
        for wire in range(wires):
            qml.Hadamard(wire)
        return qml.expval(qml.prod(*map(qml.X, range(wires))))

    with pytest.raises(simulator.OutOfMemoryError, match=f"{wires} qubits"):
        qnode()


def test_numpys_global_seed_repeats_an_unseeded_device(backend_name):
    def tosses():
        np.random.seed(3)
        return qml.QNode(coin, device(backend_name, 1), shots=64)()

    assert_close(tosses(), tosses(), 0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda dev: pickle.loads(pickle.dumps(dev))])
def test_a_copied_device_goes_on_from_the_same_seed(backend_name, clone):
    dev = device(backend_name, seed=1)
    qml.grad(qml.QNode(layers, dev))(weights_for(0))
    assert_close(*(qml.QNode(coin, twin, shots=64)() for twin in (clone(dev), dev)), 0)


def test_new_angles_reuse_the_plans_that_were_made_at_zero(backend_name, monkeypatch):
    made, plan = [], planning.Plan
    monkeypatch.setattr(planning, "Plan", lambda *args: made.append(args) or plan(*args))
    planning.forget_plans()
    gradient = qml.grad(loss_of(qml.QNode(layers, device(backend_name))))
    gradient(0 * weights_for(0))
    assert made
    made.clear()
    found = gradient(weights_for(1))
    assert not made
    assert_close(found, qml.grad(loss_of(qml.QNode(layers, oracle())))(weights_for(1)))


@pytest.mark.parametrize("argnums", [0, (0, 1)], ids=["weights", "weights_and_features"])
def test_a_batch_takes_no_more_passes_than_two_circuits(backend_name, argnums):
    dev, passes = device(backend_name), []
    for rows in (2, 64):
        with qml.Tracker(dev) as tracker:
            features = np.linspace(0, 3, 2 * rows).reshape(rows, 2)
            qml.grad(loss_of(qml.QNode(layers, dev)), argnums)(weights_for(0), features)
        passes.append(tracker.totals["passes"])
    assert passes[0] == passes[1]


def test_tapes_that_differ_only_in_angles_run_as_one_batch(backend_name, shards):
    tapes = [qml.tape.make_qscript(layers)(np.array(weights_for(seed))) for seed in range(5)]
    other = qml.tape.QuantumScript(tapes[0].operations, [qml.probs(1)])
    dev, reference = device(backend_name), oracle()
    with qml.Tracker(dev) as tracker:
        for batch in (tapes[:1], tapes):
            assert_close(qml.execute(batch, dev), qml.execute(batch, reference))
    assert len(set(tracker.history["passes"])) == 1
    mixed = [tapes[0], other, tapes[1]]
    assert_close(qml.execute(mixed, dev), qml.execute(mixed, reference))


def test_a_forward_call_computes_no_derivatives_and_keeps_no_state(backend_name, shards):
    dev = device(backend_name)
    with qml.Tracker(dev) as tracker:
        qml.QNode(layers, dev, diff_method="adjoint")(weights_for(0))
    assert not {"derivatives", "vjps"} & set(tracker.totals)
    assert (shards.most, len(shards.alive)) == (1, 0)


@pytest.mark.parametrize("method", ["compute_derivatives", "compute_vjp"])
def test_derivatives_hold_two_states_whatever_the_observables(backend_name, shards, method):
    projector = qml.Projector(unitary(4)[0], WIRES[:4])
    readouts = [*(qml.expval(qml.X(wire)) for wire in WIRES), qml.expval(projector)]
    operations = [qml.RY(0.1 * place, wire) for place, wire in enumerate(WIRES)]
    tape = qml.tape.QuantumScript(operations, readouts, trainable_params=range(len(WIRES)))
    cotangents = [(1.0,) * len(readouts)] if method == "compute_vjp" else []
    getattr(device(backend_name), method)(tape, *cotangents)
    assert (shards.most, len(shards.alive)) == (2, 0)


def resident_growth(step, count):
    """Bytes, over `count` steps, after enough others to fill every cache."""
    sizes = []
    for steps in (range(100), range(100, 100 + count)):
        for number in steps:
            step(number)
        gc.collect()
        sizes.append(psutil.Process().memory_info().rss)
    return sizes[1] - sizes[0]


@pytest.mark.slow
def test_memory_stays_level_over_thousands_of_steps(backend_name, shards):
    dev = device(backend_name, 8)

    def step(number):
        tape = qml.tape.QuantumScript([qml.CRX(number / 7, [0, 7])], [qml.expval(qml.Y(7))])
        dev.execute_and_compute_vjp(tape, 1.0)

    # A leak of one state in each step would be twice this.
    assert resident_growth(step, 2000) < 4 << 20
    assert shards.most == 2


def test_dropped_devices_free_their_states(backend_name, shards):
    def circuit(x):
        qml.RX(x, 0)
        return qml.expval(qml.Z(0))

    def step(number):
        # The device keeps the state for a backward pass that never comes.
        make_vjp(qml.QNode(circuit, device(backend_name, 12)))(number / 7)

    assert resident_growth(step, 200) < 4 << 20
    assert not shards.alive
