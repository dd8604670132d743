"""The examples in the README and in docs/ do what they show."""

import ast
import doctest
import json
import re
import shlex
from pathlib import Path

import pytest

from benchmarks.support import particles

ROOT = Path(__file__).parents[2]
# Samples and figures vary with the machine, so only these lines must match beyond their first word.
EXACT = ("<", "|", "error:", "circuit", "sector", "memory", "host memory")


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S
    )


def outline(text):
    lines = filter(None, text.splitlines())
    return sorted(line if line.startswith(EXACT) else line.split()[0] for line in lines)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("page", "least"), [("command-line.md", 4), ("host-memory.md", 1)])
def test_the_commands_print_what_the_page_shows(cli, mpirun, page, least):
    sessions = "".join(blocks(page, "console")).replace("\\\n", "")
    examples = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", sessions, re.M)
    assert len(examples) >= least
    for command, shown in examples:
        launcher, arguments = map(shlex.split, command.split("python -m simulator"))
        done = mpirun(launcher[-1], "-m", "simulator", *arguments) if launcher else cli(*arguments)
        assert done.returncode == (2 if shown.startswith("error:") else 0), done.stderr
        printed = done.stdout + done.stderr * ("--sweep" in arguments)
        if shown:
            assert outline(done.stderr if done.returncode else printed) == outline(shown)


@pytest.mark.parametrize(
    "page",
    [
        *("python.md", "jobs.md", "noise.md", "qiskit.md", "cirq.md", "physics.md"),
        *("error-correction.md", "frames.md", "long-jobs.md"),
        pytest.param("sectors.md", marks=pytest.mark.slow),
    ],
)
def test_the_python_session_prints_what_the_page_shows(page):
    if page == "sectors.md":
        pytest.importorskip("ffsim")
    text = "\n".join(blocks(page, "pycon"))
    session = doctest.DocTestParser().get_doctest(text, {}, page, None, 0)
    failed, attempted = doctest.DocTestRunner().run(session)
    assert attempted >= (4 if page == "long-jobs.md" else 9)
    assert not failed


def test_the_table_of_sectors_has_the_most_qubits_that_fit_on_a_card(cli):
    def fits(qubits, ones, precision, copies):
        sets = 1 if "one set" in ones else 2
        size = qubits // sets
        filled = size // 2 if "half" in ones else int(ones.split()[0])
        gates = [f"x q[{n}];" for n in range(qubits) if n % size < filled]
        gates += [f"xx_plus_yy(1, 1) q[{n - 1}], q[{n}];" for n in range(qubits) if n % size]
        options = "--json", "--shots=0", "--backend=cuda", "--precision", precision
        done = cli("plan", "-", *options, input=particles.qasm(qubits, gates).encode())
        plan = json.loads(done.stdout or "{}")
        return bool(plan) and plan["peak_bytes"] + (copies - 1) * plan["shard_bytes"] <= 80e9

    page = (ROOT / "docs" / "sectors.md").read_text()
    rows = re.findall(r"^\| (.*?) \| (\d+) \| (\d+) \| (\d+) \| (\d+) \|$", page, re.M)
    columns = [("double", 1), ("single", 1), ("double", 2), ("double", 3)]
    assert len(rows) >= 5
    for ones, *cells in rows:
        for most, column in zip(map(int, cells), columns, strict=True):
            more = most + (1 if "one set" in ones else 2)
            assert fits(most, ones, *column) and not fits(more, ones, *column), (ones, column)


def test_the_python_script_runs_on_several_ranks(mpirun):
    (program,) = blocks("python.md", "python")
    (shown,) = blocks("python.md", "text")
    done = mpirun(4, "-c", program)
    assert (done.returncode, done.stdout) == (0, shown), done.stderr


def test_the_readme_script_finds_the_two_outcomes_of_a_ghz_state(capsys):
    (program,) = blocks("../README.md", "python")
    exec(program, {})
    counts, correlation = capsys.readouterr().out.rsplit(maxsplit=1)
    assert set(ast.literal_eval(counts)) == {"0" * 12, "1" * 12}
    assert float(correlation) == pytest.approx(1)


def test_the_slurm_script_on_the_page_is_the_example():
    assert blocks("long-jobs.md", "bash") == [(ROOT / "examples" / "requeue.sbatch").read_text()]
