"""Detectors, observables and postselection."""

import copy
import json
import pickle

import numpy as np
import pytest
import stim

import simulator
from simulator import InputError
from tests.stim.comparing import (
    assert_agrees_with_stim,
    assert_rates,
    repetition_code,
    scrambling,
    surface_code,
)


def test_detectors_are_what_stim_makes_of_the_same_records(representation):
    circuit = stim.Circuit("X 0 2") + repetition_code()[1:]
    circuit += stim.Circuit("H 0\nM !0\nDETECTOR rec[-1]\nOBSERVABLE_INCLUDE(2) rec[-1]")
    result = simulator.sample(circuit, shots=500, seed=1, representation=representation)
    detectors, flips = circuit.compile_m2d_converter().convert(
        measurements=result.samples.astype(bool), separate_observables=True
    )
    assert circuit.reference_detector_and_observable_signs()[0].any()
    assert result.detectors.dtype == result.observable_flips.dtype == bool
    assert np.array_equal(result.detectors, detectors)
    assert np.array_equal(result.observable_flips, flips)


def test_a_surface_code_agrees_with_stim():
    noise = {"after_clifford_depolarization": 0.005, "before_measure_flip_probability": 0.01}
    assert_agrees_with_stim(str(surface_code(5, 3, **noise)), "frame")


@pytest.mark.parametrize(
    "text",
    [
        "X 0\nX_ERROR(0.2) 0\nOBSERVABLE_INCLUDE(0) Z0\nOBSERVABLE_INCLUDE(2) !Z0 Z1\nM 0",
        "RX 0\nOBSERVABLE_INCLUDE(0) Z0\nM(0.1) 0\nOBSERVABLE_INCLUDE(0) rec[-1]",
        "X_ERROR(0.2) 0\nOBSERVABLE_INCLUDE(0) X0 Z0\nOBSERVABLE_INCLUDE(0) Y0\nM 0",
        "OBSERVABLE_INCLUDE(0) X0\nX_ERROR(0.1) 0\nOBSERVABLE_INCLUDE(0) Z0\nZ_ERROR(0.2) 0\n"
        "OBSERVABLE_INCLUDE(0) Y0\nM 0\nDETECTOR rec[-1]",
    ],
)
def test_an_observable_can_include_pauli_operators(text, representation):
    assert_agrees_with_stim(text, representation)


@pytest.mark.parametrize("seed", range(4))
def test_observables_that_anticommute_are_read_together(seed, representation):
    gates = stim.Circuit(scrambling(np.random.default_rng(seed), 2, depth=4))
    starts = [*map(stim.PauliString, ["XI", "ZI", "YZ"])]

    def included(operators):
        return "\n".join(
            f"OBSERVABLE_INCLUDE({index}) "
            + " ".join(f"{'_XYZ'[own[q]]}{q}" for q in own.pauli_indices())
            for index, own in enumerate(operators)
        )

    ends = [own.after(gates) for own in starts]
    noise = "PAULI_CHANNEL_1(0.05, 0.1, 0.2) 0 1"
    text = f"{included(starts)}\n{gates}\n{noise}\n{included(ends)}\n{gates.inverse()}"
    result = assert_agrees_with_stim(f"{text}\nM 0 1\nDETECTOR rec[-1]", representation)
    assert sum(result.counts.values()) == len(result.samples)
    assert {*map(len, result.counts)} == {2}


def test_a_random_pauli_observable_leaves_the_records_alone(representation):
    with pytest.warns(UserWarning, match="<text>:2: observable 0 includes Pauli operators"):
        assert_agrees_with_stim("X_ERROR(0.1) 0\nOBSERVABLE_INCLUDE(0) X0\nM 0", representation)


def test_with_extended_gates_only_certain_parities_have_a_reference(representation):
    text = """
        R_X(0.9) 0
        R_X(0.25) 1
        R_X(0.4) 2
        X 2
        U3(0.8, 0.3, 0.1) 3
        M 0 1 !2 3
        DETECTOR rec[-4]
        DETECTOR rec[-3]
        DETECTOR rec[-2]
        OBSERVABLE_INCLUDE(0) rec[-1]
    """
    circuit = simulator.loads(text)
    result = simulator.sample(circuit, shots=100, seed=1, representation=representation)
    assert np.array_equal(result.detectors, result.samples[:, :3] ^ [1, 0, 0])
    assert np.array_equal(result.observable_flips, result.samples[:, 3:] ^ 1)


@pytest.mark.parametrize(
    ("name", "shots"),
    [
        ("coherent_d3_r3", 20_000),
        ("coherent_d5_r5", 3000),
        ("cultivation_d3", 20_000),
        ("cultivation_d5", 20_000),
        ("distillation", 20_000),
    ],
)
def test_rates_are_those_that_clifft_gave(name, shots, outside_circuits, backend_name):
    assert_clifft_rates(name, shots, outside_circuits, backend_name)


def test_rates_are_the_same_on_four_ranks(on_ranks, outside_circuits, backend_name):
    on_ranks(4, assert_all_clifft_rates, outside_circuits, backend_name)


