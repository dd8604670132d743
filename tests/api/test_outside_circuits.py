"""Other people's circuits, against Qiskit, Aer and Google's published amplitudes.

SIMULATOR_TEST_MAX_QUBITS sets the size of the largest QASMBench files that are run.
"""

import os
import shutil

import numpy as np
import pytest
from qiskit import qasm2, transpile
from qiskit.quantum_info import Statevector
from scipy.stats import chi2_contingency

import simulator
from tests.support.backends import require_gpu_memory
from tests.support.jobs_worker import TOLERANCES, Job, answer_jobs

# Beyond this, Qiskit is too slow to be the oracle.
MAX_ORACLE_QUBITS = 24
MAX_QUBITS = int(os.environ.get("SIMULATOR_TEST_MAX_QUBITS", MAX_ORACLE_QUBITS))
MAX_GATHERED_QUBITS = 14
INVALID = {"vqe_uccsd_n4": 225, "vqe_uccsd_n6": 2286, "vqe_uccsd_n8": 10813}
SHOTS = 4000


class File:
    def __init__(self, path):
        self.name, self.ours = path.stem, simulator.load(path)
        self.theirs = qasm2.load(path, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
        self.gates = self.theirs.remove_final_measurements(inplace=False)
        self.dynamic = bool({"measure", "reset", "if_else"} & self.gates.count_ops().keys())


@pytest.fixture(scope="module")
def qasmbench(outside_circuits):
    paths = sorted((outside_circuits / "qasmbench").glob("*.qasm"))
    return [File(path) for path in paths if path.stem not in INVALID]


@pytest.fixture(scope="module")
def small_files(qasmbench):
    return [f for f in qasmbench if f.theirs.num_qubits <= min(MAX_QUBITS, MAX_ORACLE_QUBITS)]


@pytest.fixture(scope="module")
def reference_states(small_files, tmp_path_factory):
    folder, states = tmp_path_factory.mktemp("references"), {}
    for file in small_files:
        if not file.dynamic:
            states[file] = Statevector(file.gates).data
            if file.theirs.num_qubits > MAX_GATHERED_QUBITS:
                np.save(folder / file.name, states[file])
                states[file] = folder / f"{file.name}.npy"
    yield states
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def aer_counts(small_files):
    aer = pytest.importorskip("qiskit_aer").AerSimulator
    basis, counts = ["u", "cx", "ccx", "reset", "if_else"], {}
    for file in small_files:
        if file.dynamic:
            # Aer simulates every shot apart, unless it is asked to branch.
            backend = aer(method="statevector", shot_branching_enable=file.theirs.num_qubits > 10)
            circuit = transpile(file.theirs, basis_gates=basis, optimization_level=0)
            counts[file] = backend.run(circuit, shots=SHOTS, seed_simulator=1).result().get_counts()
    return counts


def agreement(first, second):
    """The p-value of two tallies coming from one distribution, with rare outcomes pooled."""
    table = np.array([[first.get(key, 0), second.get(key, 0)] for key in {**first, **second}])
    rare = table.sum(axis=1) < 10
    table = np.vstack([table[~rare], table[rare].sum(axis=0)])
    return chi2_contingency(table[table.any(axis=1)]).pvalue


def assert_counts_agree(on_ranks, ranks, backend_name, expected):
    options = {"shots": SHOTS, "seed": 2, "backend": backend_name}
    answers = answer_jobs(
        on_ranks, ranks, {file: Job(file.ours, "counts", options) for file in expected}
    )
    assert len(answers) > 5
    for file, counts in answers.items():
        assert sum(counts.values()) == SHOTS, file.name
        assert agreement(counts, expected[file]) > 1e-4, file.name


def test_the_statistical_test_tells_distributions_apart():
    assert agreement({"0": 2000, "1": 2000}, {"0": 2030, "1": 1970}) > 0.1
    assert agreement({"0": 2000, "1": 2000}, {"0": 2250, "1": 1750}) < 1e-4
    assert agreement({"0": 4000}, {"0": 3950, "1": 50}) < 1e-4


def test_qasmbench_files_of_every_size_load_with_their_registers(qasmbench):
    assert len(qasmbench) == 69
    for file in qasmbench:
        assert file.ours.qubits == file.theirs.num_qubits, file.name
        if "measure" in file.theirs.count_ops():
            assert list(file.ours.registers) == [(r.name, r.size) for r in file.theirs.cregs]


@pytest.mark.parametrize(("name", "line"), INVALID.items())
def test_invalid_qasmbench_files_are_refused_at_their_line(outside_circuits, name, line):
    with pytest.raises(simulator.InputError, match=rf"{name}\.qasm:{line}\b"):
        simulator.load(outside_circuits / "qasmbench" / f"{name}.qasm")


@pytest.mark.parametrize("ranks", [1, 2, 4, 8])
def test_qasmbench_states_match_qiskit_with_their_phase(
    on_ranks, backend_name, reference_states, ranks
):
    jobs = {
        (file.name, precision): Job(
            file.ours, state, {"backend": backend_name, "precision": precision}
        )
        for precision in TOLERANCES
        for file, state in reference_states.items()
    }
    errors = answer_jobs(on_ranks, ranks, jobs)
    assert len(reference_states) > 40
    assert not {job: error for job, error in errors.items() if not error < TOLERANCES[job[1]]}


@pytest.mark.parametrize("ranks", [1, 4])
def test_dynamic_qasmbench_counts_match_aer(on_ranks, aer_counts, ranks):
    assert_counts_agree(on_ranks, ranks, "cpu", aer_counts)


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize("backend_name", ["cuda", "custatevec"], indirect=True)
def test_dynamic_qasmbench_counts_on_a_gpu_match_the_cpu(
    on_ranks, backend_name, small_files, ranks
):
    options = {"shots": SHOTS, "seed": 1, "backend": "cpu"}
    expected = {f: simulator.run(f.ours, **options).counts for f in small_files if f.dynamic}
    assert_counts_agree(on_ranks, ranks, backend_name, expected)


@pytest.mark.skipif(MAX_QUBITS <= MAX_ORACLE_QUBITS, reason="SIMULATOR_TEST_MAX_QUBITS is under 25")
def test_large_qasmbench_files_run_and_are_undone_by_qiskits_inverse(qasmbench):
    files = [file for file in qasmbench if MAX_ORACLE_QUBITS < file.ours.qubits <= MAX_QUBITS]
    assert files
    for file in files:
        with simulator.run(file.ours, shots=100, precision="single") as result:
            assert sum(result.counts.values()) == 100, file.name
            if not file.dynamic:
                inverse = simulator.from_qiskit(file.gates.inverse())
                with simulator.run(inverse, initial_state=result.state, consume=True) as undone:
                    assert abs(undone.state.amplitudes([0])[0] - 1) < 1e-4, file.name


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("ranks", "transport"), [(1, "auto"), (4, "peer"), (4, "staged"), (4, "cuda-mpi")]
)
def test_sycamore_matches_its_published_amplitudes(
    mpirun, on_ranks, outside_circuits, ranks, transport
):
    require_gpu_memory(20)
    if transport == "cuda-mpi":
        code = "from simulator.distributed.mpi.cuda_aware import *; print(cuda_awareness().verdict)"
        if "yes" not in mpirun(1, "-c", f"from mpi4py import MPI; {code}").stdout.split():
            pytest.skip("this MPI is not known to be CUDA-aware")
    folder = outside_circuits / "sycamore"
    rows = [line.split() for line in (folder / "amplitudes.txt").read_text().splitlines()]
    indices = [int(bits[::-1], 2) for bits, _, _ in rows]
    expected = np.array([complex(float(real), float(imaginary)) for _, real, imaginary in rows])
    circuit = simulator.load(folder / "sycamore_n30_m14.qasm")
    options = {"backend": "cuda", "transport": transport}
    jobs = {name: Job(circuit, indices, {**options, "precision": name}) for name in TOLERANCES}
    if ranks > 1:
        jobs["exchanging"] = Job(circuit, indices, options, must_exchange=True)
    assert len(indices) == 10_000
    for found in map(np.array, answer_jobs(on_ranks, ranks, jobs).values()):
        phase = np.exp(1j * np.angle(np.vdot(found, expected)))
        assert np.linalg.norm(phase * found - expected) / np.linalg.norm(expected) < 1e-4
