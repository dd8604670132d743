"""`run --checkpoint`, progress in a log, and the times of a run."""

import json
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from simulator.api.progress import ProgressLines
from tests.checkpoints.jobs import layers
from tests.support.breaking import small_pieces, stopping_at

CIRCUIT = f"qubit[5] q; {layers(5, 6)}".encode()


def results(done):
    assert done.returncode == 0, done.stderr
    whole = json.loads(done.stdout)
    return {key: whole[key] for key in ("seed", "counts", "expvals")}


@pytest.mark.parametrize("noise", [[], ["--depolarizing", "0.01,0.02"]])
def test_the_same_command_goes_on_and_at_last_only_prints(cli, tmp_path, noise):
    command = "run", "-", "--expval", "Z0", "--shots", 40, "--json", *noise
    with small_pieces():
        for _ in range(100):
            with stopping_at(2):
                done = cli(*command, "--checkpoint", tmp_path, input=CIRCUIT)
            if done.returncode != 75:
                break
            assert not done.stdout and re.fullmatch(
                "stopped: .* time limit.*again to go on.\n", done.stderr
            )
        assert results(done) == results(
            cli(*command, "--seed", results(done)["seed"], input=CIRCUIT)
        )
    again = cli(*command, "--checkpoint", tmp_path, input=CIRCUIT)
    assert results(again) == results(done) and json.loads(again.stdout)["passes"] == 0
    other = cli(*command, "--shots", 41, "--checkpoint", tmp_path, input=CIRCUIT)
    assert other.returncode == 2 and "another job" in other.stderr


def test_a_finished_job_writes_its_files_again(cli, tmp_path):
    files = "--save-state", tmp_path / "new" / "psi.npy", "--output", tmp_path / "new" / "out.csv"
    written = []
    for _ in range(2):
        assert (
            cli("run", "-", "--checkpoint", tmp_path / "new", *files, input=CIRCUIT).returncode == 0
        )
        written.append([path.read_bytes() for path in files[1::2]])
        for path in files[1::2]:
            path.unlink()
    assert written[0] == written[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            ["--time-limit", "1h"],
            "--time-limit needs a folder to save the work in. Add --checkpoint",
        ),
        (
            ["--checkpoint", "unused", "--time-limit", "90"],
            "--time-limit takes a time with its units",
        ),
        (["--checkpoint", "unused", "--output", "unused/checkpoint.json"], "are both"),
    ],
)
def test_a_bad_option_is_named(cli, options, message):
    done = cli("run", "-", *options, input=CIRCUIT)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
def test_a_signal_to_one_rank_ends_all_with_the_status_75(
    launcher, launch_environment, tmp_path, number
):
    (tmp_path / "job.qasm").write_text(f"input float t; qubit[18] q; {layers(18, 20, 't')}")
    (tmp_path / "rows.csv").write_text("t\n" + "0.5\n" * 20_000)
    words = [
        *launcher,
        "-np",
        "2",
        sys.executable,
        "-m",
        "simulator",
        "run",
        "job.qasm",
        "--backend",
        "cpu",
    ]
    words += "--sweep", "rows.csv", "--shots", "1", "--checkpoint", "kept"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(words, cwd=tmp_path, env=launch_environment, **pipes) as job:
        try:
            while job.poll() is None and not any(tmp_path.glob("kept/*.log")):
                time.sleep(0.02)
            ranks = [own for own in job.children(recursive=True) if not own.children()]
            ranks[-1].send_signal(number)
            errors = job.communicate(timeout=60)[1]
        finally:
            if job.poll() is None:
                job.terminate()
    assert job.returncode == 75 and errors.count(f"stopped on {number.name}") == 1


def test_a_log_gets_plain_lines_with_the_time_that_is_left(monkeypatch, capsys):
    monkeypatch.setattr(time, "monotonic", lambda: now)
    now = 0
    lines = ProgressLines(is_wanted=False)
    # An earlier run has done the first half.
    for now in range(0, 7200, 10):
        lines(0.5 + now / 14400)
    printed = capsys.readouterr().err.splitlines()
    assert printed[0] == "simulating: 50% after 60 s, about 1 h 59 min left"
    assert printed[-1] == "simulating: 98% after 1 h 56 min, about 4 min left"
    assert len(printed) < 20


def test_the_phases_add_up_to_the_whole_time(mpirun):
    done = mpirun(2, "-m", "simulator", "run", "-", "--json", input=f"qubit[16] q; {layers(16, 4)}")
    times = {key: own for key, own in json.loads(done.stdout).items() if key.endswith("_seconds")}
    phases = "conversion", "setup", "planning", "allocation", "pass", "exchange", "readout"
    assert all(times[f"{own}_seconds"] > 0 for own in phases) and times["checkpoint_seconds"] == 0
    assert sum(times[f"{own}_seconds"] for own in phases) == pytest.approx(times["total_seconds"])