def assert_all_clifft_rates(folder, backend_name):
    for name in json.loads((folder / "stim" / "rates.json").read_text()):
        assert_clifft_rates(name, 10**6 if backend_name == "cuda" else 20_000, folder, backend_name)


def assert_clifft_rates(name, shots, outside_circuits, backend_name):
    expected = json.loads((outside_circuits / "stim" / "rates.json").read_text())[name]
    circuit = simulator.load(outside_circuits / "stim" / f"{name}.stim")
    # Where a dense state fits, cuStateVec takes it, with calls of its own for every trajectory.
    shots //= 10 if backend_name == "custatevec" else 1
    result = simulator.sample(circuit, shots=shots, seed=1, backend=backend_name)
    fired = result.detectors
    found = {
        "quiet": ~fired.any(axis=1),
        "detectors": fired,
        "neighbours": fired[:, 1:] & fired[:, :-1],
        "observables": result.observable_flips,
    }
    assert not any(circuit.checks.detectors.constants + circuit.checks.observables.constants)
    for key, bits in found.items():
        assert_rates(bits.mean(axis=0), expected[key], shots, expected["shots"])


@pytest.mark.parametrize("postselect", [True, [4, 0], np.array([1]), range(3)], ids=str)
def test_postselection_keeps_the_shots_without_a_detection(postselect, representation):
    circuit, shots = repetition_code(), 10_000
    theirs = circuit.compile_detector_sampler(seed=1).sample(shots, append_observables=True)
    columns = [*range(circuit.num_detectors)] if postselect is True else [*postselect]
    theirs = theirs[~theirs[:, columns].any(axis=1)]
    result = simulator.sample(
        circuit, shots=shots, seed=1, postselect=postselect, representation=representation
    )
    kept = result.kept_shots
    assert kept == len(result.samples) == len(result.detectors) == sum(result.counts.values())
    assert result.stats.shots == shots
    assert not result.detectors[:, columns].any()
    assert_rates(kept / shots, len(theirs) / shots, shots, shots)
    ours = np.hstack([result.detectors, result.observable_flips])
    assert_rates(ours.mean(axis=0), theirs.mean(axis=0), kept, len(theirs))


def test_postselection_can_leave_no_shot(representation):
    circuit = simulator.loads("X_ERROR(1) 0\nM 0\nDETECTOR rec[-1]\nOBSERVABLE_INCLUDE(0) rec[-1]")
    result = simulator.sample(circuit, postselect=True, representation=representation)
    assert (result.kept_shots, result.counts) == (0, {})
    assert result.samples.shape == result.detectors.shape == result.observable_flips.shape == (0, 1)


def test_run_postselects_and_keeps_its_state():
    circuit = simulator.loads("R_Y(0.2) 0\nM 0\nDETECTOR rec[-1]")
    result = simulator.run(circuit, shots=4000, seed=1, postselect=True)
    assert result.counts == {"0": result.kept_shots}
    assert_rates(result.kept_shots / 4000, np.cos(0.1 * np.pi) ** 2, 4000)
    assert result.state.gather() == pytest.approx([np.cos(0.1 * np.pi), np.sin(0.1 * np.pi)])


@pytest.mark.parametrize(
    ("postselect", "message"),
    [
        ([6], "there is no detector 6 .* has 6 detectors"),
        ([-1], "there is no detector -1"),
        (np.ones(6, bool), "indices, not a mask"),
        (3, "must be True or a list"),
        ("all", "must be True or a list"),
        ([0.5], "must be True or a list"),
    ],
)
def test_postselection_refuses_what_is_no_detector(postselect, message):
    with pytest.raises(InputError, match=message):
        simulator.sample(repetition_code(), postselect=postselect)


def test_other_circuits_have_no_detectors():
    circuit = simulator.loads('include "stdgates.inc"; qubit q; h q;')
    result = simulator.sample(circuit, shots=5)
    assert result.detectors.shape == result.observable_flips.shape == (5, 0)
    with pytest.raises(InputError, match="the circuit has no detectors"):
        simulator.sample(circuit, postselect=True)


@pytest.mark.parametrize("twin_of", [copy.copy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copied_result_has_the_same_shots(twin_of, representation):
    circuit = twin_of(simulator.from_stim(repetition_code()))
    result = simulator.sample(circuit, seed=1, postselect=[0], representation=representation)
    twin = twin_of(result)
    assert 0 < twin.kept_shots == result.kept_shots < 1024
    for name in ("samples", "detectors", "observable_flips"):
        assert np.array_equal(getattr(twin, name), getattr(result, name))


def test_run_says_why_a_wide_circuit_leaves_no_state():
    pairs = " ".join(f"{n} {n + 1}" for n in range(59))
    result = simulator.run(stim.Circuit(f"H 0\nCX {pairs}\nM {' '.join(map(str, range(60)))}"))
    assert set(result.counts) == {"0" * 60, "1" * 60}
    with pytest.raises(InputError, match=r"no state of 60 qubits fits .* Clifford frame"):
        _ = pickle.loads(pickle.dumps(result)).state
