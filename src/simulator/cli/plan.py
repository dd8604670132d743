"""`plan`: what a run would need, found without a GPU, MPI or the state's memory."""

import contextlib
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.circuit.source_errors import counted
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
from simulator.cli.text import duration, note, table
from simulator.distributed.launch import Launch
from simulator.errors import InputError, MachineError

if TYPE_CHECKING:
    from simulator.circuit.circuit import Circuit
    from simulator.circuit.interpreter.loaded import BoundRows
    from simulator.circuit.noise.model import NoiseModel
    from simulator.engine.forecast import Cluster, Forecast
    from simulator.engine.plans.timing import Speeds

# A kilobyte a second. Far below it, times overflow.
_LEAST_SPEED = 1e-6


def plan(
    file: FileArgument,
    ranks: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="The -np of the run. By default the fewest that fit."
        ),
    ] = None,
    ranks_per_node: Annotated[
        int | None, typer.Option(min=1, metavar="M", help="By default, all on one node.")
    ] = None,
    gpu_memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="What each GPU has, such as 80GB.")
    ] = None,
    host_memory: HostMemoryOption = False,
    memory_speed: Annotated[
        str | None, typer.Option(metavar="GB/S", help="What a light pass reads and writes.")
    ] = None,
    node_speed: Annotated[
        str | None, typer.Option(metavar="GB/S", help="What a rank sends inside its node.")
    ] = None,
    network_speed: Annotated[
        str | None, typer.Option(metavar="GB/S", help="What a rank sends to other nodes.")
    ] = None,
    host_speed: Annotated[
        str | None, typer.Option(metavar="GB/S", help="What a rank copies to and from its host.")
    ] = None,
    shots: Annotated[
        int,
        typer.Option(
            min=0, metavar="N", help="They decide the method. With 0, the whole state is planned."
        ),
    ] = 1024,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.DOUBLE,
    representation: RepresentationOption = Representation.AUTO,
    bindings: InputOption = None,
    sweep: SweepOption = None,
    noise: NoiseOption = None,
    depolarizing: DepolarizingOption = None,
    readout_error: ReadoutErrorOption = None,
    trajectories: TrajectoriesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how many GPUs a run would need, and for how long. This takes no GPU, MPI or memory."""
    from simulator.backends.models import TRAITS
    from simulator.engine.forecast import Cluster
    from simulator.engine.forecast_whole import whole_forecast
    from simulator.engine.job import sampling_job
    from simulator.engine.machine.machine import idle_complaint
    from simulator.engine.readout.exact import BasisProbabilities, FinalState
    from simulator.engine.rows import RowTable
    from simulator.engine.sampling import Trajectories

    if Launch.detect().rank != 0:
        return
    if not (memory := read_gpu_memory(gpu_memory)) and host_memory:
        raise InputError(
            "to plan for --host-memory, say what each GPU has, with --gpu-memory SIZE."
        )
    speeds = _read_speeds(
        memory=memory_speed, node=node_speed, network=network_speed, host=host_speed
    )
    inputs, circuit = parse_inputs(bindings), read_circuit(file)
    if memory and backend is Backend.AUTO:
        backend = Backend.CUDA
    name, remark = _automatic_backend() if backend is Backend.AUTO else (backend.value, "")
    cluster = Cluster(ranks, ranks_per_node, memory, speeds.of(TRAITS[name]), host_memory)
    jobs, model = [], read_noise(noise, depolarizing, readout_error)
    with _bound(circuit, inputs, sweep, model) as groups:
        for own in groups:
            # No state is handed back from a sweep or trajectories, so those can be shared out.
            is_kept = sweep is None and not (trajectories and own.program.noise_width)
            whole = FinalState() if is_kept else BasisProbabilities((0,))
            job = sampling_job(
                own.program, RowTable(own.parameters), shots, [] if shots else [whole]
            )
            if trajectories and own.program.noise_width:
                job = replace(job, sampling=Trajectories(trajectories))
            jobs.append(job)
        found = whole_forecast(jobs, cluster, TRAITS[name], precision.value, representation.value)
    complaint = idle_complaint(found.ranks, found.active_ranks.bit_length() - 1)
    if complaint and found.representation == "dense" and found.groups == 1:
        note("warning", complaint)
    fields = {"qubits": circuit.qubits, "gates": circuit.gate_count, **asdict(found)}
    del fields["reason"]
    print(json.dumps(fields) if as_json else _as_text(found, cluster, circuit.gate_count, remark))


@contextlib.contextmanager
def _bound(
    circuit: "Circuit", inputs: dict[str, str], file: str | None, model: "NoiseModel | None"
) -> "Iterator[list[BoundRows]]":
    """Bind the rows. A fault in one, now or in the context, is given its line."""
    from simulator.circuit.circuit import bound_rows, loaded_program, single_program
    from simulator.circuit.interpreter.inputs import RowError
    from simulator.circuit.interpreter.row_faults import with_row
    from simulator.cli.sweep import read_sweep

    if file is None:
        yield [single_program(circuit, inputs, model)]
        return
    sweep, groups = read_sweep(file, loaded_program(circuit).bytecode, inputs), []
    try:
        yield (groups := bound_rows(circuit, sweep.rows, model))
    except InputError as error:
        found = with_row(error, groups)
        raise (sweep.located(found) if isinstance(found, RowError) else found) from None


def _read_speeds(**typed: str | None) -> "Speeds":
    from simulator.engine.plans.timing import Speeds

    speeds = {}
    for name, text in typed.items():
        if text is None:
            continue
        try:
            speeds[name] = float(text.strip().removesuffix("/s").removesuffix("GB"))
        except ValueError:
            speeds[name] = math.nan
        if not _LEAST_SPEED <= speeds[name] < math.inf:
            raise InputError(
                f"--{name}-speed takes gigabytes per second, such as 40 or 12.5GB/s, not {text!r}. "
                "Divide a link's gigabits by 8."
            )
    return Speeds(**speeds)


def _automatic_backend() -> tuple[str, str]:
    """What `run` would choose on this node, which may be a cluster's login node."""
    from simulator.backends.choice import visible_gpus

    try:
        visible_gpus()
    except MachineError:
        return "cpu", ": there is no usable GPU here. To plan for GPUs, add --backend cuda"
    return "cuda", ""


