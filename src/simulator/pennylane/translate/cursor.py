"""Following a tape with mid-circuit measurements, one request at a time."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Collapse, Event, Finish, Forgotten, Read, Step
from simulator.circuit.predicated import (
    MOST_TABULATED_BITS,
    TRUE,
    NoFrame,
    Parity,
    Recorded,
    Recorder,
)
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


def record(
    tape: BoundTape, reported: frozenset[int], parameters: Angles, recorder: Recorder, _: bool
) -> Recorded:
    """Give a recorder the steps of a tape for all outcomes at once. See `Record`."""
    for step in tape.compiled.steps:
        if isinstance(step, Collapse):
            recorder.add(replace(step, is_needed=step.serial in reported))
            continue
        holds = TRUE if step.condition is None else _condition(tape, step.condition, recorder)
        try:
            for own in step.program.steps(step.angles(parameters)) if holds else ():
                recorder.add(own, holds)
        except NoFrame as reason:
            origin_of = step.program.origin_of
            raise reason.at(origin_of and holds != TRUE and origin_of(0)) from None
    return Recorded(Finish((0,) * tape.compiled.outcomes, {}, {place: place for place in reported}))


def _condition(tape: BoundTape, number: int, recorder: Recorder) -> Parity:
    value = tape.conditions[number]
    if len(places := sorted(tape.places_read([value]))) > MOST_TABULATED_BITS:
        raise NoFrame(
            f"a condition reads {len(places)} outcomes, and {MOST_TABULATED_BITS} is the most"
        )
    settings = (dict(zip(places, own, strict=True)) for own in product((0, 1), repeat=len(places)))
    table = tuple(bool(tape.evaluate(value, outcomes)) for outcomes in settings)
    return recorder.function([*map(recorder.outcome, places)], table)
