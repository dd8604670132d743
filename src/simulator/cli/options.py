"""The arguments that `run` and `plan` share."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.errors import InputError

if TYPE_CHECKING:
    from simulator.circuit.circuit import Circuit
    from simulator.circuit.noise.model import NoiseModel


class Backend(StrEnum):
    AUTO = "auto"
    CUDA = "cuda"
    CPU = "cpu"
    CUSTATEVEC = "custatevec"


class Precision(StrEnum):
    DOUBLE = "double"
    SINGLE = "single"


class Representation(StrEnum):
    AUTO = "auto"
    DENSE = "dense"
    SECTOR = "sector"
    FRAME = "frame"


FileArgument = Annotated[
    str,
    typer.Argument(metavar="FILE", help="OpenQASM, Stim, QPY or Cirq JSON. - is standard input."),
]
BackendOption = Annotated[Backend, typer.Option(help="auto is cuda where it works, or else cpu.")]
PrecisionOption = Annotated[Precision, typer.Option(help="complex128 or complex64.")]
RepresentationOption = Annotated[
    Representation,
    typer.Option(help="Hold all amplitudes, one particle-number sector, or a Clifford frame."),
]
InputOption = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="NAME=VALUE", help="Bind an input variable. Repeatable."),
]
SweepOption = Annotated[
    str | None, typer.Option(metavar="F.csv", help="Run once for each row. A column is an input.")
]
NoiseOption = Annotated[
    Path | None,
    typer.Option("--noise", metavar="F.json", help="A Qiskit Aer model, or IBM's calibration."),
]
DepolarizingOption = Annotated[
    str | None,
    typer.Option(metavar="P1,P2", help="The chance of an error after a gate on 1 qubit, and on 2."),
]
ReadoutErrorOption = Annotated[
    float | None, typer.Option(metavar="P", help="The chance of reading a wrong bit.")
]
TrajectoriesOption = Annotated[
    int | None,
    typer.Option(min=2, metavar="N", help="Average noisy values over N runs, instead of exactly."),
]
HostMemoryOption = Annotated[
    bool, typer.Option("--host-memory", help="Keep what does not fit on the GPUs in host memory.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def read_circuit(file: str) -> "Circuit":
    from simulator import frontends

    if file == "-" and sys.stdin is None:
        raise InputError("- reads the circuit from standard input, which is closed. Name a file.")
    return frontends.loads(sys.stdin.buffer.read()) if file == "-" else frontends.load(file)


def read_gpu_memory(size: str | None) -> int | None:
    from simulator.engine.machine.sizes import parse_size

    return None if size is None else parse_size(size, "--gpu-memory")


def read_noise(
    path: Path | None, depolarizing: str | None, readout_error: float | None
) -> "NoiseModel | None":
    from simulator.api.noise import Noise, model_of

    if depolarizing is None and readout_error is None:
        return model_of(path)
    if path is not None:
        raise InputError("--noise is a whole model. Leave out --depolarizing and --readout-error.")
    try:
        texts = ("0", "0") if depolarizing is None else depolarizing.split(",")
        one_qubit, two_qubit = map(float, texts)
    except ValueError:
        raise InputError(
            f"--depolarizing takes two probabilities, such as 1e-4,2e-3, not {depolarizing!r}."
        ) from None
    flags = {"--depolarizing": (one_qubit, two_qubit), "--readout-error": (readout_error or 0,)}
    for flag, chances in flags.items():
        if wrong := [chance for chance in chances if not 0 <= chance <= 1]:
            raise InputError(f"{flag} takes probabilities from 0 to 1, not {wrong[0]}.")
    return model_of(Noise(one_qubit, two_qubit, readout_error or 0))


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
