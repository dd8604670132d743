"""The progress of a run that has proved to be long: a bar for a terminal, or lines for a log."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0
# The gaps between lines double, from the first of these to the second. Lines that were asked for
# begin sooner.
_FIRST_GAP_SECONDS, _LONGEST_GAP_SECONDS = 60.0, 600.0


class ProgressBar:
    """Call it with the share of the work that is done."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._bar: Progress | None = None

    def __call__(self, share: float) -> None:
        if time.monotonic() - self._started >= _QUIET_SECONDS:
            self._bar = self._bar or _start_bar()
            self._bar.update(self._bar.task_ids[0], completed=share)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()


class ProgressLines:
    """Call it with the share of the work that is done."""

    def __init__(self, is_wanted: bool) -> None:
        self._started = time.monotonic()
        self._gap = _QUIET_SECONDS if is_wanted else _FIRST_GAP_SECONDS
        self._due = self._started + self._gap
        # The speed is that since the first report, which includes the work of earlier runs.
        self._first: tuple[float, float] | None = None

    def __call__(self, share: float) -> None:
        now = time.monotonic()
        since, first = self._first = self._first or (now, share)
        if now >= self._due and share > first:
            left = (now - since) * max(0, 1 - share) / (share - first)
            done = f"{int(100 * share + 1e-9)}% after {_rounded(now - self._started)}"
            print(f"simulating: {done}, about {_rounded(left)} left", file=sys.stderr, flush=True)
            self._due, self._gap = now + self._gap, min(2 * self._gap, _LONGEST_GAP_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def _rounded(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _start_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, force_terminal=True)
    bar = Progress(console=console, transient=True, refresh_per_second=4, redirect_stdout=False)
    bar.add_task("simulating", total=1)
    bar.start()
    return bar
