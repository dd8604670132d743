"""Killing the command line's jobs with SIGKILL at seeded moments, until each has ended.

    python -m tests.checkpoints.killing KILLS [LAUNCHER...]

runs jobs of some seconds. The tests take small ones, cut as finely as long ones are.
"""

import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.checkpoints.jobs import layers

KINDS = "sweep", "noisy shots", "deep circuit"
IN_SMALL_PIECES = """
from simulator.cli.main import main
from tests.support.breaking import small_pieces
with small_pieces(passes=2, most_shares=32):
    main()
"""


def arguments_for(kind, folder, is_small):
    """Write a job's files, and return its arguments."""
    sizes = {
        "sweep": (10, 3, 18, 30),
        "noisy shots": (12, 3, 16, 20),
        "deep circuit": (12, 60, 20, 1500),
    }
    qubits, depth = sizes[kind][:2] if is_small else sizes[kind][2:]
    (folder / "job.qasm").write_text(
        f"input float t; qubit[{qubits}] q; {layers(qubits, depth, 't')}"
    )
    (folder / "rows.csv").write_text("t\n" + "".join(f"{n / 99}\n" for n in range(200)))
    own = {
        "sweep": ["--sweep", folder / "rows.csv", "--expval", "Z0 Z3", "--shots", 20],
        "noisy shots": ["--input", "t=1", "--depolarizing", "0.003,0.01", "--shots", 600],
        "deep circuit": ["--input", "t=1", "--expval", "X1 Z2", "--amplitude", "1" * qubits],
    }
    output = "--output", folder / "out.json"
    return [
        "run",
        folder / "job.qasm",
        *own[kind],
        "--seed",
        5,
        "--representation",
        "dense",
        *output,
    ]


def _results(folder):
    whole = json.loads((folder / "out.json").read_text())
    (folder / "out.json").unlink()
    return [
        [row[key] for key in ("expvals", "amplitudes", "samples")]
        for row in whole.get("rows", [whole])
    ]


def _has_lock(process, lock):
    with contextlib.suppress(psutil.Error):
        family = [process, *process.children(recursive=True)]
        return any(own.path == lock for one in family for own in one.open_files())
    return False


def _kill(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for own in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                own.kill()


def kill_repeatedly(kind, kills, launcher, folder, is_small, env=None):
    """Assert that every job ends as an unbroken one does. Return how many did."""
    start = [
        *launcher,
        sys.executable,
        *(["-c", IN_SMALL_PIECES] if is_small else ["-m", "simulator"]),
    ]
    command = [*map(str, start + arguments_for(kind, folder, is_small))]
    subprocess.run(
        command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=env
    )
    seconds = json.loads((folder / "out.json").read_text())["seconds"]
    expected, moments, ended = _results(folder), random.Random(f"{kind} {len(launcher)}"), 0
    while True:
        kept = folder.resolve() / f"kept{ended}"
        saving = "--checkpoint", str(kept), "--checkpoint-every", "0s"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with psutil.Popen([*command, *saving], env=env, **quiet) as process:
            while process.poll() is None and not _has_lock(process, str(kept / "checkpoint.lock")):
                time.sleep(0.005)
            try:
                errors = process.communicate(
                    timeout=moments.uniform(0, seconds / 2) if kills else 500
                )[1]
            except subprocess.TimeoutExpired:
                _kill(process)
                assert kills, "it did not end"
                kills -= 1
                continue
        assert process.returncode == 0 and "warning" not in errors, errors
        assert _results(folder) == expected
        ended += 1
        if not kills:
            return ended


if __name__ == "__main__":
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as place:
            ended = kill_repeatedly(kind, int(sys.argv[1]), sys.argv[2:], Path(place), False)
        print(f"{kind}: {sys.argv[1]} kills, and {ended} jobs that ended as an unbroken one does")
