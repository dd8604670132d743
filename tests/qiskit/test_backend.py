"""`SimulatorBackend` beside `AerSimulator`: options, results and the transpiler."""

import copy
import pickle

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import Parameter, library
from qiskit.providers import JobStatus
from qiskit.quantum_info import Statevector, hellinger_fidelity, random_unitary
from qiskit_aer import AerSimulator, noise

import simulator
from simulator.qiskit import SimulatorBackend
from tests.support.backends import why_unusable


def bell():
    circuit = QuantumCircuit(2, name="bell", metadata={"n": 1})
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.measure_all()
    return circuit


def test_counts_and_memory_have_the_keys_of_aer(device):
    first, second = ClassicalRegister(2, "a"), ClassicalRegister(70, "b")
    circuit = QuantumCircuit(QuantumRegister(3), first, second)
    circuit.x(0)
    circuit.h(2)
    circuit.measure([0, 1, 2], [first[1], first[0], second[68]])
    backend, aer = SimulatorBackend(device=device), AerSimulator().run(circuit).result()
    result = backend.run([circuit, bell()], shots=300, memory=True, seed_simulator=1).result()
    assert result.get_counts(0).keys() == aer.get_counts().keys()
    assert backend.run(circuit).result().get_counts().keys() == aer.get_counts().keys()
    memory = result.get_memory("bell")
    assert {key: memory.count(key) for key in ("00", "11")} == result.get_counts(1)
    assert len(memory) == 300
    assert result.results[1].header["metadata"] == {"n": 1}


def test_a_seed_repeats_a_run_but_its_circuits_are_independent():
    other = bell()
    other.barrier()
    backend = SimulatorBackend(seed_simulator=5, shots=64, memory=True)
    once, again = (backend.run([bell(), bell(), other]).result() for _ in range(2))
    memories = [tuple(once.get_memory(number)) for number in range(3)]
    assert memories == [tuple(again.get_memory(number)) for number in range(3)]
    assert len(set(memories)) == 3


def test_each_set_of_bound_values_is_an_experiment(jobs):
    a, b = Parameter("a"), Parameter("b")
    circuit = QuantumCircuit(2)
    circuit.rx(a, 0)
    circuit.rx(2 * b, 1)
    circuit.measure_all()
    binds = [{b: [0, np.pi / 2, np.pi / 2], a: [np.pi, 0, np.pi]}, {}]
    result = SimulatorBackend().run([circuit, bell()], parameter_binds=binds, shots=9).result()
    assert result.get_counts()[:3] == [{"01": 9}, {"10": 9}, {"11": 9}]
    assert jobs == [3, 1]


@pytest.mark.parametrize(("is_wrapped", "qubits"), [(False, 3), (True, 3), (True, 13)])
def test_circuits_that_differ_in_their_angles_are_one_job(jobs, is_wrapped, qubits):
    ansatz, rng, circuits = library.efficient_su2(3), np.random.default_rng(0), []
    # Its definition has angles too, but it is known by its identity.
    shared = library.QFTGate(2)
    for phase in range(4):
        bound = ansatz.assign_parameters(rng.normal(size=ansatz.num_parameters))
        bound.global_phase, bound.name = phase, "ansatz"
        circuits.append(QuantumCircuit(qubits).compose(bound, range(3), wrap=is_wrapped))
        circuits[-1].append(shared, [2, 0])
        circuits[-1].cu(0.1, 0.2, phase, 0.3, 0, 1)
    expected = [Statevector(circuit).data for circuit in circuits]
    for circuit in circuits:
        circuit.save_statevector()
    result = SimulatorBackend().run(circuits).result()
    found = [result.get_statevector(number).data for number in range(4)]
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert jobs == [4]


def test_a_circuit_that_was_changed_after_a_run_is_read_again():
    circuit, backend = QuantumCircuit(1, 1), SimulatorBackend(shots=5)
    gate = library.UnitaryGate(np.eye(2))
    circuit.append(gate, [0], copy=False)
    circuit.measure(0, 0)
    assert backend.run(circuit).result().get_counts() == {"0": 5}
    gate.params[0] = np.eye(2)[::-1].astype(complex)
    assert backend.run(circuit).result().get_counts() == {"1": 5}
    circuit.data[0] = library.RXGate(0.0), [0], []
    assert backend.run(circuit).result().get_counts() == {"0": 5}
    circuit.data[0] = library.RXGate(np.pi), [0], []
    assert backend.run(circuit).result().get_counts() == {"1": 5}


