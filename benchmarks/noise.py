"""Time noisy shots and error correction against Qiskit Aer, or cuStateVec's SVUpdater on a GPU.

Our time is a whole call, from a Qiskit circuit or OpenQASM text to the counts, with no cached plan.
"""

import argparse
import itertools
import random
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.quantum_info import Operator

import simulator
from benchmarks import make_speed
from benchmarks.support.harness import timed
from simulator.engine.plans.planning import forget_plans

FAMILIES = (make_speed.supremacy, make_speed.qaoa, make_speed.layers)
ONE_QUBIT, TWO_QUBIT = 1e-4, 2e-3
# In seconds: T1, T2, and the length of a gate on one qubit and on two.
T1, T2, SHORT, LONG = 100e-6, 150e-6, 35e-9, 300e-9
PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def text_of(family: Callable[..., Iterator[str]], qubits: int) -> str:
    head = ["OPENQASM 2.0;", 'include "qelib1.inc";', f"qreg q[{qubits}];"]
    return "\n".join([*head, *family(qubits, random.Random(1))])


def qiskit_circuit(text: str) -> QuantumCircuit:
    return qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)


def time_ours(make: Callable[[], Any], repeats: int, **options: Any) -> tuple[float, str]:
    """The median of some calls after a first, and a remark on how they went."""

    def call() -> str:
        result = simulator.sample(make(), seed=1, representation="dense", **options)
        assert sum(result.counts.values()) == options["shots"]
        return f"{result.stats.method}, {result.stats.paths:,} paths"

    timing = timed(call, repeats, forget_plans)
    return timing.seconds, timing.result


def time_aer(circuit: QuantumCircuit, model: Any, shots: int, method: str) -> tuple[float, str]:
    """Aer's time at the best of its settings."""
    from qiskit_aer import AerSimulator

    tries = {}
    for fusion, branching in itertools.product(
        [True, False], [False, True][: 1 + (method[0] == "s")]
    ):
        aer = AerSimulator(
            method=method,
            noise_model=model,
            fusion_enable=fusion,
            fusion_threshold=1,
            shot_branching_enable=branching,
        )
        timing = timed(lambda aer=aer: aer.run(circuit, shots=shots).result().get_counts(), 0)
        tries[f"fusion {fusion}, shot branching {branching}"] = timing.first
    best = min(tries, key=tries.__getitem__)
    return tries[best], best


def aer_model(kind: str) -> Any:
    """Errors on sx, x and cz. As on hardware, rz is free."""
    from qiskit_aer import noise

    if kind == "relaxation":
        one, half = (noise.thermal_relaxation_error(T1, T2, length) for length in (SHORT, LONG))
        two = half.tensor(half)
    else:
        one = noise.depolarizing_error(ONE_QUBIT * 4 / 3, 1)
        two = noise.depolarizing_error(TWO_QUBIT * 16 / 15, 2)
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(one, ["sx", "x"])
    model.add_all_qubit_quantum_error(two, "cz")
    return model


def repetition_code(qubits: int, rounds: int) -> QuantumCircuit:
    """Data on the even qubits, which rotate a little, and parity checks on the odd ones."""
    data, checks = range(0, qubits, 2), range(1, qubits, 2)
    circuit, bits = QuantumCircuit(qubits, rounds * len(checks) + len(data)), itertools.count()
    for _ in range(rounds):
        circuit.rx(0.2, data)
        for check in checks:
            circuit.cx([check - 1, check + 1], check)
        for check in checks:
            circuit.measure(check, next(bits))
            circuit.reset(check)
    circuit.measure(data, [next(bits) for _ in data])
    return circuit


