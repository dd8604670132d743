"""Time the Qiskit and Cirq adapters against Aer and qsimcirq, conversion included."""

import argparse
import itertools
import os
from functools import partial

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import pauli_twirl_2q_gates
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import SparsePauliOp

import simulator
from benchmarks.support.harness import compare, milliseconds, show, timed
from simulator.qiskit import EstimatorV2, SamplerV2, SimulatorBackend


def forget():
    from simulator import caches

    caches.clear()


def words(count, qubits, rng):
    terms = [
        ("".join(rng.choice(list("XYZ"), 4)), rng.permutation(qubits)[:4], 1) for _ in range(count)
    ]
    return [SparsePauliOp.from_sparse_list([term], qubits) for term in terms]


def pub(qubits, repeats, device):
    from qiskit_aer import primitives

    rng, circuit = np.random.default_rng(0), efficient_su2(qubits or 16)
    values = rng.normal(size=(100, 1, circuit.num_parameters))
    pubs = [(circuit, words(30, circuit.num_qubits, rng), values)]
    options = {"backend_options": {"device": device}}
    ours, theirs = (
        timed(lambda own=own: own.run(pubs).result()[0].data.evs, repeats, forget)
        for own in (EstimatorV2(options=options), primitives.EstimatorV2())
    )
    np.testing.assert_allclose(ours.result, theirs.result, atol=1e-9)
    compare("100 rows and 30 observables", ours.seconds, "Aer", theirs.seconds)


def calls(qubits, repeats, device):
    """Each call has new angles, as it does in an optimiser."""
    from qiskit_aer import AerSimulator, primitives

    rng, circuit = np.random.default_rng(0), efficient_su2(qubits or 4)
    measured, energy = circuit.measure_all(inplace=False), sum(words(5, circuit.num_qubits, rng))
    angles, options = partial(rng.normal, size=circuit.num_parameters), {"device": device}
    cases = {
        "estimator": (
            lambda own: own.run([(circuit, energy, angles())]),
            EstimatorV2(options={"backend_options": options}),
            primitives.EstimatorV2(),
        ),
        "sampler": (
            lambda own: own.run([(measured, angles())]),
            SamplerV2(options={"backend_options": options}),
            primitives.SamplerV2(),
        ),
        "back end": (
            lambda own: own.run(measured.assign_parameters(angles())),
            SimulatorBackend(**options),
            AerSimulator(),
        ),
    }
    for label, (call, *sides) in cases.items():
        ours, theirs = (
            timed(lambda call=call, own=own: call(own).result(), 60 * repeats) for own in sides
        )
        compare(f"one call of the {label}", ours.seconds, "Aer", theirs.seconds)


def add_layer(circuit, rng):
    for qubit in circuit.qubits:
        circuit.ry(rng.normal(), qubit)
        circuit.rz(rng.normal(), qubit)
    for first in (*range(0, circuit.num_qubits - 1, 2), *range(1, circuit.num_qubits - 1, 2)):
        circuit.cx(first, first + 1)


def twirled(qubits, repeats, device):
    """Each call has 100 new twirls of one circuit."""
    from qiskit_aer import primitives

    rng, circuit = np.random.default_rng(0), QuantumCircuit(qubits or 6)
    for _ in range(4):
        add_layer(circuit, rng)
    energy = sum(words(10, circuit.num_qubits, rng))
    native = partial(transpile, basis_gates=["rz", "sx", "x", "cz"], num_processes=1)
    for label, prepared in (
        ("as written", list),
        ("without identities", lambda twirls: [*map(without_identities, twirls)]),
        ("in rz, sx, x and cz", partial(native, optimization_level=0)),
        ("in those, optimised", partial(native, optimization_level=1)),
    ):
        batches = [
            prepared(pauli_twirl_2q_gates(circuit, num_twirls=100, seed=seed))
            for seed in range(1 + repeats)
        ]

        def energies(estimator, left):
            results = estimator.run([(twirl, energy) for twirl in next(left)]).result()
            return [result.data.evs for result in results]

        options = {"backend_options": {"device": device}}
        ours, theirs = (
            timed(partial(energies, own, iter(batches)), repeats)
            for own in (EstimatorV2(options=options), primitives.EstimatorV2())
        )
        np.testing.assert_allclose(ours.result, theirs.result, atol=1e-9)
        label = f"100 twirls {label} (first call {milliseconds(ours.first)})"
        compare(label, ours.seconds, "Aer", theirs.seconds)


def without_identities(circuit):
    kept = circuit.copy_empty_like()
    kept.data = [instruction for instruction in circuit.data if instruction.name != "id"]
    return kept


