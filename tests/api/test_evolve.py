"""`simulator.evolve`, against SciPy's exponentials and integrators."""

import sys
from itertools import dropwhile
from unittest import mock

import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy.integrate import solve_ivp
from scipy.sparse.linalg import expm_multiply

import simulator
from simulator.distributed.world import World
from tests.support.backends import spilling
from tests.support.physics import assert_near, made, random_circuit, random_sum, ring, sparse
from tests.support.rank_checks import checks_in, shared_folder


def evolved(matrix, start, times):
    return np.array([expm_multiply(-1j * time * matrix, start) for time in times])


def values_of(states, observables):
    return np.array(
        [[np.vdot(own, sparse(one) @ own).real for one in observables] for own in states]
    )


def check_a_quench_from_every_kind_of_start(backend):
    rng, qubits, times = np.random.default_rng(0), 9, [0, 0.4, 0.4, 1.5, -0.3]
    hamiltonian = random_sum(rng, qubits, 14, range(1, qubits))
    observables = [random_sum(rng, qubits, terms) for terms in (1, 5)]
    circuit = random_circuit(rng, qubits, [0, 2, 3, 5])
    (state, start), (used_up, _) = (made(circuit, backend=backend) for _ in range(2))
    expected = evolved(sparse(hamiltonian), start, times)
    with shared_folder() as folder:
        state.save(folder / "start.npy")
        for given, options in [
            (circuit, {}),
            (simulator.from_qiskit(circuit), {"precision": "single"}),
            (start, spilling(backend, qubits, 2)),
            (folder / "start.npy", {}),
            (used_up, {"consume": True}),
            (state, {}),
        ]:
            options = {"backend": backend, "observables": observables} | options
            with simulator.evolve(hamiltonian, times, initial_state=given, **options) as out:
                tolerance = 2e-5 if "precision" in options else 1e-10
                assert_near(out.values, values_of(expected, observables), tolerance)
                assert_near(out.state.gather(), expected[-1], tolerance)
            assert bool(out.stats.host_bytes) == ("host_memory" in options)
            assert out.stats.passes > 50 and out.stats.qubits == qubits
    assert_near(state.gather(), start)
    assert "closed" in repr(used_up) and "closed" in repr(out.state)


def check_time_dependent_coefficients_meet_the_tolerance(backend):
    rng, qubits, times = np.random.default_rng(1), 6, [0.3, 0.5]
    parts = [ring(qubits), random_sum(rng, qubits, 4), random_sum(rng, qubits, 3)]
    drives = [lambda t: 1, lambda t: np.cos(3 * t), lambda t: 0.7 * (t > 0.2)]
    matrices, start = [*map(sparse, parts)], Statevector(random_circuit(rng, qubits)).data

    def slope(time, state):
        return -1j * sum(f(time) * (own @ state) for f, own in zip(drives, matrices, strict=True))

    exact = {"method": "DOP853", "rtol": 1e-13, "atol": 1e-14}
    halfway = solve_ivp(slope, (0, 0.2), start, **exact).y[:, -1]
    expected = solve_ivp(slope, (0.2, 0.5), halfway, t_eval=times, **exact).y.T
    listed = [parts[0], [parts[1], drives[1]], (parts[2], drives[2])]
    for tolerance in (1e-4, 1e-9):
        options = {"observables": parts, "tolerance": tolerance, "backend": backend}
        out = simulator.evolve(listed, times, initial_state=start, **options)
        assert np.linalg.norm(out.state.gather() - expected[-1]) < tolerance
        assert_near(out.values, values_of(expected, parts), 10 * tolerance)


def check_a_resonant_drive_turns_one_qubit_of_a_wide_state(backend):
    """In the frame that turns with the drive, the Hamiltonian is constant."""
    circuit, times = random_circuit(np.random.default_rng(3), 9, range(1, 7)), [0, 7.7, 60]
    listed = ["3*Z4 Z8", ["0.1*X4", lambda t: np.cos(6 * t)], ["0.1*Y4", lambda t: np.sin(6 * t)]]
    x, z = (sparse(SparsePauliOp.from_sparse_list([(p, [4], 1)], 9)) for p in "XZ")
    turned = evolved(0.1 * x, Statevector(circuit).data, times)
    out = simulator.evolve(listed, times, initial_state=circuit, observables="Z4", backend=backend)
    assert_near(out.values, np.vecdot(turned, (z @ turned.T).T).real)
    assert_near(out.state.gather(), evolved(3 * z, turned[-1], [60])[0])


def check_matrices_that_are_no_pauli_sums_evolve(backend):
    rng, qubits = np.random.default_rng(2), 7
    dense = (rng.normal(size=(32, 32)) + 1j * rng.normal(size=(32, 32))) / 8
    hamiltonian = (
        qml.Hermitian(dense + dense.conj().T, [6, 0, 3, 4, 1])
        + qml.SparseHamiltonian(scipy.sparse.csr_matrix(dense.real + dense.real.T), range(2, 7))
        - 0.4 * qml.Projector([0, 1, 0, 0], [1, 2, 3, 5])
        + qml.X(2)
    )
    matrix = qml.matrix(hamiltonian, wire_order=range(qubits)[::-1])
    out = simulator.evolve(hamiltonian, 0.3, observables=hamiltonian, backend=backend)
    assert_near(out.state.gather(), evolved(matrix, np.eye(1 << qubits)[0], [0.3])[0])
    assert_near(out.values, matrix[0, 0].real)


