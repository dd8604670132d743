"""Batches of nearly equal circuits, which run as the rows of one job."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, library, pauli_twirl_2q_gates
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, Statevector, random_unitary

from simulator.qiskit import AdjointGradient, EstimatorV2, SamplerV2, SimulatorBackend
from simulator.qiskit.save_methods import SaveData
from tests.support.backends import QISKIT_DEVICES
from tests.support.job_rows import job_rows

ENERGY = SparsePauliOp(["ZZII", "IXYI", "YIIZ"], [1, 0.5, -2])
STANDARD = [
    gate
    for gate in library.get_standard_gate_name_mapping().values()
    if gate.name not in ("measure", "reset", "delay") and gate.num_qubits <= 4
]


def layers(seed=0, gate=None):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(4, global_phase=0.3)
    for _ in range(3):
        for qubit in range(4):
            circuit.u(*rng.normal(size=3), qubit)
        for first in (0, 2, 1):
            circuit.append(gate or library.CXGate(), [first, first + 1])
    return circuit


def twirls(count=20, gate=None):
    return pauli_twirl_2q_gates(layers(gate=gate), num_twirls=count, seed=1)


def random_gates(count, qubits, rng):
    """Return a circuit of standard gates, some of them with angles at which phases jump."""
    circuit = QuantumCircuit(4, global_phase=rng.normal())
    listed = [gate for gate in STANDARD if gate.num_qubits in qubits]
    for place in rng.integers(len(listed), size=count):
        gate = listed[place]
        angles = rng.choice([0, np.pi, -2 * np.pi, *rng.normal(size=3)], len(gate.params))
        circuit.append(gate.base_class(*angles), rng.permutation(4)[: gate.num_qubits].tolist())
    return circuit


def final_states(circuits, device="CPU"):
    saved = [circuit.copy() for circuit in circuits]
    for circuit in saved:
        circuit.append(SaveData("save_statevector", 4, "state", "single", []), range(4))
    result = SimulatorBackend(device=device).run(saved).result()
    return [result.data(number)["state"].data for number in range(len(circuits))]


def assert_same_energies(circuits, device="CPU"):
    estimator = EstimatorV2(options={"backend_options": {"device": device}})
    found = [own.data.evs for own in estimator.run([(c, ENERGY) for c in circuits]).result()]
    expected = [Statevector(circuit).expectation_value(ENERGY).real for circuit in circuits]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("basis", [None, ["rz", "sx", "x", "cz"], ["rz", "sx", "x", "ecr"]])
def test_twirled_circuits_are_the_rows_of_one_job(device, jobs, basis):
    circuits = twirls()
    if basis:
        circuits = transpile(circuits, basis_gates=basis, optimization_level=0, num_processes=1)
    assert_same_energies(circuits, device)
    expected = [Statevector(circuit).data for circuit in circuits]
    np.testing.assert_allclose(final_states(circuits, device), expected, atol=1e-12)
    assert jobs == [20, 20]


@pytest.mark.parametrize("seed", range(6))
def test_every_standard_gate_keeps_its_phase_among_other_circuits(device, jobs, seed):
    rng = np.random.default_rng(seed)
    start = random_gates(12, range(5), rng)
    start.unitary(random_unitary(4, seed), [3, 1])
    circuits = [
        start.compose(random_gates(6, (0, 1), rng)).compose(random_gates(2, range(5), rng))
        for _ in range(40)
    ]
    expected = [Statevector(circuit).data for circuit in circuits]
    np.testing.assert_allclose(final_states(circuits, device), expected, atol=1e-12)
    assert max(jobs) > 5


def test_plain_circuits_with_any_standard_gates_match(jobs):
    rng = np.random.default_rng(0)
    assert_same_energies([random_gates(3, range(5), rng) for _ in range(300)])
    assert max(jobs) > 100


def test_parameters_keep_their_values_and_their_gradients(jobs):
    x, circuit = Parameter("x"), layers()
    circuit.rx(2 * x, 1)
    circuits = pauli_twirl_2q_gates(circuit, num_twirls=12, seed=2)
    values = np.random.default_rng(0).normal(size=(12, 3, 1))
    result = EstimatorV2().run([(c, ENERGY, v) for c, v in zip(circuits, values, strict=True)])

    def energy(value):
        return Statevector(circuit.assign_parameters([value])).expectation_value(ENERGY).real

    energies = np.vectorize(energy)
    found = [own.data.evs for own in result.result()]
    np.testing.assert_allclose(found, energies(values[..., 0]), atol=1e-12)
    assert jobs == [36]
    at = values[:, 0]
    slopes = AdjointGradient().run(circuits, [ENERGY] * 12, at).result().gradients
    np.testing.assert_allclose(
        slopes, energies(at + np.pi / 4) - energies(at - np.pi / 4), 0, 1e-12
    )


def flipped(number):
    """Return a circuit that measures the bits of a number, in another order than its qubits'."""
    circuit = QuantumCircuit(4, 5)
    circuit.cx(0, 1)
    for bit in range(4):
        if number >> bit & 1:
            circuit.y(3 - bit)
    circuit.barrier()
    circuit.measure([3, 2, 1, 0], range(4))
    return circuit


