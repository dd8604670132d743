"""A progress bar that appears once a run has proved to be long."""

import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0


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


def _start_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, force_terminal=True)
    bar = Progress(console=console, transient=True, refresh_per_second=4, redirect_stdout=False)
    bar.add_task("simulating", total=1)
    bar.start()
    return bar
