"""Matching the qubit numbers in an observable with those of a circuit."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from simulator.circuit.circuit import describe_physical
from simulator.circuit.limits import MAX_QUBITS
from simulator.circuit.masks import mask_of, members
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.source_errors import counted
from simulator.errors import InputError

# In a Pauli word that has been read, `$n` is this number plus n.
FIRST_PHYSICAL = MAX_QUBITS
_PLAIN = (1 << FIRST_PHYSICAL) - 1


class NumberedOperator(NamedTuple):
    """An operator on qubits as its source numbers them. `width` is their count, if stated."""

    operator: Operator
    width: int | None = None

    def placed(self, qubits: int, physical: Mapping[int, int]) -> Operator:
        """Fit the operator to a circuit of so many qubits, with these indices for physical ones."""
        operator, paulis = self.operator, self.operator.paulis
        is_plain = self.width is None and not physical and not operator.matrices
        # A list of observables may have thousands that need no more than this.
        if is_plain and paulis.support.bit_length() <= min(qubits, FIRST_PHYSICAL):
            return operator
        if self.width not in (None, qubits):
            if not physical or (self.width or 0) <= max(physical):
                raise InputError(
                    f"the observable is for {counted(self.width or 0, 'qubit')}, but the circuit "
                    f"has {qubits:,}. After transpiling, use its apply_layout(circuit.layout). In "
                    "text, give a word a letter for every qubit, or each letter its qubit."
                )
            x, z = ([mask << FIRST_PHYSICAL for mask in masks] for masks in (paulis.x, paulis.z))
            paulis = PauliSum(x, z, paulis.coefficients)
        plain = paulis.support & _PLAIN
        for term in operator.matrices:
            plain |= mask_of(term.qubits)
        named = paulis.support >> FIRST_PHYSICAL
        if (needed := (plain if physical else plain | named).bit_length()) > qubits:
            advice = f" For the physical qubit, write ${needed - 1}." * bool(physical)
            raise InputError(
                f"the observable acts on qubit {needed - 1}, but the circuit has qubits 0 to "
                f"{qubits - 1}.{advice}"
            )
        if plain and any(number != qubit for number, qubit in physical.items()):
            warnings.warn(
                "an observable has a plain index, which counts the circuit's qubits from 0: "
                f"{describe_physical(physical)}. For a physical qubit, write Z${max(physical)}.",
                stacklevel=2,
            )
        if not named:
            return operator
        places = physical or {number: number for number in members(named)}
        return replace(operator, paulis=_resolved(paulis, places))

    def acting_on(self, qubits: int, physical: Mapping[int, int]) -> Operator:
        """Fit the operator as `placed` does, but refuse to flip a qubit that the state lacks."""
        placed, paulis = self.placed(qubits, physical), self.operator.paulis
        shift = FIRST_PHYSICAL if self.width in (None, qubits) else 0
        used = mask_of(physical) if physical else -1
        for term, (x, z) in enumerate(zip(paulis.x, paulis.z, strict=True)):
            if (lacking := x >> shift & ~used) and paulis.coefficients[term]:
                number = next(members(lacking))
                raise InputError(
                    f"term {term} of the operator has {'XY'[z >> shift + number & 1]}${number}, "
                    "but the circuit never uses that physical qubit, so the state lacks it. Add a "
                    f"gate on ${number} to the circuit, or drop the term."
                )
        return placed

    @property
    def qubits(self) -> int:
        """How many qubits it needs without a circuit: its width, or one more than its highest."""
        if self.width is not None:
            return self.width
        support = self.operator.paulis.support
        on_matrices = mask_of({qubit for term in self.operator.matrices for qubit in term.qubits})
        return (support & _PLAIN | support >> FIRST_PHYSICAL | on_matrices).bit_length()


def _resolved(paulis: PauliSum, physical: Mapping[int, int]) -> PauliSum:
    """Replace a sum's physical qubits by indices. One that the circuit never uses is |0>."""
    xs, zs, coefficients = [], [], paulis.coefficients.copy()
    for term, (x, z) in enumerate(zip(paulis.x, paulis.z, strict=True)):
        own_x, own_z = x & _PLAIN, z & _PLAIN
        for bit in members((x | z) & ~_PLAIN):
            if (qubit := physical.get(bit - FIRST_PHYSICAL)) is None:
                coefficients[term] *= not x >> bit & 1
            elif (own_x | own_z) >> qubit & 1:
                raise InputError(
                    f"qubit {qubit} occurs twice in a Pauli word, once as ${bit - FIRST_PHYSICAL}."
                )
            else:
                own_x, own_z = own_x | (x >> bit & 1) << qubit, own_z | (z >> bit & 1) << qubit
        xs.append(own_x)
        zs.append(own_z)
    return PauliSum(xs, zs, coefficients)
