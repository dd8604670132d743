"""The bookmark of a run that has a checkpoint.

A checksum of the skipped steps shows that a resumed run has come to the place that was saved.
"""

import time
import zlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from simulator.engine.checkpoints.checkpoint import Checkpoint, Stopped, node_bytes
from simulator.engine.checkpoints.forms import FlatView
from simulator.engine.checkpoints.states import Place, Saved
from simulator.engine.checkpoints.supervisor import Supervisor
from simulator.engine.pieces import Portion
from simulator.engine.state.bookmark import Bookmark, Marked
from simulator.stopwatch import Phase

T = TypeVar("T")


class StaleState(Exception):
    """A run does not come to the place at which its state was saved, as after an upgrade."""


class SavingBookmark(Bookmark):
    """Takes a run to the place that is `saved`, if any, and from there on saves it when due."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        supervisor: Supervisor,
        job: str,
        portion: Portion | None,
        saved: Saved | None,
    ) -> None:
        self._checkpoint, self._supervisor, self._owner = checkpoint, supervisor, (job, portion)
        self._saved, self._since = saved, time.monotonic()
        self._steps = self._checksum = 0
        self._readings: list[Any] = []
        self._is_reading = self._has_ended = False

    @property
    def steps_to_skip(self) -> int:
        return self._saved.place.steps - self._steps if self._saved else 0

    @property
    def is_live(self) -> bool:
        return not self._has_ended

    def note(self, numbers: NDArray[Any]) -> None:
        if self._counts:
            self._checksum = zlib.crc32(np.ascontiguousarray(numbers).tobytes(), self._checksum)

    def read(self, reading: Callable[[], T]) -> T:
        if not self._counts:
            return reading()
        if self._saved:
            if len(self._readings) == len(self._saved.place.readings):
                raise StaleState
            self._readings.append(self._saved.place.readings[len(self._readings)])
            return cast(T, self._readings[-1])
        self._is_reading = True
        try:
            self._readings.append(found := reading())
        finally:
            self._is_reading = False
        return found

    def advance(self, steps: int, states: Sequence[Marked]) -> None:
        if not self._counts:
            return super().advance(steps, states)
        self._steps += steps
        if self._saved:
            return self._restore(self._saved, states) if self.steps_to_skip <= 0 else None
        checkpoint, size = self._checkpoint, node_bytes(states)
        is_due = time.monotonic() - self._since >= checkpoint.interval
        verdict = self._supervisor.meet(checkpoint.saving_seconds(size), True, is_due)
        if verdict.saves:
            self._save(states, verdict.stops)
        if verdict.stops:
            raise Stopped

    def end(self) -> None:
        if self._saved:
            raise StaleState
        self._has_ended |= not self._is_reading

    def finish(self, state: Marked) -> None:
        self._steps += 1
        if self._saved:
            self._restore(self._saved, [state])
        else:
            self._save([state], is_needed=False)
        self.end()

    @property
    def _counts(self) -> bool:
        return not (self._is_reading or self._has_ended)

    def _save(self, states: Sequence[Marked], is_needed: bool) -> None:
        place = Place(self._steps, self._checksum, [*self._readings])
        self._checkpoint.save(*self._owner, place, states, is_needed)
        self._since = time.monotonic()

    def _restore(self, saved: Saved, states: Sequence[Marked]) -> None:
        steps, checksum, readings = saved.place
        is_there = (steps, checksum, len(readings)) == (
            self._steps,
            self._checksum,
            len(self._readings),
        )
        views = [*map(FlatView.of, states)]
        if not (
            is_there
            and len(views) == len(saved.forms)
            and all(map(FlatView.suits, views, saved.forms))
        ):
            raise StaleState
        with Phase.CHECKPOINT:
            self._checkpoint.states.restore(saved, states)
        self._checkpoint.requests.restart_gap()
        self._saved, self._since = None, time.monotonic()
