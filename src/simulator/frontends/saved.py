"""Circuits that Qiskit has saved as QPY, or Cirq as JSON. Those libraries read them."""

import contextlib
import importlib
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from simulator.circuit.source_errors import counted
from simulator.errors import InputError
from simulator.frontends.extras import needing
from simulator.frontends.files import json_of

# The byte after it is the version of the format, and the next three are that of Qiskit.
QPY_START = b"QISKIT"
JSON_START = re.compile(r'\s*+(?:\[\s*+)*+\{\s*+"')
# Importing one of these tells Cirq of its gates and qubits.
_CIRQ_VENDORS = "cirq_google", "cirq_ionq", "cirq_aqt", "cirq_pasqal"


def read_qpy(content: bytes, file: str) -> Any:
    """Return the one `QuantumCircuit` in a file."""
    if not content.startswith(QPY_START):
        raise InputError(f"{file} does not start as a QPY file does. Write it with qpy.dump.")
    with needing("qiskit", f"{file} is a QPY file, and reading it"):
        import qiskit
        from qiskit import qpy

    version, *release = content[len(QPY_START) :][:4].ljust(4, b"\0")
    if version > qpy.QPY_VERSION:
        raise InputError(
            f"{file} is in version {version} of QPY, from Qiskit {'.'.join(map(str, release))}, "
            f"but Qiskit {qiskit.__version__} reads only up to version {qpy.QPY_VERSION}. Upgrade "
            f"Qiskit, or write the file with qpy.dump(..., version={qpy.QPY_VERSION})."
        )
    advice = "The QPY file may be cut short or damaged, or have a gate that Qiskit cannot rebuild"
    with _reading(f"Qiskit cannot read {file}", advice):
        circuits = qpy.load(io.BytesIO(content))
    return _only(circuits, file)


def read_cirq_json(text: str, file: str) -> Any:
    """Return the one `cirq.Circuit` in a file. It may be in a list or a dictionary."""
    json_of(text, file)
    if '"cirq_type"' not in text:
        raise InputError(
            f"{file} is JSON, but no circuit that cirq.to_json has written. A circuit's file is "
            "that, OpenQASM, Stim's or QPY. A noise model goes to --noise, or noise=."
        )
    with needing("cirq", f"{file} is Cirq's JSON, and reading it"):
        import cirq

    advice = "It may be damaged, or need a newer Cirq or a package such as cirq-google"
    with _reading(f"Cirq {cirq.__version__} cannot read {file}", advice):
        found = cirq.read_json(json_text=text, resolvers=[*cirq.DEFAULT_RESOLVERS, _vendor_type])
    items = [*found.values()] if type(found) is dict else found if type(found) is list else [found]
    if not (circuits := [own for own in items if isinstance(own, cirq.AbstractCircuit)]):
        raise InputError(
            f"{file} holds a {type(found).__name__}, and no cirq.Circuit. Write the circuit "
            "itself with cirq.to_json."
        )
    return _only(circuits, file)


def _vendor_type(name: str) -> Any:
    """Find a type that Cirq itself lacks in the vendors' packages, which are slow to import."""
    import cirq

    for package in _CIRQ_VENDORS:
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(package)
    return next(filter(None, (resolve(name) for resolve in cirq.DEFAULT_RESOLVERS)), None)


@contextlib.contextmanager
def _reading(failure: str, advice: str) -> Iterator[None]:
    """Make an `InputError` of whatever a library raises. A panic in Rust is no `Exception`."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        # Qiskit's message may be quoted, and go on with a backtrace of its parser.
        cause = re.split(r"\n|\\n", str(error).strip())[0][:200].lstrip("\"'").rstrip(" .:")
        raise InputError(f"{failure}: {cause or type(error).__name__}. {advice}.") from None


def _only(circuits: Sequence[Any], file: str) -> Any:
    if len(circuits) != 1:
        raise InputError(
            f"{file} holds {counted(len(circuits), 'circuit')}, but a run takes one. Save each in "
            "a file of its own."
        )
    return circuits[0]
