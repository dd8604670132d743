"""Following a tape with mid-circuit measurements, one request at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Apply, Collapse, Event, Finish, Read
from simulator.pennylane.translate.tapes import BoundTape


@dataclass
class TapeCursor:
    """A place in a tape. The bits that it finishes with are the outcomes, in order.

    Attributes:
        reported: The places of the outcomes that the tape's measurements read.
        holds: The value of the condition on the next step, once its outcomes are known.
    """

    tape: BoundTape
    parameters: Angles
    reported: frozenset[int]
    # Postselection can make the least likely path the only one.
    least_probability: float = 0.0
    place: int = 0
    holds: bool | None = None

    def advance(self) -> Event:
        tape, steps = self.tape, self.tape.compiled.steps
        while self.place < len(steps):
            step, holds = steps[self.place], self.holds
            if not isinstance(step, Collapse) and step.condition is not None and holds is None:
                return Read(tuple(sorted(tape.places_read([tape.conditions[step.condition]]))))
            self.place, self.holds = self.place + 1, None
            if isinstance(step, Collapse):
                return replace(step, is_needed=step.serial in self.reported)
            if holds is not False:
                return Apply(step.gates, step.angles(self.parameters))
        return Finish((0,) * tape.compiled.outcomes, {}, {place: place for place in self.reported})

    def answer(self, outcomes: Mapping[int, int]) -> None:
        step = self.tape.compiled.steps[self.place]
        assert not isinstance(step, Collapse) and step.condition is not None
        self.holds = bool(self.tape.evaluate(self.tape.conditions[step.condition], outcomes))

    def agrees_with(self, other: Self) -> bool:
        return self.place == other.place

    def copy(self) -> Self:
        return replace(self)
