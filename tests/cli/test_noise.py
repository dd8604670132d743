"""The noise flags of `run` and `plan`."""

import json

import pytest
from qiskit_aer import noise

from tests.support.noise_oracle import fits

FLIP = b"qubit[2] q; x q[0]; cx q[0], q[1];"


def found(cli, *arguments, input=FLIP):
    done = cli(*arguments[:1], "-", "--json", *arguments[1:], input=input)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_counts_are_noisy_and_values_are_exact(cli):
    flags = "--depolarizing", "0.3, 0", "--readout-error", 0.1, "--expval", "Z0"
    report = found(cli, "run", *flags, "--seed", 1, "--shots", 4000)
    assert report["expvals"] == {"Z0": pytest.approx(-0.6, abs=1e-12)}
    assert fits(report["counts"], [0.2 * 0.81 + 0.8 * 0.01, 0.09, 0.09, 0.8 * 0.81 + 0.2 * 0.01])
    assert report["method"] == "density_matrix"
    assert "expval_errors" not in report


def test_trajectories_come_with_standard_errors(cli):
    flags = "--depolarizing=0.3,0", "--expval=Z0", "--trajectories=400", "--shots=0", "--seed=1"
    report = found(cli, "run", *flags)
    assert report["expval_errors"]["Z0"] == pytest.approx(0.8 / 20, rel=0.2)
    assert report["expvals"]["Z0"] == pytest.approx(-0.6, abs=0.2)
    text = cli("run", "-", *flags, input=FLIP).stdout
    assert "+/- 0.0" in text
    assert "with noise as trajectories" in text


def test_a_model_file_reaches_all_ranks_and_rows(mpirun, tmp_path):
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.amplitude_damping_error(0.25), "rx")
    (tmp_path / "model.json").write_text(json.dumps(model.to_dict(serializable=True)))
    (tmp_path / "rows.csv").write_text("t\n0\npi\n")
    (tmp_path / "turn.qasm").write_text("input float t; qubit[3] q; rx(t) q;")
    flags = "--noise=model.json", "--sweep=rows.csv", "--expval=Z2", "--json"
    done = mpirun(2, "-m", "simulator", "run", "turn.qasm", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    values = [row["expvals"]["Z2"] for row in json.loads(done.stdout)["rows"]]
    assert values == pytest.approx([1, -0.5], abs=1e-12)


def test_a_plan_has_the_method_and_memory_of_the_run(cli):
    circuit, flags = b"qubit[8] q; h q; rx(1) q;", ("--depolarizing=0.1,0", "--backend=cpu")
    for shots, method, size in ((4, "trajectories", 16 << 8), (9999, "density_matrix", 16 << 16)):
        for command in ("plan", "run"):
            report = found(cli, command, *flags, "--shots", shots, input=circuit)
            assert (report["method"], report["shard_bytes"]) == (method, size)
    report = found(cli, "plan", *flags, "--trajectories=9999", input=circuit)
    assert report["method"] == "trajectories"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--depolarizing=0.1"], "two probabilities"),
        (["--depolarizing=0.1,2"], "--depolarizing takes probabilities from 0 to 1, not 2"),
        (["--readout-error=nan"], "--readout-error takes probabilities"),
        (["--noise=absent.json"], "cannot read 'absent.json'"),
        (["--noise=absent.json", "--readout-error=0"], "is a whole model"),
        (["--depolarizing=0.1,0", "--trajectories=9"], "is for --expval"),
        (["--depolarizing=1e-9,0", "--amplitude=11"], "no one final state"),
    ],
)
def test_bad_flags_are_refused(cli, flags, cause):
    done = cli("run", "-", *flags, input=FLIP)
    assert done.returncode == 2
    assert cause in done.stderr
