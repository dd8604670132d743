"""Model the time of circuits on many GPUs, from their plans and from stated speeds.

Nothing is run. Each line is what `python -m simulator plan` gives for that circuit.
"""

import argparse
from pathlib import Path

import simulator
from simulator.backends.models import CUDA
from simulator.circuit.circuit import single_program
from simulator.engine.forecast import Cluster, forecast
from simulator.engine.job import sampling_job
from simulator.engine.plans.timing import Speeds
from simulator.engine.readout.exact import FinalState
from simulator.engine.rows import RowTable


def line(path: Path, arguments: argparse.Namespace) -> str:
    circuit = simulator.load(path)
    if circuit.qubits < arguments.shard_qubits:
        raise SystemExit(f"{path} has fewer qubits than one shard; lower --shard-qubits.")
    gpus = 1 << circuit.qubits - arguments.shard_qubits
    speeds = Speeds(arguments.memory_speed, arguments.node_speed, arguments.network_speed)
    _, program, parameters, *_ = single_program(circuit, {}, None)
    job = sampling_job(program, RowTable(parameters), 1, [FinalState(required=True)])
    cluster = Cluster(gpus, arguments.gpus_per_node, speeds=speeds)
    found = forecast(job, cluster, CUDA, "double", "dense")
    total, exchanges = found.modelled_seconds, found.modelled_exchange_seconds
    share = exchanges / total if total else 0
    return f"{path.stem:<20}{gpus:>6} GPUs{total:>8.1f} s, {share:>4.0%} exchanging"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add, usual = parser.add_argument, Speeds().of(CUDA)
    add("files", nargs="+", type=Path, help="OpenQASM circuits")
    add("--shard-qubits", type=int, default=32, help="what each GPU holds, in complex128")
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
