"""Following a tape with mid-circuit measurements, one request at a time."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Collapse, Event, Finish, Forgotten, Read, Step
from simulator.pennylane.translate.tapes import BoundTape


@dataclass
class TapeCursor:
    """A `Forgetful` place in a tape. The bits that it finishes with are the outcomes, in order.

    Attributes:
        reported: The places of the outcomes that the tape's measurements read.
        holds: The value of the condition on the next step, once its outcomes are known.
        ready: What is left of the segment in hand.
    """

    tape: BoundTape
    parameters: Angles
    reported: frozenset[int]
    # Postselection can make the least likely path the only one.
    least_probability: float = 0.0
    place: int = 0
    holds: bool | None = None
    ready: tuple[Step, ...] = ()

    @property
    def key(self) -> Hashable:
        return self.place

    def advance(self) -> Event:
        tape, steps = self.tape, self.tape.compiled.steps
        while not self.ready and self.place < len(steps):
            step, holds = steps[self.place], self.holds
            if not isinstance(step, Collapse) and step.condition is not None and holds is None:
                return Read(tuple(sorted(tape.places_read([tape.conditions[step.condition]]))))
            self.place, self.holds = self.place + 1, None
            if isinstance(step, Collapse):
                return replace(step, is_needed=step.serial in self.reported)
            if holds is not False:
                self.ready = tuple(step.program.steps(step.angles(self.parameters)))
        if self.ready:
            event, self.ready = self.ready[0], self.ready[1:]
            return event
        return Finish((0,) * tape.compiled.outcomes, {}, {place: place for place in self.reported})

    def answer(self, outcomes: Mapping[int, int], row: int) -> None:
        step = self.tape.compiled.steps[self.place]
        assert not isinstance(step, Collapse) and step.condition is not None
        self.holds = bool(self.tape.evaluate(self.tape.conditions[step.condition], outcomes))

    def forget(self) -> Forgotten:
        ahead = self.tape.compiled.steps[self.place :]
        numbers = {step.condition for step in ahead if not isinstance(step, Collapse)}
        read = self.tape.places_read(self.tape.conditions[n] for n in numbers if n is not None)
        return Forgotten((self.place,), {place: place for place in read | self.reported})

    def copy(self) -> Self:
        return replace(self)
