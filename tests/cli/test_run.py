"""`python -m simulator run`."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import simulator
from simulator.api import progress
from simulator.cli import histogram
from tests.support.reading import all_alive

EXAMPLES = Path(__file__).parents[2] / "examples"
GHZ, ANSATZ, TELEPORT = (EXAMPLES / f"{name}.qasm" for name in ("ghz", "ansatz", "teleport"))
HEADER = b'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
PLAIN = HEADER + b"qreg q[3];\nry(1) q[0];\nx q[2];\ns q[0];\n"


def report(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_refused(done, status, *words):
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.lower().count("error:") == 1, done.stderr
    assert "Traceback" not in done.stderr
    assert all(word in done.stderr for word in words), done.stderr


@pytest.fixture
def no_run(monkeypatch):
    """For faults that must be found before any time is spent on simulating."""
    monkeypatch.setattr("simulator.api.request.execute", lambda *a, **k: pytest.fail("it ran"))


def test_json_has_the_counts_of_the_api_and_the_facts_of_the_run(cli, backend_name, precision):
    options = ["--backend", backend_name, "--precision", precision]
    found = report(cli("run", GHZ, "--json", "--seed", 7, "--shots", 500, *options))
    circuit = simulator.load(GHZ)
    same = simulator.run(circuit, seed=7, shots=500, backend=backend_name, precision=precision)
    assert found["counts"] == same.counts
    assert found["counts"].keys() == {"0" * 12, "1" * 12}
    facts = {"qubits": 12, "ranks": 1, "backend": backend_name, "precision": precision, "seed": 7}
    facts |= {"transport": "none", "exchanges": 0, "bytes_sent": 0, "passes": same.stats.passes}
    assert found.items() >= facts.items()
    assert found["seconds"] > 0


def test_the_reported_seed_repeats_the_run(cli):
    first = report(cli("run", ANSATZ, "--input", "theta=1", "--json"))
    again = report(cli("run", ANSATZ, "--input", "theta=1", "--json", "--seed", first["seed"]))
    assert again["counts"] == first["counts"]


def test_text_shows_the_most_frequent_outcomes_as_bars_to_scale(cli):
    lines = cli("run", "-", "--seed", 1, "--shots", 10000, input=PLAIN).stdout.splitlines()
    (first, many, _, long), (second, few, _, short) = (line.split() for line in lines[:2])
    assert (first, second, int(many) + int(few)) == ("100", "101", 10000)
    assert len(short) / len(long) == pytest.approx(math.tan(0.5) ** 2, abs=0.04)
    rows = ["circuit", "shots", "back end", "ran on", "work", "time"]
    assert [line.split("  ")[0] for line in lines[3:]] == rows


def test_text_sums_up_the_outcomes_that_it_leaves_out(cli):
    lines = cli("run", "-", "--shots", 5000, input=b"qubit[5] q; h q;").stdout.splitlines()
    shown = sum(int(line.split()[1]) for line in lines[:16])
    assert lines[16].startswith(f"and 16 more outcomes in {5000 - shown:,} shots")


def test_expectation_values_and_amplitudes_have_qubit_0_rightmost(cli):
    questions = ["--expval", "Z0", "--expval", "-2*Y0 Z2", "--amplitude", "101"]
    found = report(cli("run", "-", "--json", "--shots", 0, *questions, input=PLAIN))
    assert found["expvals"] == pytest.approx({"Z0": math.cos(1), "-2*Y0 Z2": 2 * math.sin(1)})
    assert found["amplitudes"] == {"101": pytest.approx([0, math.sin(0.5)])}
    assert found["counts"] == {}
    text = cli("run", "-", *questions, input=PLAIN).stdout
    assert "0.540302305868" in text
    assert "+0.479425538604i" in text


@pytest.mark.parametrize(("binding", "theta"), [("theta=0.3", 0.3), ("theta = -pi/4", math.pi / 4)])
def test_an_input_is_a_number_or_an_expression(cli, binding, theta):
    found = report(cli("run", ANSATZ, "--input", binding, "--expval", "Z0", "--json"))
    assert found["expvals"]["Z0"] == pytest.approx(math.cos(theta))


def test_a_saved_state_is_read_by_numpy_and_continued_in_place(cli, tmp_path):
    path = tmp_path / "psi.npy"
    report(cli("run", "-", "--json", "--save-state", path, input=PLAIN))
    assert np.load(path) == pytest.approx([0, 0, 0, 0, math.cos(0.5), 1j * math.sin(0.5), 0, 0])
    undo = HEADER + b"qreg q[3]; sdg q[0]; ry(-1) q[0];"
    done = cli("run", "-", "--json", "--initial-state", path, "--save-state", path, input=undo)
    assert report(done)["counts"] == {"100": 1024}
    assert np.load(path) == pytest.approx(np.eye(8)[4])
    assert list(tmp_path.iterdir()) == [path]


def test_a_state_is_refused_when_shots_part_ways_and_given_for_one_path(cli):
    assert_refused(cli("run", TELEPORT, "--expval", "Z2"), 2, "different paths", "1 shot")
    found = report(cli("run", TELEPORT, "--expval", "Z2", "--shots", 1, "--json"))
    assert found["expvals"]["Z2"] == pytest.approx(1)


def test_a_plot_is_written_even_if_the_circuits_name_looks_like_markup(cli, tmp_path):
    circuit, picture = tmp_path / r"$\nonsense$ [red].qasm", tmp_path / "counts.png"
    circuit.write_bytes(PLAIN)
    assert cli("run", circuit, "--plot", picture).returncode == 0
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_plot_has_the_most_frequent_outcomes_in_order():
    counts = {f"{value:07b}": 1 + value * 37 % 128 for value in range(128)}
    (axes,) = histogram.figure_of(counts, "a.qasm").axes
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert labels == [key for key, count in counts.items() if count > 64]
    assert [bar.get_height() for bar in axes.patches] == [counts[key] for key in labels]
    assert "64 most frequent of 128" in axes.get_xlabel()


def test_progress_is_shown_only_on_a_long_run_at_a_terminal_or_on_request(cli, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 3600)
    assert "simulating" not in cli("run", GHZ, "--progress").stderr
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    assert "simulating" not in cli("run", GHZ).stderr
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    done = cli("run", GHZ, "--json")
    assert "simulating" in done.stderr
    assert report(done)["qubits"] == 12


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.qasm"], ["absent.qasm"]),
        (["."], ["'.'"]),
        ([GHZ, "--shots", "-1"], ["--shots"]),
        ([GHZ, "--shots", "many"], ["--shots"]),
        ([GHZ, "--backend", "gpu"], ["cuda"]),
        ([GHZ, "--amplitude", "01"], ["12 qubits", "'01'"]),
        ([GHZ, "--expval", "Z12"], ["qubit 12", "0 to 11"]),
        ([GHZ, "--expval", "Z Z"], ["'Z Z'"]),
        ([ANSATZ, "--input", "theta"], ["NAME=VALUE"]),
        ([ANSATZ, "--input", "theta=1", "--input", "theta=2"], ["twice"]),
        ([GHZ, "--save-state", "absent/psi.npy"], ["absent/psi.npy"]),
        ([GHZ, "--save-state", "."], ["folder"]),
        ([GHZ, "--plot", "absent/a.png"], ["absent/a.png"]),
        ([GHZ, "--plot", "a.txt"], [".png"]),
        ([GHZ, "--plot", "a.png", "--shots", "0"], ["--shots 0"]),
        ([GHZ, "--plot", "a.png", "--save-state", "./a.png"], ["both"]),
        (["mine.qasm", "--save-state", "mine.qasm"], ["both"]),
    ],
)
def test_bad_arguments_are_refused_before_the_run(
    cli, no_run, tmp_path, monkeypatch, arguments, words
):
    monkeypatch.chdir(tmp_path)
    Path("mine.qasm").write_bytes(PLAIN)
    assert_refused(cli("run", *arguments), 2, *words)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"mine.qasm": PLAIN}


@pytest.mark.parametrize("fault", [b"h q[0]\nh q[1];", b"hadamard q[0];", b"h q[3];"])
def test_a_fault_in_a_file_is_one_message_with_its_line(cli, tmp_path, fault):
    (tmp_path / "bad.qasm").write_bytes(PLAIN + fault)
    assert_refused(cli("run", tmp_path / "bad.qasm"), 2, "bad.qasm:7")


def test_unbound_inputs_are_listed(cli):
    assert_refused(cli("run", ANSATZ), 2, "theta")


def test_a_failed_run_leaves_an_earlier_output_as_it_was(cli, tmp_path):
    start, saved = tmp_path / "start.npy", tmp_path / "saved.npy"
    np.save(start, np.eye(4)[0])
    saved.write_text("earlier")
    done = cli("run", "-", "--initial-state", start, "--save-state", saved, input=PLAIN)
    assert_refused(done, 2, "start.npy", "2 qubits")
    assert saved.read_text() == "earlier"


def test_what_the_machine_cannot_do_is_status_3(cli):
    assert_refused(cli("run", "-", input=all_alive(50).encode()), 3, "50 qubits", "At most")
    assert_refused(cli("run", GHZ, "--backend", "cpu", "--transport", "peer"), 3, "peer")


def test_terminal_escapes_in_a_users_text_are_shown_and_not_obeyed(cli):
    done = cli("run", "\x1b[2J[bold].qasm")
    assert_refused(done, 2, r"\x1b[2J[bold].qasm")
    assert "\x1b" not in done.stderr


def test_a_plain_run_imports_no_library_that_it_does_not_need():
    command = [sys.executable, "-X", "importtime", "-m", "simulator", "run", GHZ, "--backend=cpu"]
    # Open MPI, once started by an earlier test, has set a rank's variables past `os.environ`.
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ)
    loaded = {line.split()[-1].split(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"antlr4", "cupy", "matplotlib", "mpi4py", "qiskit", "rich", "scipy"}


def test_a_reader_that_leaves_early_causes_no_complaint():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "simulator", "run", GHZ, "--backend=cpu"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_under_standard_output_is_one_message(unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    command = [sys.executable, "-m", "simulator", "run", GHZ, "--backend=cpu"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (3, "error: [Errno 28] No space left on device\n")


def test_ranks_share_standard_input_and_print_one_report(mpirun, backend_name, tmp_path):
    options = ["--json", "--backend", backend_name, "--save-state", tmp_path / "psi.npy"]
    done = mpirun(3, "-m", "simulator", "run", "-", *options, input=GHZ.read_text())
    found = report(done)
    assert (found["ranks"], found["active_ranks"], found["shard_bytes"]) == (3, 2, 16 << 11)
    assert (found["ranks_per_state"], found["simulated_amplitudes"]) == (2, 1 << 12)
    assert found["counts"].keys() == {"0" * 12, "1" * 12}
    assert np.load(tmp_path / "psi.npy")[[0, -1]] == pytest.approx([0.5**0.5] * 2)
    assert done.stderr.count("warning: 1 of 3 ranks") == 1


@pytest.mark.parametrize(
    ("arguments", "text", "status", "word"),
    [
        (["absent.qasm"], "", 2, "absent.qasm"),
        (["-"], "qubit q;\nhadamard q;", 2, ":2"),
        (["-", "--shots", "many"], "", 2, "--shots"),
        (["-"], all_alive(50), 3, "each of 2 ranks"),
    ],
)
def test_ranks_that_fail_give_one_message(mpirun, arguments, text, status, word):
    done = mpirun(2, "-m", "simulator", "run", *arguments, input=text, timeout=60)
    assert_refused(done, status, word)


@pytest.mark.parametrize("option", ["--save-state", "--initial-state", "--plot", "--sweep"])
def test_the_home_of_an_unknown_user_is_a_missing_folder(cli, option):
    done = cli("run", "-", option, "~no-such-user/x.png", input=b"qubit q;")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "~no-such-user" in done.stderr


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&-"])
def test_a_closed_standard_stream_gives_no_traceback(tmp_path, closed):
    (tmp_path / "c.qasm").write_text("qubit q;")
    command = [sys.executable, "-m", "simulator", "run", "-" if "<" in closed else "c.qasm"]
    shell = ["bash", "-c", f'exec "$@" {closed}', "bash", *command]
    done = subprocess.run(shell, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == (0 if closed == "2>&-" else 2), done.stderr
    assert "Traceback" not in done.stdout + done.stderr


def test_json_never_holds_infinity(cli):
    done = cli("run", "-", "--expval", "1e308*Z0 + 1e308", "--json", input=b"qubit q;")
    assert (done.returncode, done.stdout) == (2, "")
    huge = b"qubit q;\n#pragma braket unitary([[1e200, 0], [0, 1]]) q\n"
    done = cli("run", "-", "--expval", "Z0", "--shots", 0, "--json", input=huge)
    assert "Infinity" not in done.stdout and "NaN" not in done.stdout
    assert "unitary" in done.stderr
