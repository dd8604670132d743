"""`simulator.ground_state`, against dense eigenvectors and published energies."""

import gzip
import sys
from itertools import dropwhile
from unittest import mock

import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

import simulator
from simulator.distributed.world import World
from simulator.engine.physics import lanczos
from tests.support.backends import spilling
from tests.support.physics import (
    assert_near,
    heisenberg,
    made,
    random_circuit,
    random_sum,
    ring,
    sparse,
)
from tests.support.rank_checks import checks_in


def basis_state(qubits, ones):
    circuit = QuantumCircuit(qubits)
    circuit.x(ones)
    return circuit


def assert_eigenpair(out, matrix, energy, tolerance=1e-9):
    vector = out.state.gather().astype(complex)
    assert_near(out.energy, energy, tolerance)
    assert_near(np.linalg.norm(vector), 1, tolerance)
    assert_near(np.linalg.norm(matrix @ vector - out.energy * vector), out.residual, tolerance / 10)
    assert out.residual < 10 * tolerance


def check_the_lowest_eigenpair_of_a_random_sum(backend):
    rng, qubits = np.random.default_rng(0), 8
    hamiltonian = random_sum(rng, qubits, 20) + ring(qubits)
    energies, vectors = np.linalg.eigh(hamiltonian.to_matrix())
    circuit = random_circuit(rng, qubits, [1, 4])
    # Tiny shards in host memory take many exchanges, so that search has few eigenstates to part.
    few = vectors[:, [0, 40, 100, 200]].sum(axis=1) / 2
    for options in (
        {},
        {"precision": "single"},
        {"initial_state": few, **spilling(backend, qubits, 2)},
        {"initial_state": made(circuit, backend=backend)[0].apply("5*X7"), "consume": True},
    ):
        with simulator.ground_state(hamiltonian, **{"backend": backend} | options) as out:
            assert_eigenpair(
                out, sparse(hamiltonian), energies[0], 5e-5 if "precision" in options else 1e-9
            )
        assert bool(out.stats.host_bytes) == ("host_memory" in options)
        assert out.stats.passes >= 2 * out.iterations >= 8


def check_a_start_keeps_its_symmetry_though_rounding_does_not(backend):
    """Far lower states have another total spin along X, which no amplitude's zero protects."""
    qubits = 9
    bonds = [("XX", [site, (site + 1) % qubits], 1.1) for site in range(qubits)]
    field = [("X", [site], 9 + site / 70) for site in range(qubits)]
    hamiltonian = ring(qubits) + SparsePauliOp.from_sparse_list(bonds + field, qubits)
    circuit = basis_state(qubits, [0, 4, 5])
    circuit.h(range(qubits))
    state, start = made(circuit, backend=backend)
    energies, vectors = np.linalg.eigh(hamiltonian.to_matrix())
    overlapped = energies[np.abs(start.conj() @ vectors) > 1e-8]
    assert overlapped[0] > energies[0] + 80
    out = simulator.ground_state(hamiltonian, initial_state=state)
    assert_eigenpair(out, sparse(hamiltonian), overlapped[0], 2e-9)


def check_a_seed_picks_among_degenerate_states_on_any_ranks(backend):
    first, again, other = (
        simulator.ground_state(ring(7), seed=seed, backend=backend).state for seed in (None, 0, 1)
    )
    assert_near(first.inner(again), 1)
    assert abs(first.inner(other)) < 0.99
    if World.of().size > 1:
        alone = World.of().comm.Split(World.of().rank)
        own = simulator.ground_state(ring(7), comm=alone, backend=backend).state.gather()
        alone.Free()
        assert_near(abs(np.vdot(own, first.gather())), 1)


@pytest.mark.parametrize("check", checks_in(sys.modules[__name__]))
def test_on_one_rank(check, backend_name):
    check(backend_name)


@pytest.mark.parametrize("ranks", [3, 4])
def test_on_several_ranks(check_on_ranks, ranks):
    check_on_ranks(ranks, sharing=["chosen"])


def test_the_heisenberg_model_on_4_by_4_sites_has_the_published_energy(backend_name):
    bonds = [(n, other) for n in range(16) for other in (n & 12 | (n + 1) & 3, (n + 4) % 16)]
    out = simulator.ground_state(heisenberg(bonds, 16), backend=backend_name)
    assert_near(out.energy, -11.2284832084, 1e-9)


