"""Whatever befalls one rank, the whole job ends, with one message. A hang fails by its timeout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

WORKER = Path(__file__).with_name("failure_worker.py")
SECONDS = 40


@pytest.fixture
def run_with(mpirun, tmp_path):
    lines = ['OPENQASM 2.0; include "qelib1.inc"; qreg q[7];']
    for layer in range(6):
        lines += ["ry(0.4) q;", *(f"cx q[{i}], q[{(i + layer + 1) % 7}];" for i in range(7))]
    file = tmp_path / "dense.qasm"
    file.write_text("\n".join(lines))
    tester = {"TESTER_PID": str(os.getpid())}
    return lambda fault, entry: mpirun(3, WORKER, fault, entry, file, env=tester, timeout=SECONDS)


@pytest.mark.parametrize(
    ("fault", "entry", "status", "message", "tracebacks"),
    [
        ("error", "script", 1, "ZeroDivisionError: the planted fault", 1),
        ("error", "cli", 1, "ZeroDivisionError: the planted fault", 1),
        ("memory", "cli", 3, "error: the planted fault", 0),
        ("interrupt", "cli", 130, "error: interrupted", 0),
        ("leave", "script", 1, "rank 1 has exited while rank 2 waits", 1),
    ],
)
def test_a_fault_on_one_rank_ends_all_with_one_message(
    run_with, fault, entry, status, message, tracebacks
):
    job = run_with(fault, entry)
    assert job.returncode == status
    assert (job.stderr.count(message), job.stderr.count("Traceback")) == (1, tracebacks)


def test_a_killed_rank_ends_the_job(run_with):
    job = run_with("kill", "script")
    assert job.returncode != 0
    assert "signal 9" in job.stdout + job.stderr
    assert "Traceback" not in job.stderr


@pytest.mark.parametrize(("entry", "message"), [("cli", "interrupted"), ("script", "Traceback")])
def test_ctrl_c_ends_the_job(run_with, entry, message):
    job = run_with("interrupt_launcher", entry)
    assert job.returncode != 0
    # Open MPI ends the ranks itself, and leaves them no word.
    assert job.stderr.count(message) <= 1


@pytest.mark.parametrize("failing", [[1], [0, 1]])
def test_an_error_before_mpi_has_started_is_reported_once(mpirun, failing):
    script = f"""
import simulator
from simulator.distributed.launch import Launch
if Launch.detect().rank in {failing}:
    simulator.load("absent.qasm")
simulator.run(simulator.loads("OPENQASM 2.0; qreg q[5];"), backend="cpu")
"""
    job = mpirun(2, "-c", script, timeout=SECONDS)
    assert job.returncode == 2
    assert job.stderr.count("InputError: ") == 1


def test_an_error_that_the_script_catches_on_all_ranks_ends_nothing(mpirun):
    script = """
import simulator
try:
    simulator.run(simulator.loads("OPENQASM 2.0; qreg q[50]; h q;"), backend="cpu", shots=0)
except simulator.OutOfMemoryError:
    result = simulator.run(simulator.loads("OPENQASM 2.0; qreg q[8]; h q;"), backend="cpu")
assert result.stats.active_ranks == 2
"""
    job = mpirun(3, "-c", script, timeout=SECONDS)
    assert job.returncode == 0, job.stderr
    assert job.stderr.count("1 of 3 ranks stand idle") == 1


def test_the_launcher_of_another_mpi_is_refused(launcher, tmp_path):
    file = tmp_path / "one.qasm"
    file.write_text("OPENQASM 2.0; qreg q[1];")
    foreign = {"RANK": "0", "SIZE": "4", "LOCAL_RANK": "0"}
    environment = os.environ | {f"MV2_COMM_WORLD_{name}": value for name, value in foreign.items()}
    command = [sys.executable, "-m", "simulator", "run", file]
    job = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=SECONDS)
    assert (job.returncode, job.stdout) == (3, "")
    assert "would run as 4 separate jobs" in job.stderr
