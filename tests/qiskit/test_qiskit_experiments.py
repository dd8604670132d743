"""Calibration experiments of qiskit-experiments, which recover the noise that they were given."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import noise

from simulator.qiskit import SimulatorBackend

library = pytest.importorskip("qiskit_experiments.library")


@pytest.fixture(params=["through the runtime's sampler", "through the back end"])
def measured(request, jobs):
    """A function that runs an experiment on our engine, and returns one of its results."""

    def run(experiment, name):
        experiment.analysis.set_options(plot=False)
        experiment.set_transpile_options(num_processes=1, seed_transpiler=1)
        is_direct = request.param == "through the back end"
        data = experiment.run(backend_run=is_direct, shots=4000, seed_simulator=1)
        value = data.block_for_results().analysis_results(name, dataframe=True).value.iloc[0]
        assert sum(jobs) == len(experiment.circuits())
        return getattr(value, "nominal_value", value)

    return run


def depolarizing(chance, gates, qubits=1):
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.depolarizing_error(chance, qubits), gates)
    return model


def test_t1_is_that_of_the_chip(measured):
    chip = GenericBackendV2(2, seed=3)
    t1, backend = chip.qubit_properties(1).t1, SimulatorBackend.from_backend(chip)
    experiment = library.T1([1], np.linspace(0, 3 * t1, 10), backend=backend)
    assert measured(experiment, "T1") == pytest.approx(t1, rel=0.08)


@pytest.mark.parametrize("on_a_chip", [False, True])
def test_tomography_finds_the_fidelity_of_a_depolarized_bell_state(measured, on_a_chip):
    model, bell = depolarizing(0.2, ["cx"], 2), QuantumCircuit(2)
    bell.h(0)
    bell.cx(0, 1)
    backend = SimulatorBackend(noise_model=model)
    if on_a_chip:
        backend = SimulatorBackend.from_backend(GenericBackendV2(2, seed=3), noise_model=model)
    fidelity = measured(library.StateTomography(bell, backend=backend), "state_fidelity")
    assert fidelity == pytest.approx(1 - 0.2 * 3 / 4, abs=0.015)


@pytest.mark.parametrize("on_a_chip", [False, True])
def test_randomized_benchmarking_finds_the_error_of_a_gate(measured, on_a_chip):
    model = depolarizing(0.02, ["sx", "x"])
    backend = SimulatorBackend(noise_model=model)
    if on_a_chip:
        backend = SimulatorBackend.from_backend(GenericBackendV2(2, seed=3), noise_model=model)
    experiment = library.StandardRB([0], [1, 20, 50, 100, 200], backend, num_samples=4, seed=1)
    experiment.analysis.set_options(gate_error_ratio={"sx": 1, "x": 1, "rz": 0})
    assert measured(experiment, "EPG_sx") == pytest.approx(0.02 / 2, rel=0.15)
