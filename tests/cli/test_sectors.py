"""`run` and `plan` on circuits that conserve particles."""

import json
import math

import numpy as np
import pytest

from benchmarks.support import particles
from tests.cli.test_plan import WORK, planned

# The particle goes on by each hop with the amplitude -i sin(theta).
WALK = """input float theta; qubit[44] q;
x q[0];
for int i in [0:42] { rxx(theta) q[i], q[i + 1]; ryy(theta) q[i], q[i + 1]; }
"""
ARRIVED = "1" + "0" * 43


def lucj(orbitals, electrons):
    return particles.lucj(particles.blocked(orbitals), electrons, np.random.default_rng(0), True)


def ran(cli, text, *options):
    done = cli("run", "-", "--json", "--backend", "cpu", *options, input=text.encode())
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.usefixtures("early_search")
def test_a_run_finds_the_sector_and_prints_the_dense_results(cli):
    text, bits = lucj(9, (3, 2)), "000010010" + "001000101"
    options = ["--amplitude", bits, "--amplitude", "0" * 18, "--expval", "X0 X1 + Z9 - Y3"]
    found, dense = (ran(cli, text, *options, *more) for more in ([], ["--representation=dense"]))
    assert (found["representation"], found["simulated_amplitudes"]) == ("sector", 84 * 36)
    assert found["expvals"] == pytest.approx(dense["expvals"], abs=1e-12)
    for key, pair in dense["amplitudes"].items():
        assert found["amplitudes"][key] == pytest.approx(pair, abs=1e-12)
    assert {(key[9:].count("1"), key[:9].count("1")) for key in found["counts"]} == {(3, 2)}


@pytest.mark.parametrize("command", ["run", "plan"])
@pytest.mark.usefixtures("early_search")
def test_the_text_shows_the_sectors_amplitudes(cli, command):
    text, options = lucj(9, (3, 2)).encode(), ["--backend", "cpu"]
    assert "3,024 amplitudes in place of 2^18" in cli(command, "-", *options, input=text).stdout
    assert "sector" not in cli(command, "-", "--representation=dense", input=text).stdout


def test_a_sweep_runs_on_44_qubits(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("theta\n1.4\n0\n1.5\n")
    options = ["--sweep", tmp_path / "rows.csv", "--amplitude", ARRIVED, "--expval", "Z43"]
    found = ran(cli, WALK, *options)
    assert found["simulated_amplitudes"] == 44
    for row in found["rows"]:
        amplitude = (-1j * math.sin(row["inputs"]["theta"])) ** 43
        assert complex(*row["amplitudes"][ARRIVED]) == pytest.approx(amplitude, abs=1e-12)
        assert row["expvals"]["Z43"] == pytest.approx(1 - 2 * abs(amplitude) ** 2)
        assert {key.count("1") for key in row["counts"]} == {1}


def test_readout_errors_change_the_counts_of_a_sector_and_not_its_values(cli):
    options = ["--input=theta=1.5", "--readout-error=0.01", "--expval=Z43", "--shots=4000"]
    found = ran(cli, WALK, *options, "--seed=1")
    ones = sum(key.count("1") * count for key, count in found["counts"].items()) / 4000
    assert found["representation"] == "sector"
    assert ones == pytest.approx(0.99 + 43 * 0.01, abs=0.04)
    assert found["expvals"]["Z43"] == pytest.approx(1 - 2 * math.sin(1.5) ** 86)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_plan_equals_the_real_run(cli, mpirun, ranks):
    text, options = lucj(12, (4, 3)), ["--backend", "cpu"]
    done = mpirun(ranks, "-m", "simulator", "run", "-", "--json", *options, input=text)
    assert done.returncode == 0, done.stderr
    run, plan = json.loads(done.stdout), planned(cli, text, "--ranks", ranks, *options)
    exact = [name for name in WORK if name != "bytes_sent"]
    assert {name: plan[name] for name in exact} == {name: run[name] for name in exact}
    assert run["bytes_sent"] <= plan["bytes_sent"] <= 2 * run["bytes_sent"]
    assert (plan["representation"], plan["active_ranks"]) == ("sector", ranks)
    assert bool(plan["exchanges"]) == (ranks > 1)


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        (["80GB"], 1),
        (["40GB"], 2),
        (["40GB", "--precision", "single"], 1),
        (["25GB"], 3),
        (["40GB", "--ranks", 7], 7),
        (["40GB", "--ranks", 100], 100),
    ],
)
def test_52_qubits_are_sized_and_timed_on_any_number_of_ranks(cli, options, ranks):
    plan = planned(cli, lucj(26, (5, 5)), "--gpu-memory", *options)
    whole = 65780**2 * (8 if "single" in options else 16)
    assert (plan["ranks"], plan["simulated_amplitudes"]) == (ranks, 65780**2)
    assert whole <= ranks * plan["shard_bytes"] < 1.1 * whole
    assert 0 < plan["modelled_seconds"] < 60


def test_a_sector_that_does_not_fit_is_refused_with_its_own_size(cli):
    options, text = ["--gpu-memory", "40GB", "--ranks", 1], lucj(26, (5, 5)).encode()
    for more in ([], ["--host-memory"]):
        done = cli("plan", "-", *options, *more, input=text)
        assert done.returncode == 3
        assert "4,327,008,400 amplitudes" in done.stderr and "about 2 ranks" in done.stderr


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["plan", "--gpu-memory", "80GB"], 0),
        (["plan", "--gpu-memory", "80GB", "--ranks", 8], 3),
        (["plan", "--representation", "sector"], 2),
        (["run", "--backend", "cpu"], 3),
    ],
    ids=str,
)
def test_the_gate_that_prevents_a_sector_is_named_with_its_line(cli, tmp_path, command, status):
    lines = lucj(26, (5, 5)).splitlines()
    lines.insert(400, "ry(0.01) q[7];")
    (path := tmp_path / "leaky.qasm").write_text("\n".join(lines))
    done = cli(
        command[0],
        path,
        "--shots=0",
        *["--amplitude", "0" * 52] * (command[0] == "run"),
        *command[1:],
    )
    said = done.stderr if status else done.stdout
    assert done.returncode == status
    assert f"(ry on qubit 7) changes the number of ones (see {path}:401)" in said


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (
            "qubit[3] q;\nreset q;\nx q[0];\ngate g a { z a; t a; h a; }\ng q[1];\nz q;",
            "main.qasm:5",
        ),
        ("qubit[3] q;\nfor int i in [0:2] {\nz q;\nry(0.1 * i) q[i];\n}", "main.qasm:4"),
        ("input int n;\nqubit[3] q;\nfor int i in [1:n] t q;\nry(1) q[0];\nz q;", "main.qasm:4"),
        ('qubit[3] q;\nz q[0];\ninclude "part.inc";\nz q[0];', "part.inc:2"),
    ],
)
def test_the_line_is_found_through_definitions_loops_inputs_and_includes(
    cli, tmp_path, text, place
):
    (tmp_path / "main.qasm").write_text(text)
    (tmp_path / "part.inc").write_text("z q[1];\nry(1) q[1];")
    inputs = ["--input=n=3"] * ("input" in text)
    done = cli("plan", tmp_path / "main.qasm", "--representation=sector", *inputs)
    assert f"(see {tmp_path / place})" in done.stderr


def test_too_many_qubits_for_a_sector_are_named_past_the_planners_limit(cli):
    done = cli("plan", "-", "--shots=0", input=lucj(35, (1, 1)).encode())
    assert done.returncode == 2
    assert "it uses 70 qubits, and a sector has 1 to 62" in done.stderr
