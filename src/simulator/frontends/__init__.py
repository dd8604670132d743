"""From OpenQASM 2, OpenQASM 3 and Qiskit to a `Circuit`."""

import os
from pathlib import Path
from typing import Any

from simulator.circuit.circuit import Circuit
from simulator.circuit.source_errors import SourceError
from simulator.errors import InputError
from simulator.frontends.qasm.reader import compile_text
from simulator.frontends.qasm.source import read_bytes

__all__ = ["from_qiskit", "load", "loads"]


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
    return compile_text(content, Path(path))


def loads(text: str | bytes) -> Circuit:
    """Read OpenQASM 2 or 3 text. Includes are found relative to the working directory."""
    if not isinstance(text, str | bytes):
        raise InputError(f"loads takes text, not a {type(text).__name__}. For a path, use load.")
    return compile_text(text, None)


def from_qiskit(circuit: Any) -> Circuit:
    """Convert a `QuantumCircuit`, control flow included. Unbound parameters become inputs."""
    if not any(kind.__name__ == "QuantumCircuit" for kind in type(circuit).__mro__):
        raise InputError(f"from_qiskit takes a QuantumCircuit, not a {type(circuit).__name__}.")
    from simulator.frontends.qiskit.instructions import compile_circuit

    return compile_circuit(circuit)
