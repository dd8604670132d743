"""Model the time of circuits on many GPUs, from their plans and from stated speeds.

Nothing is run. Each line is what `python -m simulator plan` gives for that circuit. With
--rows, a line compares a sweep on groups of GPUs with one whose every state is split over all.
"""

import argparse
from pathlib import Path

import simulator
from simulator.backends.models import CUDA
from simulator.circuit.circuit import single_program
from simulator.engine.forecast import Cluster, forecast
from simulator.engine.forecast_whole import whole_forecast
from simulator.engine.job import Job, sampling_job
from simulator.engine.plans.timing import Speeds
from simulator.engine.readout.exact import Amplitudes, FinalState
from simulator.engine.rows import RowTable


def line(path: Path, arguments: argparse.Namespace) -> str:
    circuit = simulator.load(path)
    if circuit.qubits < arguments.shard_qubits:
        raise SystemExit(f"{path} has fewer qubits than one shard; lower --shard-qubits.")
    gpus = 1 << circuit.qubits - arguments.shard_qubits
    speeds = Speeds(arguments.memory_speed, arguments.node_speed, arguments.network_speed)
    _, program, parameters, *_ = single_program(circuit, {}, None)
    cluster = Cluster(gpus, arguments.gpus_per_node, speeds=speeds)
    if arguments.rows:
        rows = RowTable(parameters.repeat(arguments.rows, axis=0))
        sweep = Job(program, rows, [Amplitudes((0,))])
        return f"{path.stem:<20}{sweep_line(sweep, cluster, arguments)}"
    job = sampling_job(program, RowTable(parameters), 1, [FinalState(required=True)])
    found = forecast(job, cluster, CUDA, "double", "dense")
    total, exchanges = found.modelled_seconds, found.modelled_exchange_seconds
    share = exchanges / total if total else 0
    return f"{path.stem:<20}{gpus:>6} GPUs{total:>8.1f} s, {share:>4.0%} exchanging"


def sweep_line(job: Job, cluster: Cluster, arguments: argparse.Namespace) -> str:
    # Room for one shard, and not for two.
    cluster = cluster._replace(ranks=arguments.sweep_gpus, memory=20 << arguments.shard_qubits)
    split = forecast(job, cluster, CUDA, "double", "dense")
    together, share = (
        len(job.rows) * split.modelled_seconds,
        split.modelled_exchange_seconds / split.modelled_seconds,
    )
    found = whole_forecast([job], cluster, CUDA, "double", "dense")
    return (
        f"{together:>6.0f} s on all, {share:>4.0%} exchanging;{found.modelled_seconds:>6.0f} s on "
        f"{found.groups} groups, {together / found.modelled_seconds:.1f} times as fast"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add, usual = parser.add_argument, Speeds().of(CUDA)
    add("files", nargs="+", type=Path, help="OpenQASM circuits")
    add("--shard-qubits", type=int, default=32, help="what each GPU holds, in complex128")
    add("--rows", type=int, default=0, help="of a sweep")
    add("--sweep-gpus", type=int, default=64, help="that the sweep has")
    add("--gpus-per-node", type=int, default=8, help="a power of two")
    add(
        "--memory-speed",
        type=float,
        default=usual.memory,
        help="GB/s that a light pass reads and writes",
    )
    add(
        "--node-speed", type=float, default=usual.node, help="GB/s that a GPU sends inside its node"
    )
    add(
        "--network-speed",
        type=float,
        default=usual.network,
        help="GB/s that a GPU sends to other nodes",
    )
    arguments = parser.parse_args()
    for path in arguments.files:
        print(line(path, arguments))
