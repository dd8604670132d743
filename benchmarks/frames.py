"""Time Clifford frames beside Clifft, Stim and Qiskit Aer.

`clifft` and `stim` take Stim files, and keep every shot with its detectors. The peer has one thread
and a process of its own, since Clifft may need another Python. Clifft has its defaults, and Stim
packs its bits, which is its fastest way. Loading and planning are shown apart from the shots. `aer`
runs Clifford circuits through both back ends, as whole calls. `search` shows what looking for a
frame costs circuits that gain nothing, and `trotter` what a frame gains on optimised Trotter steps.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

import simulator
from benchmarks.support.harness import compare, milliseconds, show, timed
from simulator import caches
from simulator.engine import choice

# Given a file, a peer's name and seconds, it prints its planning time and its shots a second.
PEER = """
import importlib, json, sys, time
text, name, seconds = open(sys.argv[1]).read(), sys.argv[2], float(sys.argv[3])
peer, start = importlib.import_module(name), time.perf_counter()
if name == "clifft":
    program = peer.compile(text)
    take = lambda shots: peer.sample(program, shots)
else:
    sampler = peer.Circuit(text).compile_detector_sampler()
    take = lambda shots: sampler.sample(shots, separate_observables=True, bit_packed=True)
planning, shots = time.perf_counter() - start, 1
# Stim's first call imports NumPy.
take(shots)
while True:
    start = time.perf_counter()
    take(shots)
    if (taken := time.perf_counter() - start) > seconds / 2 or shots == 10**6:
        break
    shots = min(10**6, max(2 * shots, int(shots * min(100, seconds / taken))))
print(json.dumps([planning, shots / taken]))
"""
# The detectors of more would only time the host's memory.
MOST_SHOTS = 10**7


def against_peer(arguments, options):
    for path in arguments.files:

        def take(circuit, shots):
            result = simulator.sample(circuit, shots=shots, seed=1, **options)
            return result.stats, result.detectors.shape, result.observable_flips.shape

        take(simulator.load(path), 1)
        start = time.perf_counter()
        stats, *_ = take(circuit := simulator.load(path), 1)
        planning, shots = time.perf_counter() - start, 1
        most = 10**6 if arguments.task == "stim" else MOST_SHOTS
        while shots < most:
            if (taken := timed(partial(take, circuit, shots), 0).seconds) > arguments.seconds / 2:
                break
            shots = min(most, max(2 * shots, int(shots * min(100, arguments.seconds / taken))))
        rate = shots / timed(partial(take, circuit, shots), arguments.repeats).seconds
        line = f"{path.stem}: k = {stats.simulated_qubits}, {shots:,} shots at {rate:,.1f} a second"
        show(f"{line}, after {milliseconds(planning)} to load, plan and take one")
        if arguments.peer_python:
            command = [arguments.peer_python, "-c", PEER, path, arguments.task, arguments.seconds]
            done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True)
            theirs, their_rate = json.loads(done.stdout)
            show(
                f"  {arguments.task} on one CPU thread: {their_rate:,.2f} a second, after "
                f"{milliseconds(theirs)}; {rate / their_rate:.2f} times"
            )


def ghz(qubits):
    from qiskit import QuantumCircuit

    circuit = QuantumCircuit(qubits)
    circuit.h(0)
    circuit.cx(range(qubits - 1), range(1, qubits))
    circuit.measure_all()
    return circuit, None


def repetition_code(distance, rounds):
    from qiskit import QuantumCircuit
    from qiskit_aer import noise

    data, checks = range(0, 2 * distance, 2), range(1, 2 * distance - 1, 2)
    circuit = QuantumCircuit(2 * distance - 1, rounds * len(checks) + distance)
    for number in range(rounds):
        circuit.cx(data[:-1], checks)
        circuit.cx(data[1:], checks)
        circuit.measure(checks, range(number * len(checks), (number + 1) * len(checks)))
        circuit.reset(checks)
    circuit.measure(data, range(rounds * len(checks), circuit.num_clbits))
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.01, 2), ["cx"])
    model.add_all_qubit_readout_error(noise.ReadoutError([[0.99, 0.01], [0.02, 0.98]]))
    return circuit, model


def against_aer(arguments, options):
    from qiskit_aer import AerSimulator

    from simulator.qiskit import SimulatorBackend

    device = "CPU" if options["backend"] == "cpu" else "GPU"
    cases = {"GHZ on 50 qubits": ghz(50), "repetition code on 21": repetition_code(11, 5)}
    for name, (circuit, model) in cases.items():

        def counts(make, circuit=circuit, model=model):
            return make(noise_model=model).run(circuit, shots=1024).result().get_counts()

        ours = partial(counts, partial(SimulatorBackend, device=device))
        seconds = timed(ours, arguments.repeats, caches.clear).seconds
        compare(
            name, seconds, "Aer", timed(partial(counts, AerSimulator), arguments.repeats).seconds
        )


def search_share(arguments, options):
    """Time the search inside a call, since whole calls differ by more than it takes."""
    for path in arguments.files:
        circuit, spent = simulator.load(path), []

        def search(*given, find=choice.frame_choice, spent=spent):
            start = time.perf_counter()
            try:
                return find(*given)
            finally:
                spent.append(time.perf_counter() - start)

        calls = {
            "sample": partial(simulator.sample, circuit, **options),
            "estimate": partial(
                simulator.estimate,
                circuit,
                " ".join(f"Z{q}" for q in range(circuit.qubits)),
                **options,
            ),
        }
        for name, call in calls.items():
            with mock.patch.object(choice, "frame_choice", search):
                found = timed(call, 1, lambda spent=spent: (caches.clear(), spent.clear()))
            kind, share = found.result.stats.representation, sum(spent) / found.seconds
            took = milliseconds(found.seconds)
            show(f"{path.stem}, {name}: {kind}, {took}, {share:.2%} in the search")


def trotter(arguments, options):
    import qiskit

    for path in arguments.files:
        written = qiskit.qasm2.load(
            path, custom_instructions=qiskit.qasm2.LEGACY_CUSTOM_INSTRUCTIONS
        )
        for level in arguments.levels:
            basis = ["rz", "sx", "x", "cx"]
            optimised = qiskit.transpile(
                written, basis_gates=basis, optimization_level=level, seed_transpiler=1
            )
            call = partial(simulator.sample, simulator.from_qiskit(optimised), **options)
            auto = timed(call, arguments.repeats, caches.clear)
            dense = timed(partial(call, representation="dense"), arguments.repeats, caches.clear)
            stats = auto.result.stats
            label = f"{path.stem} at level {level}, {stats.representation}"
            label += f" on {stats.simulated_qubits} qubits"
            compare(label, auto.seconds, "dense", dense.seconds)


TASKS = {
    "clifft": against_peer,
    "stim": against_peer,
    "aer": against_aer,
    "search": search_share,
    "trotter": trotter,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("files", nargs="*", type=Path, help="Stim files, or else OpenQASM")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--precision", default="double")
    parser.add_argument("--seconds", type=float, default=3, help="about how long a call lasts")
    parser.add_argument("--levels", type=int, nargs="+", default=[0, 2, 3], help="Qiskit's")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer-python", default=sys.executable, help="that has the peer, or ''")
    arguments = parser.parse_args()
    options = {"backend": arguments.backend, "precision": arguments.precision, "progress": False}
    TASKS[arguments.task](arguments, options)
