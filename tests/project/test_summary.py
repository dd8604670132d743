"""The markers select what they say, and a run ends with a short summary."""

import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = """
import pytest

def test_on_a_back_end(backend_name): pass
def test_on_a_gpu(gpu): pass
def test_on_ranks(on_ranks): pass

@pytest.mark.parametrize("gpu", ["a parameter, not the fixture"])
def test_plain(gpu): pass

def test_skips(): pytest.skip("one reason")
def test_skips_elsewhere(): pytest.skip("one reason")
"""


@pytest.fixture
def run_planted(tmp_path):
    (planted := tmp_path / "test_planted.py").write_text(SOURCE)

    def run(*options):
        command = [sys.executable, "-m", "pytest", "-q", "-c", "pyproject.toml", planted, *options]
        command += ["-p", "tests.conftest", "-p", "no:cacheprovider"]
        return subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)

    return run


@pytest.mark.parametrize(
    ("marker", "tests"),
    [
        ("gpu", ["on_a_back_end[cuda]", "on_a_back_end[custatevec]", "on_a_gpu"]),
        ("mpi", ["on_ranks"]),
    ],
)
def test_markers_follow_from_fixtures_and_parameters(run_planted, marker, tests):
    lines = run_planted("--collect-only", "-m", marker).splitlines()
    assert [line.partition("::test_")[2] for line in lines if "::" in line] == tests


def test_skips_are_counted_by_reason(run_planted):
    lines = run_planted("-m", "not (gpu or mpi)").splitlines()
    assert [line for line in lines if "SKIPPED" in line] == ["SKIPPED [2] one reason"]
