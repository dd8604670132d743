"""`save_unitary`, as a save of the state of twice the qubits.

A matrix U on k qubits is the state with the amplitude U[r, c] / sqrt(2^k) where those qubits hold
r and k reference qubits hold c. Gates act on that Choi state as they do on the matrix.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import Qubit, library
from qiskit.quantum_info import Operator

from simulator.circuit.gates.table_memory import TABLE_COPIES
from simulator.circuit.gates.unitarity import deviation
from simulator.errors import InputError
from simulator.frontends.qiskit.definitions import is_save, require_memory
from simulator.frontends.qiskit.preparation import is_set_instruction
from simulator.qiskit.save_methods import SaveData, SetState

# Single precision drifts less than this, and a collapse gives far more.
_LARGEST_DEVIATION = 1e-3
_CHECKED_ROWS = 256
_NOT_UNITARY = ("measure", "reset", "initialize", "kraus", "superop")


class SaveChoiState(SaveData):
    """A `save_unitary` on its qubits and on the reference qubits, which are the circuit's last."""


def with_choi_state(circuit: Any) -> Any:
    """Return the circuit that saves the Choi state wherever this one saves its unitary."""
    saves = [own for own in circuit.data if is_save(own.operation)]
    qubits = sorted(saves[0].qubits, key=lambda qubit: circuit.find_bit(qubit).index)
    require_memory(saves[0].operation, 4 ** len(qubits), TABLE_COPIES, "Save a state instead.")
    references = [Qubit() for _ in qubits]
    choi = circuit.copy_empty_like()
    choi.add_bits(references)
    choi.global_phase = 0
    _set_matrix(choi, np.eye(1 << len(qubits)), qubits, references)
    choi.append(library.GlobalPhaseGate(circuit.global_phase), [])
    for instruction in circuit.data:
        operation, name = instruction.operation, instruction.name
        if name in _NOT_UNITARY or operation.num_clbits:
            raise _refusal(f"{name}, which has no unitary matrix")
        if not (is_save(operation) or is_set_instruction(operation)):
            choi.append(instruction, copy=False)
        elif name not in ("save_unitary", "set_unitary"):
            raise _refusal(f"{name}, which is about a state")
        elif set(instruction.qubits) != set(qubits):
            raise _refusal(f"a {name} on other qubits")
        elif name == "set_unitary":
            # Its columns are in the order of its own qubits, as its rows are.
            own = [references[qubits.index(qubit)] for qubit in instruction.qubits]
            _set_matrix(choi, np.asarray(operation.params[0]), instruction.qubits, own)
        else:
            subtype = getattr(operation, "_subtype", "")
            save = SaveChoiState(name, 2 * len(qubits), operation.label, subtype, [])
            choi.append(save, [*qubits, *references])
    return choi


def unitary_of(choi_state: NDArray[Any]) -> Any:
    size = 1 << len(choi_state).bit_length() // 2
    matrix = np.ascontiguousarray(choi_state.reshape(size, size).T, complex) * np.sqrt(size)
    if not deviation(matrix, _CHECKED_ROWS) <= _LARGEST_DEVIATION:
        raise _refusal("a reset or noise that leaves a matrix which is not unitary")
    return Operator(matrix)


def _set_matrix(
    choi: Any, matrix: NDArray[Any], qubits: Sequence[Any], references: Sequence[Any]
) -> None:
    amplitudes = matrix.T.reshape(-1) / np.sqrt(len(matrix))
    both = [*qubits, *references]
    choi.append(SetState("set_statevector", len(both), 0, [amplitudes]), both, copy=False)


def _refusal(what: str) -> InputError:
    return InputError(
        f"a circuit that saves its unitary can hold only gates, but this one has {what}. "
        "Save the unitary of a circuit without that."
    )
