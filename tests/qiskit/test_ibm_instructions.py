"""IBM's named measurements and resets, and their noise."""

import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Measure
from qiskit.transpiler import InstructionProperties, Target
from qiskit_aer import noise

from simulator.frontends.noise.chip_model import chip_model
from simulator.qiskit import EstimatorV2, SamplerV2, SimulatorBackend

library = pytest.importorskip("qiskit_ibm_runtime.circuit.library")

FLIP = noise.pauli_error([("X", 1)])


def counts_of(circuit, model=None, shots=100):
    backend = SimulatorBackend(noise_model=model, seed_simulator=1)
    return backend.run(circuit, shots=shots).result().get_counts()


def test_named_measurements_and_resets_are_measurements_and_resets():
    circuit = QuantumCircuit(2, 5)
    circuit.h(0)
    circuit.append(library.MidCircuitMeasure(), [0], [0])
    with circuit.if_test((0, 1)):
        circuit.append(library.XSlowGate(), [1])
    circuit.append(library.MidCircuitMeasure("measure_3"), [1], [1])
    circuit.append(library.MeasureReset(), [0], [2])
    circuit.append(library.MidCircuitReset(), [1])
    circuit.measure([0, 1], [3, 4])
    assert counts_of(transpile(circuit, SimulatorBackend())).keys() == {"00000", "00111"}
    sampled = SamplerV2(seed=1).run([circuit]).result()[0].data.c.get_counts()
    assert sampled.keys() == {"00000", "00111"}


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ({"measure_2": [0]}, "0011"),
        ({"reset_2": [0]}, "0100"),
        ({"measure": [0, 1]}, "1101"),
        ({"reset": [0]}, "0100"),
        ({"measure_2": [1], "measure": [0]}, "1101"),
    ],
)
def test_they_take_the_errors_of_their_names_or_else_the_plain_ones(errors, expected):
    circuit, model = QuantumCircuit(2, 4), noise.NoiseModel()
    circuit.append(library.MidCircuitMeasure(), [0], [0])
    circuit.measure(0, 1)
    circuit.append(library.MidCircuitReset(), [0])
    circuit.measure(0, 2)
    circuit.append(library.MidCircuitMeasure(), [1], [3])
    for name, qubits in errors.items():
        for qubit in qubits:
            model.add_quantum_error(FLIP, name, [qubit])
    assert counts_of(circuit, model) == {expected: 100}


def test_a_chip_gives_each_kind_of_measurement_its_own_readout_error():
    target = Target(num_qubits=1)
    for instruction, error in (Measure(), 0.1), (library.MidCircuitMeasure(), 0.3):
        target.add_instruction(instruction, {(0,): InstructionProperties(error=error)})
    circuit = QuantumCircuit(1, 2)
    circuit.append(library.MidCircuitMeasure(), [0], [0])
    circuit.measure(0, 1)
    expected = {"00": 6300, "01": 2700, "10": 700, "11": 300}
    assert counts_of(circuit, chip_model(target), 10_000) == pytest.approx(expected, abs=200)


def test_its_own_error_replaces_the_plain_one_and_readout_errors_stay():
    circuit, model = QuantumCircuit(1, 1), noise.NoiseModel()
    circuit.append(library.MidCircuitMeasure(), [0], [0])
    model.add_all_qubit_quantum_error(FLIP, ["measure", "measure_2"])
    model.add_all_qubit_readout_error([[1, 0], [0.25, 0.75]])
    assert counts_of(circuit, model, 10_000)["0"] == pytest.approx(2500, abs=200)
    estimator = EstimatorV2(options={"backend_options": {"noise_model": model}})
    assert estimator.run([(circuit, "Z")]).result()[0].data.evs == pytest.approx(1)
