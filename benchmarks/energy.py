"""Time the energy of Hamiltonians on a dense state, as `Observable`s that have been used before.

The peer is cuStateVec's `compute_expectations_on_pauli_basis`, on a share of the terms and scaled.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import simulator
from benchmarks.support.harness import compare, milliseconds, show, timed
from simulator.frontends.files import read_text
from simulator.frontends.observables.text import read_lines


def dense_state(qubits, backend):
    angles = np.random.default_rng(0).uniform(0.3, 2.8, (2, qubits, 3)).tolist()
    layers = [[f"U{tuple(own)} q[{n}];" for n, own in enumerate(layer)] for layer in angles]
    chain = [f"CX q[{n}], q[{n + 1}];" for n in range(qubits - 1)]
    text = "\n".join([f"OPENQASM 2.0; qreg q[{qubits}];", *layers[0], *chain, *layers[1]])
    return simulator.run(simulator.loads(text), shots=0, backend=backend, progress=False).state


def custatevec_values(vector, qubits, words):
    from cuquantum import cudaDataType
    from cuquantum.bindings import custatevec

    handle, values = custatevec.create(), np.zeros(len(words))
    letters = {(1, 0): "X", (1, 1): "Y", (0, 1): "Z", (0, 0): "I"}
    bits = [[q for q in range(qubits) if (x | z) >> q & 1] or [0] for x, z in words]
    paulis = [
        [custatevec.Pauli[letters[x >> q & 1, z >> q & 1]] for q in own]
        for (x, z), own in zip(words, bits, strict=True)
    ]

    def call():
        custatevec.compute_expectations_on_pauli_basis(
            handle,
            vector.data.ptr,
            cudaDataType.CUDA_C_64F,
            qubits,
            values.ctypes.data,
            paulis,
            len(words),
            bits,
            [*map(len, bits)],
        )
        vector.device.synchronize()
        return values

    return call


def word_text(x, z, qubits):
    letters = ("IXZY"[(x >> q & 1) + 2 * (z >> q & 1)] for q in range(qubits))
    return " ".join(f"{letter}{q}" for q, letter in enumerate(letters))


def measure(path, options):
    paulis = read_lines(read_text(path), str(path)).operator.paulis
    qubits, words = paulis.qubits, list(zip(paulis.x, paulis.z, strict=True))
    observable = simulator.Observable(path)
    with dense_state(qubits, options.backend) as state:
        ours = timed(partial(state.expval, observable), options.repeats)
        label = f"{path.name}, {len(words):,} terms on {qubits} qubits"
        show(f"{label}: {milliseconds(ours.seconds)}, {milliseconds(ours.first)} at first")
        if not options.against:
            return
        import cupy

        some = words[:: options.every]
        peer = timed(custatevec_values(cupy.asarray(state.gather()), qubits, some), 1)
        checked = state.expval(" ".join(f"+ {word_text(*word, qubits)}" for word in some))
        np.testing.assert_allclose(checked, peer.result.sum(), atol=1e-10)
        compare(label, ours.seconds, "cuStateVec", peer.seconds * len(words) / len(some))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="+", type=Path, help="a term on each line, perhaps gzipped")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--against", choices=["custatevec"])
    parser.add_argument(
        "--every", type=int, default=10, help="the peer takes one term in this many"
    )
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for path in options.files:
        measure(path, options)