def saves(qubits, repeats, device):
    """One circuit with 3,000 save instructions, and a gate or a layer before each."""
    from qiskit_aer import AerSimulator

    kinds = {
        "expectation_value": [SparsePauliOp("ZZ"), [0, 1]],
        "probabilities": [[0, 1]],
        "statevector": [],
    }
    widths = [qubits] if qubits else [4, 10]
    for width, between, kind in itertools.product(widths, ("gate", "layer"), kinds):
        rng, circuit = np.random.default_rng(0), QuantumCircuit(width)
        for step in range(3000):
            if between == "layer":
                add_layer(circuit, rng)
            else:
                circuit.rx(rng.normal(), step % width)
            getattr(circuit, f"save_{kind}")(*kinds[kind], label=f"step {step}")
        ours, theirs = (
            timed(lambda own=own, circuit=circuit: own.run(circuit).result().data(), repeats)
            for own in (SimulatorBackend(device=device), AerSimulator())
        )
        np.testing.assert_allclose(ours.result["step 2999"], theirs.result["step 2999"], atol=1e-9)
        label = f"{width} qubits, a {between} and save_{kind} (first {milliseconds(ours.first)})"
        compare(label, ours.seconds, "Aer", theirs.seconds)


def sycamore_like(qubits, cycles):
    import cirq
    from cirq.experiments import random_rotations_between_grid_interaction_layers_circuit

    grid = cirq.GridQubit.rect(-(-qubits // 6), 6)[:qubits]
    circuit = random_rotations_between_grid_interaction_layers_circuit(
        grid,
        cycles,
        two_qubit_op_factory=lambda a, b, _: cirq.FSimGate(np.pi / 2, np.pi / 6)(a, b),
        seed=0,
    )
    return circuit, circuit + cirq.measure(*grid, key="m")


def cirq_circuit(qubits, repeats, device):
    """qsim, which has single precision only, is at the best of its fusion sizes."""
    import qsimcirq

    from simulator.cirq import Simulator

    circuit, measured = sycamore_like(qubits or 24, 20)
    threads = len(os.sched_getaffinity(0))
    peers = [qsimcirq.QSimSimulator({"f": size, "t": threads}) for size in (2, 3, 4, 5)]
    for label, call in (
        ("run", lambda own: own.run(measured, repetitions=1000)),
        ("simulate", lambda own: own.simulate(circuit).final_state_vector),
    ):
        theirs = min((timed(partial(call, own), repeats) for own in peers), key=lambda t: t.seconds)
        for dtype in (np.complex64, np.complex128):
            own = Simulator(dtype=dtype, backend="cuda" if device == "GPU" else "cpu")
            ours = timed(partial(call, own), repeats, forget)
            if label == "simulate":
                np.testing.assert_allclose(abs(np.vdot(ours.result, theirs.result)), 1, atol=1e-2)
            compare(f"{label} in {dtype.__name__}", ours.seconds, "qsimcirq", theirs.seconds)


def overhead(qubits, repeats, device):
    """The time that is added to that of `simulator.sample` on a circuit converted beforehand."""
    from simulator.cirq import Simulator

    qubits, rng, backend = qubits or 30, np.random.default_rng(0), {"GPU": "cuda", "CPU": "cpu"}
    circuit = QuantumCircuit(qubits)
    for _ in range(500):
        first, second = rng.permutation(qubits)[:2].tolist()
        circuit.u(*rng.normal(size=3), first)
        circuit.cx(first, second)
    circuit.measure_all()
    measured, options = sycamore_like(qubits, 24)[1], {"device": device}
    sampler = SamplerV2(options={"backend_options": options})
    for label, own, call in (
        (
            "back end",
            circuit,
            lambda: SimulatorBackend(**options).run(circuit).result().get_counts(),
        ),
        ("sampler", circuit, lambda: sampler.run([circuit]).result()),
        ("Cirq", measured, lambda: Simulator(backend=backend[device]).run(measured, None, 1024)),
    ):
        convert = simulator.from_qiskit if own is circuit else simulator.from_cirq
        loaded = convert(own)
        direct = partial(simulator.sample, loaded, backend=backend[device], progress=False)
        bare, whole = (timed(one, repeats, forget).seconds for one in (direct, call))
        added = milliseconds(whole - bare)
        show(
            f"{label}, {loaded.gate_count:,} gates: {milliseconds(whole)}; {added} of that is added"
        )


CASES = {
    "pub": pub,
    "calls": calls,
    "twirled": twirled,
    "saves": saves,
    "cirq": cirq_circuit,
    "overhead": overhead,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--qubits", type=int)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--device", choices=["CPU", "GPU"], default="CPU")
    options = parser.parse_args()
    CASES[options.case](options.qubits, options.repeats, options.device)
