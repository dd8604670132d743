"""When a job is to stop: on a signal, or in time to save its work before a limit."""

import math
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

_SIGNALS = signal.SIGUSR1, signal.SIGTERM
# The share of the limit, but at most so many seconds, that is left for ending the process.
_MARGIN_SHARE, _MOST_MARGIN_SECONDS = 0.05, 10.0
# Times that were measured once are taken to be so much longer the next time.
_CAUTION = 1.5
# However long a save may take, a job works for this share of its limit.
_LEAST_WORKING_SHARE = 0.5


class StopRequests:
    """What one process knows of its time limit and of signals.

    Attributes:
        signal: The name of one that has come.
    """

    def __init__(self, limit: float = math.inf, elapsed: float = 0.0) -> None:
        """Of so many seconds, some have `elapsed` already."""
        self.signal: str | None = None
        self._limit, self._last = limit, time.monotonic()
        self._started, self._longest_gap = self._last - elapsed, 0.0
        self._handlers: dict[int, Callable[[int, FrameType | None], Any] | int | None] = {}

    def listen(self) -> None:
        """Take over the signals, which only the main thread can."""
        if threading.current_thread() is threading.main_thread() and not self._handlers:
            self._handlers = {own: signal.signal(own, self._hear) for own in _SIGNALS}

    def stop_listening(self) -> None:
        while self._handlers:
            number, handler = self._handlers.popitem()
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def is_out_of_time(self, saving_seconds: float) -> bool:
        """Tell whether the next chance to stop would come too late. Call it at each chance."""
        earlier, self._last = self._last, time.monotonic()
        self._longest_gap = max(self._longest_gap, self._last - earlier)
        needed = _CAUTION * (self._longest_gap + saving_seconds)
        needed += min(_MARGIN_SHARE * self._limit, _MOST_MARGIN_SECONDS)
        return self._last - self._started >= max(
            self._limit - needed, _LEAST_WORKING_SHARE * self._limit
        )

    def restart_gap(self) -> None:
        """Leave what has just been done out of the time between two chances."""
        self._last = time.monotonic()

    def _hear(self, number: int, frame: FrameType | None) -> None:
        self.signal = signal.Signals(number).name
