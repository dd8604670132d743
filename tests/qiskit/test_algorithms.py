"""qiskit-algorithms and qiskit-machine-learning, with our classes and with their own."""

import numpy as np
import pytest
from qiskit.circuit import library
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import noise
from qiskit_algorithms import VQE
from qiskit_algorithms.gradients import ParamShiftEstimatorGradient, ReverseEstimatorGradient
from qiskit_algorithms.optimizers import L_BFGS_B
from qiskit_machine_learning.neural_networks import EstimatorQNN

import simulator
from simulator.qiskit import AdjointGradient, EstimatorV2

H = SparsePauliOp(["ZZ", "XI", "IX", "YY"], [1, 0.4, -0.3, 0.2])


def test_a_vqe_takes_the_steps_of_the_reference():
    ansatz, energies = library.real_amplitudes(2, reps=1), ([], [])
    pairs = (EstimatorV2(), AdjointGradient()), (StatevectorEstimator(), ReverseEstimatorGradient())
    for (estimator, gradient), own in zip(pairs, energies, strict=True):
        vqe = VQE(estimator, ansatz, L_BFGS_B(), gradient=gradient, initial_point=np.arange(4.0))
        vqe.callback = lambda count, point, energy, facts, own=own: own.append(energy)
        lowest = vqe.compute_minimum_eigenvalue(H).eigenvalue
        assert lowest == pytest.approx(np.linalg.eigvalsh(H.to_matrix())[0], abs=1e-7)
    np.testing.assert_allclose(*energies, atol=1e-8)


@pytest.mark.parametrize("input_gradients", [False, True])
def test_a_training_step_of_a_network_is_one_job_each_way(device, jobs, input_gradients):
    features, ansatz = library.zz_feature_map(2, reps=1), library.real_amplitudes(2, reps=1)
    ours = EstimatorV2(options={"backend_options": {"device": device}})
    rng, steps = np.random.default_rng(0), []
    inputs, weights = rng.normal(size=(3, 2)), rng.normal(size=4)
    for estimator, gradient in ((ours, AdjointGradient(ours)), (StatevectorEstimator(), None)):
        network = EstimatorQNN(
            circuit=features.compose(ansatz),
            observables=[H, SparsePauliOp("ZI")],
            input_params=features.parameters,
            weight_params=ansatz.parameters,
            estimator=estimator,
            gradient=gradient,
            input_gradients=input_gradients,
            default_precision=0.0,
        )
        results = network.forward(inputs, weights), *network.backward(inputs, weights)
        steps.append(np.concatenate([own.ravel() for own in results if own is not None]))
    np.testing.assert_allclose(*steps, atol=1e-10)
    assert jobs == [3, 3]


def test_a_gradient_has_the_noise_of_its_estimator_and_the_order_of_its_parameters():
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.amplitude_damping_error(0.2), ["ry"])
    estimator = EstimatorV2(options={"backend_options": {"noise_model": model}})
    circuit = library.real_amplitudes(2, reps=1)
    arguments = [circuit], [H], [[0.1, 0.5, 0.9, 1.3]], [circuit.parameters[::-2]]
    ours, shifted, ideal = (
        own.run(*arguments).result().gradients[0]
        for own in (
            AdjointGradient(estimator),
            ParamShiftEstimatorGradient(estimator),
            AdjointGradient(),
        )
    )
    np.testing.assert_allclose(ours, shifted, atol=1e-10)
    assert np.abs(ours - ideal).max() > 0.01


def test_mismatched_arguments_are_refused():
    circuit, other = library.real_amplitudes(2, reps=0), library.real_amplitudes(2, reps=0)
    for arguments, words in (
        (([H, H], [[1, 2]]), "observables has 2 entries for 1"),
        (([H], [[1, 2, 3]]), "has 2 parameters, not 3"),
        (([H], [[1, 2]], [other.parameters]), "is not a parameter of"),
    ):
        with pytest.raises(simulator.InputError, match=words):
            AdjointGradient().run([circuit], *arguments)
