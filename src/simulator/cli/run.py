"""`run`: simulate a circuit and print what came of it."""

import contextlib
import itertools
import json
import os
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    SweepOption,
    TrajectoriesOption,
    parse_inputs,
    read_circuit,
    read_gpu_memory,
    read_noise,
)
from simulator.errors import InputError

if TYPE_CHECKING:
    from simulator.cli.report import Report
    from simulator.engine.machine.machine import Machine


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
    sweep: SweepOption = None,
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
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the results as .csv, .json or .npz.")
    ] = None,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="DIR", help="Keep the work here, and go on from it.")
    ] = None,
    checkpoint_every: Annotated[
        str | None, typer.Option(metavar="TIME", help="How often to save a state. By default 30m.")
    ] = None,
    time_limit: Annotated[
        str | None, typer.Option(metavar="TIME", help="Save and stop before this, such as 3h50m.")
    ] = None,
    progress: Annotated[
        bool | None, typer.Option(help="Report it on long runs: a bar, or in a log as lines.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate a circuit. Under mpirun, its state is split between the ranks."""
    # Imported here, so that `doctor` starts even if they cannot be.
    import psutil

    from simulator.api.request import Options
    from simulator.api.saving import Saving
    from simulator.cli import histogram, report
    from simulator.cli import output as output_file
    from simulator.cli.checks import parse_postselection
    from simulator.cli.questions import Questions
    from simulator.distributed.world import World
    from simulator.engine.machine.machine import Machine

    flags = "--checkpoint", "--checkpoint-every", "--time-limit"
    saving = Saving(checkpoint, checkpoint_every, time_limit, flags)
    age = max(0, time.time() - psutil.Process().create_time()) if time_limit else 0
    with saving.opened(age) as opened:
        world, (plot, output) = (
            World.of(),
            (own and Path(os.path.expanduser(own)) for own in (plot, output)),
        )
        speaks = world.rank == 0
        started, questions = time.perf_counter(), None
        with world.agreed():
            cap, required = (
                read_gpu_memory(gpu_memory),
                parse_postselection(postselect, postselect_on),
            )
            if speaks:
                sources = {
                    "the circuit": file,
                    "--sweep": sweep,
                    "--noise": noise,
                    "--initial-state": initial_state,
                }
                _check_outputs(sources, save_state, plot, output, checkpoint, shots)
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
            saving=opened,
        )
        answers, stats, result = questions.answer(
            options, shots, trajectories, bool(save_state), required
        )
        stats = replace(
            stats,
            total_seconds=stats.total_seconds + load_seconds + setup_seconds,
            conversion_seconds=stats.conversion_seconds + load_seconds,
            setup_seconds=stats.setup_seconds + setup_seconds,
        )
        swept = questions.sweep.rows if questions.sweep else None
        values = questions.swept_values() if speaks and output else {}
        labels = questions.sweep.labels if questions.sweep else {}
        found = report.Report(
            answers, swept, stats, load_seconds, questions.registers, values, labels
        )
        with result or contextlib.nullcontext():
            # Before the files are written, so that a full disk does not cost the results.
            try:
                if speaks:
                    _print(found, machine, as_json)
            finally:
                # And those do not depend on a reader, which may have left as `head` does.
                if speaks and output:
                    output_file.write(found, output)
            if result and save_state:
                result.state.save(save_state)
        with world.agreed():
            if speaks and plot:
                title = "standard input" if file == "-" else Path(file).name
                histogram.draw(answers[0].counts, title, plot)


def _print(found: "Report", machine: "Machine", as_json: bool) -> None:
    if as_json:
        print(json.dumps(found.as_json()), flush=True)
    elif found.inputs is None:
        print("\n\n".join(filter(None, [found.as_text(), found.summary(machine)])), flush=True)
    else:
        # Standard output has only the table, for programs to read.
        print(found.as_text(), flush=True)
        if sys.stderr is not None:
            print(f"\n{found.summary(machine)}", file=sys.stderr)


def _check_outputs(
    sources: Mapping[str, str | Path | None],
    save_state: Path | None,
    plot: Path | None,
    output: Path | None,
    checkpoint: str | None,
    shots: int,
) -> None:
    from simulator.cli import histogram
    from simulator.cli import output as output_file
    from simulator.engine.checkpoints.folder import HEADER
    from simulator.engine.state.statefile import check_writable

    if sources["--sweep"] is not None and (save_state or plot):
        option = "--save-state" if save_state else "--plot"
        raise InputError(f"{option} is for one run, but --sweep makes many. Use --input instead.")
    written = {"--save-state": save_state, "--plot": plot, "--output": output}
    files = {
        **sources,
        "the checkpoint's header": checkpoint and Path(checkpoint, HEADER),
        **written,
    }
    given = [(name, path) for name, path in files.items() if path]
    for (name, path), (other_name, other) in itertools.combinations(given, 2):
        # A run may go on from a state file, and replace it.
        is_allowed = other_name not in written or (name, other_name) == (
            "--initial-state",
            "--save-state",
        )
        if not is_allowed and _resolved(path) == _resolved(other):
            raise InputError(f"{name} and {other_name} are both {path}. Choose another name.")
    if checkpoint and _resolved(checkpoint) in (
        _resolved(own.parent) for own in written.values() if own
    ):
        with contextlib.suppress(OSError):
            os.makedirs(_resolved(checkpoint))
    if save_state:
        check_writable(save_state)
    if plot:
        histogram.check(plot, shots)
    if output:
        output_file.check(output)


def _resolved(path: str | Path) -> str:
    return os.path.realpath(os.path.expanduser(path))
