"""`inner`, `apply`, `density_matrix` and `entropy`, against Qiskit's quantum_info."""

import sys

import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Statevector, entropy, partial_trace

import simulator
from mpitests import reference
from simulator import _core
from simulator.api.state import storage_of
from simulator.backends.cpu import CpuBackend
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.state.operators import apply_paulis
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather, scatter
from simulator.frontends.observables import read_operator
from tests.support.backends import spilling
from tests.support.physics import assert_near, made, random_circuit, random_sum, ring, sparse
from tests.support.rank_checks import checks_in

BELL = 'include "stdgates.inc"; qubit[3] q; h q[0]; cx q[0], q[2];'


def any_state(rng, qubits, backend, precision):
    """A state with its own idle qubits, qubit map, shards and store."""
    count = rng.choice([0, 1, 3, qubits - 3, qubits - 1, qubits, qubits])
    circuit = random_circuit(rng, qubits, rng.permutation(qubits)[:count], rng.choice([0, 0, 0, 6]))
    options = {"backend": backend}
    if rng.random() < 0.5 and count >= 11:
        options = spilling(backend, qubits, 0.9, 16 if precision == "double" else 8)
    return made(circuit, precision=precision, **options)


def check_states_of_any_layout_give_qiskits_numbers(backend, seeds=range(24)):
    for seed in seeds:
        rng, qubits = np.random.default_rng(seed), 12 if seed % 3 else 7
        precision, tolerance = ("single", 2e-5) if seed % 4 == 3 else ("double", 1e-10)
        (a, bra), (b, ket) = (any_state(rng, qubits, backend, precision) for _ in range(2))
        used = rng.permutation(qubits)[: rng.choice([2, qubits])]
        pool = [random_sum(rng, qubits, terms, used, hermitian=False) for terms in (1, 3, 9)]
        images = [sparse(operator) @ ket for operator in pool]
        assert_near(a.inner(b), np.vdot(bra, ket), tolerance)
        assert_near(a.inner(b, pool), np.vecdot(bra, images), tolerance)
        assert_near(b.inner(b, pool), np.vecdot(ket, images), tolerance)
        with b.apply(pool[2]) as image:
            assert_near(image.inner(a), np.vdot(images[2], bra), tolerance)
            assert_near(image.gather(), images[2], tolerance)
        for count in (0, 2, 3, qubits - 2):
            listed = rng.permutation(qubits)[:count].tolist()
            others = sorted({*range(qubits)}.difference(listed))
            if count <= 5:
                expected = reference.density_matrix(bra[None], listed)[0]
                assert_near(a.density_matrix(listed), expected, tolerance)
            reduced = partial_trace(Statevector(bra), max(listed, others, key=len))
            assert_near(a.entropy(listed), entropy(reduced) if count else 0, 10 * tolerance)
        assert_near([a.gather(), b.gather()], [bra, ket], tolerance)


def check_matrices_that_are_no_pauli_sums_stand_between_states(backend):
    rng, qubits = np.random.default_rng(1), 9
    a, bra = made(random_circuit(rng, qubits, range(7)), backend=backend)
    b, ket = made(random_circuit(rng, qubits, range(1, 8)), backend=backend)
    dense = rng.normal(size=(32, 32)) + 1j * rng.normal(size=(32, 32))
    hermitian = qml.Hermitian(dense + dense.conj().T, [8, 0, 3, 4, 6])
    scattered = scipy.sparse.csr_matrix(dense * (rng.random((32, 32)) < 0.2))
    pool = [
        1j * qml.Projector([0, 1, 0, 1], [1, 2, 3, 8]) + qml.X(7),
        hermitian @ qml.Y(0) + hermitian,
        qml.SparseHamiltonian(scattered, [7, 1, 2, 0, 5]),
    ]
    images = [qml.matrix(op, wire_order=range(qubits)[::-1]) @ ket for op in pool]
    assert_near(a.inner(b, pool), np.vecdot(bra, images))
    for operator, image in zip(pool, images, strict=True):
        assert_near(b.apply(operator).gather(), image)


