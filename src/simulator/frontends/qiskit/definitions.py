"""What Qiskit says that an instruction is: nothing, a circuit, or a matrix."""

from functools import cache
from typing import Any

import numpy as np
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    ControlModifier,
    Delay,
    Gate,
    Instruction,
    QuantumCircuit,
    library,
)
from qiskit.quantum_info import Clifford, CNOTDihedral, Pauli
from qiskit.synthesis import MatrixExponential

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.table_memory import FUNCTION_COPIES, TABLE_COPIES, shortage
from simulator.circuit.source_errors import SourceError
from simulator.errors import OutOfMemoryError


def label_of(operation: Any) -> str:
    """Return the name by which a noise model knows an operation."""
    return own_label(operation) or str(operation.name)


def own_label(operation: Any) -> str | None:
    """Return the label that replaces an operation's name. A `PauliGate` has its word."""
    if isinstance(operation, library.PauliGate):
        return str(operation.params[0])
    return getattr(operation, "label", None)


def has_no_effect(operation: Any) -> bool:
    """Tell whether an operation is a barrier, a delay, or a save instruction."""
    return isinstance(operation, Barrier | Delay) or is_save(operation)


def is_save(operation: Any) -> bool:
    """Tell whether an operation is a save instruction, Aer's or ours."""
    if type(operation) is Instruction:
        # QPY restores Aer's instructions without their classes.
        return bool(operation.name.startswith("save_") and operation.definition is None)
    return _is_save_kind(operation.__class__)


def is_wrapper(operation: Any) -> bool:
    """Tell whether an operation only gives a name to its definition."""
    is_plain = type(operation) in (Gate, Instruction) and operation.name not in ("kraus", "superop")
    return is_plain and operation.definition is not None


@cache
def _is_save_kind(kind: type) -> bool:
    homes = (base.__module__ for base in kind.__mro__ if base.__name__ == "SaveData")
    return any(home.startswith(("qiskit_aer.", "simulator.")) for home in homes)


def _is_aers(kind: type) -> bool:
    return str(kind.__module__).startswith("qiskit_aer.")


def definition_of(operation: Any) -> Any:
    """Return the circuit that an operation stands for. An operation that has none is refused."""
    name = operation.name
    if name in ("kraus", "superop") and not isinstance(operation, Gate):
        raise SourceError(f"{name} is noise, so it cannot be controlled, inverted or in a gate")
    if name in ("qerror_loc", "roerror") and not isinstance(operation, Gate):
        raise SourceError(f"{name} is not supported in a circuit. Put its error in a noise model")
    if (circuit := _definition(operation)) is not None:
        return _fitted(circuit, operation)
    if _is_aers(type(operation)):
        raise SourceError(f"Aer's instruction {name} is not supported")
    raise SourceError(f"{name} is opaque: it has no definition to simulate")


def _fitted(circuit: Any, operation: Any) -> Any:
    """Widen a definition to its operation's bits. Some of Qiskit's omit unused ancillas."""
    found, needed = ((part.num_qubits, part.num_clbits) for part in (circuit, operation))
    if found == needed:
        return circuit
    if found[0] > needed[0] or found[1] > needed[1]:
        raise SourceError(
            f"{operation.name} has {needed} qubits and bits, but its definition has {found}"
        )
    return QuantumCircuit(*needed).compose(circuit)


def _definition(operation: Any) -> Any:
    if isinstance(getattr(operation, "synthesis", None), MatrixExponential):
        remedy = "Use a product formula as its synthesis, such as SuzukiTrotter."
        require_memory(operation, 4**operation.num_qubits, FUNCTION_COPIES, remedy)
    try:
        if isinstance(operation, Clifford | CNOTDihedral):
            return operation.to_circuit()
        if isinstance(operation, Pauli):
            circuit = QuantumCircuit(operation.num_qubits)
            circuit.append(operation.to_instruction(), circuit.qubits)
            return circuit
        definition = getattr(operation, "definition", None)
        return _known_by_name(operation) if definition is None else definition
    except (MemoryError, RecursionError):
        raise
    except Exception as error:
        raise _failure("definition", operation, error) from None


def _known_by_name(operation: Any) -> Any:
    """Return a definition for the opaque instructions that Aer runs by their names, or None."""
    name, width = operation.name, operation.num_qubits
    if name == "measure" and operation.num_clbits == width:
        circuit = QuantumCircuit(width, width)
        circuit.measure(circuit.qubits, circuit.clbits)
        return circuit
    if name == "multiplexer" and operation.params:
        circuit, controls = QuantumCircuit(width), len(operation.params).bit_length() - 1
        # The last qubits select the matrix.
        qubits = circuit.qubits[width - controls :] + circuit.qubits[: width - controls]
        for state, matrix in enumerate(operation.params):
            gate = library.UnitaryGate(matrix)
            circuit.append(AnnotatedOperation(gate, ControlModifier(controls, state)), qubits)
        return circuit
    return None


def matrix_of(operation: Any) -> Matrix | None:
    """Return the matrix of a gate that is given as one, and None for any other operation."""
    if not isinstance(operation, library.UnitaryGate) and not (
        isinstance(operation, Gate)
        and hasattr(operation, "__array__")
        and _definition(operation) is None
    ):
        return None
    size = 1 << operation.num_qubits
    require_memory(operation, size * size, TABLE_COPIES, "Define it by narrower gates.")
    try:
        matrix = np.array(operation.to_matrix(), np.complex128, order="C")
    except MemoryError:
        raise
    except Exception as error:
        raise _failure("matrix", operation, error) from None
    if matrix.shape != (size, size):
        raise SourceError(
            f"{operation.name} needs a matrix of shape {size, size}, but has one of {matrix.shape}"
        )
    return matrix


def require_memory(operation: Any, entries: int, copies: int, remedy: str) -> None:
    """Refuse an operation whose table would not fit."""
    if problem := shortage(entries, copies):
        raise OutOfMemoryError(
            f"the dense table of {operation.name} on {operation.num_qubits} qubits {problem}. "
            f"{remedy}"
        )


def _failure(what: str, operation: Any, error: Exception) -> SourceError:
    reason = str(error).strip("'\".")
    return SourceError(f"Qiskit cannot give the {what} of {operation.name}: {reason}")
