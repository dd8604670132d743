"""`python -m simulator plan`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WORK = ("qubits", "active_ranks", "backend", "passes", "exchanges", "bytes_sent", "shard_bytes")


def ladder(qubits):
    rings = (
        f"ry(0.{n}) q; for int i in [0:{qubits - 1}] cx q[i], q[(i + {n}) % {qubits}];"
        for n in (1, 2, 3)
    )
    return f"qubit[{qubits}] q; reset q; {' '.join(rings)}"


def planned(cli, text, *options):
    done = cli("plan", "-", "--json", *options, input=text.encode())
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_plan_equals_run(cli, mpirun, ranks, *options):
    done = mpirun(ranks, "-m", "simulator", "run", "-", "--json", *options, input=ladder(18))
    assert done.returncode == 0, done.stderr
    ran, plan = json.loads(done.stdout), planned(cli, ladder(18), "--ranks", ranks, *options)
    assert {name: plan[name] for name in WORK} == {name: ran[name] for name in WORK}
    assert plan["exchanges"] > 0
    assert not plan["branches"]


def test_a_plan_equals_the_real_run(cli, mpirun, backend_name):
    assert_plan_equals_run(cli, mpirun, 4, "--backend", backend_name, "--precision", "single")


def test_a_plan_chooses_the_back_end_and_the_idle_ranks_as_the_run_does(cli, mpirun):
    assert_plan_equals_run(cli, mpirun, 3)


def test_fifty_qubits_on_65536_gpus_are_planned_with_no_gpu_mpi_or_memory():
    options = ["--ranks=65536", "--ranks-per-node=8", "--backend=cuda", "--json"]
    command = [sys.executable, "-X", "importtime", "-m", "simulator", "plan", "-", *options]
    done = subprocess.run(command, input=ladder(50), capture_output=True, text=True, check=True)
    plan = json.loads(done.stdout)
    assert (plan["qubits"], plan["ranks"], plan["shard_bytes"]) == (50, 65536, 16 << 34)
    assert 0 < plan["peak_bytes"] - plan["shard_bytes"] <= 512 << 20
    assert 0 < plan["bytes_sent"] < plan["exchanges"] * plan["shard_bytes"]
    loaded = {line.split()[-1].split(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"cupy", "mpi4py"}


def test_text_gives_sizes_in_units_and_warns_of_idle_ranks(cli):
    options = ["--ranks", 12, "--ranks-per-node", 4, "--backend", "cuda"]
    done = cli("plan", "-", *options, input=ladder(33).encode())
    assert "12 ranks (4 idle), 4 per node" in done.stdout
    assert "16.0 GiB per shard" in done.stdout
    assert done.stderr.startswith("warning: 4 of 12 ranks")


def test_a_circuit_that_branches_is_planned_along_one_path(cli):
    text = "qubit[2] q; bit c; while (!c) { h q; c = measure q[0]; } x q;"
    plan = planned(cli, text)
    assert plan["branches"]
    assert plan["passes"] >= 2
    assert "one path" in cli("plan", "-", input=text.encode()).stdout


@pytest.mark.parametrize(
    ("text", "options", "word"),
    [
        ("qubit q; h q;", ["--ranks", 0], "--ranks"),
        ("qubit q; h q;", ["--ranks-per-node", 0], "--ranks-per-node"),
        ("qubit[300] q; h q;", [], "300 qubits"),
        ("qubit q;\nhadamard q;", [], ":2"),
    ],
)
def test_what_cannot_be_planned_is_refused(cli, text, options, word):
    done = cli("plan", "-", *options, input=text.encode())
    assert (done.returncode, done.stdout) == (2, "")
    assert word in done.stderr


def test_under_mpirun_one_rank_prints_the_plan(mpirun):
    done = mpirun(2, "-m", "simulator", "plan", ROOT / "examples" / "ghz.qasm", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["qubits"] == 12
