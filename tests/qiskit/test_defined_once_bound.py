"""Instructions that have a definition or a matrix only once their parameters are numbers."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter

import simulator
from simulator.qiskit import AdjointGradient, EstimatorV2, SamplerV2, SimulatorBackend

A, B = Parameter("a"), Parameter("b")


class Turn(Gate):
    """A rotation about Y, whose definition needs a number."""

    def __init__(self, angle):
        super().__init__("turn", 1, [angle])

    def _define(self):
        definition = QuantumCircuit(1)
        definition.ry(float(self.params[0]), 0)
        self.definition = definition


class TurnMatrix(Gate):
    def __init__(self, angle):
        super().__init__("turn", 1, [angle])

    def __array__(self, dtype=None, copy=None):
        cos, sin = np.cos(float(self.params[0]) / 2), np.sin(float(self.params[0]) / 2)
        return np.array([[cos, -sin], [sin, cos]], dtype)


def turned(gate, offset=0.0):
    """Return a circuit that rotates by 2a + b + offset."""
    circuit = QuantumCircuit(1)
    circuit.append(gate, [0])
    circuit.ry(B, 0)
    circuit.ry(offset, 0)
    return circuit


def wrapped(angle):
    inner = QuantumCircuit(1)
    inner.append(Turn(angle), [0])
    return inner.to_gate()


@pytest.fixture(params=[Turn, TurnMatrix, wrapped])
def gate(request):
    return request.param(2 * A)


def test_the_estimator_binds_each_row_of_each_pub(device, gate):
    rows = np.array([[0.1, 0.2], [0.7, -0.4], [0.1, 0.2]])
    estimator = EstimatorV2(options={"backend_options": {"device": device}})
    pubs = [(turned(gate, offset), [["Z"], ["X"]], rows) for offset in (0.0, 0.5)]
    for offset, found in zip((0.0, 0.5), estimator.run(pubs).result(), strict=True):
        angles = rows @ [2, 1] + offset
        np.testing.assert_allclose(found.data.evs, [np.cos(angles), np.sin(angles)], atol=1e-12)


def test_the_sampler_and_the_back_end_bind_each_row(gate):
    circuit, values = turned(gate), {A: [np.pi / 2, 0, np.pi / 2], B: [0, 0, np.pi]}
    circuit.save_probabilities()
    circuit.measure_all()
    expected = [{"1": 5}, {"0": 5}, {"0": 5}]
    bits = SamplerV2().run([(circuit, np.transpose([*values.values()]))], shots=5).result()[0]
    assert [bits.data.meas.get_counts(row) for row in range(3)] == expected
    result = SimulatorBackend().run(circuit, [values], shots=5).result()
    assert result.get_counts() == expected
    np.testing.assert_allclose(result.data(0)["probabilities"], [0, 1], atol=1e-12)


def test_there_is_a_gradient_by_the_other_parameters_only(gate):
    arguments = [turned(gate)], ["Z0"], [[0.3, 0.4]]
    (by_b,) = AdjointGradient().run(*arguments, [[B]]).result().gradients
    np.testing.assert_allclose(by_b, [-np.sin(1.0)], atol=1e-12)
    with pytest.raises(simulator.InputError, match="only once its parameters are bound"):
        AdjointGradient().run(*arguments).result()


def test_amplitudes_may_be_parameters():
    library = pytest.importorskip("qiskit_machine_learning.circuit.library")
    circuit = library.raw_feature_vector(2)
    found = EstimatorV2().run([(circuit, "Z", [[0.6, 0.8], [2.0, 0.0]])]).result()[0]
    np.testing.assert_allclose(found.data.evs, [-0.28, 1], atol=1e-12)
    circuit.ry(B, 0)
    job = AdjointGradient().run([circuit], ["Z0"], [[0.0, 0.6, 0.8]], [[B]])
    np.testing.assert_allclose(job.result().gradients[0], [-0.96], atol=1e-12)


def test_a_gate_that_stays_opaque_is_refused():
    with pytest.raises(simulator.InputError, match="mystery is opaque"):
        EstimatorV2().run([(turned(Gate("mystery", 1, [A])), "Z", [0.1, 0.2])]).result()
