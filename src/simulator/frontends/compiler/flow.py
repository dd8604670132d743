"""Branches and loops, compiled to jumps."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from simulator.circuit.interpreter.bytecode import Instruction, Jump, Next, Repeat
from simulator.circuit.interpreter.classical import PUSH
from simulator.circuit.limits import MAX_ITERATIONS
from simulator.circuit.source_errors import SourceError, check_limit
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.conversions import convert, integer
from simulator.frontends.compiler.terms import BOOL, INT, Term, applied, constant, stored

Body = Callable[[], object]


@dataclass
class _Loop:
    breaks: list[Jump] = field(default_factory=list)
    continues: list[Jump] = field(default_factory=list)
    can_be_left: bool = False


class Flow:
    """The bodies of branches and loops are compiled by the callbacks that are passed in."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._loops: list[_Loop] = []

    def branch(self, condition: Term, then: Body, otherwise: Body | None = None) -> None:
        self.first_of([(lambda: condition, then)], otherwise)

    def first_of(
        self, cases: Sequence[tuple[Callable[[], Term], Body]], otherwise: Body | None
    ) -> None:
        """Run the body of the first case whose condition holds."""
        builder, ends = self._builder, []
        for number, (condition, body) in enumerate(cases, 1):
            skip = self._jump_unless(condition())
            with builder.scope.nested():
                body()
            if otherwise or number < len(cases):
                ends.append(builder.emit(Jump(builder.location)))
            skip.target = builder.label()
        if otherwise:
            with builder.scope.nested():
                otherwise()
        for jump in ends:
            jump.target = builder.label()

    def switch(
        self, target: Term, cases: Sequence[tuple[Sequence[int], Body]], default: Body | None
    ) -> None:
        labels = [label for values, _ in cases for label in values]
        if len(set(labels)) < len(labels):
            raise SourceError("a value appears in two cases of this switch")
        target = self._builder.kept(integer(target))

        def is_among(values: Sequence[int]) -> Term:
            return applied(BOOL, operator.contains, constant(INT, frozenset(values)), target)

        self.first_of([(partial(is_among, values), body) for values, body in cases], default)

    def repeat_while(self, condition: Callable[[], Term], body: Body) -> None:
        start = self._builder.label()
        holds = convert(condition(), BOOL)
        leave = self._jump_unless(holds)
        with self._loop(start, open_ended=True) as loop:
            body()
        leave.target = self._builder.label()
        if holds.is_constant and holds.value and not loop.can_be_left:
            raise SourceError("this loop never ends")

    def repeat_for(self, values: Term, body: Callable[[Term], object]) -> None:
        """Compile a `for` loop.

        `values` is an array or a `range`, and `body` is given the element in hand.
        """
        builder = self._builder
        slots = [builder.scope.new_slot() for _ in range(3)]
        for slot, first in zip(slots, (values, constant(INT, 0)), strict=False):
            builder.assign(stored(first.type, ((PUSH, slot),)), first)
        start = builder.label()
        step = builder.emit(Next(builder.location, *slots))
        with self._loop(start, open_ended=False) as loop:
            element = values.type._replace(shape=values.type.shape[1:])
            body(Term(element, stored(element, ((PUSH, step.item),)).code))
        step.target = builder.label()
        if values.is_constant and not loop.can_be_left:
            check_limit(len(values.value[: MAX_ITERATIONS + 1]), MAX_ITERATIONS, "loop iterations")

    def break_loop(self) -> None:
        jump = self._jump_within_loop()
        self._loops[-1].breaks.append(jump)
        self._loops[-1].can_be_left = True

    def continue_loop(self) -> None:
        jump = self._jump_within_loop()
        self._loops[-1].continues.append(jump)

    def leave_all_loops(self, instruction: Instruction) -> None:
        self._builder.emit(instruction)
        for loop in self._loops:
            loop.can_be_left = True

    def _jump_within_loop(self) -> Jump:
        jump = self._builder.emit(Jump(self._builder.location))
        if not self._loops:
            raise SourceError("break and continue belong inside a loop")
        return jump

    def _jump_unless(self, condition: Term) -> Jump:
        return self._builder.emit(Jump(self._builder.location, convert(condition, BOOL).code))

    @contextlib.contextmanager
    def _loop(self, start: int, open_ended: bool) -> Iterator[_Loop]:
        builder, loop, location = self._builder, _Loop(), self._builder.location
        self._loops.append(loop)
        with builder.scope.nested():
            yield loop
        self._loops.pop()
        builder.location = location
        for jump in loop.continues:
            jump.target = builder.label()
        builder.emit(Repeat(location, start, open_ended))
        for jump in loop.breaks:
            jump.target = builder.label()
