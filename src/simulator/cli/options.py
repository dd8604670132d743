"""The arguments that `run` and `plan` share."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.errors import InputError

if TYPE_CHECKING:
    from simulator.circuit.circuit import Circuit


class Backend(StrEnum):
    AUTO = "auto"
    CUDA = "cuda"
    CPU = "cpu"
    CUSTATEVEC = "custatevec"


class Precision(StrEnum):
    DOUBLE = "double"
    SINGLE = "single"


FileArgument = Annotated[
    str, typer.Argument(metavar="FILE", help="An OpenQASM 2 or 3 file, or - for standard input.")
]
BackendOption = Annotated[Backend, typer.Option(help="auto is cuda where it works, or else cpu.")]
PrecisionOption = Annotated[Precision, typer.Option(help="complex128 or complex64.")]
InputOption = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="NAME=VALUE", help="Bind an input variable. Repeatable."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def read_circuit(file: str) -> "Circuit":
    from simulator import frontends

    if file == "-" and sys.stdin is None:
        raise InputError("- reads the circuit from standard input, which is closed. Name a file.")
    return frontends.loads(sys.stdin.buffer.read()) if file == "-" else frontends.load(file)


def parse_inputs(bindings: list[str] | None) -> dict[str, str]:
    inputs: dict[str, str] = {}
    for binding in bindings or ():
        name, _, value = (part.strip() for part in binding.partition("="))
        if not name or not value:
            raise InputError(f"--input takes NAME=VALUE, such as theta=0.3, not {binding!r}.")
        if name in inputs:
            raise InputError(f"--input gives {name} twice. Keep one.")
        inputs[name] = value
    return inputs
