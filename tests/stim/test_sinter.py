"""The sampler for sinter."""

import itertools
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sinter
import stim

import simulator
import simulator.sinter
from simulator.sinter import Sampler, twirled
from tests.stim.comparing import assert_rates, repetition_code

SHOTS = 10_000
# A repetition code whose only errors are rotations. Each flips a bit with the chance `FLIP`.
ROTATED = stim.Circuit("""
    I[R_X(0.2)] 0 1 2
    M 0 1 2
    DETECTOR rec[-3] rec[-2]
    DETECTOR rec[-2] rec[-1]
    OBSERVABLE_INCLUDE(0) rec[-1]
""")
FLIP = np.sin(0.1 * np.pi) ** 2


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    seeds = itertools.count()

    def sample(*arguments, **keywords):
        return simulator.sample(*arguments, seed=next(seeds), **keywords)

    monkeypatch.setattr(simulator.sinter, "sample", sample)


def stats_of(sampler, **task):
    compiled, total = sampler.compiled_sampler_for_task(sinter.Task(**task)), sinter.AnonTaskStats()
    while total.shots < SHOTS:
        total += compiled.sample(SHOTS - total.shots)
    assert total.shots == SHOTS
    return total


@pytest.mark.parametrize(("detectors", "observables"), [(0, 0), (0b100010, 0), (0b1, 1)])
def test_errors_and_discards_are_those_of_stim_s_shots(detectors, observables, representation):
    circuit = repetition_code(0.2)
    stats = stats_of(
        pickle.loads(pickle.dumps(Sampler(representation=representation))),
        circuit=circuit,
        postselection_mask=np.array([detectors], np.uint8),
        postselected_observables_mask=np.array([observables], np.uint8),
    )
    fired, flips = circuit.compile_detector_sampler(seed=1).sample(
        SHOTS, separate_observables=True, bit_packed=True
    )
    guesses = sinter.predict_observables_bit_packed(
        dem=circuit.detector_error_model(), dets_bit_packed=fired, decoder="pymatching"
    )
    mistakes = (guesses ^ flips)[:, 0]
    discarded = (fired[:, 0] & detectors | mistakes & observables) > 0
    expected = [(mistakes[~discarded] > 0).sum() / SHOTS, discarded.mean()]
    assert_rates([stats.errors / SHOTS, stats.discards / SHOTS], expected, SHOTS, SHOTS)


@pytest.mark.parametrize("model", [None, ROTATED.detector_error_model(decompose_errors=True)])
def test_rotations_are_decoded_on_the_twirled_model(model):
    stats = stats_of(Sampler(), circuit=ROTATED, detector_error_model=model)
    assert_rates(stats.errors / SHOTS, 3 * FLIP**2 - 2 * FLIP**3, SHOTS)


def test_a_model_of_the_user_s_is_kept():
    model = stim.DetectorErrorModel("error(0.1) D0\nerror(0.1) D1\nlogical_observable L0")
    stats = stats_of(Sampler(), circuit=ROTATED, detector_error_model=model)
    assert_rates(stats.errors / SHOTS, FLIP, SHOTS)


def test_a_decoder_is_chosen_by_name():
    assert_rates(stats_of(Sampler("vacuous"), circuit=ROTATED).errors / SHOTS, FLIP, SHOTS)
    with pytest.raises(simulator.InputError, match=r"no decoder 'matching'.*pymatching"):
        Sampler("matching")


def test_a_twirled_circuit_with_random_detectors_asks_for_a_model():
    circuit = stim.Circuit("I[R_X(0.4)] 0\nM 0\nDETECTOR rec[-1]")
    with pytest.raises(simulator.InputError, match="Give the task one"):
        stats_of(Sampler(), circuit=circuit)


def test_twirling_leaves_a_clifford_circuit_as_it_is():
    assert twirled(repetition_code(1 / 7)) == repetition_code(1 / 7)


@pytest.mark.slow
def test_sinter_collects_from_a_worker():
    (stats,) = sinter.collect(
        num_workers=1,
        tasks=[sinter.Task(circuit=ROTATED)],
        decoders=["simulator"],
        custom_decoders={"simulator": Sampler()},
        max_shots=SHOTS,
    )
    assert stats.shots == SHOTS
    # The worker's shots have no seed. Without decoding, the rate would be four times as high.
    assert stats.errors / SHOTS == pytest.approx(3 * FLIP**2 - 2 * FLIP**3, rel=0.5)


@pytest.mark.slow
def test_the_study_of_the_docs_draws_its_picture(tmp_path):
    script, picture = Path(__file__).parents[2] / "examples/over_rotation.py", tmp_path / "a.png"
    done = subprocess.run([sys.executable, script, picture, "20"], capture_output=True, text=True)
    assert done.stdout.count("coherent") == done.stdout.count("pymatching") == 10, done.stderr
    assert picture.read_bytes().startswith(b"\x89PNG")
