"""States that are kept in host memory give the results of oracles, on one rank and on several."""

import itertools
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pennylane as qml
import pytest
import scipy.linalg
import scipy.sparse
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, Statevector

import simulator
from mpitests import reference
from mpitests.states import assert_close, pauli_sum, random_words, some_qubits
from simulator.distributed.world import World
from simulator.engine.machine.limits import Limits
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.executor import PlanExecutor
from simulator.engine.representations.dense import entanglement, expectation
from simulator.engine.state import operators
from simulator.engine.state.rearranging import align
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather, scatter
from tests.support import gate_soup, noise_oracle
from tests.support.backends import spilling
from tests.support.ladders import Ladders
from tests.support.rank_checks import checks_in


def capped(backend, qubits, share=0.3, precision="double"):
    options = spilling(backend, qubits, share, 16 if precision == "double" else 8)
    limits = Limits.of(True, options["gpu_memory"])
    return Machine.open(World.of(), backend, precision).limited(limits)


def entangled(rng, qubits, gates=60):
    return noise_oracle.random_circuit(rng, qubits, gates)


def check_gates_from_blank_and_from_dense_states(backend):
    for seed, (qubits, share) in enumerate(
        [(11, 0.6), (12, 0.3), (13, 0.07), (11, 0.9), (14, 0.3)]
    ):
        soup = gate_soup.Soup(seed, qubits, 60, batch=3 * (seed == 3))
        machine = capped(backend, qubits, share, ("double", "single")[seed % 2])
        assert gate_soup.check_evolution(machine, soup).bytes_from_host


def check_adjoint_passes(backend):
    gate_soup.check_gradient(capped(backend, 11, 1.1), gate_soup.Soup(0, 11, 50, batch=2))


def check_operators_under_any_qubit_map(backend):
    rng, qubits = np.random.default_rng(0), 10
    machine, states = capped(backend, qubits, 1.1), reference.random_states(rng, qubits, 2)
    state = ShardedState(machine, qubits, batch=2)
    image = state.empty_like()
    assert state.host_bits

    def scrambled():
        scatter(state, states)
        align(state, state.qubit_map.moved_to(rng.permutation(qubits).tolist()))
        return state

    words, weights = random_words(rng, qubits, 6), rng.normal(size=10)
    found = expectation.term_values(scrambled(), pauli_sum(words))
    assert_close(machine, found, reference.word_values(states, words))
    operators.apply_paulis(scrambled(), image, pauli_sum(words, weights))
    summed = sum(
        w * reference.apply_word(states, word) for w, word in zip(weights, words, strict=True)
    )
    operators.add_scaled(scrambled(), image, [2, 3j])
    summed += states * [[2], [3j]]
    assert_close(machine, expectation.inner(scrambled(), image), np.vecdot(states, summed))
    assert_close(machine, gather(image), summed)
    for count in (1, 3, 8):
        listed = some_qubits(rng, qubits, count)
        found = entanglement.density_matrix(scrambled(), listed)
        assert_close(machine, found, reference.density_matrix(states, listed))
        matrix = scipy.sparse.random(1 << count, 1 << count, 0.6**count, random_state=count)
        operators.apply_sparse(scrambled(), image, matrix, listed)
        assert_close(machine, gather(image), reference.apply(states, matrix.toarray(), listed))


def check_every_reader_of_a_final_state(backend):
    rng, qubits = np.random.default_rng(1), 11
    circuit = entangled(rng, qubits)
    expected = Statevector(circuit)
    result = simulator.run(
        circuit.measure_all(False), shots=40_000, seed=1, **spilling(backend, qubits)
    )
    with result.state as state:
        assert 0 < result.stats.host_bytes <= result.stats.shard_bytes
        assert noise_oracle.fits(result.counts, expected.probabilities())
        indices = rng.integers(1 << qubits, size=9)
        np.testing.assert_allclose(state.amplitudes(indices), expected.data[indices], atol=1e-13)
        listed = [10, 2, 7, 0]
        np.testing.assert_allclose(state.probabilities(listed), expected.probabilities(listed))
        operator = SparsePauliOp(random_words(rng, qubits, 8), rng.normal(size=12))
        assert state.expval(operator) == pytest.approx(expected.expectation_value(operator).real)
        np.testing.assert_allclose(state.gather(), expected.data, atol=1e-13)


def check_state_files_and_initial_states(backend):
    rng, qubits, world = np.random.default_rng(2), 12, World.of()
    narrow = QuantumCircuit(qubits).compose(entangled(rng, 10), [0, 1, 2, 4, 5, 6, 7, 8, 10, 11])
    wide, options = entangled(rng, qubits), spilling(backend, 10, 0.7)
    middle = Statevector(narrow)
    with tempfile.TemporaryDirectory() as folder:
        path = world.broadcast(Path(folder) / "state.npy")
        spilled = simulator.run(narrow, shots=0, **options).state
        spilled.save(path)
        np.testing.assert_allclose(np.load(path), middle.data, atol=1e-13)
        whole = simulator.run(narrow, shots=0, backend=backend).state
        roomier = spilling(backend, qubits)
        for start, own in [
            (path, roomier),
            (middle.data, roomier),
            (whole, roomier),
            (spilled, {}),
        ]:
            circuit = narrow if start is spilled else wide
            with simulator.run(circuit, shots=0, initial_state=start, **own) as result:
                assert result.stats.host_bytes
                np.testing.assert_allclose(result.state, middle.evolve(circuit).data, atol=1e-13)
        world.barrier()
    for own in (roomier, {"gpu_memory": "1GiB"}):
        with simulator.run(wide, shots=0, initial_state=spilled, **own) as result:
            np.testing.assert_allclose(result.state, middle.evolve(wide).data, atol=1e-13)
    with simulator.run(narrow, shots=0, initial_state=spilled, consume=True) as result:
        np.testing.assert_allclose(result.state, middle.evolve(narrow).data, atol=1e-13)