def time_updater(text: str, noise: simulator.Noise, shots: int) -> tuple[float, str]:
    """The SVUpdater's time for some trajectories, each with one sample, at its best fusion size."""
    from cuquantum.bindings import custatevecEx as library

    from simulator.backends.custatevec_handles import Operation, Prepared, StateVector, Updater

    circuit, rng, dtype = qiskit_circuit(text), np.random.default_rng(0), np.dtype(np.complex128)
    wires = [[circuit.find_bit(qubit).index for qubit in one.qubits] for one in circuit.data]
    matrices = [Operator(one.operation).data for one in circuit.data]
    gates = Prepared(Operation(*pair, [], []) for pair in zip(matrices, wires, strict=True))
    words = {
        width: [reduce(np.kron, word).copy() for word in itertools.product(PAULIS, repeat=width)][
            1:
        ]
        for width in (1, 2)
    }
    vector, tries = StateVector(circuit.num_qubits, dtype, 0), {}
    everything, sample = list(range(circuit.num_qubits)), np.zeros(1, np.int64)
    for size in (None, 2, 3, 4, 5):
        updater = Updater(dtype, size)
        for arguments, own in zip(gates.arguments, wires, strict=True):
            library.sv_updater_enqueue_matrix(updater.handle, *arguments)
            chance, count = noise.two_qubit if own[1:] else noise.one_qubit, 4 ** len(own) - 1
            chances = [chance / count] * count
            addresses = [word.ctypes.data for word in words[len(own)]]
            kinds = [int(library.MatrixType.DENSE)] * count
            library.sv_updater_enqueue_unitary_channel(
                updater.handle, addresses, arguments[1], kinds, count, 1, chances, own, len(own)
            )
        draws = library.sv_updater_get_max_num_required_randnums(updater.handle)
        runs = []
        for _ in range(1 + shots):
            numbers, start = rng.random(draws + 1), time.perf_counter()
            vector.set_zero_state()
            library.sv_updater_apply(updater.handle, vector.handle, numbers.ctypes.data, draws)
            library.sample(
                vector.handle,
                sample.ctypes.data,
                everything,
                len(everything),
                [numbers[-1]],
                1,
                0,
                0,
            )
            runs.append(time.perf_counter() - start)
        tries[f"fusion size {size or 'auto'}"] = sum(runs[1:])
    best = min(tries, key=tries.__getitem__)
    return tries[best], best


def compare(name: str, ours: tuple[float, str], theirs: tuple[float, str] | None) -> float:
    line = f"{name:10} {ours[0] * 1e3:10,.1f} ms ({ours[1]})"
    if theirs:
        line += f"; peer {theirs[0] * 1e3:,.1f} ms ({theirs[1]}); {theirs[0] / ours[0]:.1f} times"
    print(line, flush=True)
    return theirs[0] / ours[0] if theirs else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["updater", "depolarizing", "relaxation", "code"])
    parser.add_argument("--qubits", type=int, default=14)
    parser.add_argument("--shots", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=20, help="of the repetition code")
    parser.add_argument("--scale", type=float, default=1, help="of the updater's error rates")
    parser.add_argument("--peer-shots", type=int, default=40, help="that the updater is timed on")
    parser.add_argument("--method", default="statevector", help="Aer's")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave the peer out")
    arguments = parser.parse_args()
    case, qubits, shots = arguments.case, arguments.qubits, arguments.shots
    ours = partial(time_ours, repeats=arguments.repeats, shots=shots, backend=arguments.backend)

    def aer(circuit: QuantumCircuit, model: Any) -> tuple[float, str] | None:
        return None if arguments.alone else time_aer(circuit, model, shots, arguments.method)

    if case == "code":
        circuit = repetition_code(qubits, arguments.rounds)
        compare("code", ours(lambda: circuit), aer(circuit, None))
        return
    ratios = []
    for family in FAMILIES:
        text, theirs = text_of(family, qubits), None
        if case == "updater":
            noise = simulator.Noise(ONE_QUBIT * arguments.scale, TWO_QUBIT * arguments.scale)
            found = ours(partial(simulator.loads, text), noise=noise)
            if not arguments.alone:
                part, setting = time_updater(text, noise, arguments.peer_shots)
                theirs = part * shots / arguments.peer_shots, setting
        else:
            basis, model = ["rz", "sx", "x", "cz"], aer_model(case)
            circuit = transpile(qiskit_circuit(text), basis_gates=basis, optimization_level=1)
            circuit.measure_all()
            found, theirs = ours(lambda own=circuit: own, noise=model), aer(circuit, model)
        ratios.append(compare(family.__name__, found, theirs))
    if not arguments.alone:
        print(f"geometric mean: {statistics.geometric_mean(ratios):.1f} times")
