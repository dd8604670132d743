"""Time overlaps, entropies, evolution and the ground state of a Heisenberg ring.

`scipy` compares `ground_state` and `evolve` with SciPy on a sparse matrix that is already built.
Each contender has a process of its own, whose peak memory is taken during the call. `states`
compares `inner` and `apply` with plain reads and copies, and `ground` finds the ground state.
"""

import argparse
import multiprocessing
import re
import time
from functools import partial
from pathlib import Path

import numpy as np

import simulator
from benchmarks.energy import dense_state
from benchmarks.support.harness import compare, milliseconds, show, timed
from simulator.api.state import storage_of
from simulator.engine.representations.dense.probabilities import squared_norms

# About the residual, as a share of the energy, at which `ground_state` stops by default.
EIGSH_TOLERANCE = 1e-10


def ring(qubits):
    terms = (f"0.25*{p}{n} {p}{(n + 1) % qubits}" for n in range(qubits) for p in "XYZ")
    return simulator.Observable(" + ".join(terms))


def ring_matrix(qubits):
    """Return the ring as a real CSR matrix that stores no zeros."""
    import scipy.sparse

    indices, size = np.arange(1 << qubits, dtype=np.int32), 1 << qubits
    rows, columns, diagonal = [], [], np.zeros(size)
    for n in range(qubits):
        bond = 1 << n | 1 << (n + 1) % qubits
        differ = np.bitwise_count(indices & bond) == 1
        diagonal += np.where(differ, -0.25, 0.25)
        rows.append(indices[differ])
        columns.append(indices[differ] ^ bond)
    places = np.concatenate(rows), np.concatenate(columns)
    hops = scipy.sparse.csr_array((np.full(len(places[0]), 0.5), places), shape=(size, size))
    return (hops + scipy.sparse.diags_array(diagonal)).tocsr()


def neel_index(qubits):
    return sum(1 << n for n in range(0, qubits, 2))


def our_call(task, qubits, duration):
    """Work on all amplitudes, as SciPy does."""
    hamiltonian = ring(qubits)
    options = {"backend": "cpu", "representation": "dense", "progress": False}
    if task == "eigsh":
        return lambda: simulator.ground_state(hamiltonian, **options).energy
    flips = " ".join(f"U(pi, 0, 0) q[{n}];" for n in range(0, qubits, 2))
    options["initial_state"] = simulator.loads(f"OPENQASM 2.0; qreg q[{qubits}]; {flips}")
    index = [neel_index(qubits)]
    return lambda: simulator.evolve(hamiltonian, duration, **options).state.amplitudes(index)[0]


def scipy_call(task, qubits, duration):
    from scipy.sparse.linalg import eigsh, expm_multiply

    matrix = ring_matrix(qubits)
    if task == "eigsh":
        return lambda: eigsh(matrix, 1, which="SA", tol=EIGSH_TOLERANCE)[0][0]
    matrix, start = -1j * duration * matrix, np.zeros(1 << qubits, complex)
    start[neel_index(qubits)] = 1
    return lambda: expm_multiply(matrix, start)[neel_index(qubits)]


def measured(make_call, *arguments):
    """Return a call's result, its seconds, and the most MiB that the process held meanwhile."""
    call = make_call(*arguments)
    Path("/proc/self/clear_refs").write_text("5")
    started = time.perf_counter()
    result, seconds = call(), time.perf_counter() - started
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return result, seconds, int(peak[1]) / 1024


def against_scipy(options):
    for task in ("eigsh", "expm_multiply"):
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            ours, theirs = (
                pool.apply(measured, (make_call, task, options.qubits, options.time))
                for make_call in (our_call, scipy_call)
            )
        np.testing.assert_allclose(ours[0], theirs[0], rtol=0, atol=1e-9)
        compare(f"{options.qubits} qubits", ours[1], task, theirs[1])
        show(f"  {ours[2]:,.0f} MiB; {task} {theirs[2]:,.0f} MiB; {ours[2] / theirs[2]:.2f} of it")


def against_copies(options):
    a, b = (dense_state(options.qubits, options.backend) for _ in range(2))
    stored, hamiltonian = [storage_of(a), storage_of(b)], ring(options.qubits)
    backend = stored[0].machine.backend

    images = []

    def seconds(call, repeats=options.repeats):
        return timed(lambda: (call(), backend.synchronize())[1], repeats, images.clear).seconds

    read = seconds(lambda: [squared_norms(state) for state in stored])
    copy, inner = seconds(partial(stored[1].assign, stored[0])), seconds(partial(a.inner, b))
    show(f"inner: {milliseconds(inner)}, {inner / read:.2f} reads of both at {milliseconds(read)}")
    for label, call in [
        ("apply, with its allocation", lambda: images.append(a.apply(hamiltonian))),
        ("inner with the ring between", partial(a.inner, b, hamiltonian)),
    ]:
        own = seconds(call)
        show(f"{label}: {milliseconds(own)}, {own / copy:.2f} copies at {milliseconds(copy)}")
    b.close()
    for width in options.cuts:
        own = seconds(partial(a.entropy, range(width)), 1)
        show(f"the entropy of {width} qubits: {milliseconds(own)}")


def ground(options):
    out = simulator.ground_state(ring(options.qubits), backend=options.backend)
    show(f"energy {out.energy:.10f}, residual {out.residual:.1e}, {out.iterations} iterations")
    show(f"{out.stats.seconds:.1f} s for {options.qubits} qubits")


def main():
    parts = {"scipy": against_scipy, "states": against_copies, "ground": ground}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--qubits", type=int, default=22)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--time", type=float, default=2.0, help="of the quench from the Néel state")
    parser.add_argument("--cuts", type=int, nargs="*", default=[], help="widths for entropies")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    parts[options.part](options)
