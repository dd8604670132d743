"""Qiskit's state preparations and Aer's set instructions, which need no gates synthesised."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from qiskit.circuit import Instruction, library
from qiskit.quantum_info import Clifford

from simulator.circuit.arrays import Matrix
from simulator.circuit.circuit import Zeros
from simulator.circuit.events import Initialize
from simulator.circuit.interpreter.calls import Definition
from simulator.circuit.mixed_states import mixed_state
from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.preparation import prepare
from simulator.frontends.compiler.terms import QUBIT, constant

SET_NAMES = ("set_density_matrix", "set_stabilizer", "set_statevector", "set_unitary")
# Noise models take all set instructions for this one, which is no gate.
_SET_LABEL = "set_statevector"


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

    def apply(
        self, operation: Any, qubits: Sequence[int], compile_gates: Callable[[Any], None]
    ) -> bool:
        """Compile a preparation, or return False. `compile_gates` takes a circuit on its qubits."""
        name = operation.name if is_set_instruction(operation) else None
        if name == "set_density_matrix":
            self._set_mixed_state(operation.params[0], qubits)
        elif name == "set_stabilizer":
            with self._builder.one_gate(_SET_LABEL, qubits, is_whole=True):
                for qubit in self._claim(qubits):
                    self._builder.reset(constant(QUBIT, qubit), is_ideal=True)
                compile_gates(Clifford.from_dict(operation.params[0]).to_circuit())
        elif (amplitudes := _amplitudes(operation)) is not None:
            return self._set_amplitudes(operation, amplitudes, qubits)
        return bool(name)

    def _claim(self, qubits: Sequence[int]) -> list[int]:
        """Note the use of some qubits, and return those that may not have been |0> until then."""
        used = [qubit for qubit in qubits if qubit not in self._untouched]
        if len(used) < len(qubits):
            self.relies_on = Zeros.AT_START
        self.note_use(qubits)
        return used

    def _set_mixed_state(self, matrix: Any, qubits: Sequence[int]) -> None:
        builder, state = self._builder, mixed_state(matrix, len(qubits))
        with builder.one_gate(_SET_LABEL, qubits, is_whole=True):
            for gate in state.gates(qubits, self._claim(qubits)):
                if gate.channel:
                    builder.channel(gate.channel, gate.qubits)
                elif gate.table is not None:
                    operands = [constant(QUBIT, qubit) for qubit in gate.qubits]
                    builder.call(Definition.of_table(gate.table), [], operands)

    def _set_amplitudes(self, operation: Any, amplitudes: Matrix, qubits: Sequence[int]) -> bool:
        builder = self._builder
        is_gate = isinstance(operation, library.StatePreparation)
        overwrites = len(qubits) == builder.scope.qubits and not is_gate
        if is_gate:
            if not (self._untouched | self._reset).issuperset(qubits):
                return False
            needed = Zeros.AFTER_RESETS if self._reset.issuperset(qubits) else Zeros.AT_START
            self.relies_on = max(self.relies_on, needed)
        self.note_use(qubits)
        # Aer knows the instructions that are no gates by their names, whatever their labels.
        label = _SET_LABEL if is_set_instruction(operation) else operation.name
        with builder.one_gate(label, qubits, is_whole=True):
            for qubit in () if is_gate or overwrites else qubits:
                builder.reset(constant(QUBIT, qubit), is_ideal=True)
            if overwrites:
                builder.initialize(Initialize(tuple(qubits), amplitudes, overwrites))
            else:
                prepare(builder, qubits, amplitudes)
        return True

    def erases_phase(self, operation: Any, qubits: Sequence[int]) -> bool:
        """Tell whether global phases must be applied again. Aer's `set_statevector` drops them."""
        is_whole = len(qubits) == self._builder.scope.qubits
        return is_whole and isinstance(operation, library.Initialize)


def is_set_instruction(operation: Any) -> bool:
    """Tell whether an operation sets the state: Aer's, ours, or either as QPY restores it."""
    kind = type(operation)
    return operation.name in SET_NAMES and (
        kind.__module__.startswith(("qiskit_aer.", "simulator."))
        or (kind is Instruction and operation.definition is None)
    )


def _amplitudes(operation: Any) -> Matrix | None:
    """Return the vector of a preparation, or None if it is given by a label or a number."""
    if isinstance(operation, library.Initialize | library.StatePreparation):
        entries = operation.params
        if len(entries) != 1 << operation.num_qubits or operation.name.endswith("_dg"):
            return None
    elif is_set_instruction(operation):
        entries = operation.params[0]
        # The circuit so far becomes this matrix, and so its state the first column.
        entries = entries[:, 0] if operation.name == "set_unitary" else entries
    else:
        return None
    try:
        amplitudes = np.array(entries, np.complex128)
    except (TypeError, ValueError):
        raise SourceError(f"the amplitudes of {operation.name} must be numbers") from None
    if not np.isfinite(amplitudes).all():
        raise SourceError(f"the amplitudes of {operation.name} must be finite")
    return amplitudes
