"""The public Python interface on one rank."""

import collections
import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import SparsePauliOp, Statevector, random_statevector

import simulator
from simulator.api.state import storage_of
from tests.support.jobs_worker import TOLERANCES

HEADER = 'OPENQASM 2.0; include "qelib1.inc";\n'
DENSE = HEADER + (
    "qreg q[5]; u3(0.3, 0.7, 1.1) q; cx q[0], q[3]; ry(0.9) q[1]; cx q[4], q[1]; swap q[0], q[2];"
    "crz(1.3) q[2], q[4]; h q[3]; ccx q[3], q[1], q[0]; rx(2.1) q[4];"
)
REFERENCE = qasm2.loads(DENSE, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
FORKED = "qubit[2] q; bit[2] c; h q[0]; c[0] = measure q[0]; if (c[0]) x q[1]; c[1] = measure q[1];"


@pytest.fixture(scope="module")
def dense():
    return simulator.loads(DENSE)


def distance(state, reference):
    return np.linalg.norm(state.gather() - reference.data)


def test_importing_the_package_loads_nothing_heavy():
    code = "import simulator, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "simulator" in loaded
    assert not {"numpy", "mpi4py", "cupy", "simulator._core"} & set(loaded)


def test_every_exported_name_exists_and_no_other():
    assert all(getattr(simulator, name).__name__ == name for name in simulator.__all__)
    assert not hasattr(simulator, "execute")


def test_the_state_is_read_in_qiskits_order(dense, backend_name, precision):
    expected, tolerance = Statevector(REFERENCE), TOLERANCES[precision]
    state = simulator.run(dense, backend=backend_name, precision=precision).state
    observable = SparsePauliOp(["IIIZZ", "IIXII", "YIIIX"], [0.5, 1, -2])
    for found, wanted in [
        (state.gather(), expected.data),
        (state.amplitudes([0, 5, 31, 5]), expected.data[[0, 5, 31, 5]]),
        (state.probabilities([4, 0, 2]), expected.probabilities([4, 0, 2])),
        (state.probabilities(), expected.probabilities()),
        (state.expval("0.5*Z0 Z1 + X2 - 2*X0 Y4"), expected.expectation_value(observable)),
    ]:
        assert np.shape(found) == np.shape(wanted)
        assert np.linalg.norm(found - wanted) < tolerance
    assert state.gather().dtype == {"double": np.complex128, "single": np.complex64}[precision]


def test_keys_and_samples_follow_the_registers(backend_name):
    circuit = simulator.loads(
        HEADER + "qreg q[4]; creg a[3]; creg b[2]; x q[0]; x q[3];"
        "measure q[0] -> a[1]; measure q[1] -> a[0]; measure q[3] -> b[0];"
    )
    result = simulator.run(circuit, shots=3, backend=backend_name)
    assert result.counts == {"01 010": 3}
    assert result.samples.tolist() == [[0, 1, 0, 1, 0]] * 3


def test_registers_may_be_wider_than_a_machine_word():
    circuit = simulator.loads(
        "qubit[3] q; bit[130] c; h q[0]; c[129] = measure q[0]; if (c[129]) x q[2]; h q[1];"
        "c[64] = measure q[2]; c[63] = measure q[1];"
    )
    values = [high * (2**129 + 2**64) + low * 2**63 for high in (0, 1) for low in (0, 1)]
    assert list(simulator.run(circuit, seed=1).counts) == [f"{value:0130b}" for value in values]


@pytest.mark.parametrize("text", [DENSE, FORKED])
def test_counts_are_the_tally_of_the_samples(text):
    result = simulator.run(simulator.loads(text), shots=5000, seed=1)
    keys = ("".join(map(str, row[::-1])) for row in result.samples)
    assert result.counts == collections.Counter(keys)
    assert list(result.counts) == sorted(result.counts)


def test_samples_of_different_paths_are_mixed():
    column = simulator.run(simulator.loads(FORKED), shots=2000, seed=1).samples[:, 0]
    assert 900 < np.count_nonzero(np.diff(column)) < 1100


def test_ten_million_shots_lose_none_and_invent_none(backend_name):
    circuit = simulator.loads(HEADER + "qreg q[8]; h q[7]; cx q[7], q[0];")
    result = simulator.run(circuit, shots=10**7, seed=1, backend=backend_name, precision="single")
    assert result.counts.keys() == {"00000000", "10000001"}
    assert sum(result.counts.values()) == 10**7
    assert result.counts["10000001"] == pytest.approx(5e6, abs=8000)


def test_no_shots_give_no_samples_but_a_state(dense):
    result = simulator.run(dense, shots=0)
    assert result.counts == {}
    assert result.samples.shape == (0, 5)
    assert distance(result.state, Statevector(REFERENCE)) < 1e-10


@pytest.mark.parametrize("seed", [0, 2**31, 2**63, 2**64 + 1])
def test_a_seed_repeats_a_run_and_another_does_not(dense, seed):
    first, again, other = (simulator.run(dense, seed=s).samples for s in (seed, seed, seed + 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_unseeded_runs_differ_and_report_a_seed_that_repeats_them(dense):
    first, second = simulator.run(dense), simulator.run(dense)
    assert not np.array_equal(first.samples, second.samples)
    assert np.array_equal(simulator.run(dense, seed=first.stats.seed).samples, first.samples)


def test_new_inputs_give_new_states_from_one_circuit(backend_name):
    circuit = simulator.loads("input float theta; qubit[2] q; rx(theta) q[0]; cx q[0], q[1];")
    for theta in (0.0, 0.3, 2.0):
        state = simulator.run(circuit, inputs={"theta": theta}, backend=backend_name).state
        assert state.expval("Z1") == pytest.approx(np.cos(theta), abs=1e-10)


def test_stats_are_read_by_attribute_or_key(dense):
    stats = simulator.run(dense, shots=7, seed=3, backend="cpu").stats
    assert (stats.ranks, stats.exchanges, stats.bytes_sent, stats.shard_bytes) == (1, 0, 0, 512)
    assert dict(stats).items() >= {"shots": 7, "seed": 3, "backend": "cpu", "qubits": 5}.items()
    assert stats["passes"] >= 1
    assert stats["seconds"] > stats.sampling_seconds > 0


def test_closing_frees_the_state_and_keeps_the_counts(dense):
    with simulator.run(dense, shots=10) as result:
        state = result.state
        shard = weakref.ref(storage_of(state).shard)
    assert shard() is None
    assert sum(result.counts.values()) == 10
    with pytest.raises(simulator.InputError, match="closed"):
        state.gather()
    result.close()


@pytest.mark.parametrize("text", [DENSE, FORKED])
def test_dropping_a_result_frees_the_state_without_the_collector(text):
    gc.disable()
    try:
        result = simulator.run(simulator.loads(text), shots=1)
        shard = weakref.ref(storage_of(result.state).shard)
        del result
        assert shard() is None
    finally:
        gc.enable()


def test_shots_that_part_ways_leave_no_state():
    circuit = simulator.loads(FORKED)
    with pytest.raises(simulator.InputError, match="different paths"):
        simulator.run(circuit, seed=1).state.gather()
    one = simulator.run(circuit, shots=1)
    assert one.state.probabilities()[int(*one.counts, 2)] == pytest.approx(1)


@pytest.mark.parametrize("form", ["array", "list", "strided", "path", "text path"])
def test_a_run_starts_from_an_array_or_a_file(dense, backend_name, tmp_path, form):
    start, path = random_statevector(32, seed=2), tmp_path / "start.npy"
    np.save(path, start.data)
    forms = {
        "array": start.data,
        "list": start.data.tolist(),
        "strided": np.repeat(start.data, 2)[::2],
        "path": path,
        "text path": str(path),
    }
    state = simulator.run(dense, initial_state=forms[form], backend=backend_name).state
    assert distance(state, start.evolve(REFERENCE)) < 1e-10
    state.save(path)
    assert np.array_equal(np.load(path), state.gather())


def test_an_initial_state_is_copied_and_lends_its_settings(dense, backend_name):
    first = simulator.run(dense, backend=backend_name, precision="single")
    second = simulator.run(dense, initial_state=first.state)
    assert (second.stats.backend, second.stats.precision) == (backend_name, "single")
    assert distance(first.state, Statevector(REFERENCE)) < 1e-4
    assert distance(second.state, Statevector(REFERENCE).evolve(REFERENCE)) < 1e-4


def test_a_consumed_state_gives_up_its_memory(dense, backend_name):
    with simulator.run(dense, backend=backend_name) as first:
        shard = storage_of(first.state).shard
        second = simulator.run(dense, initial_state=first.state, consume=True)
        with pytest.raises(simulator.InputError, match="consumed"):
            first.state.gather()
    assert storage_of(second.state).shard is shard
    assert distance(second.state, Statevector(REFERENCE).evolve(REFERENCE)) < 1e-10


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (FORKED, {}, "5 qubits, but the circuit has 2"),
        (DENSE, {"precision": "single"}, "initial state's is 'double'"),
        (DENSE, {"shots": -1}, "shots"),
    ],
)
def test_a_refused_run_does_not_consume_the_state(dense, text, options, message):
    state = simulator.run(dense).state
    with pytest.raises(simulator.InputError, match=message):
        simulator.run(simulator.loads(text), initial_state=state, consume=True, **options)
    assert distance(state, Statevector(REFERENCE)) < 1e-10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shots": -1}, "shots must be"),
        ({"shots": 2.5}, "shots must be"),
        ({"shots": None}, "shots must be"),
        ({"seed": -1}, "seed"),
        ({"seed": "7"}, "seed"),
        ({"backend": "gpu"}, "cuda"),
        ({"precision": "half"}, "double"),
        ({"transport": "nvlink"}, "staged"),
        ({"comm": 0}, "mpi4py"),
        ({"inputs": [0.3]}, "map names to values"),
        ({"inputs": {"phi": 0.3}}, "phi"),
        ({"initial_state": np.ones(16) / 4}, r"needs \(32,\)"),
        ({"initial_state": np.ones(32)}, "norm"),
        ({"initial_state": np.full(32, np.nan)}, "NaN"),
        ({"initial_state": {"0": 1}}, "must be a State"),
        ({"initial_state": "absent.npy"}, "absent.npy"),
    ],
)
def test_a_bad_argument_is_named(dense, options, message):
    with pytest.raises(simulator.InputError, match=message):
        simulator.run(dense, **options)


