"""The place that a long run has reached, at which its states can be saved and restored.

A run is resumed by running it again. Up to the saved place it skips its steps, and is given what it
read before. Whatever else it does to its states meanwhile is overwritten there.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

from simulator.engine.machine.machine import Machine

T = TypeVar("T")


class Marked(Protocol):
    """The storage of a state, whose steps count towards its `bookmark`."""

    machine: Machine
    bookmark: "Bookmark"


class Bookmark:
    """Counts steps: gates, ops of a sector, or terms of a series. This one keeps no place.

    Its methods are collective.
    """

    @property
    def steps_to_skip(self) -> int:
        """How many of the next steps the saved states have taken already."""
        return 0

    @property
    def is_live(self) -> bool:
        """Whether the run will come to a place at which it can be saved, or else to its end."""
        return False

    def note(self, numbers: NDArray[Any]) -> None:
        """Add what the next steps depend on to a checksum, which a resumed run has to repeat."""

    def read(self, reading: Callable[[], T]) -> T:
        """Return the numbers and arrays that a function gives. Steps inside it do not count."""
        return reading()

    def advance(self, steps: int, states: Sequence[Marked]) -> None:
        """Count some steps, after which these states are all that the run needs to go on."""
        states[0].machine.poll()

    def end(self) -> None:
        """Count no more, since the run has come to hold other states, or is over."""

    def finish(self, state: Marked) -> None:
        """Save the state that the run has ended in."""

    @contextmanager
    def on(self, state: Marked) -> Iterator[None]:
        """Count the steps that a state takes meanwhile."""
        state.bookmark = self
        try:
            yield
        finally:
            state.bookmark = NO_BOOKMARK


NO_BOOKMARK = Bookmark()
