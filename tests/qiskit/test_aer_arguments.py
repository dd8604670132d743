"""The arguments, methods and circuits that `AerSimulator` takes."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate, Instruction
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import (
    Operator,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_unitary,
)
from qiskit.transpiler import CircuitTooWideForTarget, CouplingMap
from qiskit_aer import AerSimulator, noise

import simulator
from simulator.qiskit import EstimatorV2, SamplerV2, SimulatorBackend
from tests.support.backends import why_unusable

pytestmark = pytest.mark.filterwarnings("ignore:Providing `coupling_map`")


def flipped():
    circuit = QuantumCircuit(3)
    circuit.x(0)
    circuit.cx(0, 2)
    circuit.measure_all()
    return circuit


def ghz(qubits):
    circuit = QuantumCircuit(qubits)
    circuit.h(0)
    circuit.cx(range(qubits - 1), range(1, qubits))
    return circuit


@pytest.mark.parametrize(
    "options",
    [
        {"shots": 1e1},
        {"shots": "10"},
        {"shots": np.float32(10), "seed_simulator": 3.0},
        {"seed_simulator": -1},
        {"method": None, "precision": None, "memory": None},
        {"method": "unitary"},
        {"meas_level": 2, "meas_return": "single", "init_qubits": True, "rep_delay": 1e-4},
        {"basis_gates": ["x", "cx"], "coupling_map": [[0, 1], [1, 2]], "n_qubits": 5},
        {"max_shots": 100, "description": "mine", "custom_instructions": []},
    ],
)
def test_harmless_options_are_taken_everywhere(options):
    options, circuit = {"shots": 10} | options, flipped()
    assert SimulatorBackend(**options).run(circuit).result().get_counts() == {"101": 10}
    assert SimulatorBackend().run(circuit, **options).result().get_counts() == {"101": 10}
    for place in ("backend_options", "run_options"):
        sampled = SamplerV2(options={place: options}).run([circuit], shots=1e1).result()
        assert sampled[0].data.meas.get_counts() == {"101": 10}
        assert (
            EstimatorV2(options={place: options}).run([(circuit, "IIZ")]).result()[0].data.evs < 0
        )


@pytest.mark.parametrize(
    "options", [{"shots": 2.5}, {"shots": np.inf}, {"n_qubits": 0}, {"zero_threshold": -1}]
)
def test_a_number_that_cannot_be_meant_is_refused(options):
    with pytest.raises(simulator.InputError, match=f"{min(options)} must be"):
        SimulatorBackend(**options)


@pytest.mark.parametrize("binds", [[], {}, [{}]])
def test_parameter_binds_may_be_empty(binds):
    result = SimulatorBackend().run(flipped(), parameter_binds=binds, shots=3).result()
    assert result.get_counts() == {"101": 3}


def test_options_are_set_one_by_one_and_cleared():
    backend = SimulatorBackend(basis_gates=["u", "cx"])
    backend.set_option("shots", 7)
    assert backend.run(flipped()).result().get_counts() == {"101": 7}
    backend.set_option("shots", None)
    assert backend.options.shots == 1024 and "h" not in backend.operation_names
    backend.clear_options()
    assert "h" in backend.operation_names


def test_it_lists_the_devices_and_methods_that_run():
    backend = SimulatorBackend()
    assert backend.available_devices() == ("CPU", "GPU")[: 1 if why_unusable("cuda") else 2]
    for device in backend.available_devices():
        for method in backend.available_methods():
            result = backend.run(flipped(), device=device, method=method, shots=2).result()
            assert result.get_counts() == {"101": 2}
            assert result.results[0].metadata["device"] == device


def test_the_number_of_qubits_is_the_targets_or_the_limit():
    assert SimulatorBackend().num_qubits == SimulatorBackend().configuration().n_qubits == 10_000
    assert SimulatorBackend(coupling_map=[[0, 1], [1, 2]]).num_qubits == 3
    assert SimulatorBackend.from_backend(GenericBackendV2(4, seed=1)).num_qubits == 4
    assert SimulatorBackend(n_qubits=2).num_qubits == 2
    with pytest.raises(CircuitTooWideForTarget):
        transpile(flipped(), SimulatorBackend(n_qubits=2))


def test_a_wide_circuit_is_transpiled_and_run_at_its_own_width():
    circuit, backend = ghz(300), SimulatorBackend()
    circuit.measure_all()
    transpiled = transpile(circuit, backend, optimization_level=1)
    assert transpiled.num_qubits == 300
    counts = backend.run(transpiled, shots=40, seed_simulator=1).result().get_counts()
    assert counts.keys() == {"0" * 300, "1" * 300}


@pytest.mark.parametrize("width", [4, 70])
@pytest.mark.parametrize("basis", ["all", "of a noise model", "given"])
def test_a_coupling_map_beside_the_back_end_routes_on_its_own_qubits(basis, width):
    model = noise.NoiseModel() if basis == "of a noise model" else None
    backend, line = SimulatorBackend(noise_model=model), CouplingMap.from_line(width)
    circuit = QuantumCircuit(4)
    circuit.x([0, 3])
    circuit.ccx(0, 3, 1)
    circuit.cx(3, 2)
    circuit.cx(0, 2)
    circuit.mcx([0, 1, 3], 2)
    circuit.measure_all()
    gates = ["rz", "sx", "cz"] if basis == "given" else None
    routed = transpile(circuit, backend, gates, line, seed_transpiler=1)
    assert routed.num_qubits == width
    places = [[routed.find_bit(q).index for q in own.qubits] for own in routed.data[:-5]]
    assert all(len(own) == 1 or (len(own) == 2 and abs(own[0] - own[1]) == 1) for own in places)
    assert backend.run(routed, shots=5).result().get_counts() == {"1111": 5}


@pytest.mark.parametrize("basis", [None, ["x", "ccx", "mcx"]])
def test_wide_gates_stay_whole_without_a_coupling_map(basis):
    circuit = QuantumCircuit(4)
    circuit.ccx(0, 1, 2)
    circuit.mcx([0, 1, 2], 3)
    assert transpile(circuit, SimulatorBackend(), basis).count_ops() == {"ccx": 1, "mcx": 1}


def test_the_stabilizer_method_takes_a_frame_after_transpiling(device):
    circuit, backend = random_clifford(6, seed=2).to_circuit(), SimulatorBackend(device=device)
    backend.set_options(method="stabilizer", seed_simulator=1)
    expected = Statevector(circuit).probabilities_dict(decimals=9)
    circuit.measure_all()
    # From level 2 on, Qiskit resynthesises blocks with angles that vary from run to run.
    result = backend.run(transpile(circuit, backend, optimization_level=1), shots=2000).result()
    facts = result.results[0].metadata
    assert (facts["method"], facts["representation"]) == ("stabilizer", "frame")
    assert facts["simulated_qubits"] == 0 and result.get_counts().keys() == expected.keys()
    options = {"backend_options": {"method": "stabilizer", "device": device}}
    sampled = SamplerV2(options=options).run([circuit]).result()[0]
    estimated = EstimatorV2(options=options).run([(ghz(3), "XXX")]).result()[0]
    assert estimated.data.evs == pytest.approx(1)
    for pub in (sampled, estimated):
        assert pub.metadata["simulator_metadata"]["representation"] == "frame"


def test_the_stabilizer_method_runs_a_loop_that_has_no_frame():
    circuit = QuantumCircuit(1, 1)
    with circuit.while_loop((0, 0)):
        circuit.h(0)
        circuit.measure(0, 0)
    assert SimulatorBackend(method="stabilizer").run(circuit).result().get_counts() == {"1": 1024}
    with pytest.raises(simulator.InputError, match="cannot run in a Clifford frame"):
        SimulatorBackend(method="stabilizer", representation="frame").run(circuit).result()


@pytest.mark.parametrize("model", [None, noise.NoiseModel()])
def test_a_circuit_of_no_qubits_runs(model):
    backend = SimulatorBackend(noise_model=model)
    result = backend.run([QuantumCircuit(), QuantumCircuit(0, 2), flipped()], shots=2).result()
    assert result.success and [result.data(0), result.data(1)] == [{}, {}]
    assert result.results[0].header["n_qubits"] == 0
    assert backend.run(QuantumCircuit(global_phase=1)).result().success
    sampled = SamplerV2.from_backend(backend).run([QuantumCircuit(0, 2)], shots=3).result()
    assert sampled[0].data.c.get_counts() == {"00": 3}
    constant = QuantumCircuit(), SparsePauliOp([""], [2])
    assert EstimatorV2.from_backend(backend).run([constant]).result()[0].data.evs == 2
    assert backend.run([]).result().results == []


class Multiplexer(Gate):
    def validate_parameter(self, parameter):
        return parameter


@pytest.mark.parametrize(("size", "count"), [(2, 4), (4, 2), (8, 1)])
def test_a_gate_named_multiplexer_applies_the_matrix_that_its_last_qubits_select(size, count):
    matrices = [random_unitary(size, seed).data for seed in range(count)]
    circuit = QuantumCircuit(3)
    circuit.unitary(random_unitary(8, 9), range(3))
    whole = sum(np.kron(np.diag(np.eye(count)[n]), own) for n, own in enumerate(matrices))
    expected = Statevector(circuit).evolve(Operator(whole), [2, 0, 1])
    circuit.append(Multiplexer("multiplexer", 3, matrices), [2, 0, 1])
    circuit.save_statevector()
    found = SimulatorBackend().run(circuit).result().get_statevector()
    np.testing.assert_allclose(found.data, expected.data, atol=1e-12)


def test_an_instruction_named_measure_reads_all_its_qubits():
    circuit = QuantumCircuit(3, 3)
    circuit.x(2)
    circuit.append(Instruction("measure", 2, 2, []), [2, 0], [1, 2])
    for kind in (AerSimulator, SimulatorBackend):
        assert kind().run(circuit, shots=4).result().get_counts() == {"010": 4}
