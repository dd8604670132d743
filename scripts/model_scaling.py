#!/usr/bin/env python3
"""Model the time of circuits on many GPUs, from their plans and from stated speeds.

Nothing is run. Passes and exchanges are those that `plan` counts, and are not overlapped here.
"""

import argparse
import math
from pathlib import Path

import simulator
from simulator import _core
from simulator.backends.models import CUDA
from simulator.engine.plans.planning import Plan, Start
from simulator.engine.state.qubit_map import QubitMap

AMPLITUDE_BYTES = 16


def seconds(path: Path, arguments: argparse.Namespace) -> tuple[int, float, float]:
    """The number of GPUs, their time in passes, and their time in exchanges."""
    circuit = simulator.load(path)
    local_bits, near_bits = arguments.shard_qubits, int(math.log2(arguments.gpus_per_node))
    if circuit.qubits < local_bits:
        raise SystemExit(f"{path} has fewer qubits than one shard; lower --shard-qubits.")
    model = CUDA.tile_model("double", local_bits, False)
    start = Start(
        model, QubitMap.in_order(range(circuit.qubits)), local_bits, arguments.gpus_per_node, True
    )
    gigabytes = AMPLITUDE_BYTES * 2**local_bits / 1e9
    passes = exchanges = 0.0
    for action in Plan(circuit.start(None).advance().gates, start):
        if isinstance(action, _core.Pass | _core.RotationPass):
            passes += action.cost * 2 * gigabytes / arguments.memory_speed
        elif isinstance(action, _core.Exchange):
            far_bits = sum(high >= local_bits + near_bits for _, high in action.swaps)
            sent, far = 1 - 0.5 ** len(action.swaps), 1 - 0.5**far_bits
            exchanges += gigabytes * (sent - far) / arguments.node_speed
            exchanges += gigabytes * far / arguments.network_speed
    return 2 ** (circuit.qubits - local_bits), passes, exchanges


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("files", nargs="+", type=Path, help="circuits whose measurements are all final")
    add("--shard-qubits", type=int, default=32, help="what each GPU holds, in complex128")
    add("--gpus-per-node", type=int, default=8, help="a power of two")
    add("--memory-speed", type=float, default=2790, help="GB/s that a light pass reads and writes")
    add("--node-speed", type=float, default=300, help="GB/s that a GPU sends inside its node")
    add("--network-speed", type=float, default=40, help="GB/s that a GPU sends to other nodes")
    arguments = parser.parse_args()
    for path in arguments.files:
        gpus, passes, exchanges = seconds(path, arguments)
        total = passes + exchanges
        print(f"{path.stem:<20}{gpus:>6} GPUs{total:>8.1f} s, {exchanges / total:>4.0%} exchanging")


if __name__ == "__main__":
    main()
