"""Evolution in time, with observables read on the way."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from simulator.circuit.arrays import Reals
from simulator.circuit.limits import MAX_EVOLUTION_PHASE
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.magnus import magnus_exponents
from simulator.circuit.operators.observables import Operator
from simulator.engine.plans.executor import Progress
from simulator.engine.readout.operators import Expectations
from simulator.engine.representations.pure import PureState
from simulator.errors import InputError
from simulator.stopwatch import Phase

# By precision, the error of the state that is allowed unless another is asked for.
DEFAULT_TOLERANCES = {"double": 1e-10, "single": 1e-6}
# The share of the tolerance for cutting off the series, whose error falls very fast.
_SERIES_SHARE = 0.01


class Schedule(NamedTuple):
    """The exponentials that take a state from each time to the next, as factors of `parts`."""

    parts: Combination
    intervals: list[Reals]
    tolerance: float

    @staticmethod
    def of(
        parts: Sequence[Operator],
        coefficients: Sequence[Callable[[float], Any] | None],
        times: Reals,
        tolerance: float,
    ) -> "Schedule":
        """Plan the way from the time 0 through `times`. A coefficient of None is the constant 1."""
        course, combination = np.append(0, times), Combination(parts)
        if any(coefficient is not None for coefficient in coefficients):
            allowed = (1 - _SERIES_SHARE) * tolerance
            intervals = magnus_exponents(parts, coefficients, course.tolist(), allowed)
        else:
            intervals = [np.full((int(step != 0), len(parts)), step) for step in np.diff(course)]
        phase = max((combination.spectrum(row)[1] for own in intervals for row in own), default=0)
        if not phase <= MAX_EVOLUTION_PHASE:
            raise InputError(
                f"between two of these times the Hamiltonian would be applied at least {phase:.6g} "
                f"times, and the limit is {MAX_EVOLUTION_PHASE:,}. Check the units, or list more "
                "times."
            )
        return Schedule(combination, intervals, tolerance)

    @property
    def negligible(self) -> float:
        """The norm up to which terms of each part would add less than the series' error."""
        duration = sum(float(np.abs(own).sum()) for own in self.intervals)
        return _SERIES_SHARE * self.tolerance / duration if duration else 0

    def follow(self, state: PureState, observables: Expectations, progress: Progress) -> Reals:
        """Evolve a state, and return the values as (times, observables). Collective."""
        allowed = _SERIES_SHARE * self.tolerance

        def reading() -> Reals:
            state.storage.machine.backend.synchronize()
            with Phase.READOUT:
                return observables.read(state)

        with closing(state.exponentials(self.parts, self.intervals, allowed, progress)) as pauses:
            values = [state.storage.bookmark.read(reading)[0] for _ in pauses]
        return np.reshape(values, (len(self.intervals), observables.count))
