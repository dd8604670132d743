"""Observables as callers give them."""

from collections.abc import Iterator, Mapping, Sequence, ValuesView
from typing import Any

import numpy as np

from simulator.circuit.masks import members
from simulator.circuit.operators.observables import Operator
from simulator.circuit.source_errors import counted
from simulator.frontends.observables import read_hamiltonian, read_observable, read_operator
from simulator.frontends.observables.numbering import FIRST_PHYSICAL, NumberedOperator

_TERMS_SHOWN = 3


class Observable:
    """A Hermitian operator that is read once, for any function that takes one.

    Those also take whatever this does, but then read it at every call.

    Args:
        source: Text such as "0.5*Z0 Z1 + X2", in which `Z$5` is on physical qubit 5, or such as
            "0.5 IIXZ", with qubit 0 rightmost; the `pathlib.Path` of a file with a term on each
            line; a Qiskit `SparsePauliOp`, `Pauli` or `SparseObservable`; a PennyLane operator on
            numbered wires; an OpenFermion `QubitOperator`; or a `cirq.PauliSum` on `LineQubit`s.
    """

    def __init__(self, source: Any) -> None:
        self._numbered = numbered_observable(source)

    def __repr__(self) -> str:
        operator = self._numbered.operator
        paulis, count = operator.paulis, len(operator.paulis) + len(operator.matrices)
        shown = zip(paulis.x[:_TERMS_SHOWN], paulis.z, paulis.coefficients, strict=False)
        terms = [f"{weight:.6g} {_word(x, z)}".strip() for x, z, weight in shown]
        text = " + ".join(terms + ["..."] * (len(terms) < count)).replace("+ -", "- ")
        return f"<simulator.Observable of {counted(count, 'term')}: {text or 0}>"


def is_list(value: Any) -> bool:
    """Whether an argument is several things, for which a result has an axis."""
    # An OpenFermion operator is an iterator over its own terms.
    if isinstance(value, str | bytes) or hasattr(value, "terms"):
        return False
    return isinstance(value, Sequence | Iterator | ValuesView | np.ndarray)


def operators_of(observables: Any, qubits: int, physical: Mapping[int, int]) -> list[Operator]:
    """One observable or a list of them, on the qubits of a circuit."""
    listed = observables if is_list(observables) else [observables]
    return [numbered_observable(one).placed(qubits, physical) for one in listed]


def numbered_observable(source: Any) -> NumberedOperator:
    return source._numbered if isinstance(source, Observable) else read_observable(source)


def numbered_operator(source: Any) -> NumberedOperator:
    """Read an operator that need not be Hermitian."""
    return source._numbered if isinstance(source, Observable) else read_operator(source)


def numbered_hamiltonian(source: Any) -> NumberedOperator:
    return source._numbered if isinstance(source, Observable) else read_hamiltonian(source)


def _word(x: int, z: int) -> str:
    return " ".join(
        "IXZY"[(x >> bit & 1) + 2 * (z >> bit & 1)]
        + (str(bit) if bit < FIRST_PHYSICAL else f"${bit - FIRST_PHYSICAL}")
        for bit in members(x | z)
    )