def _as_text(found: "Forecast", cluster: "Cluster", gates: int, remark: str) -> str:
    from simulator.cli.report import circuit_text, host_text, ranks_text, sector_text, work_text
    from simulator.engine.machine.budget import size_text

    ranks = ranks_text(found.ranks, found.active_ranks)
    if found.ranks_per_node < found.ranks:
        ranks += f", {found.ranks_per_node:,} per node"
    if cluster.memory and not cluster.ranks:
        ranks += f": the fewest that fit in {size_text(cluster.memory)} each"
    work = work_text(found.passes, found.exchanges, found.bytes_sent, found.method)
    time = _time_text(found)
    if rate := found.modelled_shots_per_second:
        work = f"{work} for each shot" if found.passes else "dense passes on the active qubits"
        work = work if found.simulated_qubits else "no amplitudes"
        threads = " on two threads of each rank" * (found.backend == "cpu")
        shown = f"{rate:,.0f}" if rate >= 100 else f"{rate:.2g}"
        time += f": {shown} shots a second{threads}"
    elif found.branches:
        work += ", for one path through the mid-circuit measurements"
        each = "trajectory" if found.expected_trajectories else "row" * (found.rows > 1)
        time += f", for one such path in each {each}" if each else ", for that path"
    elif found.method == "trajectories":
        work += ", for each one"
    elif found.rows > 1:
        work += ", for each row"
    shard, peak = size_text(found.shard_bytes), size_text(found.peak_bytes)
    memory = f"{shard} per shard, at most {peak} per rank with buffers"
    if found.host_bytes:
        memory = f"{shard} per rank, and at most {peak} on its device with slots and buffers"
    sector = sector_text(found.representation, found.simulated_amplitudes, found.simulated_qubits)
    if found.sector_obstacle:
        sector = {"sector": f"none, because {found.sector_obstacle}"}
    held = found.simulated_qubits
    if found.representation == "frame":
        sector, held = {"frame": f"k = {held} active qubits"}, found.qubits
    elif found.frame_obstacle:
        sector["frame"] = f"none, because {found.frame_obstacle}"
    has_speeds = found.modelled_seconds and not rate
    return table(
        {
            "circuit": circuit_text(found.qubits, held, gates),
            **sector,
            "back end": f"{found.backend}, {found.precision} precision{remark}",
            "method": f"{found.method.replace('_', ' ')}, since {found.reason}",
            **_job_text(found),
            "runs on": ranks,
            **_groups_text(found),
            "memory": memory,
            "work": work,
            **host_text(found.host_bytes, found.bytes_to_host, found.bytes_from_host),
            "time": time,
        }
        | ({"assuming": _speeds_text(found, cluster.speeds)} if has_speeds else {})
    )


def _job_text(found: "Forecast") -> dict[str, str]:
    lines = {"rows": f"{found.rows:,}"} if found.rows > 1 else {}
    if found.expected_trajectories and found.representation != "frame":
        each = " in each row" * (found.rows > 1)
        lines["trajectories"] = f"about {found.expected_trajectories:,} that differ{each}"
    return lines


def _groups_text(found: "Forecast") -> dict[str, str]:
    size, per_node = found.ranks_per_state, found.ranks_per_node
    where = ", each inside a node" * (1 < size <= per_node < found.ranks)
    return (
        {"groups": f"{found.groups:,} of {counted(size, 'rank')}{where}"}
        if found.groups > 1
        else {}
    )


def _time_text(found: "Forecast") -> str:
    if found.modelled_seconds is None:
        return f"not modelled for {found.backend}"
    text = f"{duration(found.modelled_seconds)}, modelled and not measured"
    if found.host_bytes:
        text += ", once memory is pinned"
    if found.exchanges:
        text += f", {found.modelled_exchange_seconds / found.modelled_seconds:.0%} in exchanges"
    return text


def _speeds_text(found: "Forecast", speeds: "Speeds") -> str:
    text = f"{speeds.memory:,g} GB/s in memory"
    if found.host_bytes:
        text += f", {speeds.host:,g} to and from the host"
    if found.exchanges and found.ranks_per_node >= found.ranks_per_state:
        which = "each group" if found.groups > 1 else "all ranks"
        text += f", and {which} on one node at {speeds.node:,g} GB/s"
    elif found.exchanges:
        text += f", {speeds.node:,g} inside a node, {speeds.network:,g} between nodes"
    return text
