"""From OpenQASM 2, OpenQASM 3, Qiskit and Cirq to a `Circuit`."""

import os
import warnings
from pathlib import Path
from typing import Any

from simulator.circuit.circuit import Circuit
from simulator.circuit.source_errors import SourceError
from simulator.errors import InputError
from simulator.frontends.qasm.reader import compile_text
from simulator.frontends.qasm.source import read_bytes


def load(path: str | os.PathLike[str]) -> Circuit:
    """Read an OpenQASM 2 or 3 file. Includes are found relative to the file that names them."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes a path, not a {type(path).__name__}.")
    try:
        content = read_bytes(Path(path))
    except SourceError as error:
        if isinstance(path, str) and ";" in path:
            raise InputError("load takes a file's path. For OpenQASM text, use loads.") from None
        raise InputError(f"{error}.") from None
    return warned(compile_text(content, Path(path)))


def loads(text: str | bytes) -> Circuit:
    """Read OpenQASM 2 or 3 text. Includes are found relative to the working directory."""
    if not isinstance(text, str | bytes):
        raise InputError(f"loads takes text, not a {type(text).__name__}. For a path, use load.")
    return warned(compile_text(text, None))


def from_qiskit(circuit: Any) -> Circuit:
    """Convert a `QuantumCircuit`, control flow included. Unbound parameters become inputs."""
    if not _is_qiskit(circuit):
        raise InputError(f"from_qiskit takes a QuantumCircuit, not a {_type_name(circuit)}.")
    from simulator.frontends.qiskit.instructions import compile_circuit

    return warned(compile_circuit(circuit))


def from_cirq(circuit: Any) -> Circuit:
    """Convert a Cirq circuit. Symbols become inputs, and each measurement a register.

    `LineQubit(n)` is qubit n. If there are qubits of other kinds, all count from 0 in sorted order.
    """
    if not _is_cirq(circuit):
        raise InputError(f"from_cirq takes a cirq.Circuit, not a {_type_name(circuit)}.")
    from simulator.frontends.cirq.operations import compile_circuit, default_numbering

    numbering = default_numbering(circuit.all_qubits())
    return warned(compile_circuit(circuit.all_operations(), numbering).circuit)


def as_circuit(circuit: Any, caller: str) -> Circuit:
    """Return a `Circuit` as it is, or convert another library's."""
    if isinstance(circuit, Circuit):
        return circuit
    if _is_qiskit(circuit):
        return from_qiskit(circuit)
    if _is_cirq(circuit):
        return from_cirq(circuit)
    raise InputError(
        f"{caller} takes a simulator.Circuit, a Qiskit QuantumCircuit or a cirq.Circuit, not a "
        f"{_type_name(circuit)}. Read OpenQASM, which most libraries can write, with "
        "simulator.load(path) or loads(text)."
    )


def is_circuit(value: Any) -> bool:
    """Whether `as_circuit` takes it."""
    return isinstance(value, Circuit) or _is_qiskit(value) or _is_cirq(value)


def _is_qiskit(circuit: Any) -> bool:
    return any(kind.__name__ == "QuantumCircuit" for kind in type(circuit).__mro__)


def _is_cirq(circuit: Any) -> bool:
    kinds = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(circuit).__mro__)
    return ("cirq", "AbstractCircuit") in kinds


def _type_name(value: Any) -> str:
    """Return the name of a value's type, with that of its package."""
    kind = type(value)
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")


def warned(circuit: Circuit) -> Circuit:
    for message in circuit.warnings:
        warnings.warn(message, stacklevel=3)
    return circuit