def test_the_transpiler_leaves_native_gates_and_control_flow_on_a_wide_chip():
    circuit = QuantumCircuit(160, 2)
    circuit.unitary(random_unitary(8, seed=1), [5, 6, 7])
    circuit.x([0, 1, 2, 3])
    circuit.mcx([0, 1, 2, 3], 159)
    circuit.measure(159, 0)
    with circuit.if_test((0, 1)), circuit.for_loop(range(3)):
        circuit.x(100)
    circuit.measure(100, 1)
    backend = SimulatorBackend()
    transpiled = transpile(circuit, backend, optimization_level=1)
    assert transpiled.count_ops() == circuit.count_ops()
    assert backend.run(transpiled, shots=7).result().get_counts() == {"11": 7}


def test_a_noise_model_sets_the_basis_and_gives_the_counts_of_aer(device):
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.amplitude_damping_error(0.3), ["sx"])
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.3, 2), ["cx"])
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.2, 0.8]])
    backend = SimulatorBackend(noise_model=model, coupling_map=[[1, 0]], device=device)
    circuit = transpile(bell(), backend, seed_transpiler=1)
    assert circuit.count_ops().keys() <= {"rz", "sx", "cx", "barrier", "measure"}
    ours, aers = (
        own.run(circuit, shots=20000, seed_simulator=1).result().get_counts()
        for own in (backend, AerSimulator(noise_model=model))
    )
    assert hellinger_fidelity(ours, aers) > 0.999
    assert backend.run(circuit, noise_model=None).result().get_counts().keys() == {"00", "11"}


def test_all_default_options_of_aer_are_accepted():
    options = dict(AerSimulator().options.items())
    backend = SimulatorBackend(**options | {"precision": "single", "max_parallel_threads": 3})
    for own in (backend, pickle.loads(pickle.dumps(backend)), copy.deepcopy(backend)):
        facts = own.run(bell(), fusion_enable=False).result().results[0].metadata
        assert (facts["backend"], facts["precision"], facts["shots"]) == ("cpu", "single", 1024)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "matrix_product_state"}, "method 'matrix_product_state' is not available"),
        ({"meas_level": 1}, "meas_level 1 is not available"),
        ({"device": "TPU"}, "device 'TPU'"),
        ({"precision": "half"}, "precision 'half'"),
        ({"shot": 5}, "no option 'shot'"),
    ],
)
def test_an_option_that_cannot_be_met_is_refused_by_name(options, words):
    with pytest.raises(simulator.InputError, match=words):
        SimulatorBackend(**options)
    with pytest.raises(simulator.InputError, match=words):
        SimulatorBackend().run(bell(), **options)


def test_bad_arguments_are_refused_at_once_and_a_failed_run_by_its_result():
    backend, circuit = SimulatorBackend(), library.real_amplitudes(2, reps=0)
    with pytest.raises(simulator.InputError, match=r"no values for θ\[0\], θ\[1\]"):
        backend.run(circuit)
    with pytest.raises(simulator.InputError, match="all of one length"):
        backend.run(circuit, [dict(zip(circuit.parameters, [[1], [1, 2]], strict=True))])
    with pytest.raises(simulator.InputError, match="1 or more, not 0"):
        backend.run(bell(), shots=0)
    wide = QuantumCircuit(60)
    wide.h(range(60))
    wide.cx(range(59), range(1, 60))
    wide.cx(range(59, 0, -1), range(58, -1, -1))
    wide.measure_all()
    job = backend.run(wide, representation="dense")
    assert job.status() == JobStatus.ERROR
    with pytest.raises(simulator.OutOfMemoryError):
        job.result()


@pytest.mark.skipif(not why_unusable("cuda"), reason="there is a GPU")
def test_asking_for_a_gpu_never_runs_on_the_cpu():
    with pytest.raises(simulator.MachineError):
        SimulatorBackend(device="GPU").run(bell()).result()
