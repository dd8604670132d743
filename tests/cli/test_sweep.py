"""`run --sweep` and `--expval @FILE`, with files as people save them."""

import json

import numpy as np
import pytest

CIRCUIT = b"input float a; input array[float, 2] w; qubit[2] q; ry(a) q[0]; ry(w[0] - w[1]) q[1];"
CLEAN = "a,w[0],w[1]\n0.5,1.25,0\n-1.5,2,0.5\n"


@pytest.fixture
def sweep(cli, tmp_path):
    def call(content, *arguments):
        file = tmp_path / "rows.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("run", "-", "--sweep", file, *arguments, input=CIRCUIT)

    return call


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.upper().replace("-", "\N{MINUS SIGN}"),
        "sep=,\n" + CLEAN + ",,\n\n",
        'My angles,,,\n\n"w[1]", "a", w[ 0 ],\n0, "0.5", 1.25E+00,\n1/2,-1.5,2,',
        'a,w\n0.5,"[1.25, 0]"\n-1.5,"[2, 0.5]"\n',
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_each_rows_values(sweep, content):
    done = sweep(content, "--expval", "X0", "--expval", "X1", "--shots", 7, "--json")
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)["rows"]
    values = [list(row["expvals"].values()) for row in rows]
    assert np.allclose(values, np.sin([[0.5, 1.25], [-1.5, 1.5]]))
    assert [sum(row["counts"].values()) for row in rows] == [7, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "rows.csv: the file is empty"),
        ("a,w[0],w[1]\n", "no row of values"),
        (CLEAN.replace("a,", "b,"), "rows.csv:1: the column 'b' is no input"),
        ("a,w[0]\n1,2\n", "no column for the input w[1]"),
        ("a,a,w\n1,2,3\n", "two columns named 'a'"),
        (CLEAN + "1,,3\n", "rows.csv:4: there is no value in the column 'w[0]'"),
        (CLEAN + "1,2,3,4\n", "rows.csv:4: column 4 has the value '4', but no name"),
        (CLEAN + "\n#DIV/0!,2,3\n", "rows.csv:5:"),
        (CLEAN + '"1,250",2,3\n', "may separate thousands"),
        (CLEAN.encode("utf-16"), "It may be UTF-16"),
    ],
)
def test_a_fault_in_the_table_is_named(sweep, content, message):
    done = sweep(content)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_text_has_each_row_and_an_input_may_be_given_for_all(sweep):
    done = sweep("a\n0\npi\n", "--input", "w=[0, 0]", "--expval", "Z0", "--shots", 0)
    assert done.returncode == 0, done.stderr
    assert [line.split()[-1] for line in done.stdout.splitlines()[:3]] == ["<Z0>", "1", "-1"]


def test_an_observable_comes_from_a_file_and_its_faults_have_lines(cli, tmp_path):
    file, circuit = tmp_path / "h.txt", b"qubit[2] q; x q[1];"
    file.write_text("0.25\n0.5 Z0\n2 Z0 Z1\n")
    done = cli("run", "-", "--expval", f"@{file}", "--json", input=circuit)
    assert json.loads(done.stdout)["expvals"] == {f"@{file}": -1.25}
    file.write_text("0.25\n0.5 Q0\n")
    assert "h.txt:2: cannot read" in cli("run", "-", "--expval", f"@{file}", input=circuit).stderr


def test_ranks_share_out_the_rows_and_print_one_report(mpirun, tmp_path):
    (tmp_path / "c.qasm").write_bytes(CIRCUIT)
    (tmp_path / "rows.csv").write_text(CLEAN)
    arguments = ["run", "c.qasm", "--sweep", "rows.csv", "--expval", "X0", "--json"]
    report = json.loads(mpirun(2, "-m", "simulator", *arguments, cwd=tmp_path).stdout)
    assert (report["active_ranks"], report["ranks_per_state"], report["bytes_sent"]) == (2, 1, 0)
    assert np.allclose([row["expvals"]["X0"] for row in report["rows"]], np.sin([0.5, -1.5]))
