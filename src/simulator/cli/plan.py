"""`plan`: what a run would need, found without a GPU, MPI or the state's memory."""

import json
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.cli.options import (
    Backend,
    BackendOption,
    DepolarizingOption,
    FileArgument,
    InputOption,
    JsonOption,
    NoiseOption,
    Precision,
    PrecisionOption,
    ReadoutErrorOption,
    TrajectoriesOption,
    parse_inputs,
    read_circuit,
    read_noise,
)
from simulator.cli.text import note, table
from simulator.distributed.launch import Launch
from simulator.errors import MachineError

if TYPE_CHECKING:
    from simulator.engine.forecast import Forecast


def plan(
    file: FileArgument,
    ranks: Annotated[int, typer.Option(min=1, metavar="N", help="The -np of the run.")] = 1,
    ranks_per_node: Annotated[
        int | None, typer.Option(min=1, metavar="M", help="By default, all on one node.")
    ] = None,
    shots: Annotated[
        int, typer.Option(min=0, metavar="N", help="They decide how noise is run.")
    ] = 1024,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.DOUBLE,
    bindings: InputOption = None,
    noise: NoiseOption = None,
    depolarizing: DepolarizingOption = None,
    readout_error: ReadoutErrorOption = None,
    trajectories: TrajectoriesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a run would need. This takes no GPU, MPI or memory, for any number of ranks."""
    from simulator.backends.models import TRAITS
    from simulator.circuit.circuit import single_program
    from simulator.engine.forecast import forecast
    from simulator.engine.job import sampling_job
    from simulator.engine.machine.machine import idle_complaint

    if Launch.detect().rank != 0:
        return
    inputs, circuit = parse_inputs(bindings), read_circuit(file)
    name, remark = _automatic_backend() if backend is Backend.AUTO else (backend.value, "")
    per_node = min(ranks, ranks_per_node or ranks)
    program = single_program(circuit, inputs, read_noise(noise, depolarizing, readout_error))
    job = sampling_job(program, shots if program.noise_width else 1)
    if trajectories and program.noise_width:
        job = replace(job, shots=trajectories, averages=True)
    found = forecast(job, ranks, per_node, TRAITS[name], precision.value)
    if complaint := idle_complaint(ranks, found.active_ranks.bit_length() - 1):
        note("warning", complaint)
    fields = {"qubits": circuit.qubits, "gates": circuit.gate_count, **asdict(found)}
    print(json.dumps(fields) if as_json else _as_text(found, circuit.gate_count, remark))


def _automatic_backend() -> tuple[str, str]:
    """What `run` would choose on this node, which may be a cluster's login node."""
    from simulator.backends.choice import visible_gpus

    try:
        visible_gpus()
    except MachineError:
        return "cpu", ": there is no usable GPU here. To plan for GPUs, add --backend cuda"
    return "cuda", ""


def _as_text(found: "Forecast", gates: int, remark: str) -> str:
    from simulator.cli.report import circuit_text, ranks_text, work_text
    from simulator.engine.machine.budget import size_text

    ranks = ranks_text(found.ranks, found.active_ranks)
    if found.ranks_per_node < found.ranks:
        ranks += f", {found.ranks_per_node:,} per node"
    work = work_text(found.passes, found.exchanges, found.bytes_sent, found.method)
    if found.branches:
        work += ", for one path through the mid-circuit measurements"
    elif found.method == "trajectories":
        work += ", for each one"
    shard, peak = size_text(found.shard_bytes), size_text(found.peak_bytes)
    return table(
        {
            "circuit": circuit_text(found.qubits, found.simulated_qubits, gates),
            "back end": f"{found.backend}, {found.precision} precision{remark}",
            "runs on": ranks,
            "memory": f"{shard} per shard, at most {peak} per rank with buffers",
            "work": work,
        }
    )
