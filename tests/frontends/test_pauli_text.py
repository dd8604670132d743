"""Reading Pauli sums as people type them and as other programs print them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator import InputError, Observable, estimate, loads
from simulator.frontends.observables.text import read_sum


def terms(text):
    paulis = read_sum(text).operator.paulis
    return list(zip(paulis.x, paulis.z, paulis.coefficients, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "0.5*Z0 Y1 - X2 + 3",
        "0.5 Z0Y1-X2+3",
        " .5 * z0 * y1\n\t+ -1e0*x2 + 3*I ",
        "Z_0 Y_1 * 5E-1 \N{MINUS SIGN} X2 I0 + 3.",
        "0.5 * (Z(0) @ Y(1)) + -1 * X(2) + 3 * I()",
        "(0.5+0j) [Z0 Y1] +\n(-1+0j) [X2] +\n3.0 []",
    ],
)
def test_every_spelling_gives_the_same_sum(text):
    assert terms(text) == [(0b010, 0b011, 0.5), (0b100, 0, -1), (0, 0, 3)]


def test_a_qubit_may_lie_past_the_bits_of_a_machine_word():
    assert terms("Y126") == [(1 << 126, 1 << 126, 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cannot read"),
        ("Z Z I", "Give each letter its qubit"),
        ("Z0 +", "cannot read the Pauli sum at '\\+'"),
        ("1j*Z0", "must be Hermitian"),
        ("(1+2j) [Z0]", "must be Hermitian"),
        ("0,5*Z0", "cannot read"),
        ("2*(Z0 + Z1)", "cannot read"),
        ("Z0 X0", "qubit 0 occurs twice"),
        ("X999999", "no state has a qubit 999999"),
        ("1e308*Z0 + 1e308*Z1", "more than a double holds"),
        pytest.param("X" + "9" * 10_000, "no state has a qubit 999", id="endless qubit"),
        ("1e999*Z0", "too large"),
        (3, "is text such as"),
    ],
)
def test_a_faulty_sum_is_refused_with_its_fault(text, message):
    with pytest.raises(InputError, match=message):
        Observable(text)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.text("XYZIxe j0159.+-*@_()[]", max_size=12))
def test_any_text_is_read_or_refused(text):
    try:
        assert len(terms(text)) > 0
    except InputError as error:
        assert str(error).endswith((".", "?"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Z0 Z1\t-0.5\nZ0\t-2.5\n", ":1: a number follows its word"),
        ("Z0 Z1 0.5\n", ":1: a number follows its word"),
        ("# terms\n[Z0 Z1] +0.5 -0.0\n", ":2: a number follows its word"),
        ("0 Z0 -0.5\n1 Z1 -0.25\n", ":1: a number follows its word"),
        ("0 -0.5 Z0\n1 -0.25 Z1\n", ":1: two numbers come before one word"),
        ("0.5\nZ0 Z1\n-2.5\nZ0\n", ":1: words and numbers are on alternate lines"),
        ("Z0 Z1\r\n-0.5\r\n\r\nZ0\r\n2.5\r\n", ":1: words and numbers are on alternate lines"),
        ("2\n0.5\nZ0\n0.25\nZ1\n", ":1: words and numbers are on alternate lines"),
        ("3\n0.5 Z0\n0.25 Z1\n-1.5 X0\n", ":1: 3 may be a count"),
        ("3\n-1.2\n0.5 Z0\n0.25 X0\n", ":1: 3 may be a count"),
        ("4\n-0.5 Z0 Z3\n", ":1: 4 may be a count"),
    ],
)
def test_a_table_that_would_be_another_sum_is_refused_by_name(tmp_path, text, cause):
    (path := tmp_path / "terms.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        Observable(path)


@pytest.mark.parametrize("text", ["Z0 Z1 -0.5\nZ0 -2.5", "Z0\n0.5\nZ1\n0.25", "2\n0.5 Z0\n0.25 X0"])
def test_such_a_table_is_refused_as_text_too(text):
    with pytest.raises(InputError, match="line 1 of the Pauli sum"):
        Observable(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Z0 Z1 - 0.5", 0.5),
        ("0.5*Z0 -1.25", -0.75),
        ("2.0\n0.5 Z0\n0.25 Z1", 2.75),
        ("7\n0.5 Z0\n0.25 Z1", 7.75),
        ("# 2\n0.5 Z0\n0.25 Z1", 0.75),
        ("Z0\nZ1\n3", 5),
        ("1\n+ Z0", 2),
    ],
)
def test_a_file_with_a_constant_term_is_read(tmp_path, text, value):
    (path := tmp_path / "terms.txt").write_text(text)
    assert estimate(loads("qubit[2] q;"), path).values == pytest.approx(value)
