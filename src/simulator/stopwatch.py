"""Dividing the time of a call between its phases."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum


class Phase(Enum):
    """A part of a call, which is a context manager. An inner phase pauses the outer one."""

    CONVERSION = "conversion"
    SETUP = "setup"
    PLANNING = "planning"
    ALLOCATION = "allocation"
    PASS = "pass"
    EXCHANGE = "exchange"
    READOUT = "readout"
    CHECKPOINT = "checkpoint"
    # For other ranks, once this one has finished its share.
    WAITING = "waiting"

    # An enum's own is written in Python, and even a tiny call changes its phase 20 times.
    __hash__ = object.__hash__

    def __enter__(self) -> None:
        if stopwatch := _thread.stopwatch:
            stopwatch.enter(self)

    def __exit__(self, *exception: object) -> None:
        if stopwatch := _thread.stopwatch:
            stopwatch.leave()


class Stopwatch:
    """The seconds that one thread has spent in each phase."""

    def __init__(self) -> None:
        self._seconds = defaultdict[Phase, float](float)
        self._phases, self._since = [Phase.CONVERSION], time.perf_counter()

    def enter(self, phase: Phase) -> None:
        self._lap()
        self._phases.append(phase)

    def leave(self) -> None:
        self._lap()
        self._phases.pop()

    def read(self) -> dict[Phase, float]:
        self._lap()
        return dict(self._seconds)

    def _lap(self) -> None:
        earlier, self._since = self._since, time.perf_counter()
        self._seconds[self._phases[-1]] += self._since - earlier


class _Thread(threading.local):
    stopwatch: Stopwatch | None = None


_thread = _Thread()


@contextmanager
def timing() -> Iterator[None]:
    """Time this thread's phases, beginning with the conversion."""
    outer, _thread.stopwatch = _thread.stopwatch, Stopwatch()
    try:
        yield
    finally:
        _thread.stopwatch = outer


def seconds_so_far() -> dict[Phase, float]:
    """Return the time of each phase since `timing` began, or of none if it has not."""
    return _thread.stopwatch.read() if _thread.stopwatch else {}
