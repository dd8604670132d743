"""A cursor that leaves out the measurements and resets on which no result depends.

Collapses are postponed, with all that follows them, until the program reads an outcome or ends. At
the end a backward sweep finds those that can reach a measured or observed qubit. The others, and
the gates that come after them, commute with all that is kept, and so become the `Finish`'s tail.
"""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

from simulator.circuit.events import Apply, Collapse, Cursor, Event, Finish, Step
from simulator.circuit.gate import Gate


class PostponingCursor:
    """Follows another cursor, for a job that reads the `observed` qubits and the classical bits."""

    def __init__(self, inner: Cursor, observed: frozenset[int]) -> None:
        self.least_probability = inner.least_probability
        self._inner, self._observed = inner, observed
        self._backlog: list[Step] = []
        # The steps that are due, from `_place` on. Copies share them.
        self._due: Sequence[Step] = ()
        self._place = 0
        # Once the end has been seen: the steps left out, and the bits that a reset has decided.
        self._ending: tuple[tuple[Step, ...], set[int]] | None = None

    def advance(self) -> Event:
        while self._place == len(self._due):
            event = self._inner.advance()
            if isinstance(event, Finish):
                if self._ending is not None:
                    return _with_tail(event, *self._ending)
                if not self._backlog:
                    return event
                self._end(event)
            elif isinstance(event, Collapse):
                self._postpone(event)
            elif self._backlog:
                self._backlog.append(event)
            else:
                return event
        self._place += 1
        return self._due[self._place - 1]

    def resolve(self, outcome: int) -> None:
        collapse = self._due[self._place - 1]
        if isinstance(collapse, Collapse) and collapse.serial is not None:
            self._inner.record(collapse.serial, outcome)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._inner, twin._backlog = self._inner.copy(), self._backlog.copy()
        return twin

    def _postpone(self, collapse: Collapse) -> None:
        """Add a collapse to the backlog. If it is awaited, all but loose ends become due."""
        self._inner.postpone()
        if not collapse.is_awaited:
            return self._backlog.append(collapse)
        if not any(_is_numbered(step, collapse.serial) for step in self._backlog):
            self._backlog.append(collapse)
        due: list[Step] = []
        loose: list[Step] = []
        busy: set[int] = set()
        for step in reversed(self._backlog):
            is_loose = isinstance(step, Collapse) and step.qubit not in busy
            if is_loose and not _is_numbered(step, collapse.serial):
                loose.append(step)
            else:
                due.append(step)
                busy |= step.touched
        self._due, self._place, self._backlog = due[::-1], 0, loose[::-1]

    def _end(self, finish: Finish) -> None:
        needless, zero_bits = _sweep(self._backlog, finish, self._observed)
        self._due, tail = _split(self._backlog, needless)
        self._place, self._backlog, self._ending = 0, [], (tuple(tail), zero_bits)


def _is_numbered(step: Step, serial: int | None) -> bool:
    return isinstance(step, Collapse) and step.serial == serial


def _with_tail(finish: Finish, tail: tuple[Step, ...], zero_bits: set[int]) -> Finish:
    measured = {bit: qubit for bit, qubit in finish.measured.items() if bit not in zero_bits}
    return replace(finish, measured=measured, tail=tail)


def _sweep(
    steps: Sequence[Step], finish: Finish, observed: frozenset[int]
) -> tuple[set[int], set[int]]:
    """Find the places of the needless collapses, and the bits that measure a qubit just reset."""
    postponed = {step.serial for step in steps if isinstance(step, Collapse)} - {None}
    bits_of: dict[int | None, list[int]] = {}
    # For each qubit, the bits that read it if it stays as it is at this point of the sweep.
    readers: dict[int, list[int]] = {}
    for bit, qubit in finish.measured.items():
        if (serial := finish.serials.get(bit)) in postponed:
            bits_of.setdefault(serial, []).append(bit)
        else:
            readers.setdefault(qubit, []).append(bit)
    live, needless, zero_bits = set(observed), set[int](), set[int]()
    for place, step in reversed(list(enumerate(steps))):
        if not isinstance(step, Collapse):
            _reach_back(step, live, readers.keys())
        elif step.qubit not in live:
            needless.add(place)
            if step.reset:
                zero_bits.update(readers.pop(step.qubit, ()))
            if step.serial in bits_of:
                readers.setdefault(step.qubit, []).extend(bits_of[step.serial])
    return needless, zero_bits


def _reach_back(step: Step, live: set[int], read: Iterable[int]) -> None:
    """Add to `live` the qubits of the gates that can affect a live or a read qubit."""
    if step.touched <= live:
        return
    if not isinstance(step, Apply) or not step.gates.is_unitary:
        live |= step.touched
        return
    relevant = live.union(read)
    for gate in reversed(step.gates.gates):
        if not relevant.isdisjoint(qubits := _qubits(gate)):
            relevant.update(qubits)
            live.update(qubits)


def _split(steps: Sequence[Step], needless: set[int]) -> tuple[list[Step], list[Step]]:
    """Part the steps into those to run, and the needless collapses with all that follows them."""
    kept: list[Step] = []
    tail: list[Step] = []
    frozen: set[int] = set()
    for place, step in enumerate(steps):
        if place in needless:
            tail.append(step)
            frozen |= step.touched
        elif isinstance(step, Apply) and not frozen.isdisjoint(step.touched):
            sides: tuple[list[int], list[int]] = [], []
            for number, gate in enumerate(step.gates.gates):
                follows = not frozen.isdisjoint(_qubits(gate))
                frozen.update(_qubits(gate) if follows else ())
                sides[follows].append(number)
            for side, places in zip((kept, tail), sides, strict=True):
                side += [step.part(places)] if places else []
        else:
            kept.append(step)
    return kept, tail


def _qubits(gate: Gate) -> tuple[int, ...]:
    return gate.qubits + gate.controls + gate.open_controls
