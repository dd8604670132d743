"""Small jobs of every kind that a checkpoint can keep. Each takes the keywords of `run`.

Each gives its exact values, its samples, and its stats. The checkpoints in version1/ are of these
very jobs, so a job may be added but never changed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import simulator

NO_SAMPLES = np.zeros((0, 0), np.uint8)


class Found(NamedTuple):
    values: np.ndarray
    samples: np.ndarray
    stats: Any


def _angle(layer, qubit):
    return round(0.3 + (layer * 7 + qubit * 3) % 11 / 5, 2)


def layers(qubits, depth, scale="1"):
    return "".join(
        "".join(f"ry({_angle(n, q)} * {scale}) q[{q}];" for q in range(qubits))
        + "".join(f"cx q[{q}], q[{(q + 1 + n % 3) % qubits}];" for q in range(qubits))
        + f"swap q[{n % qubits}], q[{(n + 2) % qubits}];"
        for n in range(depth)
    )


def hops(qubits, depth, spins):
    """Gates that keep the ones of each of one or two sets of qubits."""
    width, text = qubits // spins, "".join(f"x q[{q}];" for q in range(0, qubits, 2))
    for n in range(depth):
        for a in range(qubits):
            pair = f"q[{a}], q[{a // width * width + (a + 1 + n % 2) % width}];"
            text += f"rxx({_angle(n, a)}) {pair} ryy({_angle(n, a)}) {pair}"
            text += f"cp({_angle(a, n)}) q[{a}], q[{(a + width - 1) % qubits}];"
    return text


def chain(qubits):
    return " + ".join(f"{p}{q} {p}{q + 1}" for q in range(qubits - 1) for p in "XYZ") + " + 0.3*Z0"


def _ran(text, **options):
    with simulator.run(simulator.loads(text), **options) as result:
        return Found(result.state.gather(), result.samples, result.stats)


def _sampled(text, **options):
    found = simulator.sample(simulator.loads(text), **options)
    results = found if isinstance(found, list) else [found]
    return Found(np.zeros(0), np.vstack([own.samples for own in results]), results[0].stats)


def _estimated(text, observables, **options):
    found = simulator.estimate(simulator.loads(text), observables, **options)
    tables = found.values, found.errors, *found.gradients.values()
    return Found(np.concatenate([np.ravel(own) for own in tables]), NO_SAMPLES, found.stats)


_SWEPT = f"input float t; qubit[6] q; {layers(6, 3, 't')}"
_ROWS = [{"t": n / 7} for n in range(12)]
_NOISE = simulator.Noise(0.01, 0.03, 0.02)
_MEASURED = "".join(
    f"{layers(7, 2)} c[{n}] = measure q[{n}]; if (c[{n}]) h q[{n + 1}]; reset q[{n}];"
    for n in range(6)
)
_DAMPED = f"{layers(7, 1)}\n#pragma braket noise amplitude_damping(0.4) q[2]\n" * 8
_NEARLY_CLIFFORD = "h q; t q[0]; t q[3];" + "".join(f"cx q[{q}], q[{q + 1}];" for q in range(69))


def deep(**options):
    return _ran(f"qubit[8] q; {layers(8, 10)}", shots=50, **options)


def deep_in_single_precision(**options):
    return deep(precision="single", **options)


def deep_gradient(**options):
    text = f"input float t; qubit[7] q; {layers(7, 8, 't')}"
    return _estimated(text, ["Z0", "X1 X2"], inputs={"t": 0.7}, gradient=True, **options)


def density_matrix(**options):
    return _estimated(f"qubit[4] q; {layers(4, 8)}", "Z0 + X1 Y3", noise=_NOISE, **options)


def one_measured_path(**options):
    return _ran(f"qubit[7] q; bit[6] c; {_MEASURED}", shots=1, **options)


def one_damped_trajectory(**options):
    return _ran(f"qubit[7] q; {_DAMPED}", shots=1, **options)


def sector_of_two_sets(**options):
    return _ran(f"qubit[12] q; {hops(12, 4, 2)}", shots=50, representation="sector", **options)


def sector_of_one_set(**options):
    return _ran(f"qubit[9] q; {hops(9, 4, 1)}", shots=50, representation="sector", **options)


def values_in_a_frame(**options):
    return _estimated(
        f"qubit[7] q; {layers(7, 8)}", "Z0 + X1 Y3", representation="frame", **options
    )


def sweep_of_gradients(**options):
    return _estimated(_SWEPT, ["Z0", "X1 Y2"], inputs=_ROWS, gradient=True, **options)


def sweep_of_shots(**options):
    return _sampled(_SWEPT, inputs=_ROWS, shots=20, representation="dense", **options)


def light_cones(**options):
    step = "for int i in [0:38] rzz(0.4) q[i], q[i + 1]; rx(0.7) q;"
    words = [f"Z{q}" for q in range(0, 40, 4)]
    return _estimated(f"qubit[40] q; {step * 3}", words, representation="dense", **options)


def noisy_shots(**options):
    text = f"qubit[12] q; {layers(12, 2)}"
    return _sampled(text, shots=60, noise=_NOISE, representation="dense", **options)


def measured_shots(**options):
    return _sampled(
        f"qubit[7] q; bit[6] c; {_MEASURED * 3}", shots=24, representation="dense", **options
    )


def trajectories(**options):
    noisy = {"noise": _NOISE, "trajectories": 40, "representation": "dense"}
    return _estimated(_SWEPT, "Z0", inputs=_ROWS[:2], **noisy, **options)


def shots_in_a_frame(**options):
    return _sampled(f"qubit[70] q; {_NEARLY_CLIFFORD}", shots=600, noise=_NOISE, **options)


def evolution(representation="dense", **options):
    start = simulator.loads(f"qubit[8] q; {hops(8, 1, 1)}")
    with simulator.evolve(
        [chain(8), ["Z1", math.cos]] if representation == "dense" else chain(8),
        [0.1, 0.2],
        initial_state=start,
        observables=["Z0", "Z3 Z4"],
        tolerance=1e-6,
        representation=representation,
        **options,
    ) as out:
        return Found(np.append(out.values, out.state.gather()), NO_SAMPLES, out.stats)


def evolution_in_a_sector(**options):
    return evolution("sector", **options)


def ground_state(**options):
    with simulator.ground_state(chain(7), **options) as out:
        return Found(np.append(out.energy, out.state.gather()), NO_SAMPLES, out.stats)


def ground_state_in_a_sector(**options):
    start = simulator.loads("qubit[8] q; x q[0]; x q[3];")
    return ground_state(initial_state=start, representation="sector", **options)


JOBS = {
    job.__name__: job
    for job in (
        *(deep, deep_in_single_precision, deep_gradient, density_matrix),
        *(one_measured_path, one_damped_trajectory, sector_of_two_sets, sector_of_one_set),
        *(values_in_a_frame, sweep_of_gradients, sweep_of_shots, light_cones),
        *(noisy_shots, measured_shots, trajectories, shots_in_a_frame),
        *(evolution, evolution_in_a_sector, ground_state, ground_state_in_a_sector),
    )
}
# Their values depend on how their shots were shared out.
RANDOM = {"trajectories"}


def assert_same_values(found, expected):
    tolerance = 1e-9 if expected.stats.precision == "double" else 1e-4
    assert found.values.shape == expected.values.shape
    assert np.abs(found.values - expected.values).max(initial=0) < tolerance
    assert found.samples.shape == expected.samples.shape
