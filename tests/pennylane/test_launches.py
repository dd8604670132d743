"""The device in whole programs: the examples, and its tests on several ranks."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent

# By file, the tests that are run again on several ranks.
ON_RANKS = {
    "operations": ["match_in_value", "full_turn", "states_are_prepared"],
    "measurements": ["all_kinds", "analytic_measurements", "samples_follow", "classical_shadow"],
    "gradients": ["circuits_match_in_gradient", "own_parameter", "sparse_hamiltonian"],
    "dynamic": ["random_dynamic", "reduced_states"],
}


def example_numbers(name):
    """The numbers that an example prints. It ends with its device alive, and must end quietly."""
    script = TESTS.parents[1] / "examples" / f"{name}.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", done.stdout)]


@pytest.mark.slow
def test_the_vqe_example_reaches_the_ground_state():
    hartree_fock, energy = example_numbers("vqe")
    # The lowest two-electron eigenvalue of the Hamiltonian's matrix.
    assert energy == pytest.approx(-1.274436, abs=1e-5)
    assert hartree_fock > energy + 0.02


@pytest.mark.slow
def test_the_qaoa_example_finds_the_maximum_cut():
    mean, best = example_numbers("qaoa")
    assert mean > 11
    assert best == 12


@pytest.mark.slow
def test_the_classifier_example_learns():
    (accuracy,) = example_numbers("classifier")
    assert accuracy > 0.85


def test_the_manuals_script_prints_what_it_prints_on_default_qubit(capsys):
    page = (TESTS.parents[1] / "docs" / "pennylane.md").read_text()
    (script,) = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    printed = []
    for name in ("simulator.qubit", "default.qubit"):
        exec(script.replace("simulator.qubit", name), {})
        printed.append([float(word) for word in capsys.readouterr().out.split()])
    assert len(printed[0]) == 2
    assert printed[0] == pytest.approx(printed[1], abs=1e-9)


def test_the_device_shares_its_work_between_four_ranks(check_on_ranks):
    check_on_ranks(4, "tests.pennylane.device_checks", sharing=["chosen"])


def passed_tests(arguments):
    passed = []

    class Recorder:
        def pytest_runtest_logreport(self, report):
            # Raising here ends the launch, in which the other ranks may be waiting for this one.
            assert report.passed, report.longreprtext
            passed.append(report.nodeid)

    if status := pytest.main(["-q", "-p", "no:cacheprovider", *arguments], [Recorder()]):
        raise RuntimeError(f"pytest ended with {status!r}")
    return passed


def test_the_device_works_on_four_ranks(backend_name, on_ranks):
    files = [str(TESTS / f"test_{name}.py") for name in ON_RANKS]
    words = [word for words in ON_RANKS.values() for word in words]
    chosen = f"{backend_name} and ({' or '.join(words)})"
    passed = on_ranks(4, passed_tests, [*files, "--assert=plain", "-k", chosen])[0]
    assert [word for word in words if not any(word in test for test in passed)] == []
