"""The benchmarks compare like with like. No time is asserted."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import __main__ as entry
from benchmarks import suite
from tests.support.backends import require_backend

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
# What the speed circuits lack: open and many controls, a bare phase, an inverse, a late swap.
AWKWARD = """
qubit[8] q; ry(0.3) q; gphase(0.4); negctrl @ gphase(0.2) q[1]; swap q[0], q[5];
negctrl @ ctrl(3) @ rx(0.5) q[0], q[7], q[2], q[3], q[5];
inv @ t q[0]; sdg q[4]; cswap q[1], q[0], q[6];
"""


def benchmark(name, *arguments):
    command = [sys.executable, "-m", "benchmarks", name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speed")
    benchmark("make_speed", 8, folder).check_returncode()
    (folder / "awkward.qasm").write_text(AWKWARD)
    return sorted(folder.iterdir())


def test_an_unknown_name_is_refused_with_the_known_ones():
    done = benchmark("harness")
    assert done.returncode == 2
    assert "host_memory" in done.stderr


def test_every_command_of_the_suite_is_one_that_its_benchmark_takes(tmp_path, monkeypatch):
    class Parsed(Exception):
        pass

    def parse_and_stop(parser, arguments=None):
        found = parse(parser, arguments)
        if arguments is None:
            raise Parsed
        return found

    parse = argparse.ArgumentParser.parse_args
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    (folder := tmp_path / "a [name] with spaces").mkdir()
    for qubits in range(32):
        (folder / f"layers_{qubits}.qasm").touch()
    places = dict.fromkeys(["out", "speed", "data"], folder)
    for command in (own for part in suite.PARTS.values() for own in part):
        words = [*suite.arguments_of(command, places, "mpirun")]
        monkeypatch.setattr(sys, "argv", words[words.index("benchmarks") :])
        with pytest.raises(Parsed):
            entry.main()


def test_the_generator_writes_the_published_speed_circuits(outside_circuits, tmp_path):
    benchmark("make_speed", 30, tmp_path).check_returncode()
    published = {path.name: path.read_text() for path in (outside_circuits / "speed").iterdir()}
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == published


@pytest.mark.parametrize("start", [[], ["--dense", "--precision=single"]], ids=["zero", "dense"])
@pytest.mark.parametrize(
    ("peer", "backend", "module"),
    [
        pytest.param("custatevec", "cuda", "cuquantum", marks=pytest.mark.gpu),
        ("qsim", "cpu", "qsimcirq"),
        ("lightning", "cpu", "pennylane_lightning.lightning_qubit_ops"),
    ],
)
def test_a_peer_reaches_the_same_state(files, tmp_path, peer, backend, module, start):
    require_backend(backend)
    pytest.importorskip(module)
    options = ["--against", peer, "--backend", backend, "--json", tmp_path / "out.json", *start]
    done = benchmark("speed", *files, *options, "--shots", 10, "--profile", "--whole-call")
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads((tmp_path / "out.json").read_text())
    assert len(report["circuits"]) == 8
    for circuit in report["circuits"]:
        theirs = circuit["peers"][peer]
        assert 0 < theirs["state_error"] < 1e-4
        assert len(circuit["action_seconds"]) >= circuit["passes"]
        assert circuit["call_seconds"] > 0
        assert len(circuit["runs"]) == len(theirs["runs"]) == 3
        ratio = statistics.median(theirs["runs"]) / statistics.median(circuit["runs"])
        assert theirs["ratio"] == pytest.approx(ratio)


def test_the_checks_of_host_memory_pass_and_can_fail(files, tmp_path):
    options = ["--backend=cpu", "--gpu-memory=2KiB"]
    done = benchmark("host_memory", "exact", 8, *options)
    assert (done.returncode, done.stdout.count("relative error")) == (0, 2), done.stderr
    done = benchmark("host_memory", "speed", files[-1], "--link-bytes=1MiB", *options)
    assert (done.returncode, done.stdout.count("of the link")) == (0, 2), done.stderr
    (tmp_path / "wrong.txt").write_text("00000000 1 0\n10000000 0 0\n")
    done = benchmark("host_memory", "published", files[-1], tmp_path / "wrong.txt", *options)
    assert (done.returncode, "MISMATCH" in done.stdout) == (1, True), done.stderr


def test_the_benchmark_times_several_ranks(mpirun, files, tmp_path):
    done = mpirun(2, "-m", "benchmarks", "speed", files[-1], "--dense", "--json", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "out").read_text())
    assert report["ranks"] == 2
    assert report["circuits"][0]["bytes_sent"] > 0


def test_the_branching_benchmark_takes_every_path():
    done = benchmark("branching", "--qubits=6", "--measurements=2", "--repeats=1")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" 4 paths") == 2


def test_the_jobs_benchmark_times_every_job():
    done = benchmark("jobs", "--rows=2", "--repeats=1")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" ms, ") == 6


def test_a_report_is_drawn_as_a_chart(files, tmp_path):
    pytest.importorskip("pennylane_lightning.lightning_qubit_ops")
    report, chart = tmp_path / "report.json", tmp_path / "chart.svg"
    options = ["--backend=cpu", "--against=lightning", "--against=double", "--repeats=1"]
    benchmark("speed", *files[:2], *options, "--json", report).check_returncode()
    benchmark("plot", report, "--output", chart).check_returncode()
    assert "lightning.qubit, complex128" in chart.read_text()


def test_the_scaling_model_charges_for_the_network_only_between_nodes(tmp_path):
    benchmark("make_speed", 33, tmp_path).check_returncode()

    def seconds(*options):
        done = benchmark("model_scaling", tmp_path / "qaoa_33.qasm", "--shard-qubits=31", *options)
        return float(done.stdout.split()[3])

    slow = "--network-speed=1"
    assert seconds() == seconds(slow) < seconds(slow, "--gpus-per-node=2")


@pytest.mark.parametrize(
    "case", ["relaxation", "code", pytest.param("updater", marks=pytest.mark.gpu)]
)
def test_the_noise_benchmark_times_both_sides(case):
    if case == "updater":
        require_backend("custatevec")
    done = benchmark("noise", case, "--qubits=5", "--shots=2", "--repeats=1")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("; peer ") == (1 if case == "code" else 3)


@pytest.mark.parametrize("case", ["pub", "calls", "cirq", "overhead"])
def test_the_adapter_benchmark_times_both_sides(case):
    pytest.importorskip("qsimcirq" if case == "cirq" else "qiskit_aer")
    done = benchmark("adapters", case, "--qubits=4", "--repeats=1")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" ms; ") >= 1


def test_the_energy_benchmark_reads_a_file_of_terms(tmp_path, backend_name):
    (path := tmp_path / "terms.txt").write_text("0.5 X0 Y3\n-1.5e-3 Z1\n2\n")
    against = ["--against=custatevec", "--every=1"] * (backend_name == "custatevec")
    done = benchmark("energy", path, "--backend", backend_name, *against)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("3 terms on 4 qubits") == 1 + bool(against)


LUCJ = ("lucj", "--orbitals=5", "--electrons", 3, 2, "--shots=10")


@pytest.mark.parametrize(
    "case",
    [
        (*LUCJ, "--against=dense"),
        (*LUCJ, "--against=ffsim"),
        (*LUCJ, "--against=ffsim", "--merged"),
        ("xxz", "--qubits=9", "--steps=2"),
    ],
)
def test_the_sector_benchmark_reaches_the_other_sides_state(case):
    if "--against=ffsim" in case:
        pytest.importorskip("ffsim")
    done = benchmark("sectors", *case, "--repeats=1")
    assert (done.returncode, done.stdout.count("the results agree")) == (0, 1), done.stderr


def test_the_sector_benchmark_runs_on_several_ranks(mpirun):
    done = mpirun(3, "-m", "benchmarks", "sectors", *map(str, LUCJ), "--merged", "--against=dense")
    assert (done.returncode, done.stdout.count("the results agree")) == (0, 1), done.stderr


def test_the_sector_benchmark_times_every_part_of_a_molecule(tmp_path):
    (path := tmp_path / "terms.txt").write_text("0.5 X0 Z1 X2\n0.5 Y0 Z1 Y2\n-0.3 Z1 Z7\n2\n")
    done = benchmark("sectors", "molecule", path, "--repeats=1")
    assert (done.returncode, done.stdout.count("the results agree")) == (0, 4), done.stderr


def test_the_sector_benchmark_finds_the_energy_of_a_hubbard_ring():
    done = benchmark("sectors", "hubbard", "--size", 1, 4)
    # The lowest root of E^3 - 3 U E^2 + (2 U^2 - 16) E + 24 U, with U = 4.
    assert f"energy {min(np.roots([1, -12, 16, 96])):.10f}" in done.stdout, done.stderr


def test_the_search_for_a_sector_is_timed_on_circuits_that_have_none():
    done = benchmark("sectors", "search", "--qubits", 6, "--repeats=1")
    assert (done.returncode, done.stdout.count("  dense, ")) == (0, 3), done.stderr


def test_the_frame_benchmark_gives_stim_the_same_file(tmp_path):
    stim = pytest.importorskip("stim")
    code = stim.Circuit.generated(
        "surface_code:rotated_memory_z", distance=5, rounds=5, after_reset_flip_probability=0.01
    )
    code.to_file(path := tmp_path / "code.stim")
    done = benchmark("frames", "stim", path, "--seconds=0.02", "--repeats=1")
    assert "k = 0" in done.stdout and "stim on one CPU thread" in done.stdout, done.stderr
