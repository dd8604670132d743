"""Thermal relaxation of a chip's qubits."""

import math
from typing import NamedTuple

from simulator.caches import cached
from simulator.circuit.noise import channels
from simulator.circuit.noise.model import Placed
from simulator.circuit.source_errors import SourceError


class Relaxation(NamedTuple):
    """For each qubit T1, T2 and the excited population. Times and `dt` are in seconds."""

    t1: tuple[float, ...]
    t2: tuple[float, ...]
    excited: tuple[float, ...]
    dt: float | None

    def during(self, qubit: int, seconds: float, steps: float) -> list[Placed]:
        if steps and self.dt is None:
            raise SourceError("this delay is in dt, but the noise model has no length for dt")
        if not 0 <= (time := seconds + steps * (self.dt or 0)) < math.inf:
            raise SourceError("relaxation needs this delay's length, which must be 0 or more")
        if qubit >= len(self.t1):
            raise SourceError(f"the noise model has no relaxation times for qubit {qubit}")
        t1, t2 = self.t1[qubit], self.t2[qubit]
        if not time or t1 == t2 == math.inf:
            return []
        return [_relaxed(-math.expm1(-time / t1), math.exp(-time / t2), self.excited[qubit])]


@cached(size=lambda placed, *_: placed[0].nbytes)
def _relaxed(decay: float, coherence: float, excited: float) -> Placed:
    return Placed(channels.relaxation(decay, coherence, excited), (0,))
