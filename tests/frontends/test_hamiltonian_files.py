"""Hamiltonians as OpenFermion saves them and with dense words, and what their errors quote."""

import marshal

import numpy as np
import pytest

from simulator import InputError, Observable, estimate, loads

CIRCUIT = loads("qubit[3] q; ry(0.4) q[0]; rx(1.1) q[1]; x q[2];")
X0, Z0, Y1, Z1 = np.sin(0.4), np.cos(0.4), -np.sin(1.1), np.cos(1.1)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "h.data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("QubitOperator:\n-0.5 [] +\n0.25 [X0] +\n2.0 [Z0 Z1]", -0.5 + X0 / 4 + 2 * Z0 * Z1),
        ("QubitOperator:\r\n(-0.5+0j) [Y1] +\r\n(1e-05-0j) [Z2] +\r\n-0j [X0]", -Y1 / 2 - 1e-5),
        ("# H2\nQubitOperator:\n(2+1e-17j) [Z0]\n", 2 * Z0),
        ("QubitOperator:\n0", 0),
        ("QubitOperator:\n", 0),
        ("0.5 IYX\n-2 ZII\n3 III\n", 0.5 * Y1 * X0 + 5),
        ("-1.5 * IIZ\n+ 2e-1IZI + [ZII] + 1", -1.5 * Z0 + 0.2 * Z1),
        ("IYX", Y1 * X0),
    ],
)
def test_a_sum_has_its_value_as_a_file_and_as_text(saved, text, value):
    np.testing.assert_allclose(estimate(CIRCUIT, [saved(text), text]).values, value, atol=1e-12)


def test_a_dense_word_is_qiskits_label():
    info = pytest.importorskip("qiskit.quantum_info")
    ours, theirs = estimate(CIRCUIT, ["ZYX", info.Pauli("ZYX")]).values
    assert ours == theirs == pytest.approx(-Y1 * X0)
    assert estimate(loads("qubit q; h q;"), "2 X - 3 Z + I").values == pytest.approx(3)


def test_openfermion_s_own_files_are_read_or_refused(tmp_path):
    openfermion = pytest.importorskip("openfermion")
    hopping = openfermion.FermionOperator("0^ 1", 0.5j) + openfermion.FermionOperator("1^ 0", -0.5j)
    operator = openfermion.jordan_wigner(hopping) + openfermion.QubitOperator("Z2", 1 / 3)
    for name, own, is_plain in ("plain", operator, True), ("binary", operator, False):
        openfermion.save_operator(own, name, str(tmp_path), plain_text=is_plain)
    ours, theirs = estimate(CIRCUIT, [tmp_path / "plain.data", operator]).values
    assert ours == pytest.approx(theirs)
    with pytest.raises(InputError, match="plain_text=True"):
        Observable(tmp_path / "binary.data")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("FermionOperator:\n1.0 [0^ 1]", "holds a FermionOperator.*jordan_wigner"),
        ("1.0 [] +\n1.0 [0^ 1]", ":2: .*ladder operators"),
        (marshal.dumps(("QubitOperator", {((0, "Z"),): 1 + 0j})), "binary form.*plain_text=True"),
        (marshal.dumps(("FermionOperator", {})), "jordan_wigner.*plain_text=True"),
        ("QubitOperator:\n0.5j [Z0]", "must be Hermitian"),
        ("0.5 XZ", "is for 2 qubits, but the circuit has 3"),
        ("0.5 IXZ\n0.5 XZ", ":2: .*words with 2 letters and with 3 letters"),
        ("0.5 IXZ\n0.5 Z0", ":2: .*words with 3 letters and with qubit numbers"),
        ("IXZ -0.5\nZZI -0.25", ":1: a number follows its word"),
        ("3\n0.5 IIZ\n0.5 IZI", ":1: 3 may be a count"),
        ("iXZZ", "cannot read"),
        ("X" * 10_001, "passes the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_would_be_another_operator_is_refused_with_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        estimate(CIRCUIT, saved(content))


@pytest.mark.parametrize(
    ("text", "line", "quoted"),
    [
        ("0.5 Z0\n0.25\tQ1  # note\n2 Z2", 2, "0.25\tQ1"),
        ("0.5  Q0\n1 Z1", 1, "0.5  Q0"),
        ("QubitOperator:\n0.5 [Z0] +\n−0.5  [Z0 Q1] +\n1 [Z2]", 3, "−0.5  [Z0 Q1] +"),
        ("QubitOperator:\n0.5 [Z0] +\n", 2, "+"),
        ("1 Z0\n1 Z1   +  2 Z1  X1", 2, "+  2 Z1  X1"),
        ("1 Z0\n1e999 Z1\n1 Z2", 2, "1e999 Z1"),
        ("1 Z0\n0.5+0.5j X0", 2, "0.5+0.5j X0"),
        ("1 Z0\n{0} X0", 2, "{0} X0"),
    ],
)
def test_an_error_quotes_what_was_written(saved, text, line, quoted):
    with pytest.raises(InputError, match=f"h.data:{line}: ") as caught:
        Observable(saved(text))
    assert repr(quoted) in str(caught.value)


def test_an_unrelated_file_is_not_quoted(saved):
    with pytest.raises(InputError, match=r"h\.data:1: cannot read") as caught:
        Observable(saved("token = hunter2\n"))
    assert "hunter2" not in str(caught.value)