def test_a_file_name_in_place_of_a_circuit_points_to_load():
    with pytest.raises(simulator.InputError, match=r"simulator\.load"):
        simulator.run("ghz.qasm")


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("amplitudes", [32], "0 to 31"),
        ("amplitudes", [-1], "0 to 31"),
        ("amplitudes", [2**70], "0 to 31"),
        ("amplitudes", [0.5], "whole numbers"),
        ("amplitudes", 3, "list"),
        ("probabilities", [5], "0 to 4"),
        ("probabilities", [1, 1], "twice"),
        ("expval", "Z5", "0 to 4"),
        ("expval", "Q1", "Q1"),
        ("expval", np.eye(2), "text"),
    ],
)
def test_a_bad_question_to_a_state_is_named(dense, method, argument, message):
    with pytest.raises(simulator.InputError, match=message):
        getattr(simulator.run(dense).state, method)(argument)


@pytest.mark.parametrize("qubits", [48, 63, 64, 65, 300])
def test_a_state_that_no_machine_holds_is_refused_with_what_would_fit(backend_name, qubits):
    circuit = simulator.loads(HEADER + f"qreg q[{qubits}]; h q;")
    with pytest.raises(simulator.OutOfMemoryError, match=f"{qubits} qubits.*At most"):
        simulator.run(circuit, backend=backend_name, representation="dense")


def test_more_shots_than_memory_are_refused(dense):
    with pytest.raises(simulator.OutOfMemoryError, match="shots"):
        simulator.run(dense, shots=10**30)


def test_every_rank_gets_the_same_whole_answer(check_on_ranks):
    check_on_ranks(5, "tests.api.interface_checks", sharing=["chosen"])


def test_another_librarys_circuit_is_named_with_its_package():
    foreign = type("Circuit", (), {"__module__": "pytket._tket.circuit"})()
    with pytest.raises(simulator.InputError, match=r"not a pytket\.Circuit\. Read OpenQASM"):
        simulator.run(foreign)
