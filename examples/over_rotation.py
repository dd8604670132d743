"""The logical error rate of a surface code under over-rotation, beside that of its Pauli twirl.

python examples/over_rotation.py [PICTURE [SHOTS]]
"""

import itertools
import os
import re
import sys

import sinter
import stim
from matplotlib.figure import Figure

from simulator.sinter import Sampler, twirled

DISTANCES = 3, 5
HALF_TURNS = 0.015, 0.02, 0.03, 0.04, 0.05


def surface_code(distance, half_turns):
    """Make a memory whose qubits turn about Z after each gate, and which misreads 0.1%."""
    circuit = stim.Circuit.generated(
        "surface_code:rotated_memory_x",
        distance=distance,
        rounds=distance,
        after_clifford_depolarization=0.5,
        before_measure_flip_probability=0.001,
    )
    return stim.Circuit(re.sub(r"DEPOLARIZE.\(0.5\)", f"I[R_Z({half_turns})]", str(circuit)))


def tasks(shots):
    for distance, half_turns in itertools.product(DISTANCES, HALF_TURNS):
        code = surface_code(distance, half_turns)
        # The twirled code fails more rarely, and Stim samples it far faster.
        for circuit, decoder, most in (
            (code, "coherent", shots),
            (twirled(code), "pymatching", 100 * shots),
        ):
            yield sinter.Task(
                circuit=circuit,
                decoder=decoder,
                json_metadata={"distance": distance, "half_turns": half_turns},
                collection_options=sinter.CollectionOptions(max_shots=most, max_errors=500),
            )


def curve_of(stats):
    distance = stats.json_metadata["distance"]
    noise = "coherent" if stats.decoder == "coherent" else "Pauli-twirled"
    label = f"distance {distance}, {noise}"
    return {"label": label, "color": distance, "marker": stats.decoder, "linestyle": stats.decoder}


def main(picture="over-rotation.png", shots=30_000):
    found = sinter.collect(
        num_workers=os.cpu_count(),
        tasks=tasks(int(shots)),
        custom_decoders={"coherent": Sampler("pymatching")},
    )
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    sinter.plot_error_rate(
        ax=axes,
        stats=found,
        x_func=lambda stats: stats.json_metadata["half_turns"],
        group_func=curve_of,
    )
    axes.set(xlabel="over-rotation (half-turns)", ylabel="logical errors per shot", yscale="log")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(picture)
    for stats in sorted(found, key=lambda one: (*one.json_metadata.values(), one.decoder)):
        print(*stats.json_metadata.values(), stats.decoder, f"{stats.errors / stats.shots:.5f}")


# Sinter's workers import this file.
if __name__ == "__main__":
    main(*sys.argv[1:])
