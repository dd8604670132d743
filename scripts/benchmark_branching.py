#!/usr/bin/env python3
"""Show that a circuit with mid-circuit measurements costs by its paths, and not by its shots."""

import argparse
import random
import statistics
import time

import simulator
from simulator.distributed.world import World
from simulator.engine.plans.planning import forget_plans


def program(qubits: int, measurements: int) -> str:
    """Entangling layers, with a measurement and a correction between each two."""
    rng = random.Random(1)
    lines = ["OPENQASM 3.0;", 'include "stdgates.inc";', f"qubit[{qubits}] q;"]
    lines += [f"bit[{measurements}] middle;", f"bit[{qubits}] last;"]
    for layer in range(measurements + 1):
        lines += [f"ry({rng.uniform(0.5, 2.5)}) q[{i}];" for i in range(qubits)]
        lines += [f"cx q[{i}], q[{(i + 1) % qubits}];" for i in range(qubits)]
        if layer < measurements:
            measured, corrected = rng.sample(range(qubits), 2)
            lines.append(f"middle[{layer}] = measure q[{measured}];")
            lines.append(f"if (middle[{layer}]) x q[{corrected}];")
    return "\n".join([*lines, "last = measure q;"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qubits", type=int, default=22)
    parser.add_argument("--measurements", type=int, default=4)
    parser.add_argument("--shots", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    circuit = simulator.loads(program(arguments.qubits, arguments.measurements))
    medians = []
    for shots in arguments.shots:
        runs = []
        for seed in range(arguments.repeats):
            forget_plans()
            start = time.perf_counter()
            result = simulator.run(circuit, shots=shots, seed=seed, backend=arguments.backend)
            outcomes = len(result.counts)
            runs.append(time.perf_counter() - start)
        medians.append(statistics.median(runs))
        if World.of().rank == 0:
            print(
                f"{shots:>10,} shots on {result.stats.backend}: {medians[-1]:.3f} s, "
                f"{medians[-1] / medians[0]:.2f} times the first; {result.stats.paths} paths, "
                f"{result.stats.passes} passes, {outcomes:,} outcomes"
            )


if __name__ == "__main__":
    main()