def check_measurements_in_mid_circuit(backend):
    rng, qubits = np.random.default_rng(3), 10
    before, after = entangled(rng, qubits), entangled(rng, qubits, 20)
    circuit = QuantumCircuit(qubits, 1).compose(before)
    circuit.measure(9, 0)
    circuit.reset(0)
    with circuit.if_test((0, 1)):
        circuit.compose(after, inplace=True)
    operator, expected = SparsePauliOp(["ZXIZYIXZZZ", "ZZZZZZZZZZ"]), 0
    index, start = np.arange(1 << qubits), Statevector(before).data
    for outcome, lost in itertools.product((0, 1), repeat=2):
        kept = start[index ^ lost] * (index & 1 == 0) * (index >> 9 == outcome)
        path = Statevector(kept).evolve(after) if outcome else Statevector(kept)
        expected += path.expectation_value(operator).real
    found = simulator.estimate(circuit, operator, **spilling(backend, qubits, 0.6))
    assert found.stats.host_bytes and found.stats.paths > 1
    assert found.values == pytest.approx(expected, abs=1e-12)


def check_noise_in_a_density_matrix_and_in_trajectories(backend):
    rng = np.random.default_rng(4)
    circuit, model = entangled(rng, 5, 20), noise_oracle.random_model(rng, 5)
    operator = SparsePauliOp(["ZXYZX", "ZZZZZ"])
    found = simulator.estimate(circuit, operator, noise=model, **spilling(backend, 10, 0.6))
    expected = noise_oracle.aer_density(circuit, model).expectation_value(operator).real
    assert found.stats.host_bytes and found.values == pytest.approx(expected, abs=1e-12)

    # Complete damping takes the path of any Kraus channel, and leaves one state whatever is drawn.
    circuit, model = entangled(rng, 9), noise_oracle.noise.NoiseModel()
    model.add_quantum_error(noise_oracle.noise.amplitude_damping_error(1), "x", [9])
    model.add_quantum_error(noise_oracle.noise.pauli_error([("Y", 1)]), "x", [3])
    noisy = QuantumCircuit(10).compose(circuit)
    plain = noisy.copy()
    noisy.ry(1, 9)
    noisy.x([9, 3])
    plain.z(3)
    more, operator = entangled(rng, 10), SparsePauliOp(["ZZZZZZZZZZ", "XZYIZZXIIZ"])
    options = {"noise": model, "trajectories": 6, "seed": 1, **spilling(backend, 10, 0.6)}
    found = simulator.estimate(noisy.compose(more), operator, **options)
    assert found.stats.host_bytes and found.stats.method == "trajectories"
    expected = Statevector(plain.compose(more)).expectation_value(operator).real
    assert found.values == pytest.approx(expected, abs=1e-12)


def check_gradients_through_gates_and_an_evolution(backend):
    qubits, rng = 10, np.random.default_rng(5)
    hamiltonian = qml.sum(*(qml.X(q) @ qml.Y(q + 1) + 0.3 * qml.Z(q) for q in (0, 7, 8)))
    observable = qml.prod(*map(qml.Z, range(qubits))) + qml.X(0) @ qml.X(9)
    matrix = qml.matrix(hamiltonian, wire_order=range(qubits))

    def circuit(angles, evolve):
        for wire in range(qubits):
            qml.RY(angles[wire], wire)
            qml.CNOT([wire, (wire + 3) % qubits])
        evolve(angles[-1])
        return qml.expval(observable)

    options = spilling(backend, qubits, 1.1)
    device = qml.device("simulator.qubit", wires=qubits, **options)
    angles, ours = (
        qml.numpy.array(rng.uniform(0, 1, qubits + 1) * ([1] * qubits + [0.01])),
        qml.QNode(circuit, device),
    )
    with qml.Tracker(device) as tracker:
        found = qml.grad(ours)(angles, lambda time: qml.evolve(hamiltonian, time))
    assert tracker.totals["bytes_to_host"] > 0

    def exactly(time):
        qml.QubitUnitary(scipy.linalg.expm(-1j * time * matrix), range(qubits))

    theirs, step = (
        qml.QNode(circuit, qml.device("default.qubit")),
        1e-5 * rng.normal(size=qubits + 1),
    )
    change = theirs(angles.numpy() + step, exactly) - theirs(angles.numpy() - step, exactly)
    assert 2 * found @ step == pytest.approx(change, rel=1e-6)


@pytest.mark.parametrize("check", checks_in(sys.modules[__name__]))
def test_on_one_rank(backend_name, check):
    check(backend_name)


def test_passes_of_rotations_run_on_each_shard(backend_name):
    ladders, machine = Ladders(1, 15, 2, batch=1), capped(backend_name, 15, 0.8)
    with mock.patch.object(
        PlanExecutor, "rotate", autospec=True, side_effect=PlanExecutor.rotate
    ) as spy:
        assert gate_soup.check_evolution(machine, ladders).bytes_from_host
    assert spy.called or backend_name == "custatevec"


def test_on_four_ranks(check_on_ranks):
    # On GPUs the cap has room for the buffers of a link, in which dealt rows would fit whole.
    check_on_ranks(4, sharing=["split"])
