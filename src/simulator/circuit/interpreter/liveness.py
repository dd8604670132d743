"""Forgetting the classical values that a program never reads again, so that its paths can merge.

Addresses are computed, so the code does not show which slots those are. They are guessed from the
reads on a few rehearsed paths. A wrong guess cannot change a result: reading a forgotten slot
raises `ForgottenValueRead`, after which a new start keeps that slot for longer.
"""

import contextlib
import random
from dataclasses import replace
from typing import Any, Self

from simulator.circuit.events import Finish, Forgotten, ForgottenValueRead, Read
from simulator.circuit.interpreter.bytecode import Next
from simulator.circuit.interpreter.classical import Measured
from simulator.circuit.interpreter.cursor import ProgramCursor
from simulator.errors import InputError

_REHEARSALS, _MOST_REHEARSED_READS = 4, 1000
_FORGOTTEN = object()

# Rises along every path, but for the turns of a `while` loop.
_Time = tuple[int, ...]


class _WatchedSlots(list[Any]):
    """Slots that note when they are read, in `last_reads`, which all copies share."""

    now: _Time
    last_reads: dict[int, _Time]

    def __getitem__(self, slot: Any) -> Any:
        value = super().__getitem__(slot)
        if type(slot) is int:
            self.last_reads[slot] = max(self.now, self.last_reads.get(slot, ()))
            if value is _FORGOTTEN:
                raise ForgottenValueRead
        return value

    def copy(self) -> Self:
        twin = type(self)(self)
        twin.now, twin.last_reads = self.now, self.last_reads
        return twin


class ForgetfulCursor(ProgramCursor):
    """A `Forgetful` cursor in bytecode. It finishes with no classical bits."""

    def __init__(self, start: ProgramCursor) -> None:
        vars(self).update(vars(start.copy()))
        memory, code = self.interpreter.memory, self.interpreter.bytecode.code
        memory.slots = slots = _WatchedSlots(memory.slots)
        slots.now, slots.last_reads = (), {}
        self._loops = [(n, step) for n, step in enumerate(code) if isinstance(step, Next)]
        for number in range(_REHEARSALS):
            self.copy()._rehearse(random.Random(number // 2), number % 2)

    def forget(self) -> Forgotten:
        interpreter, (time, loop_slots) = self.interpreter, self._mark_time()
        slots, serials = self._slots, dict[int, int]()
        asked = {bit.serial for bit in interpreter.asked}
        for slot, value in enumerate(slots):
            is_asked = type(value) is Measured and value.serial in asked
            if slots.last_reads.get(slot, ()) < time and slot not in loop_slots and not is_asked:
                slots[slot] = _FORGOTTEN

        def renumbered(value: Any) -> Any:
            if type(value) is Measured:
                return replace(value, serial=serials.setdefault(value.serial, len(serials)))
            return tuple(map(renumbered, value)) if type(value) is tuple else value

        interpreter.renumber(renumbered)
        interpreter.serial = len(serials)
        return Forgotten(time, serials)

    @property
    def _slots(self) -> _WatchedSlots:
        slots = self.interpreter.memory.slots
        assert isinstance(slots, _WatchedSlots)
        return slots

    def _mark_time(self) -> tuple[_Time, set[int]]:
        """Tell the time, by positions and by the turns of `for` loops. Also list their slots."""
        time, own, slots = list[int](), set[int](), self._slots
        for position in self.interpreter.positions:
            for start, loop in self._loops:
                if start <= position < loop.target:
                    turn = list.__getitem__(slots, loop.counter)
                    time += start, turn if type(turn) is int else 0
                    own.update((loop.counter, loop.values))
            time.append(position)
        slots.now = max(slots.now, tuple(time))
        return tuple(time), own

    def _rehearse(self, coin: random.Random, flip: int) -> None:
        """Follow random outcomes, which may lead to faults that no real path has."""
        with contextlib.suppress(InputError):
            for _ in range(_MOST_REHEARSED_READS):
                while not isinstance(event := self.advance(), Read | Finish):
                    pass
                if isinstance(event, Finish):
                    return
                self._mark_time()
                self.answer({serial: coin.getrandbits(1) ^ flip for serial in event.serials}, 0)

    def _finish(self) -> Finish:
        return Finish((), {})
