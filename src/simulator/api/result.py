"""What a run gives back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simulator.api.state import State
from simulator.engine.readout.outcomes import Outcomes
from simulator.errors import InputError


@dataclass(frozen=True)
class Stats(Mapping[str, Any]):
    """Where a run took place and what it cost, by attribute or by key. The same on every rank."""

    qubits: int
    gates: int
    shots: int
    seed: int
    backend: str
    precision: str
    transport: str
    ranks: int
    active_ranks: int
    shard_bytes: int
    paths: int
    passes: int
    exchanges: int
    bytes_sent: int
    seconds: float
    sampling_seconds: float

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


def no_single_state() -> InputError:
    return InputError(
        "the shots took different paths through the circuit's mid-circuit measurements, so there "
        "is no one final state. Take 1 shot, or 0, to follow a single path."
    )


class Result:
    """`with` or `close()` frees the state at once; the samples, counts and stats outlive it."""

    def __init__(self, outcomes: Outcomes, stats: Stats, state: State | None) -> None:
        self._outcomes = outcomes
        self._state = state
        self.stats = stats

    @cached_property
    def samples(self) -> NDArray[np.uint8]:
        """A row per shot and a column per classical bit, the first register's bit 0 first."""
        return self._outcomes.samples()

    @cached_property
    def counts(self) -> dict[str, int]:
        """Keys have bit 0 rightmost, the last register leftmost, and spaces between registers."""
        return self._outcomes.counts()

    @property
    def state(self) -> State:
        """The state before the final measurements. Raises if the shots took different paths."""
        if self._state is None:
            raise no_single_state()
        return self._state

    def close(self) -> None:
        """Free the state's memory. Does not communicate."""
        if self._state is not None:
            self._state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<simulator.Result of {self.stats.shots} shots on {self.stats.qubits} qubits>"
