"""What `run` and `sample` give back."""

from collections import Counter
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simulator.api.checks import unpacked
from simulator.api.state import State
from simulator.api.stats import Stats
from simulator.circuit.circuit import Checks
from simulator.circuit.parities import Parities, Words
from simulator.circuit.source_errors import counted
from simulator.engine.job import MixedStateError
from simulator.engine.readout.outcomes import Outcomes
from simulator.errors import InputError

_NO_CHECKS = Checks(Parities(), Parities())


class Result:
    """The shots of a circuit, the `stats` of the run and, from `run`, the final state.

    `with` or `close()` frees the state at once, and pickling leaves it out. The samples, counts
    and stats outlive it.

    Attributes:
        kept_shots: How many of `stats.shots` it holds, which is all without postselection.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        stats: Stats,
        state: State | None,
        is_mixed: bool,
        why_no_state: str | None = None,
        checks: Checks | None = None,
        kept_shots: int | None = None,
    ) -> None:
        """Wrap what `run` or `sample` has found. Not for direct use."""
        self._outcomes, self._checks = outcomes, checks or _NO_CHECKS
        self._state, self._is_mixed, self._why_no_state = state, is_mixed, why_no_state
        self.stats = stats
        self.kept_shots = stats.shots if kept_shots is None else kept_shots

    @cached_property
    def samples(self) -> NDArray[np.uint8]:
        """An array with a row per shot and a column per classical bit, starting with bit 0."""
        return self._outcomes.samples()[:, : -self._checks.hidden or None]

    @cached_property
    def counts(self) -> dict[str, int]:
        """The shots of each outcome. A key has bit 0 rightmost, and spaces between registers."""
        counts = self._outcomes.counts()
        if not self._checks.hidden:
            return counts
        shown = Counter[str]()
        for key, count in counts.items():
            shown[key.partition(" ")[2]] += count
        return dict(sorted(shown.items()))

    @cached_property
    def detectors(self) -> NDArray[np.bool_]:
        """Whether each detector of a Stim circuit fired, with the rows of `samples`."""
        return self._unpacked(self._checks.detectors)

    @cached_property
    def observable_flips(self) -> NDArray[np.bool_]:
        """Whether each observable of a Stim circuit flipped, with the rows of `samples`."""
        return self._unpacked(self._checks.observables)

    def _unpacked(self, parities: Parities) -> NDArray[np.bool_]:
        return unpacked(parities, self._outcomes.words())

    @property
    def state(self) -> State:
        """The state before the final measurements. Raises if the shots took different paths."""
        if self._state is not None:
            return self._state
        if self._is_mixed:
            raise MixedStateError
        raise InputError(
            self._why_no_state
            or "this result has no state: `sample` keeps none, and pickling leaves it out. Use "
            "`run`, and the state's save() to keep it."
        )

    def close(self) -> None:
        """Free the state's memory. Does not communicate."""
        if self._state is not None:
            self._state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self) -> Self:
        return type(self)(*self._arguments(self._state))

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), self._arguments(None)

    def _arguments(self, state: State | None) -> tuple[Any, ...]:
        about_state = state, self._is_mixed, self._why_no_state
        return self._outcomes, self.stats, *about_state, self._checks, self.kept_shots

    def __repr__(self) -> str:
        shots, qubits = counted(self.stats.shots, "shot"), counted(self.stats.qubits, "qubit")
        kept = f", {self.kept_shots:,} kept" if self.kept_shots < self.stats.shots else ""
        return f"<simulator.Result of {shots} on {qubits}{kept}>"


def packed_checks(result: Result) -> tuple[Words, Words]:
    """Return the detectors and the observables' flips, packed as the classical bits are."""
    words, checks = result._outcomes.words(), result._checks
    return checks.detectors.of(words), checks.observables.of(words)


def counts_by_number(result: Result) -> dict[int, int]:
    return result._outcomes.counts_by_number()