@pytest.mark.parametrize(
    ("atoms", "energy"),
    [
        (6, -3.2360662799),
        (8, -4.3075716020),
        pytest.param(10, -5.3799547461, marks=pytest.mark.slow),
    ],
)
def test_hydrogen_chains_have_their_full_ci_energies(backend_name, outside_circuits, atoms, energy):
    path = outside_circuits.parent / "hamiltonians" / f"h{atoms}.txt.gz"
    hamiltonian, start = (
        gzip.decompress(path.read_bytes()).decode(),
        basis_state(2 * atoms, range(atoms)),
    )
    out = simulator.ground_state(
        hamiltonian, initial_state=start, backend=backend_name, tolerance=1e-5
    )
    assert_near(out.energy, energy, 1e-9)


@pytest.mark.parametrize(("scale", "constant"), [(1e-20, 0), (1e20, 0), (1, 1e7)])
def test_the_default_tolerance_follows_the_units(scale, constant, precision):
    hamiltonian = scale * ring(6) + SparsePauliOp("I" * 6, constant)
    out = simulator.ground_state(hamiltonian, precision=precision)
    expected = -(2 + 13**0.5) / 2
    assert_near((out.energy - constant) / scale, expected, 1e-8 if precision == "double" else 1e-5)


@pytest.mark.parametrize(
    ("hamiltonian", "start", "energy"),
    [
        ("3", None, 3),
        ("0*X0", None, 0),
        ("Z0 Z40 + 0.5*Z40", None, -1.5),
        ("Z0 + X1", [1, 0, 0, 0], 0),
        ("Z0", [1, 0], 1),
        ("Z0", [1, 1e-6], -1),
    ],
)
def test_a_search_that_ends_at_once_is_exact(hamiltonian, start, energy):
    assert_near(simulator.ground_state(hamiltonian, initial_state=start).energy, energy, 1e-12)


def test_a_sparse_matrix_takes_no_more_than_three_states():
    matrix = sparse(ring(12))
    hamiltonian = qml.SparseHamiltonian(scipy.sparse.csr_matrix(matrix), range(12)[::-1])
    for given in (ring(12), hamiltonian):
        out = simulator.ground_state(given, backend="cpu", gpu_memory="200KiB")
        assert_eigenpair(out, matrix, -5.387390917445)
        out.close()
    with pytest.raises(simulator.OutOfMemoryError, match="ground state holds 3 states at once"):
        simulator.ground_state(ring(12), backend="cpu", gpu_memory="190KiB")


def test_a_vector_that_rounding_has_spoilt_starts_another_round(monkeypatch):
    errors, sum_up = iter([1e-6]), lanczos._Search._sum_up
    monkeypatch.setattr(
        lanczos._Search,
        "_sum_up",
        lambda self, alphas, betas, vector: sum_up(self, alphas, betas, vector + next(errors, 0)),
    )
    out = simulator.ground_state(ring(8))
    assert next(errors, None) is None
    assert_eigenpair(out, sparse(ring(8)), -3.651093408937)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_iterations": 5}, "did not converge: after 5 iterations.*max_iterations"),
        ({"tolerance": 1e-12, "precision": "single"}, "did not converge.*Rounding"),
        ({"tolerance": 1e-30}, "did not converge.*Rounding"),
        ({"tolerance": -1}, "positive number"),
        ({"max_iterations": 0}, "1 or more"),
    ],
)
def test_a_search_that_cannot_converge_raises(options, message):
    with pytest.raises(simulator.SimulatorError, match=message):
        simulator.ground_state(ring(8), **options)


def test_a_start_of_zeros_is_refused():
    zero = simulator.run(QuantumCircuit(2)).state.apply("1 - Z0")
    with pytest.raises(simulator.InputError, match="norm 0"):
        simulator.ground_state("X0", initial_state=zero)


def test_progress_rises_through_both_runs_of_the_recurrence():
    with mock.patch("simulator.api.progress.ProgressLines.__call__") as bar:
        out = simulator.ground_state(ring(10), progress=True)
    shares = [*dropwhile((1.0).__eq__, (call.args[0] for call in bar.call_args_list))]
    assert len(shares) > out.iterations and shares == sorted(shares)
    assert shares[0] < 0.1 and shares[-1] > 0.95
