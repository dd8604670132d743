"""Reading operators that need not be Hermitian, against their libraries' own matrices."""

import cirq
import numpy as np
import pennylane as qml
import pytest
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp
from scipy import sparse

from simulator import InputError
from simulator.circuit.operators.observables import SparseMatrix
from simulator.frontends.observables import read_observable, read_operator

QUBITS = 5
LAST_FIRST = range(QUBITS)[::-1]
WIDE = [3, 0, 4, 1]


def matrix(qubits, seed=0):
    return np.random.default_rng(seed).normal(size=(1 << qubits, 1 << qubits, 2)) @ [1, 1j]


def hermitian(wires, seed):
    half = matrix(len(wires), seed)
    return qml.Hermitian(half + half.conj().T, wires)


def sparse_operator():
    return qml.SparseHamiltonian(sparse.csr_matrix(np.triu(matrix(4))), WIDE)


def dense(source):
    operator = read_operator(source).placed(QUBITS, {})
    paulis, total = operator.paulis, np.zeros((1 << QUBITS,) * 2, complex)
    for x, z, weight in zip(paulis.x, paulis.z, paulis.coefficients, strict=True):
        word = "".join("IXZY"[(x >> q & 1) + 2 * (z >> q & 1)] for q in LAST_FIRST)
        total += weight * Pauli(word).to_matrix()
    for term in operator.matrices:
        if isinstance(term, SparseMatrix):
            factors = [(term.matrix.toarray(), term.qubits)]
        else:
            assert not any(gate.inverse for gate in term.gates.gates)
            factors = [(gate.table, gate.qubits) for gate in term.gates.gates]
        product = Operator(np.eye(1 << QUBITS))
        for table, qubits in factors:
            product = product.compose(Operator(table), [*qubits])
        total += product.data
    return total


PENNYLANE = {
    "Pauli sum": lambda: 0.5j * (qml.X(0) @ qml.Y(3)) + (1 - 2j) * qml.Z(4),
    "product on one wire": lambda: qml.X(1) @ qml.Y(1),
    "narrow projector": lambda: 1j * qml.Projector([1, 0], [2, 0]),
    "wide projector": lambda: 1j * qml.Projector([1, 0, 1, 1], WIDE),
    "wide product": lambda: hermitian(WIDE, 1) @ hermitian([2, 1, 0, 4], 2) + 2j * qml.Y(2),
    "sparse": sparse_operator,
    "sparse product": lambda: qml.s_prod(0.5j, qml.prod(sparse_operator(), qml.Y(0), qml.S(2))),
    "gates": lambda: qml.RX(0.3, 1) @ qml.CNOT([1, 4]) @ qml.T(4) @ qml.SX(0),
    "wide gate": lambda: qml.QFT(WIDE),
    "adjoint": lambda: qml.adjoint(1j * qml.QFT(WIDE) + qml.S(2)),
    "global phase": lambda: qml.GlobalPhase(0.3) @ qml.X(0),
    "global phase of a wide gate": lambda: qml.QFT(WIDE) @ qml.GlobalPhase(0.3),
}


@pytest.mark.parametrize("name", PENNYLANE)
def test_a_pennylane_operator_keeps_its_matrix(name):
    op = PENNYLANE[name]()
    np.testing.assert_allclose(dense(op), qml.matrix(op, LAST_FIRST), atol=1e-12)


def test_the_other_libraries_keep_their_complex_coefficients():
    qiskit_sum = SparsePauliOp(["IXYZI", "-iZIIIY"], [0.5j, 1 + 2j])
    for op in qiskit_sum, Pauli("iXIYIZ"):
        np.testing.assert_allclose(dense(op), op.to_matrix())
    projector = SparseObservable.from_list([("III1X", 2j)])
    np.testing.assert_allclose(dense(projector), dense("1j*X0 - 1j*X0 Z1"))
    qubits = cirq.LineQubit.range(QUBITS)
    string = 0.5j * cirq.X(qubits[0]) * cirq.Y(qubits[3])
    for op in string, string + (1 - 1j) * cirq.Z(qubits[1]):
        np.testing.assert_allclose(dense(op), op.matrix(qubits[::-1]))
    sentence = PENNYLANE["Pauli sum"]().pauli_rep
    np.testing.assert_allclose(dense(sentence), sentence.to_mat(LAST_FIRST))


