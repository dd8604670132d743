"""From OpenQASM 2, OpenQASM 3, Stim, Qiskit and Cirq to a `Circuit`."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

from simulator.circuit.circuit import Circuit
from simulator.errors import InputError
from simulator.frontends import saved
from simulator.frontends.extras import needing
from simulator.frontends.files import decoded, read_content
from simulator.frontends.qasm.reader import compile_text

# After any comments, an annotation, or a name that is followed by one of Stim's targets.
_STIM_START = re.compile(
    r"(?:\s|#[^\n]*+)*+(?!OPENQASM)"
    r"(?:(?:TICK|DETECTOR|OBSERVABLE_INCLUDE|SHIFT_COORDS)\b"
    r"|\w++(?:\[[^\]\n]*+\])?(?:\([^)\n]*+\))?[ \t]++(?:!?[XYZ]?\d|sweep\[))",
    re.IGNORECASE,
)
_SEMICOLON = re.compile(r"^[^#;\n]*+;", re.MULTILINE)


def load(path: str | os.PathLike[str]) -> Circuit:
    """Read a file of OpenQASM 2 or 3, of Stim, of Qiskit's QPY or of Cirq's JSON.

    A name that ends in .gz means gzip. Includes are found relative to the file that names them.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes a path, not a {type(path).__name__}.")
    try:
        content = read_content(path)
    except InputError:
        if isinstance(path, str) and ";" in path:
            raise InputError("load takes a file's path. For OpenQASM text, use loads.") from None
        raise
    return warned(_compiled(content, Path(path).expanduser()))


def loads(text: str | bytes) -> Circuit:
    """Read the contents of a file that `load` takes. Includes are in the working directory."""
    if not isinstance(text, str | bytes):
        raise InputError(f"loads takes text, not a {type(text).__name__}. For a path, use load.")
    return warned(_compiled(text, None))


def _compiled(content: str | bytes, path: Path | None) -> Circuit:
    """Compile a file in the format that its name or its start says."""
    file = "<text>" if path is None else str(path)
    suffix = os.path.splitext(file.removesuffix(".gz"))[1].lower()
    if isinstance(content, bytes) and (suffix == ".qpy" or content.startswith(saved.QPY_START)):
        return _from_qiskit(saved.read_qpy(content, file))
    text = decoded(content, file)
    if suffix == ".json" or saved.JSON_START.match(text):
        return _from_cirq(saved.read_cirq_json(text, file))
    looks_like_stim = suffix != ".qasm" and _STIM_START.match(text) and not _SEMICOLON.search(text)
    if suffix != ".stim" and not looks_like_stim:
        return compile_text(text, path)
    with needing("stim"):
        from simulator.frontends.stim import compiler

    return compiler.compile_text(text, file)


def from_stim(circuit: Any) -> Circuit:
    """Convert a `stim.Circuit`. Tags such as `I[R_Z(0.02)]` and `S[T]` stand for those gates."""
    if not _is_stim(circuit):
        raise InputError(f"from_stim takes a stim.Circuit, not a {_type_name(circuit)}.")
    from simulator.frontends.stim.compiler import compile_circuit

    return warned(compile_circuit(circuit))


def from_qiskit(circuit: Any) -> Circuit:
    """Convert a `QuantumCircuit`, control flow included. Unbound parameters become inputs."""
    if not _is_qiskit(circuit):
        raise InputError(f"from_qiskit takes a QuantumCircuit, not a {_type_name(circuit)}.")
    return warned(_from_qiskit(circuit))


def _from_qiskit(circuit: Any) -> Circuit:
    from simulator.frontends.qiskit.instructions import compile_circuit

    return compile_circuit(circuit)


def from_cirq(circuit: Any) -> Circuit:
    """Convert a Cirq circuit. Symbols become inputs, and each measurement a register.

    `LineQubit(n)` is qubit n. If there are qubits of other kinds, all count from 0 in sorted order.
    """
    if not _is_cirq(circuit):
        raise InputError(f"from_cirq takes a cirq.Circuit, not a {_type_name(circuit)}.")
    return warned(_from_cirq(circuit))


def _from_cirq(circuit: Any) -> Circuit:
    from simulator.frontends.cirq.operations import compile_circuit, default_numbering

    numbering = default_numbering(circuit.all_qubits())
    return compile_circuit(circuit.all_operations(), numbering).circuit


def as_circuit(circuit: Any, caller: str) -> Circuit:
    """Return a `Circuit` as it is, or convert another library's."""
    if isinstance(circuit, Circuit):
        return circuit
    if _is_qiskit(circuit):
        return from_qiskit(circuit)
    if _is_cirq(circuit):
        return from_cirq(circuit)
    if _is_stim(circuit):
        return from_stim(circuit)
    raise InputError(
        f"{caller} takes a simulator.Circuit, a Qiskit QuantumCircuit, a stim.Circuit or a "
        f"cirq.Circuit, not a {_type_name(circuit)}. Read OpenQASM, which most libraries can "
        "write, with simulator.load(path) or loads(text)."
    )


def is_circuit(value: Any) -> bool:
    """Whether `as_circuit` takes it."""
    return isinstance(value, Circuit) or _is_qiskit(value) or _is_cirq(value) or _is_stim(value)


def _is_qiskit(circuit: Any) -> bool:
    return any(kind.__name__ == "QuantumCircuit" for kind in type(circuit).__mro__)


def _is_cirq(circuit: Any) -> bool:
    return "cirq.AbstractCircuit" in map(_name_of, type(circuit).__mro__)


def _is_stim(circuit: Any) -> bool:
    return "stim.Circuit" in map(_name_of, type(circuit).__mro__)


def _type_name(value: Any) -> str:
    return _name_of(type(value))


def _name_of(kind: type) -> str:
    """Return the name of a type, with that of its package."""
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")


def warned(circuit: Circuit) -> Circuit:
    for message in circuit.warnings:
        warnings.warn(message, stacklevel=3)
    return circuit