def check_large_cuts_are_summed_on_the_device(backend):
    """Pairs across the cut have known weights, which gates within each side keep."""
    rng, half = np.random.default_rng(2), 10
    qubits = 2 * half + World.of().size.bit_length()
    angles, order = rng.uniform(0.2, 1.4, half), rng.permutation(qubits).tolist()
    circuit = QuantumCircuit(qubits)
    for angle, own, other in zip(angles, order, order[half:], strict=False):
        circuit.ry(2 * angle, own)
        circuit.cx(own, other)
    circuit.compose(random_circuit(rng, qubits, order[half:]), inplace=True)
    weights = np.stack([np.cos(angles), np.sin(angles)], axis=1) ** 2
    turn = random_circuit(rng, 3)
    circuit.compose(turn, order[:3], inplace=True)
    with simulator.run(circuit, shots=0, backend=backend).state as state:
        assert_near(state.entropy(order[half:]), -(weights * np.log2(weights)).sum())
        found = state.density_matrix(order[:3])
    unitary = Operator(turn).data
    diagonal = np.kron(weights[2], np.kron(weights[1], weights[0]))
    assert_near(found, unitary * diagonal @ unitary.conj().T)


def check_states_of_two_communicators_are_refused(backend):
    if (world := World.of()).size > 1:
        circuit, alone = simulator.loads(BELL), world.comm.Split(world.rank)
        states = [simulator.run(circuit, backend=backend, comm=c).state for c in (None, alone)]
        with pytest.raises(simulator.InputError, match="different communicators"):
            states[0].inner(states[1])
        with pytest.raises(simulator.InputError, match="different readouts"):
            states[0].apply(f"X{world.rank % 2}")
        alone.Free()


@pytest.mark.parametrize("check", checks_in(sys.modules[__name__]))
def test_on_one_rank(check, backend_name):
    check(backend_name)


@pytest.mark.parametrize("ranks", [3, 4])
def test_on_several_ranks(check_on_ranks, ranks):
    check_on_ranks(ranks, sharing=["chosen"])


def test_a_pool_of_operators_shares_its_passes(backend_name):
    rng, qubits = np.random.default_rng(3), 15
    state, amplitudes = made(random_circuit(rng, qubits), backend=backend_name)
    pool = [random_sum(rng, qubits, 2, [site, (site + 1) % qubits]) for site in [*range(15)] * 40]
    image, work = state.apply(ring(qubits)), storage_of(state).work
    before = work.passes
    found = state.inner(image, pool)
    assert 0 < work.passes - before <= 5
    ket = sparse(ring(qubits)) @ amplitudes
    assert_near(found[::37], [np.vdot(amplitudes, sparse(one) @ ket) for one in pool[::37]])


@pytest.mark.parametrize("instruction_set", _core.instruction_sets())
@pytest.mark.parametrize("qubits", [1, 3, 6, 17])
def test_every_instruction_set_applies_a_sum_alike(instruction_set, precision, qubits):
    rng = np.random.default_rng(qubits)
    machine = Machine.open(World.alone(), CpuBackend(precision, 2, instruction_set))
    operator = random_sum(rng, qubits, 40, hermitian=False)
    if qubits > 1:
        operator += 1j * ring(qubits)
    source, amplitudes = ShardedState(machine, qubits, 2), reference.random_states(rng, qubits, 2)
    scatter(source, amplitudes)
    target, paulis = source.empty_like(), read_operator(operator).operator.paulis
    apply_paulis(source, target, paulis)
    apply_paulis(source, target, paulis, np.outer([1, -3], paulis.coefficients), accumulate=True)
    expected = [[2], [-2]] * (sparse(operator) @ amplitudes.T).T
    assert_near(gather(target), expected, 1e-12 if precision == "double" else 2e-5)


def test_idle_qubits_of_a_wide_state_cost_nothing():
    head = 'include "stdgates.inc"; qubit[200] q;'
    a = simulator.run(simulator.loads(head + "h q[150]; cx q[150], q[3];")).state
    b = simulator.run(simulator.loads(head + "x q[199]; h q[3];")).state
    assert_near(a.inner(b, ["X199", "X199 X150", "Z3", "X199 X7", "0"]), [0.5, 0.5, 0, 0, 0])
    assert_near(b.apply("2j*Y70").amplitudes([1 << 199 | 1 << 70]), [-(2**0.5)])
    assert_near(a.entropy(range(100)), 1)
    assert_near(a.density_matrix([9, 150]), np.diag([0.5, 0, 0.5, 0]))
    assert a.inner(a, []).shape == (0,) and type(a.inner(a, "Z3")) is complex
    with pytest.raises(simulator.OutOfMemoryError, match="a density matrix of 40 qubits"):
        a.density_matrix(range(40))


