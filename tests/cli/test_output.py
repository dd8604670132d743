"""`run --output`, as pandas and NumPy read it."""

import csv
import errno
import json
import math
from collections import Counter

import numpy as np
import pytest

import simulator

pandas = pytest.importorskip("pandas")

TWO_REGISTERS = b"""qubit[4] q; bit[3] low; bit[1] NA; h q[0]; h q[3];
low = measure q[0:2]; NA[0] = measure q[3];"""
SWEPT = b"""input float a; input bit[3] pattern; input int n; input duration wait; qubit[2] q;
ry(a) q[0]; if (pattern[0]) x q[1];"""
ROWS = "a,pattern,n,wait\n-pi/2,001,-3,+5ns\n+0.25,010,4,1us\n"


@pytest.fixture
def written(cli, tmp_path):
    def call(name, circuit, *options):
        (tmp_path / "rows.csv").write_text(ROWS)
        sweep = ["--sweep", tmp_path / "rows.csv"] * (circuit == SWEPT)
        done = cli(
            "run", "-", "--seed", 4, "--output", tmp_path / name, *sweep, *options, input=circuit
        )
        assert done.returncode == 0, done.stderr
        return tmp_path / name

    return call


def test_every_format_has_the_shots_in_their_order(written):
    result = simulator.sample(simulator.loads(TWO_REGISTERS), shots=30, seed=4)
    keys = [f"{d} {c}{b}{a}" for a, b, c, d in result.samples.tolist()]
    assert Counter(keys) == result.counts and len(result.counts) == 4
    table = pandas.read_csv(written("out.CSV", TWO_REGISTERS, "--shots", 30))
    assert [*table.columns] == ["shot number", "low", "NA"]
    assert [
        f"{high[2:]} {low[2:]}" for low, high in zip(table["low"], table["NA"], strict=True)
    ] == keys
    whole = json.loads(written("out.json", TWO_REGISTERS, "--shots", 30).read_text())
    assert (whole["samples"], whole["counts"], whole["seed"]) == (keys, result.counts, 4)
    with np.load(written("out.npz", TWO_REGISTERS, "--shots", 30)) as arrays:
        assert np.array_equal(arrays["samples"], result.samples)


@pytest.mark.parametrize(("shots", "lines"), [(0, 1), (3, 3)])
def test_a_single_runs_values_are_columns(written, shots, lines):
    options = "--shots", shots, "--expval", "X0", "--amplitude", "0001"
    table = pandas.read_csv(written("out.csv", TWO_REGISTERS, *options))
    assert np.allclose(table[["<X0>", "Re |0001>", "Im |0001>"]], [[1, 0.5, 0]] * lines)


def test_a_sweep_has_a_line_for_each_row(written):
    options = "--expval", "-1*X0", "--expval", "+Z1", "--shots", 9
    table = pandas.read_csv(path := written("out.csv", SWEPT, *options))
    assert np.allclose(table[["a", "n", "<+Z1>"]], [[-math.pi / 2, -3, -1], [0.25, 4, 1]])
    assert np.allclose(table["<-1*X0>"], -np.sin(table["a"]))
    assert [*table["pattern"]] == ["0b001", "0b010"]
    assert [sum(json.loads(own).values()) for own in table["shot counts"]] == [9, 9]
    for cell in (cell for line in csv.reader(path.read_text().splitlines()) for cell in line):
        assert cell[0] not in "=+-@" or math.isfinite(float(cell))
    with np.load(written("out.npz", SWEPT, *options)) as arrays:
        assert arrays["samples"].shape == (2, 9, 2) and [*arrays["observables"]] == ["-1*X0", "+Z1"]
        assert np.allclose(arrays["expvals"][:, 0], -np.sin(arrays["inputs/a"]))
    rows = json.loads(written("out.json", SWEPT, *options).read_text())["rows"]
    assert [Counter(row["samples"]) for row in rows] == [row["counts"] for row in rows]


def test_a_stim_circuit_has_its_detectors_and_only_the_kept_shots(written):
    pytest.importorskip("stim")
    circuit = b"X_ERROR(0.5) 0 1\nM 0 1\nDETECTOR rec[-2]\n"
    circuit += b"DETECTOR rec[-1]\nOBSERVABLE_INCLUDE(0) rec[-1]"
    table = pandas.read_csv(written("out.csv", circuit, "--shots", 99, "--postselect-on", "0"))
    assert 20 < len(table) < 80
    pairs = zip(table["fired detectors"], table["flipped observables"], strict=True)
    assert {*pairs} == {("0b00", "0b0"), ("0b10", "0b1")}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.txt", "must end in .csv, .json, .npz"),
        ("no/out.csv", "no folder"),
        ("rows.csv", "are both"),
    ],
)
def test_a_bad_name_is_refused_before_the_run(cli, tmp_path, name, message):
    (tmp_path / "rows.csv").write_text(ROWS)
    done = cli(
        "run", "-", "--sweep", tmp_path / "rows.csv", "--output", tmp_path / name, input=SWEPT
    )
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert [own.read_text() for own in tmp_path.iterdir()] == [ROWS]


def test_a_full_disk_leaves_the_older_file_and_the_printed_results(cli, tmp_path, monkeypatch):
    def full(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out.csv").write_text("older")
    monkeypatch.setattr("os.fsync", full)
    done = cli("run", "-", "--output", tmp_path / "out.csv", input=TWO_REGISTERS)
    assert done.returncode == 3 and "No space" in done.stderr and "1 001" in done.stdout
    assert [own.read_text() for own in tmp_path.iterdir()] == ["older"]


def test_standard_output_has_only_a_sweeps_table(cli, tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    done = cli(
        "run", "-", "--sweep", tmp_path / "rows.csv", "--expval", "Z1", "--shots", 0, input=SWEPT
    )
    assert [line.split()[-1] for line in done.stdout.splitlines()] == ["<Z1>", "-1", "1"]
    assert "in each of 2 rows" in done.stderr
