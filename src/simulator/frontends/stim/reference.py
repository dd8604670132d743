"""The values that detectors and observables have without noise, from which their flips count."""

from collections.abc import Sequence

import numpy as np
import stim
from numpy.typing import NDArray

from simulator.circuit.parities import Parities
from simulator.frontends.stim.nearest_clifford import is_clifford, rounded
from simulator.frontends.stim.operations import Statement

# A parity of a Clifford circuit is certain or a fair coin, so this many shots tell which.
_SHOTS = 256


def certain_parities(circuit: stim.Circuit) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Tell which detectors, and which observables, always have one value without noise."""
    sampler = circuit.without_noise().compile_detector_sampler(seed=0)
    detectors, observables = sampler.sample(_SHOTS, separate_observables=True)
    return ~detectors.any(axis=0), ~observables.any(axis=0)


def relative_parities(
    statements: Sequence[Statement], detectors: list[list[int]], observables: list[list[int]]
) -> tuple[Parities, Parities]:
    """Make the parities of these records that are 0 in Stim's reference shot.

    With extended gates that is the shot of the nearest Clifford circuit. A parity that is random
    there has no value to count from, and stays as it is.
    """
    circuit = rounded(statements)
    shot = circuit.reference_sample().tolist()
    values = [[sum(shot[r] for r in own) % 2 for own in kind] for kind in (detectors, observables)]
    if any(map(any, values)) and not is_clifford(statements):
        values = [
            (certain & np.array(own, bool)).tolist()
            for own, certain in zip(values, certain_parities(circuit), strict=True)
        ]
    first, second = (
        Parities(tuple(map(tuple, records)), tuple(map(int, constants)))
        for records, constants in zip((detectors, observables), values, strict=True)
    )
    return first, second
