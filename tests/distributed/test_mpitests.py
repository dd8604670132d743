"""The suite in mpitests/ passes on any number of ranks, and reports its failures properly."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SUITE = Path(__file__).parents[2] / "mpitests"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
PYTEST = ("-m", "pytest", "-p", "no:cacheprovider")


@pytest.fixture
def run_planted(mpirun, tmp_path):
    """Runs tests of the caller's own under a copy of the suite, as `python -m` does in a wheel."""

    def run(source, *options):
        copy = shutil.copytree(SUITE, tmp_path / "suite", ignore=shutil.ignore_patterns("test_d*"))
        (copy / "test_planted.py").write_text(source)
        return mpirun(
            2, "-m", "suite", "--color=no", *options, cwd=tmp_path, env=NO_GPU, timeout=60
        )

    return run


@pytest.mark.slow
def test_the_suite_passes_without_mpirun():
    command = [sys.executable, *PYTEST, SUITE, "-k", "cpu"]
    job = subprocess.run(command, capture_output=True, text=True)
    assert job.returncode == 0, job.stdout + job.stderr
    assert "this needs several ranks" in job.stdout


@pytest.mark.parametrize(
    ("ranks", "chosen"),
    [
        (3, "double and (world or runs or files or roomy or too_few or swap or chunks)"),
        (4, "single and (exchange or every_gate or six_control or tiny)"),
        (8, "double and not (roomy or seed or every_gate or deep)"),
    ],
)
def test_the_suite_passes_on_more_ranks(mpirun, ranks, chosen):
    job = mpirun(ranks, *PYTEST, SUITE, "-k", f"cpu and {chosen}", env=NO_GPU, timeout=300)
    assert job.returncode == 0, job.stdout + job.stderr
    assert f"ranks: {ranks}," in job.stdout


def test_outcomes_of_single_ranks_make_one_report(run_planted):
    source = """
import pytest

def test_fails(world):
    assert world.rank == 0, "the planted fault"

def test_skips(world):
    if world.rank == 1:
        pytest.skip("the planted reason")

def test_still_in_step(world):
    assert world.gather_all(world.rank) == [0, 1]
"""
    job = run_planted(source, "-k", "planted or can_use and auto", "--require-gpu")
    assert job.returncode == 1
    assert re.findall(r"\d+ failed.* in ", job.stdout)[0].startswith(
        "2 failed, 2 passed, 2 skipped"
    )
    assert job.stdout.count("test session starts") == 1
    for text in ("failed on rank 1", "the planted fault", "the planted reason"):
        assert text in job.stdout
    assert re.search(r"FAILED .*can_use\[cuda-auto\]", job.stdout)
    assert re.search(r"SKIPPED .*the custatevec back end cannot run", job.stdout)


def test_a_failure_before_a_collective_ends_the_run(run_planted):
    source = """
def test_fails(world):
    assert world.rank == 0, "the planted fault"
    world.comm.Barrier()
"""
    job = run_planted(source, "-k", "planted")
    assert job.returncode == 1
    assert job.stderr.count("AssertionError: the planted fault") == 1


def test_a_rank_that_is_stuck_shows_where_and_ends_the_run(run_planted):
    source = """
from . import lockstep

lockstep.HANG_SECONDS = 2

def test_hangs(world):
    if world.rank == 1:
        world.comm.Recv(bytearray(1), source=0)
"""
    job = run_planted(source, "-k", "hangs")
    assert job.returncode != 0
    assert re.search(r"test_planted.py., line \d+ in test_hangs", job.stderr)


def test_an_import_that_fails_on_one_rank_ends_the_run(run_planted):
    source = """
from mpi4py import MPI

if MPI.COMM_WORLD.rank == 1:
    import the_planted_fault
"""
    job = run_planted(source)
    assert job.returncode == 2
    assert "No module named 'the_planted_fault'" in job.stdout
