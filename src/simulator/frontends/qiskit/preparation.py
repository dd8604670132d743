"""Qiskit's state preparations, as amplitudes to set instead of gates to synthesise."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qiskit.circuit import library

from simulator.circuit.arrays import Matrix
from simulator.circuit.circuit import Zeros
from simulator.circuit.events import Initialize
from simulator.circuit.interpreter.calls import Definition
from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import QUBIT, constant

# A state of no more qubits is made by a matrix, which fuses with its neighbours.
_MOST_MATRIX_QUBITS = 4


class Preparations:
    """Compiles preparations, and keeps track of the qubits that are sure to be |0>.

    `prepare_state` is a unitary, of which only the effect on |0...0> is given by its vector.

    Attributes:
        relies_on: Which qubits some of them have taken for |0>.
    """

    def __init__(self, builder: Builder, qubits: int, zeros: Zeros) -> None:
        self.relies_on = Zeros.NONE
        self._builder, self._zeros = builder, zeros
        self._untouched = set(range(qubits * (zeros is Zeros.AT_START)))
        self._reset = set[int]()

    def note_reset(self, qubit: int) -> None:
        if self._zeros:
            self._reset.add(qubit)

    def note_use(self, qubits: Iterable[int]) -> None:
        """Stop taking some qubits for |0>."""
        self._untouched.difference_update(qubits)
        self._reset.difference_update(qubits)

    def apply(self, operation: Any, qubits: Sequence[int]) -> bool:
        """Compile a preparation from a vector. Return False for any other operation."""
        builder, amplitudes = self._builder, _amplitudes(operation)
        if amplitudes is None:
            return False
        is_gate = isinstance(operation, library.StatePreparation)
        overwrites = len(qubits) == builder.scope.qubits and not is_gate
        if is_gate:
            if not (self._untouched | self._reset).issuperset(qubits):
                return False
            needed = Zeros.AFTER_RESETS if self._reset.issuperset(qubits) else Zeros.AT_START
            self.relies_on = max(self.relies_on, needed)
        self.note_use(qubits)
        # Aer knows the instructions that are no gates by their names, whatever their labels.
        with builder.one_gate(operation.name, qubits, is_whole=True):
            for qubit in () if is_gate or overwrites else qubits:
                builder.reset(constant(QUBIT, qubit), is_ideal=True)
            if overwrites or len(qubits) > _MOST_MATRIX_QUBITS:
                builder.initialize(Initialize(tuple(qubits), amplitudes, overwrites))
            else:
                gate = Definition.of_table(_unitary_from(amplitudes))
                builder.call(gate, [], [constant(QUBIT, qubit) for qubit in qubits])
        return True

    def erases_phase(self, operation: Any, qubits: Sequence[int]) -> bool:
        """Tell whether global phases must be applied again. Aer's `set_statevector` drops them."""
        is_whole = len(qubits) == self._builder.scope.qubits
        return is_whole and isinstance(operation, library.Initialize)


def _amplitudes(operation: Any) -> Matrix | None:
    """Return the vector of a preparation, or None if it is given by a label or a number."""
    if isinstance(operation, library.Initialize | library.StatePreparation):
        entries = operation.params
        if len(entries) != 1 << operation.num_qubits or operation.name.endswith("_dg"):
            return None
    elif operation.name == "set_statevector" and type(operation).__module__.startswith(
        "qiskit_aer"
    ):
        entries = operation.params[0]
    else:
        return None
    try:
        amplitudes = np.array(entries, np.complex128)
    except (TypeError, ValueError):
        raise SourceError(f"the amplitudes of {operation.name} must be numbers") from None
    if not np.isfinite(amplitudes).all():
        raise SourceError(f"the amplitudes of {operation.name} must be finite")
    return amplitudes


def _unitary_from(amplitudes: Matrix) -> Matrix:
    """Return a unitary matrix whose first column is this vector."""
    unitary, _ = np.linalg.qr(amplitudes[:, None], mode="complete")
    unitary[:, 0] = amplitudes
    return np.asarray(unitary, np.complex128)
