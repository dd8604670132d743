"""Sweep files as pandas, R, NumPy and Excel save them, and their columns of labels."""

import csv
import io
import json

import numpy as np
import pytest

TWO = b"input float theta; input float phi; qubit q; ry(theta + 2 * phi) q;"
ONE = b"input float theta; qubit q; ry(theta) q;"
ROWS = [[0.25, 1.5], [-1.0, 2.0]]
BODY = "0.25,1.5\n-1,2\n"
COUNTED = {"index": ["1", "2"]}


@pytest.fixture
def sweep(cli, tmp_path):
    def call(content, *arguments, circuit=TWO, command="run"):
        (file := tmp_path / "rows.csv").write_text(content)
        values = ["--expval", "X0", "--shots", 0] * (command == "run")
        return cli(command, "-", "--sweep", file, *values, *arguments, input=circuit)

    return call


def saved_by_numpy(rows, **options):
    np.savetxt(file := io.StringIO(), rows, **options)
    return file.getvalue()


def assert_rows(done, angles, labels):
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)["rows"]
    np.testing.assert_allclose([row["expvals"]["X0"] for row in rows], np.sin(angles), atol=1e-12)
    found = [row.get("labels", {}) for row in rows]
    assert {name: [own[name] for own in found] for name in found[0]} == labels


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        (",theta,phi\n0,0.25,1.5\n1,-1.0,2.0\n", {"index": ["0", "1"]}),
        (",,theta,phi\na,x,0.25,1.5\nb,,-1,2\n", {"index": ["a", "b"], "index 2": ["x", ""]}),
        (",index,theta,phi\n0,7,0.25,1.5\n1,9,-1,2\n", {"index 2": ["0", "1"], "index": [*"79"]}),
        ("theta,phi\n0,0.25,1.5\n1,-1.0,2.0\n", {"index": ["0", "1"]}),
        ('"","theta","phi"\n"1",0.25,1.5\n"2",-1,2\n', COUNTED),
        ('"";"theta";"phi"\n"1";0,25;1,5\n"2";-1;2\n', COUNTED),
        ('"theta" "phi"\n"1" 0.25 1.5\n"2" -1 2\n', COUNTED),
        ('"theta" "phi"\n"1" 0,25 1,5\n"2" -1 2\n', COUNTED),
        ('"theta","phi"\n"007",0.25,1.5\n"a b",-1,2\n', {"index": ["007", "a b"]}),
        ("theta\tphi\n1\t0.25\t1.5\n2\t-1\t2\n", COUNTED),
        ("theta phi\nlow 0.25 1.5\nhigh -1 2\n", {"index": ["low", "high"]}),
        ('"theta" "phi" "id"\n"1" 0.25 1.5 "a b"\n"2" -1 2 NA\n', COUNTED | {"id": ["a b", "NA"]}),
        (saved_by_numpy(ROWS, header="theta phi"), {}),
        (saved_by_numpy(ROWS, header="theta,phi"), {}),
        (saved_by_numpy(ROWS, header="theta, phi", fmt="%8.3f", footer="the end"), {}),
        (saved_by_numpy(ROWS, header="theta phi", delimiter=","), {}),
        (saved_by_numpy(ROWS, header="Sweep of theta and phi\ntheta\tphi", delimiter=";"), {}),
        (saved_by_numpy(ROWS, header="theta phi", comments=""), {}),
        ("#theta,phi\n" + BODY, {}),
        ("#,theta,phi\n1,0.25,1.5\n2,-1,2\n", {"#": ["1", "2"]}),
        ("Sweep of theta, phi\n\ntheta,phi\n" + BODY, {}),
        ("Angles, theta, phi\nMarch 3, 2026\ntheta,phi\n" + BODY, {}),
        ('"Sweep of theta, phi",\ntheta,phi\n' + BODY + "# done\n", {}),
        (",,\n,theta,phi\n,0.25,1.5\n,-1,2\n", {}),
        ("varied,theta,phi\ntheta,0.25,1.5\n# 2,-1,2\n", {"varied": ["theta", "# 2"]}),
        ('theta,phi,note\n0.25,1.5,"1,250\n# −x"\n-1,2\n', {"note": ["1,250\n# −x", ""]}),
    ],
)
def test_a_saved_table_gives_its_rows_and_their_labels(sweep, content, labels):
    assert_rows(sweep(content, "--json"), [3.25, 3], labels)


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("theta\n0,5\n1,25\n", {}),
        ("theta\n0,5E+00\n1,25E+00\n", {}),
        ("Sweep of theta\ntheta\n1 / 2\n1 + 0.25\n", {}),
        (saved_by_numpy([0.5, 1.25], header="theta"), {}),
        ('"theta"\n"1" 0.5\n"2" 1.25\n', COUNTED),
        ('"theta"\n"1",0.5\n"2",1.25\n', COUNTED),
        ("theta\n1 +0.5\n2 +1.25\n", COUNTED),
        ("varied,theta\ntheta,0.5\ntheta,1.25\n", {"varied": ["theta", "theta"]}),
    ],
)
def test_so_does_one_with_a_single_input(sweep, content, labels):
    assert_rows(sweep(content, "--json", circuit=ONE), [0.5, 1.25], labels)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("theta,phi,thetta\n1,2,3\n", (), ":1: the column 'thetta' is no input"),
        ("theta,phi,theta2\n1,2,3\n", (), "looks like theta"),
        ("theta,pih\n1,2\n", ("--input", "phi=0"), "looks like phi"),
        ("theta,psi\n1,2\n", ("--input", "phi=0"), "looks like phi"),
        ("tetha,fi\n1,2\n", (), "looks like theta"),
        ("theta,angle\n1,2\n", (), "no column for the input phi"),
        ("theta,phi\n1,2\n", ("--input", "phi=0"), "by the column 'phi' and by --input"),
        ("theta,phi\n0.5,1.5,7\n0.6,1.5,8\n", (), ":2: column 3 has the value '7'"),
        ("theta,phi\n0,25,1.5\n1,25,2\n", (), ":2: column 3 has the value '1.5'"),
        ('"theta","phi"\n"3","1","7"\n', (), ":2: column 3 has the value '7'"),
        ("theta,phi\n1,2\ntheta,phi\n3,4\n", (), "rows.csv:3: "),
        ("id theta phi\na 1 2\n3 4\n", (), ":3: there is no value in the column 'phi'"),
        ("theta phi (deg)\n1 2\n", (), ":2: there is no value in the column '(deg)'"),
        ('id,theta,phi\n"a\nb",1,2\nc,NA,2\n', (), "rows.csv:4: "),
        ("theta,phi\n(1.75),2\n", (), ":2: a spreadsheet may mean a negative number"),
        ("id,theta,phi\na,1,2\nb,3,4\nTotal,4,6\n", (), ":4: this row has the totals"),
        (saved_by_numpy(ROWS), (), "no line names an input"),
    ],
)
def test_a_table_that_may_mean_something_else_is_refused(sweep, content, options, message):
    done = sweep(content, *options)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_an_unrelated_file_is_not_quoted(sweep):
    assert "hunter2" not in sweep("password,hunter2\n").stderr


