"""What `run` and `sample` give back."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simulator.api.state import State
from simulator.api.stats import Stats
from simulator.circuit.source_errors import counted
from simulator.engine.job import MixedStateError
from simulator.engine.readout.outcomes import Outcomes
from simulator.errors import InputError


class Result:
    """The shots of a circuit, the `stats` of the run and, from `run`, the final state.

    `with` or `close()` frees the state at once, and pickling leaves it out. The samples, counts
    and stats outlive it.
    """

    def __init__(
        self, outcomes: Outcomes, stats: Stats, state: State | None, is_mixed: bool
    ) -> None:
        """Wrap what `run` or `sample` has found. Not for direct use."""
        self._outcomes = outcomes
        self._state, self._is_mixed = state, is_mixed
        self.stats = stats

    @cached_property
    def samples(self) -> NDArray[np.uint8]:
        """An array with a row per shot and a column per classical bit, starting with bit 0."""
        return self._outcomes.samples()

    @cached_property
    def counts(self) -> dict[str, int]:
        """The shots of each outcome. A key has bit 0 rightmost, and spaces between registers."""
        return self._outcomes.counts()

    @property
    def state(self) -> State:
        """The state before the final measurements. Raises if the shots took different paths."""
        if self._state is not None:
            return self._state
        if self._is_mixed:
            raise MixedStateError
        raise InputError(
            "this result has no state: `sample` keeps none, and pickling leaves it out. Use "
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
        return type(self)(self._outcomes, self.stats, self._state, self._is_mixed)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self._outcomes, self.stats, None, self._is_mixed)

    def __repr__(self) -> str:
        shots, qubits = counted(self.stats.shots, "shot"), counted(self.stats.qubits, "qubit")
        return f"<simulator.Result of {shots} on {qubits}>"


def counts_by_number(result: Result) -> dict[int, int]:
    return result._outcomes.counts_by_number()