def check_ranks_with_different_drives_are_refused(backend):
    if (world := World.of()).size > 1:
        with pytest.raises(simulator.InputError, match="different times, coefficients"):
            simulator.evolve(["X0", ["Z0", lambda t: t * world.rank]], [1], backend=backend)


@pytest.mark.parametrize("check", checks_in(sys.modules[__name__]))
def test_on_one_rank(check, backend_name):
    check(backend_name)


@pytest.mark.parametrize("ranks", [3, 4])
def test_on_several_ranks(check_on_ranks, ranks):
    check_on_ranks(ranks, sharing=["chosen"])


def test_values_have_an_axis_for_each_list():
    times = np.array([0.1, 0.7, 900])
    assert_near(simulator.evolve("X0", times, observables="Z0").values, np.cos(2 * times))
    assert_near(simulator.evolve("X0", 0.1, observables=["Z0", "Z5"]).values, [np.cos(0.2), 1])
    assert simulator.evolve("X0", times).values.shape == (3, 0)
    assert simulator.evolve("X0", [], observables=["Z0"]).values.shape == (0, 1)


@pytest.mark.parametrize(
    "hamiltonian",
    [
        "0.5*X0 + 7",
        ["0.5*X0", "7"],
        [SparsePauliOp("X", 0.5), SparsePauliOp("I", 7)],
        [["X0", 0.5], "7"],
        ["X0 + 14", lambda t: 0.5],
        [simulator.Observable("0.25*X0"), ["X0 + 28", lambda t: t / 4]],
    ],
)
def test_every_way_to_write_a_sum_gives_its_phase_too(hamiltonian):
    expected = np.exp(-14j) * np.array([np.cos(1), -1j * np.sin(1)])
    assert_near(simulator.evolve(hamiltonian, [2]).state.gather(), expected)


def test_an_image_evolves_linearly_and_keeps_its_idle_qubits():
    circuit = simulator.loads("input float a; qubit[90] q; U(a, 0, 0) q[80];")
    start = simulator.evolve("3", 0, initial_state=circuit, inputs={"a": np.pi}).state
    out = simulator.evolve("X2 Z80 Z50", [0.3], initial_state=start.apply("2"), observables="Z2")
    assert_near(out.values, [4 * np.cos(0.6)])
    assert_near(start.inner(out.state, "X2"), 2j * np.sin(0.3))
    assert out.stats.simulated_qubits == 2
    with pytest.raises(simulator.InputError, match="has the norm 2"):
        simulator.estimate(simulator.loads("qubit[90] q;"), "Z0", initial_state=out.state)


@pytest.mark.parametrize(
    ("hamiltonian", "times", "options", "message"),
    [
        ("1j*X0", [1], {}, "must be Hermitian"),
        ("Z0 + 0.5i*X0", [1], {}, "imaginary unit as 1j"),
        (1j * qml.Projector([0] * 4, range(4)), [1], {}, "products of matrices is not"),
        (qml.SparseHamiltonian(scipy.sparse.eye(16, k=1).tocsr(), range(4)), [1], {}, "sparse"),
        ("X4", [1], {}, "acts on qubit 4"),
        ([], [1], {}, "empty list"),
        (["X0", ["Z0", "cos(t)"]], [1], {}, "term 1 of the Hamiltonian"),
        (["X0", ["Z0", lambda t: 1j]], [1], {}, "term 1"),
        (["X0", ["Z0", lambda t, args: t]], [1], {}, "term 1"),
        ("X0", [1, np.nan], {}, "finite real number"),
        ("X0", [[1], [2, 3]], {}, "finite real number"),
        ("X0", [1j], {}, "finite real number"),
        ("X0", [1e9], {}, "the limit is 100,000"),
        ("X0", [1], {"tolerance": 0}, "positive number"),
        ("X0", [1], {"observables": ["Z7"]}, "acts on qubit 7"),
        ("X0", [1], {"inputs": {"a": 1}}, "inputs are for a circuit"),
        ("X0", [1], {"precision": "single"}, "precision is 'single'"),
    ],
)
def test_bad_input_is_named_and_consumes_nothing(hamiltonian, times, options, message):
    state = simulator.run(simulator.loads("qubit[4] q;")).state
    with pytest.raises(simulator.InputError, match=message):
        simulator.evolve(hamiltonian, times, initial_state=state, consume=True, **options)
    assert state.expval("Z0") == 1


def test_a_start_of_no_whole_number_of_qubits_is_refused():
    with pytest.raises(simulator.InputError, match="has 3 amplitudes"):
        simulator.evolve("X0", [1], initial_state=[1, 0, 0])


def test_memory_is_checked_before_a_state_is_consumed():
    circuit = random_circuit(np.random.default_rng(0), 12)
    state, amplitudes = made(circuit, backend="cpu", gpu_memory="150KiB")
    with pytest.raises(simulator.OutOfMemoryError, match="an evolution holds 3 states at once"):
        simulator.evolve(ring(12), [1], initial_state=state, consume=True)
    assert_near(state.gather(), amplitudes)
    state, _ = made(circuit, backend="cpu", gpu_memory="200KiB")
    out = simulator.evolve(ring(12), [1], initial_state=state, consume=True)
    assert_near(out.state.gather(), evolved(sparse(ring(12)), amplitudes, [1])[0])


def test_progress_rises_to_the_end():
    with mock.patch("simulator.api.progress.ProgressLines.__call__") as bar:
        simulator.evolve(ring(4), [1, 3], progress=True)
    shares = [*dropwhile((1.0).__eq__, (call.args[0] for call in bar.call_args_list))]
    assert len(shares) > 20 and shares == sorted(shares) and shares[-1] == pytest.approx(1)