def test_what_libraries_print_is_read_back(tmp_path):
    openfermion = pytest.importorskip("openfermion")
    ladder = openfermion.jordan_wigner(openfermion.FermionOperator("4^ 1", 1 - 0.5j))
    ladder += openfermion.QubitOperator("Y0", -0.25j) + openfermion.QubitOperator("", 1e-7j)
    expected = Operator(openfermion.get_sparse_operator(ladder).toarray()).reverse_qargs().data
    (path := tmp_path / "terms.txt").write_text(str(ladder))
    for source in ladder, str(ladder), path:
        np.testing.assert_allclose(dense(source), expected)
    op = PENNYLANE["Pauli sum"]()
    np.testing.assert_allclose(dense(str(op)), dense(op))


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("0.5j*X0", {"X": 0.5j}),
        ("0.5j X0 Y1", {"YX": 0.5j}),
        ("(0.5+0.5j) [X0 Y1]", {"YX": 0.5 + 0.5j}),
        ("( .5 - 1e-1J )*Z0*2j", {"Z": 0.2 + 1j}),
        ("(-0-0.25j)", {"I": -0.25j}),
        ("1-2j", {"I": 1 - 2j}),
        ("1j*X0 - 1j*Y0", {"X": 1j, "Y": -1j}),
        ("X0+1j*Y0 i1", {"X": 1, "Y": 1j}),
        ("0.5 + 0.5j X0", {"I": 0.5, "X": 0.5j}),
        ("2j X0 # it is imaginary\n(3j) Y0", {"X": 2j, "Y": 3j}),
    ],
)
def test_complex_factors_are_read_as_people_type_them(text, terms):
    expected = SparsePauliOp([word.rjust(QUBITS, "I") for word in terms], [*terms.values()])
    np.testing.assert_allclose(dense(text), expected.to_matrix())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "0.5+0.5j X0", "one term or two"),
        (lambda: "X0*0.5-0.5j", "one term or two"),
        (lambda: "0.5i*X0", "imaginary unit as 1j"),
        (lambda: "X0 - i Y0", "imaginary unit as 1j"),
        (lambda: "1e999j*X0", "too large"),
        (lambda: SparsePauliOp("X", complex(0, np.inf)), "NaN or infinite"),
        (lambda: pytest.importorskip("openfermion").QubitOperator("X0", np.nan), "NaN or infinite"),
        (lambda: np.nan * qml.QFT(WIDE), "NaN or infinite"),
        (lambda: qml.QubitUnitary(matrix(4) * np.nan, WIDE), "NaN or infinite"),
        (lambda: sparse_operator() * np.nan, "NaN or infinite"),
        (lambda: qml.RX([0.1, 0.2], 0), "a batch of parameters"),
        (lambda: qml.BitFlip(0.1, 0), "no matrix"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_faulty_operator_is_refused_with_its_fault(make, message):
    with pytest.raises(InputError, match=message):
        read_operator(make())


def test_an_observable_may_have_imaginary_parts_only_if_they_cancel():
    paulis = read_observable("(1+1j)*X0 - 1j*X0").operator.paulis
    assert (paulis.coefficients.dtype, paulis.coefficients.sum()) == (float, 1)
    with pytest.raises(InputError, match="must be Hermitian"):
        read_observable("1j*X0 - 1j*Y0")


def test_an_operator_that_acts_cannot_flip_a_qubit_that_the_state_lacks():
    physical = {2: 0, 5: 1}
    assert read_operator("1j*X$5 Z$3").acting_on(2, physical).paulis.x == (0b10,)
    assert read_operator("X$1").acting_on(2, {}).paulis.x == (0b10,)
    for source in "X$2 + Z$5 Y$3", SparsePauliOp(["IIIXII", "ZIYIII"]):
        assert read_operator(source).placed(2, physical).paulis.coefficients.tolist() == [1, 0]
        with pytest.raises(InputError, match=r"term 1 of the operator has Y\$3"):
            read_operator(source).acting_on(2, physical)


def test_an_operator_knows_how_many_qubits_it_needs():
    sources = SparsePauliOp("IIX"), "X1 + Z$6", "X7 Z$2", "2j", qml.QFT(WIDE) + qml.X(2)
    assert [read_operator(source).qubits for source in sources] == [3, 7, 8, 0, 5]
