"""`run` and `plan` on Stim files."""

import json

import pytest

import simulator
from tests.stim.comparing import repetition_code, surface_code


@pytest.fixture
def code(tmp_path):
    repetition_code().to_file(path := tmp_path / "code.stim")
    return path


@pytest.mark.parametrize(
    ("options", "postselect"),
    [([], False), (["--postselect"], True), (["--postselect-on", "0, 2-3"], [0, 2, 3])],
)
def test_json_counts_what_python_finds(cli, code, options, postselect, representation):
    done = cli("run", code, "--seed=1", "--json", "--representation", representation, *options)
    found = json.loads(done.stdout)
    result = simulator.sample(
        simulator.load(code), seed=1, postselect=postselect, representation=representation
    )
    assert (found["shots"], found["kept_shots"]) == (1024, len(result.samples))
    assert found["quiet_shots"] == (~result.detectors.any(axis=1)).sum()
    assert found["detector_counts"] == result.detectors.sum(axis=0).tolist()
    assert found["observable_counts"] == result.observable_flips.sum(axis=0).tolist()
    assert found["counts"] == result.counts


def test_text_has_rates_in_place_of_outcomes(cli):
    text = b"X_ERROR(1) 0\nM 0 1\nDETECTOR rec[-1]\nDETECTOR rec[-2]\nOBSERVABLE_INCLUDE(0) rec[-2]"
    assert cli("run", "-", "--shots=10", input=text).stdout.split("\n\n")[0].splitlines() == [
        "detectors     2, firing in 50% on average, and D1 in 100%",
        "no detection  0 of 10 shots, 0%",
        "observable 0  flipped in 10 of 10 shots, 100%",
    ]
    assert cli("run", "-", "--postselect", input=text).stdout.startswith("kept  0 of 1,024 shots")
    assert cli("run", "-", "--shots=0", input=text).stdout.startswith("circuit")


def test_a_circuit_without_detectors_has_its_outcomes_shown(cli):
    assert cli("run", "-", input=b"X 1\nM 0 1").stdout.startswith("10  1024")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--postselect-on", "9"], "there is no detector 9"),
        (["--postselect-on", "0-999999999"], "there is no detector 6"),
        (["--postselect-on", "3-1"], "takes detectors as in"),
        (["--postselect-on", "D1"], "takes detectors as in"),
        (["--postselect-on", "1", "--postselect"], "Keep one"),
        (["--postselect", "--expval", "Z0"], "would not change --expval"),
    ],
)
def test_a_faulty_postselection_is_refused(cli, code, options, message):
    done = cli("run", code, *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("option", ["--save-state=psi.npy", f"--amplitude={'0' * 64}"])
def test_an_option_that_needs_a_state_is_refused_on_a_wide_code(cli, option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("run", "-", "--shots=1", option, input=str(surface_code(5)).encode())
    assert done.returncode in (2, 3)
    assert done.stderr.startswith("error: ")
    assert not any(tmp_path.iterdir())


def test_a_run_in_a_frame_says_so(cli):
    done = cli("run", "-", "--representation=frame", input=b"H 0 1\nT 0\nMX 0 1")
    assert "2 qubits, 7 gates\nframe     k = 1 active qubits\n" in done.stdout


def test_plan_takes_a_stim_file(cli, tmp_path):
    surface_code(5, after_clifford_depolarization=0.01).to_file(path := tmp_path / "code.stim")
    found = json.loads(cli("plan", path, "--json").stdout)
    assert (found["qubits"], found["representation"]) == (64, "frame")


def test_ranks_agree_on_the_kept_shots(mpirun, code):
    done = mpirun(2, "-m", "simulator", "run", code, "--postselect", "--json", "--seed=1")
    found = json.loads(done.stdout)
    assert 0 < found["kept_shots"] == found["quiet_shots"] == sum(found["counts"].values()) < 1024
