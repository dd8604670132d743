"""Comparing our shots with Stim's, and with exact probabilities."""

from collections import Counter

import numpy as np
import stim

import simulator

# No right result among all the seeded ones here is this many standard errors out.
SIGMAS = 5


def tally(rows):
    return Counter(map(bytes, np.asarray(rows, np.uint8)))


def assert_same_distribution(ours, theirs):
    """Compare equally many rows, by each outcome, each column and some random parities."""
    assert ours.shape == theirs.shape
    first, second = tally(ours), tally(theirs)
    for key in first | second:
        assert abs(first[key] - second[key]) <= SIGMAS * (first[key] + second[key]) ** 0.5, [*key]
    masks = np.random.default_rng(0).integers(0, 2, (ours.shape[1], 64))
    masks = np.hstack([np.eye(ours.shape[1], dtype=int), masks])
    first, second = ((rows @ masks % 2).mean(axis=0) for rows in (ours, theirs))
    mean = (first + second) / 2
    assert (abs(first - second) <= SIGMAS * np.sqrt(2 * mean * (1 - mean) / len(ours))).all()


def assert_agrees_with_stim(text, representation, shots=4000):
    circuit = stim.Circuit(text)
    result = simulator.sample(
        simulator.loads(text), shots=shots, seed=1, representation=representation
    )
    assert result.stats.representation == representation
    assert_same_distribution(result.samples, circuit.compile_sampler(seed=2).sample(shots))
    if circuit.num_detectors or circuit.num_observables:
        theirs = circuit.compile_detector_sampler(seed=3).sample(shots, append_observables=True)
        assert_same_distribution(np.hstack([result.detectors, result.observable_flips]), theirs)
    return result


def assert_rates(found, expected, *shots):
    """Compare shares, of which one or both come from so many shots."""
    found, expected = np.asarray(found), np.asarray(expected)
    variance = np.maximum(expected * (1 - expected), found * (1 - found))
    error = np.sqrt(variance * sum(1 / own for own in shots))
    assert found.shape == expected.shape
    assert (abs(found - expected) <= SIGMAS * error + 1e-5).all(), (found, expected)


def scrambling(rng, qubits, depth=12):
    """Write random gates that are enough to make any Clifford gate."""
    lines = []
    for _ in range(depth):
        first, second = rng.permutation(qubits)[:2]
        lines += f"{rng.choice(['H', 'S', 'SQRT_X'])} {first}", f"CX {first} {second}"
    return "\n".join(lines)


def surface_code(distance=3, rounds=2, **noise):
    name = "surface_code:rotated_memory_x"
    return stim.Circuit.generated(name, distance=distance, rounds=rounds, **noise)


def repetition_code(chance=0.1):
    return stim.Circuit.generated(
        "repetition_code:memory",
        distance=3,
        rounds=2,
        before_round_data_depolarization=chance,
        before_measure_flip_probability=chance / 2,
    )