@pytest.mark.parametrize("command", ["run", "plan"])
def test_a_fault_after_a_measurement_has_its_line(sweep, command):
    circuit = b"input int k; qubit[2] q; bit c; x q[0]; c = measure q[0]; if (c) z q[0]; x q[k];"
    rows = "7,1" if command == "plan" else "1,7"
    done = sweep("k\n" + rows.replace(",", "\n"), circuit=circuit, command=command)
    assert f"rows.csv:{2 if command == 'plan' else 3}: <text>:1: index 7" in done.stderr


LABELS = ["007", "=1+1", "\x1b[31m[red]x\ny", "-1.5", "-A1"]
LABELLED = "@name,<X0>,theta\n" + "".join(f'"{text}",old,{n}\n' for n, text in enumerate(LABELS))


def test_labels_stay_text_in_the_table(sweep):
    lines = sweep(LABELLED, circuit=ONE).stdout.splitlines()
    assert lines[0].split() == ["@name", "label", "<X0>", "theta", "<X0>"]
    shown = ["007", "=1+1", r"\x1b[31m[red]x\ny", "-1.5", "-A1"]
    assert [line.split()[0] for line in lines[1:]] == shown


def test_every_output_has_the_labels_also_from_a_checkpoint(sweep, tmp_path):
    def written(name):
        options = "--output", tmp_path / name, "--checkpoint", tmp_path / "work"
        assert sweep(LABELLED, *options, circuit=ONE).returncode == 0
        return tmp_path / name

    with written("out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'@name", "label <X0>", "theta", "<X0>"]
    assert [row[0] for row in rows] == ["007", "'=1+1", LABELS[2], "-1.5", "'-A1"]
    np.testing.assert_allclose([float(row[3]) for row in rows], np.sin(range(5)), atol=1e-12)
    rows = json.loads(written("out.json").read_text())["rows"]
    assert [row["labels"] for row in rows] == [{"@name": own, "<X0>": "old"} for own in LABELS]
    with np.load(written("out.npz")) as arrays:
        assert arrays["label_names"].tolist() == ["@name", "<X0>"]
        assert arrays["labels"].tolist() == [[own, "old"] for own in LABELS]


def test_a_unit_or_a_second_element_makes_no_row_name(sweep):
    waits = sweep("wait\n1 us\n2 us\n", "--json", circuit=b"input duration wait; qubit q;")
    assert_rows(waits, [0, 0], {})
    circuit = b"input array[float, 2] w; qubit q; ry(w[0] - w[1]) q;"
    assert_rows(sweep("w\n0,0.5\n1,0.75\n", "--json", circuit=circuit), [-0.5, 0.25], {})


def test_whole_numbers_and_truth_values_are_read_as_they_are_saved(sweep):
    circuit = b"input int n; input bool flip; qubit q; ry(n) q; if (flip) z q;"
    for content in saved_by_numpy([[1, 0], [2, 1]], header="n flip"), "n,flip\n1.0,FALSE\n2,True":
        assert_rows(sweep(content, "--json", circuit=circuit), [1, -2], {})
