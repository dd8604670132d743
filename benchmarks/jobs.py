"""Time whole jobs through the Python interface: a sweep, a list of observables, and a light cone.

Each time is the median of some calls after a first one, which is shown too, since it also plans.
"""

import argparse
import itertools

import numpy as np

import simulator
from benchmarks.support.harness import milliseconds, show, timed


def report(label, call, repeats):
    timing = timed(call, repeats)
    show(f"{label}: {milliseconds(timing.seconds)}, {milliseconds(timing.first)} at first")


def ansatz(qubits, layers):
    """Layers of ry and rz on every qubit, with a ring of CNOTs between them."""
    lines = [f"input array[float, {2 * qubits * (layers + 1)}] w; qubit[{qubits}] q;"]
    angles = itertools.count()
    for layer in range(layers + 1):
        lines += [f"cx q[{i}], q[{(i + 1) % qubits}];" for i in range(qubits) if layer]
        lines += [f"{g}(w[{next(angles)}]) q[{i}];" for g in ("ry", "rz") for i in range(qubits)]
    return simulator.loads("\n".join(lines)), next(angles)


def sweep(rows, backend, repeats):
    rng, (circuit, angles) = np.random.default_rng(0), ansatz(16, 3)
    words = [
        " ".join(f"{rng.choice(list('XYZ'))}{qubit}" for qubit in rng.permutation(16)[:4])
        for _ in range(30)
    ]
    options = {"inputs": [{"w": row} for row in rng.normal(size=(rows, angles))]}
    options |= {"backend": backend, "progress": False, "representation": "dense"}
    label = f"{rows:,} rows of 16 qubits and {angles} angles"
    report(f"{label}, 30 values", lambda: simulator.estimate(circuit, words, **options), repeats)
    report(
        f"{label}, their sum and its gradient",
        lambda: simulator.estimate(circuit, " + ".join(words), gradient=True, **options),
        repeats,
    )


def list_of_words(qubits, backend, repeats):
    circuit, angles = ansatz(qubits, 1)
    inputs = {"w": np.random.default_rng(0).normal(size=angles)}
    state = simulator.run(circuit, inputs=inputs, shots=0, backend=backend).state
    words = [f"Z{a} Z{b}" for a, b in itertools.combinations(range(18), 2)]
    total = " + ".join(words)
    report(f"153 ZZ words on {qubits} qubits, as one sum", lambda: state.expval(total), repeats)
    report(f"153 ZZ words on {qubits} qubits, as a list", lambda: state.expval(words), repeats)


def chain(backend, repeats):
    bonds = [f"rzz(0.4) q[{i}], q[{i + 1}];" for i in range(99)]
    text = "OPENQASM 2.0; qreg q[100];" + "\n".join([*bonds, "rx(0.7) q;"] * 3)
    for label, observables in (("one", "Z50"), ("each", [f"Z{i}" for i in range(100)])):
        report(
            f"3 Trotter steps of a 100-qubit chain, loaded each time, Z on {label} of the qubits",
            lambda own=observables: simulator.estimate(simulator.loads(text), own, backend=backend),
            repeats,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--qubits", type=int, default=18, help="of the state that words read")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    simulator.run(simulator.loads("qubit q; h q;"), backend=options.backend)
    sweep(options.rows, options.backend, options.repeats)
    list_of_words(options.qubits, options.backend, options.repeats)
    chain(options.backend, options.repeats)