def test_each_circuit_gets_its_own_shots(device, jobs):
    circuits, options = [*map(flipped, range(16))], {"device": device}
    sampled = SamplerV2(options={"backend_options": options}).run(circuits, shots=7).result()
    assert [own.data.c.get_int_counts() for own in sampled] == [{n: 7} for n in range(16)]
    counts = SimulatorBackend(**options).run(circuits, shots=7).result().get_counts()
    assert counts == [{f"{number:05b}": 7} for number in range(16)]
    assert jobs == [16, 16]


def test_a_gate_after_a_measurement_is_not_moved_before_it():
    circuits = [*map(flipped, range(8))]
    for circuit in circuits:
        circuit.x(3)
    counts = SimulatorBackend().run(circuits, shots=3).result().get_counts()
    assert counts == [{f"{number:05b}": 3} for number in range(8)]


@pytest.mark.parametrize(("noisy", "merges"), [(["cx"], True), (["cx", "x", "y"], False)])
def test_each_row_keeps_its_own_channels(jobs, noisy, merges):
    noise = pytest.importorskip("qiskit_aer.noise")
    model, damping = noise.NoiseModel(), noise.amplitude_damping_error(0.1)
    errors = {name: damping.tensor(damping) if name == "cx" else damping for name in noisy}
    for name, error in errors.items():
        model.add_all_qubit_quantum_error(error, name)
    circuits, expected = twirls(10), []
    for circuit in circuits:
        state = DensityMatrix.from_label("0000")
        for step in circuit.data:
            qubits = [circuit.find_bit(qubit).index for qubit in step.qubits]
            state = state.evolve(step.operation, qubits)
            if step.name in errors:
                state = state.evolve(errors[step.name].to_quantumchannel(), qubits)
        expected.append(state.expectation_value(ENERGY).real)
    estimator = EstimatorV2(options={"backend_options": {"noise_model": model}})
    found = [own.data.evs for own in estimator.run([(c, ENERGY) for c in circuits]).result()]
    np.testing.assert_allclose(found, expected, atol=1e-10)
    assert jobs == ([10] if merges else [1] * 10)


def test_circuits_of_one_call_draw_their_own_readout_errors():
    noise = pytest.importorskip("qiskit_aer.noise")
    model = noise.NoiseModel()
    model.add_all_qubit_readout_error(noise.ReadoutError([[0.5, 0.5], [0.5, 0.5]]))
    circuits = [flipped(0), flipped(0)]
    circuits[1].barrier()
    backend = SimulatorBackend(noise_model=model, seed_simulator=1, memory=True)
    result = backend.run(circuits, shots=64).result()
    assert result.get_memory(0) != result.get_memory(1)


def test_each_experiment_reports_its_own_width():
    circuits = [QuantumCircuit(width) for width in (2, 5)]
    for circuit in circuits:
        circuit.h(circuit.qubits)
        circuit.measure_all()
    results = SimulatorBackend().run(circuits).result().results
    assert [own.metadata["simulated_qubits"] for own in results] == [2, 5]


def check_twirled_circuits_are_rows_on_every_rank(backend):
    circuits, device = twirls(), QISKIT_DEVICES[backend]
    with job_rows() as rows:
        assert_same_energies(circuits, device)
        states = final_states(circuits, device)
    np.testing.assert_allclose(states, [Statevector(own).data for own in circuits], atol=1e-12)
    assert rows == [20, 20]


@pytest.mark.parametrize("backend_name", ["cpu", "cuda"], indirect=True)
def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)


def test_bare_parameters_go_to_their_own_gates(jobs):
    a, b = Parameter("a"), Parameter("b")
    circuit = layers()
    circuit.u(b, 0.2, a, 2)
    circuit.crx(b, 2, 0)
    circuits = pauli_twirl_2q_gates(layers(), num_twirls=8, seed=3)
    circuits = [own.compose(circuit) for own in circuits]
    values = np.random.default_rng(0).normal(size=(8, 2, 2))
    result = EstimatorV2().run([(c, ENERGY, v) for c, v in zip(circuits, values, strict=True)])
    for own, rows, found in zip(circuits, values, result.result(), strict=True):
        states = [Statevector(own.assign_parameters(row)) for row in rows]
        expected = [state.expectation_value(ENERGY).real for state in states]
        np.testing.assert_allclose(found.data.evs, expected, atol=1e-12)
    assert jobs == [16]
