"""Show that a circuit with mid-circuit measurements costs by its paths, and not by its shots."""

import argparse
import random
from functools import partial
from typing import Any

import simulator
from benchmarks.support.harness import show, timed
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

    def run(shots: int) -> tuple[Any, int]:
        result = simulator.run(circuit, shots=shots, seed=0, backend=arguments.backend)
        return result.stats, len(result.counts)

    medians = []
    for shots in arguments.shots:
        seconds, _, (stats, outcomes) = timed(partial(run, shots), arguments.repeats, forget_plans)
        medians.append(seconds)
        show(
            f"{shots:>10,} shots on {stats.backend}: {seconds:.3f} s, "
            f"{seconds / medians[0]:.2f} times the first; {stats.paths} paths, "
            f"{stats.passes} passes, {outcomes:,} outcomes"
        )