def test_states_that_do_not_match_are_refused_by_name():
    circuit = simulator.loads(BELL)
    state, closed = (simulator.run(circuit).state for _ in range(2))
    closed.close()
    for other, message in [
        (simulator.run(simulator.loads("qubit[4] q;")).state, "numbers of qubits, 3 and 4"),
        (simulator.run(circuit, precision="single").state, "precisions, double and single"),
        (state.gather(), "takes a simulator.State, not a ndarray"),
        (closed, "has been closed"),
    ]:
        with pytest.raises(simulator.InputError, match=message):
            state.inner(other)
    for call, message in [
        (lambda: state.apply("X3"), "acts on qubit 3"),
        (lambda: state.apply(["X0", "X1"]), "not a list"),
        (lambda: state.entropy([0, 0]), "listed twice"),
        (lambda: state.density_matrix(1), "list of whole numbers"),
        (lambda: state.apply("0*X0").entropy([0]), "norm 0"),
    ]:
        with pytest.raises(simulator.InputError, match=message):
            call()


def test_states_on_different_devices_are_refused(gpu):
    here, there = (simulator.run(simulator.loads(BELL), backend=b).state for b in ("cpu", "cuda"))
    with pytest.raises(simulator.InputError, match="back ends, cpu and cuda"):
        here.inner(there)


def test_physical_qubits_keep_their_names():
    def state_of(body):
        return simulator.run(simulator.loads(f'include "stdgates.inc"; {body}')).state

    state = state_of("x $7; h $4;")
    assert_near(state.apply("3*X$7").expval("Z$7"), 9)
    with pytest.raises(simulator.InputError, match=r"X\$5"):
        state.apply("X$5")
    with pytest.raises(simulator.InputError, match="different physical qubits"):
        state.inner(state_of("x $7; h $5;"))


def test_an_entropy_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("simulator.engine.representations.dense.entanglement.MAX_ENTROPY_QUBITS", 2)
    state, _ = made(random_circuit(np.random.default_rng(0), 7))
    assert state.entropy(range(5)) > 0
    with pytest.raises(simulator.InputError, match="has 3 qubits in use, but the limit"):
        state.entropy(range(4))


def test_an_image_is_refused_before_it_is_written():
    state, amplitudes = made(
        random_circuit(np.random.default_rng(0), 12), backend="cpu", gpu_memory="100KiB"
    )
    with pytest.raises(simulator.OutOfMemoryError, match="host_memory=True"):
        state.apply("X0")
    assert_near(state.gather(), amplitudes)


def test_a_state_that_is_not_normalised_goes_on_only_where_that_has_one_meaning():
    head = 'include "stdgates.inc"; qubit[3] q; bit[1] c;'
    bell = simulator.run(simulator.loads(BELL)).state
    image, flip = bell.apply("3 + 3*Z0"), simulator.loads(head + "x q[1]; c[0] = measure q[1];")
    result = simulator.run(flip, initial_state=image, shots=10)
    assert (
        result.counts == {"1": 10} == simulator.sample(flip, initial_state=image, shots=10).counts
    )
    assert_near(result.state.amplitudes([2]), [18**0.5])
    assert_near(image.density_matrix([0]), np.diag([18, 0]))
    assert_near(bell.apply("3*X1").entropy([0]), 1)
    branching = simulator.loads(head + "h q[0]; c[0] = measure q[0]; if (c[0]) x q[1];")
    for call in (
        lambda: simulator.estimate(flip, "Z0", initial_state=result.state),
        lambda: simulator.run(branching, initial_state=image, consume=True),
    ):
        with pytest.raises(simulator.InputError, match=r'norm 4\.24264.*apply\("0\.2357'):
            call()
    assert_near(simulator.estimate(flip, "Z1", initial_state=image.apply(f"{18**-0.5}")).values, -1)
    with pytest.raises(simulator.InputError, match="norm 0"):
        simulator.run(flip, initial_state=image.apply("1 - Z0"))
