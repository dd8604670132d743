"""Each front end tells the engine which symbols its derivatives can depend on."""

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp

import simulator
from simulator.engine import running
from simulator.engine.job import job_digest
from simulator.pennylane import SimulatorQubit
from simulator.qiskit import AdjointGradient


@pytest.fixture
def jobs(monkeypatch):
    """The jobs that reach the engine's choice of methods."""
    seen, choices_for = [], running.choices_for
    monkeypatch.setattr(
        running, "choices_for", lambda job, *rest: seen.append(job) or choices_for(job, *rest)
    )
    return seen


def wanted_angles(jobs):
    (job,) = (job for job in jobs if job.gradient)
    return job.rows.parameters[0, job.gradient.wanted].tolist()


def test_an_angle_is_wanted_even_where_its_derivative_is_zero_but_not_if_it_is_whole(jobs):
    circuit = simulator.loads("""input float t; input float u; input int n; qubit[2] q;
        rx(0.5 * n) q[0]; ry(t * t) q[0]; rx(pi / 2) q[1]; rz(t * u + 2) q[1];""")
    simulator.estimate(circuit, "Z0 Z1", inputs={"t": 0, "u": 0, "n": 3}, gradient=True)
    assert wanted_angles(jobs) == [0, 2]


def qiskit_circuit():
    circuit, angles = QuantumCircuit(1), ParameterVector("a", 2)
    circuit.ry(0.25, 0)
    circuit.ry(angles[0], 0)
    circuit.ry(0.5, 0)
    circuit.ry(2 * angles[1], 0)
    return circuit, angles


@pytest.mark.parametrize(("by", "angles"), [([0, 1], [0.1, 0.4]), ([1], [0.4]), ([], [])])
def test_qiskit_wants_only_the_chosen_parameters(jobs, by, angles):
    circuit, vector = qiskit_circuit()
    chosen = [vector[place] for place in by]
    job = AdjointGradient().run([circuit], [SparsePauliOp("Z")], [[0.1, 0.2]], [chosen])
    assert job.result().gradients[0] == pytest.approx(-np.sin(1.25) * (np.array(by) + 1))
    assert wanted_angles(jobs) == angles


def test_qiskit_circuits_that_run_together_want_what_any_of_them_does(jobs):
    circuit, vector = qiskit_circuit()
    chosen = [[vector[1]], [vector[0]]]
    AdjointGradient().run([circuit] * 2, [SparsePauliOp("Z")] * 2, [[0.1, 0.2]] * 2, chosen)
    assert wanted_angles(jobs) == [0.1, 0.4]


def tape(trainable):
    gates = [qml.RY(angle, 0) for angle in (0.1, 0.2, 0.3, 0.4)]
    return qml.tape.QuantumScript(gates, [qml.expval(qml.Z(0))], trainable_params=trainable)


def test_pennylane_does_not_want_the_constants_between_trainable_parameters(jobs):
    SimulatorQubit(1).compute_derivatives(tape([1, 3]))
    assert wanted_angles(jobs) == [0.2, 0.4]


def test_joined_jobs_want_what_any_of_them_does(jobs):
    found = SimulatorQubit(1).compute_derivatives([tape([0, 1]), tape([0, 3])])
    assert np.allclose(found, -np.sin(1))
    assert wanted_angles(jobs) == [0.1, 0.2, 0.4]


def test_a_trainable_state_leaves_constant_angles_unwanted(jobs):
    @qml.qnode(SimulatorQubit(1), diff_method="adjoint")
    def value(state, angle):
        qml.StatePrep(state, 0)
        qml.RY(0.1, 0)
        qml.RY(angle, 0)
        return qml.expval(qml.Z(0))

    qml.grad(value)(qml.numpy.array([0.6, 0.8]), qml.numpy.array(0.2))
    assert wanted_angles(jobs) == [0.2]


def test_shift_rules_shift_only_the_wanted_symbols(jobs):
    circuit = simulator.loads("input float t; input int n; qubit q; ry(0.5 * n) q; ry(t) q;")
    options = {"noise": simulator.Noise(1e-12), "trajectories": 2, "gradient": True}
    out = simulator.estimate(circuit, "Z0", inputs={"t": 0.25, "n": 1}, **options)
    assert out.gradients["t"] == pytest.approx(-np.sin(0.75))
    assert jobs[-1].rows.parameters[:, 0].tolist() == [0.5] * 3


def test_ranks_that_want_other_symbols_have_other_digests(jobs):
    for trainable in ([0, 1], [0, 2], [0, 1]):
        SimulatorQubit(1).compute_derivatives(tape(trainable))
    first, second, third = (job_digest([job]) for job in jobs)
    assert first == third != second
