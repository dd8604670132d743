"""`run`: simulate a circuit and print what came of it."""

import contextlib
import itertools
import json
import os
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.options import (
    Backend,
    BackendOption,
    DepolarizingOption,
    FileArgument,
    HostMemoryOption,
    InputOption,
    JsonOption,
    NoiseOption,
    Precision,
    PrecisionOption,
    ReadoutErrorOption,
    Representation,
    RepresentationOption,
    TrajectoriesOption,
    parse_inputs,
    read_circuit,
    read_gpu_memory,
    read_noise,
)
from simulator.errors import InputError


class Transport(StrEnum):
    AUTO = "auto"
    PEER = "peer"
    CUDA_MPI = "cuda-mpi"
    NCCL = "nccl"
    STAGED = "staged"


def run(
    file: FileArgument,
    shots: Annotated[int, typer.Option(min=0, metavar="N", help="Samples to take.")] = 1024,
    seed: Annotated[int | None, typer.Option(min=0, metavar="S", help="Repeats a run.")] = None,
    postselect: Annotated[
        bool, typer.Option("--postselect", help="Drop the shots in which a detector fired.")
    ] = False,
    postselect_on: Annotated[
        str | None, typer.Option(metavar="LIST", help="Do so for these detectors, as in 0,3,8-15.")
    ] = None,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.DOUBLE,
    representation: RepresentationOption = Representation.AUTO,
    transport: Annotated[
        Transport, typer.Option(help="How GPUs exchange amplitudes.")
    ] = Transport.AUTO,
    host_memory: HostMemoryOption = False,
    gpu_memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The most to take on a GPU, such as 9GiB.")
    ] = None,
    bindings: InputOption = None,
    noise: NoiseOption = None,
    depolarizing: DepolarizingOption = None,
    readout_error: ReadoutErrorOption = None,
    trajectories: TrajectoriesOption = None,
    sweep: Annotated[
        str | None,
        typer.Option(metavar="F.csv", help="Run once for each row. A column is an input."),
    ] = None,
    expval: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PAULIS",
            help='Print the value of "0.5*Z0 Z1 + X2", or of the sum in @FILE. Repeatable.',
        ),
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
    from simulator.api.request import Options
    from simulator.cli import histogram, report
    from simulator.cli.checks import parse_postselection
    from simulator.cli.questions import Questions
    from simulator.distributed.world import World
    from simulator.engine.machine.machine import Machine

    world, plot = World.of(), plot and Path(os.path.expanduser(plot))
    speaks = world.rank == 0
    started, questions = time.perf_counter(), None
    with world.agreed():
        cap, required = read_gpu_memory(gpu_memory), parse_postselection(postselect, postselect_on)
        if speaks:
            _check_outputs(file, sweep, save_state, plot, shots)
            if trajectories and not expval:
                raise InputError("--trajectories is for --expval. For counts, use --shots.")
            inputs, circuit = parse_inputs(bindings), read_circuit(file)
            model = read_noise(noise, depolarizing, readout_error)
            questions = Questions(circuit, inputs, sweep, expval or [], amplitude or [], model)
    questions = world.broadcast(questions)
    assert questions is not None
    load_seconds = time.perf_counter() - started
    where = backend.value, precision.value, transport.value
    machine = Machine.open(world, *where)
    setup_seconds = time.perf_counter() - started - load_seconds

    options = Options(
        seed,
        *where,
        initial_state=initial_state,
        progress=progress,
        host_memory=host_memory,
        gpu_memory=cap and f"{cap} bytes",
        representation=representation.value,
    )
    answers, stats, result = questions.answer(
        options, shots, trajectories, bool(save_state), required
    )
    with result or contextlib.nullcontext():
        if speaks:
            swept = questions.sweep.rows if questions.sweep else None
            found = report.Report(answers, swept, stats, load_seconds, setup_seconds)
            # Before the files are written, so that a full disk does not cost the results.
            print(json.dumps(found.as_json()) if as_json else found.as_text(machine), flush=True)
        if result and save_state:
            result.state.save(save_state)
    with world.agreed():
        if speaks and plot:
            title = "standard input" if file == "-" else Path(file).name
            histogram.draw(answers[0].counts, title, plot)


def _check_outputs(
    file: str, sweep: str | None, save_state: Path | None, plot: Path | None, shots: int
) -> None:
    from simulator.cli import histogram
    from simulator.engine.state.statefile import check_writable

    if sweep is not None and (save_state or plot):
        option = "--save-state" if save_state else "--plot"
        raise InputError(f"{option} is for one run, but --sweep makes many. Use --input instead.")
    files = {"the circuit": Path(file), "--save-state": save_state, "--plot": plot}
    given = [(name, path) for name, path in files.items() if path]
    for (name, path), (other_name, other) in itertools.combinations(given, 2):
        if os.path.realpath(path) == os.path.realpath(other):
            raise InputError(f"{name} and {other_name} are both {path}. Choose another name.")
    if save_state:
        check_writable(save_state)
    if plot:
        histogram.check(plot, shots)
