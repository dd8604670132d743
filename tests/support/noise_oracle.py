"""Random noisy circuits, what Qiskit Aer makes of them, and tests of samples against that."""

import itertools
from contextlib import contextmanager
from unittest import mock

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import random_quantum_channel, random_unitary
from qiskit_aer import AerSimulator, noise
from scipy import stats

from simulator.engine import dense_choice

ONE_QUBIT, TWO_QUBIT = ["rx", "ry", "rz", "h", "id"], ["cx", "cz", "rzz", "swap"]
# A sound sampler fails a test with this probability.
SIGNIFICANCE = 1e-6


def random_error(rng, qubits):
    """A strong error of any kind. On two qubits it is never the same in both orders."""
    chances = rng.dirichlet([10, 1, 1])
    words = ["I" * qubits, *("".join(rng.choice(list("IXYZ"), qubits)) for _ in range(2))]
    unitaries = [random_unitary(1 << qubits, seed=rng).data for _ in range(3)]
    kind = rng.integers(7)
    if kind == 0:
        return noise.pauli_error(list(zip(words, chances, strict=True)))
    if kind == 1:
        return noise.mixed_unitary_error(list(zip(unitaries, chances, strict=True)))
    if kind == 2:
        general = random_quantum_channel(1 << qubits, rank=2, seed=rng)
        return noise.QuantumError(general)
    if qubits == 2:
        product = random_error(rng, 1).tensor(noise.amplitude_damping_error(rng.uniform(0, 0.5)))
        return product.compose(noise.depolarizing_error(0.1, 2)) if kind == 3 else product
    if kind == 3:
        return noise.reset_error(*chances[1:])
    if kind == 4:
        return noise.phase_amplitude_damping_error(*chances[1:], rng.random())
    return noise.thermal_relaxation_error(1, rng.uniform(0.3, 1.9), 0.3, rng.uniform(0, 0.3))


def random_model(rng, qubits):
    """Errors for all qubits, local ones that replace those, and some that are added twice."""
    model = noise.NoiseModel()
    for names, width in ((ONE_QUBIT, 1), (TWO_QUBIT, 2), (["measure", "reset"], 1)):
        places = list(itertools.permutations(range(qubits), width))
        for name in rng.choice(names, len(names) - 1).tolist():
            model.add_all_qubit_quantum_error(random_error(rng, width), name, warnings=False)
        for name in rng.choice(names, 2).tolist():
            place = places[rng.integers(len(places))]
            model.add_quantum_error(random_error(rng, width), name, place, warnings=False)
    return model


def add_readout_errors(rng, model):
    def error():
        up, down = rng.uniform(0, [0.1, 0.3])
        return noise.ReadoutError([[1 - up, up], [down, 1 - down]])

    model.add_all_qubit_readout_error(error())
    model.add_readout_error(error(), [1], warnings=False)
    return model


def add_gates(rng, circuit, count):
    for name in rng.choice(ONE_QUBIT + TWO_QUBIT, count).tolist():
        qubits = rng.choice(circuit.num_qubits, 1 + (name in TWO_QUBIT), replace=False).tolist()
        getattr(circuit, name)(*[rng.uniform(-3, 3)] * (name[0] == "r"), *qubits)
    return circuit


def random_circuit(rng, qubits, gates=16):
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits):
        circuit.ry(rng.uniform(0, 3), qubit)
    return add_gates(rng, circuit, gates)


def random_dynamic_circuit(rng, qubits):
    """Measurements, resets and conditions between gates. It has two more bits than qubits."""
    circuit = QuantumCircuit(qubits, qubits + 2).compose(random_circuit(rng, qubits, 4))
    for _ in range(5):
        qubit, bit = int(rng.integers(qubits)), qubits + int(rng.integers(2))
        if rng.random() < 0.8:
            circuit.measure(qubit, bit)
        if rng.random() < 0.4:
            circuit.reset(qubit)
        if rng.random() < 0.6:
            with circuit.if_test((circuit.clbits[bit], int(rng.integers(2)))):
                add_gates(rng, circuit, 2)
        add_gates(rng, circuit, rng.integers(4))
    circuit.measure(range(qubits), range(qubits))
    return circuit


def aer_density(circuit, model=None):
    saving = circuit.copy()
    saving.save_density_matrix()
    simulator = AerSimulator(method="density_matrix", noise_model=model, max_parallel_threads=1)
    return simulator.run(saving, shots=1).result().data()["density_matrix"]


def aer_counts(circuit, model, shots):
    simulator = AerSimulator(method="statevector", noise_model=model, max_parallel_threads=1)
    return simulator.run(circuit, shots=shots, seed_simulator=1).result().get_counts()


@contextmanager
def method_of_sampling(method):
    """Leave the engine no choice."""
    with mock.patch.object(
        dense_choice, "_DENSITY_COST", 0 if method == "density_matrix" else 1 << 80
    ):
        yield


def fits(counts, probabilities):
    """Whether counts pass a chi-squared test. Rare outcomes are pooled."""
    seen = np.zeros(len(probabilities))
    seen[[int(key.replace(" ", ""), 2) for key in counts]] = list(counts.values())
    expected = np.clip(probabilities, 0, None) * seen.sum()
    if seen[expected < 1e-6].any():
        return False
    rare = expected < 20
    seen, expected = (np.r_[own[~rare], own[rare].sum()] for own in (seen, expected))
    statistic = ((seen - expected) ** 2 / np.maximum(expected, 20)).sum()
    return stats.chi2.sf(statistic, len(seen)) > SIGNIFICANCE


def are_alike(first, second):
    """Whether two sets of counts could come from one distribution."""
    table = np.array([[own.get(key, 0) for key in {**first, **second}] for own in (first, second)])
    rare = table.sum(axis=0) * table.sum(axis=1).min() / table.sum() < 10
    table = np.column_stack([table[:, ~rare], table[:, rare].sum(axis=1)])
    return stats.chi2_contingency(table[:, table.any(axis=0)]).pvalue > SIGNIFICANCE
