"""`run`: simulate a circuit and print what came of it."""

import contextlib
import itertools
import json
import os
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.options import (
    Backend,
    BackendOption,
    FileArgument,
    InputOption,
    JsonOption,
    Precision,
    PrecisionOption,
    parse_inputs,
    read_circuit,
)
from simulator.cli.progress import ProgressBar
from simulator.errors import InputError


class Transport(StrEnum):
    AUTO = "auto"
    PEER = "peer"
    CUDA_MPI = "cuda-mpi"
    STAGED = "staged"


def run(
    file: FileArgument,
    shots: Annotated[int, typer.Option(min=0, metavar="N", help="Samples to take.")] = 1024,
    seed: Annotated[int | None, typer.Option(min=0, metavar="S", help="Repeats a run.")] = None,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.DOUBLE,
    transport: Annotated[
        Transport, typer.Option(help="How GPUs exchange amplitudes.")
    ] = Transport.AUTO,
    bindings: InputOption = None,
    expval: Annotated[
        list[str] | None,
        typer.Option(metavar="PAULIS", help='Print the value of "0.5*Z0 Z1 + X2". Repeatable.'),
    ] = None,
    amplitude: Annotated[
        list[str] | None,
        typer.Option(metavar="BITS", help="Print an amplitude; qubit 0 is rightmost. Repeatable."),
    ] = None,
    save_state: Annotated[
        Path | None, typer.Option(metavar="F.npy", help="Write the final state.")
    ] = None,
    initial_state: Annotated[
        Path | None, typer.Option(metavar="F.npy", help="Start from this state.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="F.png", help="Draw the histogram.")] = None,
    progress: Annotated[
        bool | None, typer.Option(help="Show a bar on long runs. By default, at a terminal.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate a circuit. Under mpirun, its state is split between the ranks."""
    # Imported here, so that `doctor` starts even if they cannot be.
    from simulator.api.run import execute
    from simulator.cli import histogram, report
    from simulator.distributed.world import World
    from simulator.engine.machine.machine import Machine

    world, plot = World.of(), plot and Path(os.path.expanduser(plot))
    speaks = world.rank == 0
    started, circuit = time.perf_counter(), None
    inputs, observables, bit_strings = parse_inputs(bindings), expval or [], amplitude or []
    with world.agreed():
        if speaks:
            _check_outputs(file, save_state, plot, shots)
            circuit = read_circuit(file)
    circuit = world.broadcast(circuit)
    assert circuit is not None
    load_seconds = time.perf_counter() - started
    indices = [_basis_index(bits, circuit.qubits) for bits in bit_strings]
    for observable in observables:
        _check_observable(observable, circuit.qubits)

    machine = Machine.open(world, backend.value, precision.value, transport.value)
    setup_seconds = time.perf_counter() - started - load_seconds
    needs_state = bool(observables or indices or save_state)
    visible = speaks and (sys.stderr.isatty() if progress is None else progress)
    with ProgressBar() if visible else contextlib.nullcontext() as bar:
        result = execute(
            machine,
            circuit,
            inputs,
            shots,
            seed,
            initial_state,
            needs_state=needs_state,
            progress=bar,
        )
    with result:
        values = {text: result.state.expval(text) for text in observables}
        found = result.state.amplitudes(indices).tolist() if indices else []
        if speaks:
            amplitudes = dict(zip(bit_strings, found, strict=True))
            findings = report.Findings(result, values, amplitudes, load_seconds, setup_seconds)
            text = json.dumps(findings.as_json()) if as_json else findings.as_text(machine)
            # Before the files are written, so that a full disk does not cost the results.
            print(text, flush=True)
        if save_state:
            result.state.save(save_state)
    with world.agreed():
        if speaks and plot:
            title = "standard input" if file == "-" else Path(file).name
            histogram.draw(result.counts, title, plot)


def _basis_index(bits: str, qubits: int) -> int:
    if len(bits) != qubits or set(bits) - {"0", "1"}:
        raise InputError(
            f"--amplitude takes a 0 or 1 for each of the circuit's {qubits} qubits, with qubit 0 "
            f"rightmost, not {bits!r}."
        )
    return int(bits or "0", 2)


def _check_observable(text: str, qubits: int) -> None:
    from simulator.circuit.observables import PauliSum

    if (needed := PauliSum.parse(text).qubits) > qubits:
        raise InputError(
            f"--expval {text!r} acts on qubit {needed - 1}, but the circuit has qubits 0 to "
            f"{qubits - 1}."
        )


def _check_outputs(file: str, save_state: Path | None, plot: Path | None, shots: int) -> None:
    from simulator.cli import histogram
    from simulator.engine.state.statefile import check_writable

    files = {"the circuit": Path(file), "--save-state": save_state, "--plot": plot}
    given = [(name, path) for name, path in files.items() if path]
    for (name, path), (other_name, other) in itertools.combinations(given, 2):
        if os.path.realpath(path) == os.path.realpath(other):
            raise InputError(f"{name} and {other_name} are both {path}. Choose another name.")
    if save_state:
        check_writable(save_state)
    if plot:
        histogram.check(plot, shots)
