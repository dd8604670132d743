"""The experiments of one call: each has a seed that replays it, and fails by itself."""

import numpy as np
import pytest
from mpi4py import MPI
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter, pauli_twirl_2q_gates
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector, hellinger_fidelity
from qiskit_aer import noise

import simulator
from simulator.qiskit import SimulatorBackend, experiment_lists
from tests.support.backends import QISKIT_DEVICES

ANGLE = Parameter("angle")


def chain(qubits, angle=ANGLE, middle=None):
    circuit = QuantumCircuit(qubits, qubits)
    circuit.ry(angle, circuit.qubits)
    circuit.cx(range(qubits - 1), range(1, qubits))
    if middle:
        middle(circuit)
    circuit.rx(0.7, circuit.qubits)
    circuit.measure(circuit.qubits, circuit.clbits[::-1])
    return circuit


def feed_forward(circuit):
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.ry(0.4, 1)


def lossy():
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.amplitude_damping_error(0.2), ["ry"])
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.2, 0.8]])
    return model


def assert_replayed(backend, result, circuits):
    seeds = [own.seed_simulator for own in result.results]
    assert len(set(seeds)) == len(circuits)
    for number, (circuit, seed) in enumerate(zip(circuits, seeds, strict=True)):
        again = backend.run(circuit, seed_simulator=seed).result()
        np.testing.assert_equal(again.data(), result.data(number))


KINDS = {
    "narrow": (3, None, {}),
    "wide": (17, None, {}),
    "dynamic": (3, feed_forward, {}),
    "noisy": (3, None, {"noise_model": lossy()}),
    "trajectories": (9, None, {"noise_model": lossy()}),
    "noisy with a mean": (3, lambda own: own.save_probabilities([0]), {"noise_model": lossy()}),
    "saved by shot": (2, lambda own: (own.reset(0), own.save_amplitudes([0], pershot=True)), {}),
    "frame": (3, None, {"method": "stabilizer"}),
}


@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_replays_its_experiment_alone(device, kind, seed):
    qubits, middle, options = KINDS[kind]
    backend = SimulatorBackend(device=device, shots=24, memory=True, **options)
    circuits = [chain(qubits, angle, middle) for angle in (0.9, 0.9, 1.7)]
    assert_replayed(backend, backend.run(circuits, seed_simulator=seed).result(), circuits)
    binds = [{ANGLE: [0.9, 0.9, 1.7]}]
    swept = backend.run(chain(qubits, ANGLE, middle), binds, seed_simulator=seed).result()
    assert_replayed(backend, swept, circuits)
    assert swept.get_memory(0) != swept.get_memory(1)


def test_twirled_circuits_are_one_job_and_still_replay(device, jobs):
    circuits = pauli_twirl_2q_gates(chain(5, 0.9), num_twirls=12, seed=1)
    backend = SimulatorBackend(device=device, shots=200)
    result = backend.run(circuits, seed_simulator=3).result()
    assert jobs == [12] and result.results[0].seed_simulator == 3
    assert_replayed(backend, result, circuits)


def test_shots_of_joined_circuits_follow_their_own_distributions():
    angles = [0.3, 1.2, 2.5]
    result = SimulatorBackend().run(chain(3), [{ANGLE: angles}], shots=30_000, seed_simulator=1)
    for angle, counts in zip(angles, result.result().get_counts(), strict=True):
        state = Statevector(chain(3, angle).remove_final_measurements(inplace=False))
        assert hellinger_fidelity(counts, state.probabilities_dict([2, 1, 0])) > 0.9995


def test_a_long_list_runs_in_turns_with_the_same_results(monkeypatch, jobs):
    circuits, binds = [chain(3), chain(2)], [{ANGLE: [0.3, 1.2, 2.5]}, {ANGLE: [0.1, 0.2, 0.3]}]
    backend = SimulatorBackend(seed_simulator=2)
    whole = backend.run(circuits, binds).result().get_counts()
    monkeypatch.setattr(experiment_lists, "_MOST_PROBABILITIES", 16)
    assert backend.run(circuits, binds).result().get_counts() == whole
    assert jobs == [3, 3, 2, 1, 2, 1]


def opaque():
    circuit = QuantumCircuit(1)
    circuit.append(Gate("mystery", 1, []), [0])
    circuit.measure_all()
    return circuit


def too_wide():
    circuit = QuantumCircuit(60)
    circuit.h(circuit.qubits)
    circuit.save_statevector()
    return circuit


def assert_the_others_have_results(device):
    backend, good = SimulatorBackend(device=device, seed_simulator=4), chain(3, 0.9)
    result = backend.run([opaque(), good, too_wide(), good]).result()
    assert (result.success, result.status) == (False, "PARTIAL COMPLETED")
    assert [own.success for own in result.results] == [False, True, False, True]
    assert result.results[2].status.startswith("ERROR: ")
    with pytest.raises(QiskitError, match="mystery is opaque"):
        result.get_counts(0)
    unharmed = backend.run([good] * 4).result()
    assert [result.get_counts(n) for n in (1, 3)] == [unharmed.get_counts(n) for n in (1, 3)]


def test_a_circuit_that_fails_leaves_the_others_their_results(device):
    assert_the_others_have_results(device)


def test_a_bad_row_of_values_fails_by_itself():
    result = SimulatorBackend().run(chain(2), [{ANGLE: [0.1, np.nan, 0.2]}]).result()
    assert [own.success for own in result.results] == [True, False, True]


def test_a_list_in_which_all_fail_raises_the_first_error():
    with pytest.raises(simulator.InputError, match="mystery is opaque"):
        SimulatorBackend().run([opaque(), too_wide()]).result()


def check_ranks_agree_on_seeds_and_failures(backend):
    device, comm = QISKIT_DEVICES[backend], MPI.COMM_WORLD
    assert_the_others_have_results(device)
    ours = SimulatorBackend(device=device, shots=50)
    circuits = [chain(4, 0.3), chain(4, 0.8), chain(17, 0.8), chain(3, 0.8, feed_forward)]
    result = ours.run(circuits).result()
    assert_replayed(ours, result, circuits)
    assert result.get_counts() == comm.bcast(result.get_counts())
    for unequal in ([chain(2, 0.1), chain(2, 1.0 + comm.rank)], circuits[: 2 + comm.rank]):
        with pytest.raises(simulator.InputError, match="were given different"):
            ours.run(unequal).result()


@pytest.mark.parametrize("backend_name", ["cpu", "cuda"], indirect=True)
def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)
