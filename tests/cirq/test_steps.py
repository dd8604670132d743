"""`simulate_moment_steps`, and the XEB tools that are built on it."""

import pickle

import cirq
import numpy as np
import pytest
import sympy
from cirq.experiments import random_quantum_circuit_generation, xeb_fitting, xeb_simulation
from cirq.experiments.xeb_sampling import sample_2q_xeb_circuits

from simulator.cirq import Simulator, steps

Q = cirq.LineQubit.range(4)
ORACLE = cirq.Simulator(dtype=np.complex128, split_untangled_states=False)


def vectors(own, *arguments):
    return [step.state_vector(copy=True) for step in own.simulate_moment_steps(*arguments)]


@pytest.mark.parametrize("start", [None, 5, cirq.testing.random_superposition(16, random_state=1)])
def test_each_step_has_cirqs_state(backend_name, start):
    circuit = cirq.testing.random_circuit(Q[:3], 150, 1, random_state=1)
    nearly = cirq.MatrixGate(cirq.unitary(cirq.H) * (1 + 4e-6))
    circuit.insert(7, [cirq.Moment(), cirq.Y(Q[1]) ** sympy.Symbol("t"), nearly(Q[0])])
    arguments = circuit, {"t": 0.3}, [Q[2], Q[3], Q[0], Q[1]], start
    found = vectors(Simulator(backend=backend_name), *arguments)
    np.testing.assert_allclose(found, vectors(ORACLE, *arguments), atol=1e-11)


def test_each_moment_is_compiled_once(monkeypatch):
    sizes, original = [], steps.compile_circuit

    def counting(operations, *others):
        sizes.append(sum(isinstance(own, cirq.Operation) for own in operations))
        return original(operations, *others)

    monkeypatch.setattr(steps, "compile_circuit", counting)
    found = vectors(Simulator(dtype=np.complex64), cirq.Circuit([cirq.rx(0.01)(Q[0])] * 600))
    assert sum(sizes) == 600
    assert found[-1].dtype == np.complex64
    np.testing.assert_allclose(found[-1], [np.cos(3), -1j * np.sin(3)], atol=1e-4)


def test_outcomes_appear_at_their_moment_and_control_much_later_ones(backend_name):
    swapped = {(0, 1): np.eye(4)[[0, 2, 1, 3]]}
    circuit = cirq.Circuit.from_moments(
        cirq.H(Q[0]),
        cirq.measure(Q[0], Q[1], key="m", confusion_map=swapped),
        cirq.X(Q[0]),
        cirq.measure(Q[0], Q[1], key="m"),
        *[[]] * 130,
        cirq.X(Q[1]).with_classical_controls(cirq.KeyCondition(cirq.MeasurementKey("m"), 0)),
    )
    ours, seen = Simulator(seed=1, backend=backend_name), set()
    for _ in range(6):
        first, second, *_, last = ours.simulate_moment_steps(circuit)
        seen.add(bit := second.measurements["m"][1])
        assert [own.measurements for own in (first, last)] == [{}, {"m": [1 - bit, 0]}]
        assert [own.dirac_notation() for own in (second, last)] == [
            f"|{bit}0⟩",
            f"|{1 - bit}{bit}⟩",
        ]
    assert seen == {0, 1}


def test_the_steps_of_a_noisy_circuit_are_one_trajectory():
    circuit = cirq.Circuit(cirq.X(Q[0]), [cirq.I(Q[0])] * 200)
    ours = Simulator(seed=1, noise=cirq.amplitude_damp(0.05))
    excited = np.abs(np.array(vectors(ours, circuit))[:, 1])
    assert len(excited) == len(circuit)
    np.testing.assert_allclose(excited, np.arange(201) < excited.sum().round(), atol=1e-12)
    assert 0 < excited.sum() < 200


def test_a_step_can_do_all_that_cirqs_can():
    circuit = cirq.Circuit(cirq.H(Q[0]), cirq.CX(Q[0], Q[1]), cirq.Y(Q[2]) ** 0.3)
    ours, again, cirqs = (
        [*own.simulate_moment_steps(circuit)][-1]
        for own in (Simulator(seed=1), Simulator(seed=1), ORACLE)
    )
    np.testing.assert_allclose(
        ours.density_matrix_of(Q[1:3]), cirqs.density_matrix_of(Q[1:3]), atol=1e-12
    )
    np.testing.assert_allclose(ours.bloch_vector_of(Q[2]), cirqs.bloch_vector_of(Q[2]), atol=1e-6)
    assert (ours.qubit_map, cirq.qid_shape(ours)) == (cirqs.qubit_map, (2, 2, 2))
    assert pickle.loads(pickle.dumps(ours)).dirac_notation() == cirqs.dirac_notation()
    samples = ours.sample([Q[1], Q[0]], 50)
    assert {*map(tuple, samples)} == {(0, 0), (1, 1)}
    np.testing.assert_array_equal(samples, again.sample([Q[1], Q[0]], 50))
    measurement = cirq.measure(Q[0], Q[1], key="m", invert_mask=(True,))
    assert {*map(tuple, ours.sample_measurement_ops([measurement], 50)["m"])} == {(0, 1), (1, 0)}


def test_a_circuit_of_no_qubits_has_one_step():
    assert np.array(vectors(Simulator(), cirq.Circuit())).tolist() == [[1]]


def test_a_simulation_state_brings_its_qubits_and_its_outcomes():
    start = cirq.StateVectorSimulationState(initial_state=2, qubits=[Q[2], Q[0]])
    cirq.act_on(cirq.measure(Q[2], key="m"), start)
    circuit = cirq.Circuit(cirq.H(Q[0]).with_classical_controls("m"))
    result = Simulator(split_untangled_states=False).simulate(circuit, initial_state=start)
    (step,) = Simulator().simulate_moment_steps(circuit, initial_state=start)
    assert result.dirac_notation() == step.dirac_notation() == "0.71|10⟩ + 0.71|11⟩"
    assert result.measurements == step.measurements == {"m": [1]}


def test_xeb_finds_the_fidelity_1_with_a_pickled_simulator():
    circuits = random_quantum_circuit_generation.generate_library_of_2q_circuits(
        4, cirq.SQRT_ISWAP, max_cycle_depth=8, random_state=1
    )
    ours, depths = pickle.loads(pickle.dumps(Simulator())), [3, 8]
    found, expected = (
        xeb_simulation.simulate_2q_xeb_circuits(circuits, depths, simulator=own)["pure_probs"]
        for own in (ours, ORACLE)
    )
    np.testing.assert_allclose([*found], [*expected], atol=1e-12)
    sampled = sample_2q_xeb_circuits(ours, circuits, depths, repetitions=50_000, progress_bar=None)
    fidelities = xeb_fitting.benchmark_2q_xeb_fidelities(sampled, circuits, depths)
    np.testing.assert_allclose(fidelities["fidelity"], 1, atol=0.05)


def check_steps(backend):
    test_each_step_has_cirqs_state(backend, 5)
    test_outcomes_appear_at_their_moment_and_control_much_later_ones(backend)


def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)


def test_steps_refuse_a_symbol_with_no_value():
    with pytest.raises(ValueError, match="symbol"):
        vectors(Simulator(), cirq.Circuit(cirq.X(Q[0]) ** sympy.Symbol("t")))
