"""The operators of Qiskit, PennyLane, OpenFermion and Cirq."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from simulator.circuit.limits import MAX_QUBITS
from simulator.circuit.masks import mask_of, masks_of_rows
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.errors import InputError
from simulator.frontends.observables.numbering import NumberedOperator

Converter = Callable[[Any], NumberedOperator]

# Imaginary parts up to this share of the largest coefficient are rounding errors.
_IMAGINARY_TOLERANCE = 1e-9


def _from_sparse_pauli_op(op: Any) -> NumberedOperator:
    _qubit(max(op.num_qubits - 1, 0))
    masks = masks_of_rows(op.paulis.x), masks_of_rows(op.paulis.z)
    coefficients = _numbers(op.coeffs) * np.array([1, -1j, -1, 1j])[op.paulis.phase]
    return NumberedOperator(Operator(_finite(PauliSum(*masks, coefficients))), op.num_qubits)


def _from_pauli(op: Any) -> NumberedOperator:
    from qiskit.quantum_info import SparsePauliOp

    return _from_sparse_pauli_op(SparsePauliOp(op))


def _from_sparse_observable(op: Any) -> NumberedOperator:
    terms = op.as_paulis().to_sparse_list()
    words = ((zip(qubits, letters, strict=True), weight) for letters, qubits, weight in terms)
    return from_words(words)._replace(width=op.num_qubits)


def _from_openfermion(op: Any) -> NumberedOperator:
    return from_words(op.terms.items())


def _refuse_fermions(op: Any) -> NoReturn:
    raise InputError(
        "an observable acts on qubits, and this one on fermions. Map it first, as with "
        "jordan_wigner."
    )


def _from_cirq_sum(strings: Iterable[Any]) -> NumberedOperator:
    import cirq

    def number(qubit: Any) -> Any:
        return qubit.x if isinstance(qubit, cirq.LineQubit) else qubit

    return from_words(
        ([(number(qubit), str(pauli)) for qubit, pauli in string.items()], string.coefficient)
        for string in strings
    )


def _from_pennylane(op: Any, hermitian: bool = False) -> NumberedOperator:
    from pennylane.exceptions import OperatorPropertyUndefined

    from simulator.frontends.observables.from_pennylane import operator_of

    for value in op.data:
        _numbers(value.tocsr().data if hasattr(value, "tocsr") else value)
    if op.pauli_rep is None and op.batch_size is not None:
        raise InputError(f"{op.name} has a batch of parameters. Give one operator at a time.")
    try:
        operator = operator_of(op, _qubit, hermitian)
    except OperatorPropertyUndefined:
        raise InputError(
            f"PennyLane has no matrix for {op.name}, or for a part of it. Write it with Pauli "
            "words, or with operators that have one."
        ) from None
    return NumberedOperator(replace(operator, paulis=_finite(operator.paulis)))


def _from_pauli_sentence(sentence: Any) -> NumberedOperator:
    return from_words((word.items(), weight) for word, weight in sentence.pauli_rep.items())


# By the package and the name of a base class.
CONVERTERS: dict[tuple[str, str], Converter] = {
    ("qiskit", "SparsePauliOp"): _from_sparse_pauli_op,
    ("qiskit", "Pauli"): _from_pauli,
    ("qiskit", "SparseObservable"): _from_sparse_observable,
    ("pennylane", "Operator"): _from_pennylane,
    ("pennylane", "PauliSentence"): _from_pauli_sentence,
    ("pennylane", "PauliWord"): _from_pauli_sentence,
    ("pennylane", "FermiSentence"): _refuse_fermions,
    ("pennylane", "FermiWord"): _refuse_fermions,
    ("openfermion", "QubitOperator"): _from_openfermion,
    ("openfermion", "FermionOperator"): _refuse_fermions,
    ("openfermion", "InteractionOperator"): _refuse_fermions,
    ("cirq", "PauliSum"): _from_cirq_sum,
    ("cirq", "PauliString"): lambda string: _from_cirq_sum([string]),
}
OBSERVABLE_CONVERTERS = CONVERTERS | {
    ("pennylane", "Operator"): partial(_from_pennylane, hermitian=True)
}


def from_words(terms: Iterable[tuple[Iterable[tuple[Any, str]], Any]]) -> NumberedOperator:
    """Convert terms that are each a list of qubits with their letters, and a coefficient."""
    xs, zs, coefficients = [], [], []
    for factors, coefficient in terms:
        letters = {_qubit(name): letter for name, letter in factors}
        xs.append(mask_of(qubit for qubit, letter in letters.items() if letter in "XY"))
        zs.append(mask_of(qubit for qubit, letter in letters.items() if letter in "YZ"))
        coefficients.append(coefficient)
    return NumberedOperator(Operator(_finite(PauliSum(xs, zs, _numbers(coefficients)))))


def _qubit(name: Any) -> int:
    if not isinstance(name, int | np.integer) or not 0 <= name < MAX_QUBITS:
        raise InputError(
            f"an observable's qubits are numbers from 0 to {MAX_QUBITS - 1:,}, or LineQubits, "
            f"not {name!r}. Map them to the circuit's numbers first."
        )
    return int(name)


def _numbers(coefficients: Any) -> np.ndarray[Any, Any]:
    try:
        numbers = np.asarray(coefficients, np.complex128)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(
            "an observable's coefficients must be plain numbers. Bind its parameters first."
        ) from None
    if not np.isfinite(numbers).all():
        raise InputError("an operator has a coefficient that is NaN or infinite.")
    return numbers


def _finite(paulis: PauliSum) -> PauliSum:
    """Check that a sum's coefficients are finite, and store them as real if they all are."""
    return paulis if _numbers(paulis.coefficients).imag.any() else paulis.real


def hermitian(numbered: NumberedOperator) -> NumberedOperator:
    """Check that the imaginary parts of an operator's Pauli terms cancel, and drop them."""
    paulis = numbered.operator.paulis
    if (given := paulis.coefficients).dtype.kind != "c":
        return numbered
    imaginary: dict[tuple[int, int], float] = {}
    for term in np.flatnonzero(given.imag).tolist():
        word = paulis.x[term], paulis.z[term]
        imaginary[word] = imaginary.get(word, 0.0) + given[term].imag
    worst = max(imaginary.values(), key=abs, default=0.0)
    if abs(worst) > _IMAGINARY_TOLERANCE * max(1.0, np.abs(given).max(initial=0)):
        raise InputError(
            f"an observable must be Hermitian, but a coefficient has the imaginary part "
            f"{worst:.6g}. Ask for its real and imaginary parts as two observables."
        )
    return numbered._replace(operator=replace(numbered.operator, paulis=paulis.real))
