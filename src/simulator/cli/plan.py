"""`plan`: what a run would need, found without a GPU, MPI or the state's memory."""

import json
import math
from dataclasses import asdict, replace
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
    noise: NoiseOption = None,
    depolarizing: DepolarizingOption = None,
    readout_error: ReadoutErrorOption = None,
    trajectories: TrajectoriesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how many GPUs a run would need, and for how long. This takes no GPU, MPI or memory."""
    from simulator.backends.models import TRAITS
    from simulator.circuit.circuit import single_program
    from simulator.engine.forecast import Cluster, forecast
    from simulator.engine.job import sampling_job
    from simulator.engine.machine.machine import idle_complaint
    from simulator.engine.readout.exact import FinalState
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
    _, program, parameters, *_ = single_program(
        circuit, inputs, read_noise(noise, depolarizing, readout_error)
    )
    job = sampling_job(program, RowTable(parameters), shots, [] if shots else [FinalState()])
    if trajectories and program.noise_width:
        job = replace(job, sampling=Trajectories(trajectories))
    found = forecast(job, cluster, TRAITS[name], precision.value, representation.value)
    complaint = idle_complaint(found.ranks, found.active_ranks.bit_length() - 1)
    if complaint and found.representation == "dense":
        note("warning", complaint)
    fields = {"qubits": circuit.qubits, "gates": circuit.gate_count, **asdict(found)}
    del fields["reason"]
    print(json.dumps(fields) if as_json else _as_text(found, cluster, circuit.gate_count, remark))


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
        time += ", for that path"
    elif found.method == "trajectories":
        work += ", for each one"
        time += ", for each trajectory"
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
            "runs on": ranks,
            "memory": memory,
            "work": work,
            **host_text(found.host_bytes, found.bytes_to_host, found.bytes_from_host),
            "time": time,
        }
        | ({"assuming": _speeds_text(found, cluster.speeds)} if has_speeds else {})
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
    if found.exchanges and found.ranks_per_node >= found.active_ranks:
        text += f", and all ranks on one node at {speeds.node:,g} GB/s"
    elif found.exchanges:
        text += f", {speeds.node:,g} inside a node, {speeds.network:,g} between nodes"
    return text
