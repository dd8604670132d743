"""Time jobs whose method matters: reused qubits, sweeps with feed-forward, and noisy gradients.

Each time is that of a whole call, from OpenQASM text.
"""

import argparse
import itertools

import numpy as np

import simulator
from benchmarks.support.harness import milliseconds, show, timed

NOISE = simulator.Noise(1e-3, 1e-3, readout=1e-3)
# The corners of a check in the order of its gates, for Z checks and for X checks.
CORNERS = [(1, 1), (1, -1), (-1, 1), (-1, -1)], [(1, 1), (-1, 1), (1, -1), (-1, -1)]


def surface_code(distance, rounds):
    """A memory experiment on the rotated code, whose data qubits over-rotate in each round."""
    side = 2 * distance
    data = {place: n for n, place in enumerate(itertools.product(range(1, side, 2), repeat=2))}
    checks = [
        (x, y, is_x)
        for x, y in itertools.product(range(0, side + 1, 2), repeat=2)
        if 0 < (x if (is_x := (x + y) // 2 % 2) else y) < side
    ]
    count = len(checks)
    hadamards = [f"h a[{n}];" for n, (_, _, is_x) in enumerate(checks) if is_x]
    lines = [f"qubit[{len(data)}] d; qubit[{count}] a; bit[{len(data)}] last;"]
    for number in range(rounds):
        lines += ["rx(0.1) d;", *hadamards]
        for step, (n, (x, y, is_x)) in itertools.product(range(4), enumerate(checks)):
            right, up = CORNERS[is_x][step]
            if (qubit := data.get((x + right, y + up))) is not None:
                lines.append(f"cx a[{n}], d[{qubit}];" if is_x else f"cx d[{qubit}], a[{n}];")
        lines += [*hadamards, f"bit[{count}] s{number} = measure a; reset a;"]
    return "\n".join([*lines, "last = measure d;"])


def ansatz(qubits, angles, measured=0):
    """Layers of ry and a chain of cx. The first few end with a measurement and its correction."""
    lines = [f"input array[float, {angles}] w; qubit[{qubits}] q; bit[{measured + 1}] c;"]
    for layer, first in enumerate(range(0, angles, qubits)):
        lines += [f"ry(w[{n}]) q[{n - first}];" for n in range(first, min(angles, first + qubits))]
        lines += [f"cx q[{n}], q[{n + 1}];" for n in range(qubits - 1)]
        if layer < measured:
            lines.append(f"c[{layer}] = measure q[{layer}]; if (c[{layer}]) x q[{layer + 1}];")
    return "\n".join(lines)


def cases(options):
    options = {**options, "representation": "dense"}
    rng, code, dynamic = np.random.default_rng(0), surface_code(3, 3), ansatz(10, 40, measured=3)
    yield (
        "a distance-3 surface code, 3 rounds, 3,000 shots",
        lambda: simulator.sample(simulator.loads(code), shots=3000, noise=NOISE, seed=1, **options),
    )
    sweep = {"inputs": [{"w": row} for row in rng.normal(size=(200, 40))], **options}
    label = "200 rows of 10 qubits with feed-forward"
    yield f"{label}, values", lambda: simulator.estimate(simulator.loads(dynamic), "Z9", **sweep)
    yield f"{label}, shots", lambda: simulator.sample(simulator.loads(dynamic), seed=1, **sweep)[0]
    for angles in (100, 200, 400):
        own = {"inputs": {"w": rng.normal(size=angles)}, "noise": NOISE, **options}
        yield (
            f"a noisy gradient on 8 qubits, by {angles} angles",
            lambda angles=angles, own=own: simulator.estimate(
                simulator.loads(ansatz(8, angles)), "Z0 Z7 + X3", gradient=True, **own
            ),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="a word of the cases' labels")
    arguments = parser.parse_args()
    for label, call in cases({"backend": arguments.backend, "progress": False}):
        if arguments.only in label:
            seconds, first, result = timed(call, arguments.repeats)
            show(
                f"{label}: {milliseconds(seconds)}, {milliseconds(first)} at first; "
                f"{result.stats.method} of {result.stats.simulated_qubits} qubits"
            )
