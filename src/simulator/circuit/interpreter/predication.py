"""Running bytecode once for all outcomes. A branch on one runs both sides, each under a guard."""

from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from simulator.circuit.events import Finish, Read, Snapshot
from simulator.circuit.interpreter import bytecode as code
from simulator.circuit.interpreter.calls import Call
from simulator.circuit.interpreter.classical import Code
from simulator.circuit.interpreter.cursor import ProgramCursor
from simulator.circuit.interpreter.interpreter import Interpreter
from simulator.circuit.interpreter.unknowns import (
    PredicatedMemory,
    Tabulated,
    Unknown,
    parity_of,
    unknowns_in,
)
from simulator.circuit.predicated import FALSE, TRUE, NoFrame, Parity, Recorded, Recorder
from simulator.circuit.source_errors import SourceLocation
from simulator.errors import InputError

T = TypeVar("T")

# The request that has the gates so far handed on, before the guard changes.
_FLUSH = Snapshot(-1, 0)
_GUARDABLE = (
    code.GateList,
    code.Invoke,
    code.InvokeChannel,
    code.Idle,
    code.Span,
    code.Store,
    code.Jump,
)


def record(cursor: ProgramCursor, recorder: Recorder, is_eager: bool) -> Recorded:
    """Use up a cursor of one row. If it `is_eager`, a branch has all earlier measurements done."""
    interpreter = cursor.interpreter = _recast(cursor.interpreter, _PredicatedInterpreter)
    memory = interpreter.memory = _recast(interpreter.memory, PredicatedMemory)
    # Branches that end the program meet again at a last instruction.
    whole = interpreter.bytecode
    interpreter.bytecode = replace(whole, code=(*whole.code, code.Halt(SourceLocation("", 0))))
    memory.recorder, interpreter.waiting, interpreter.is_eager = recorder, {}, is_eager
    outcomes: dict[int, Any] = {}
    while True:
        try:
            event = cursor.advance()
        except NoFrame as reason:
            raise reason.at(memory.location.file and memory.location) from None
        except InputError as error:
            if not outcomes:
                raise
            # It is a fault only if some shot comes there.
            raise NoFrame(f"some outcomes would give an error: {error}") from None
        if isinstance(event, Finish):
            return Recorded(event, interpreter.computed)
        if isinstance(event, Read):
            for serial in event.serials:
                bit = recorder.outcome(serial, event.readout_errors.get(serial))
                outcomes[serial] = Tabulated((bit,), (0, 1))
            cursor.answer(outcomes, 0)
        elif event is not _FLUSH:
            try:
                recorder.add(event, memory.guard)
            except NoFrame as reason:
                origin = interpreter.branch if memory.guard != TRUE else None
                raise reason.at(origin and origin.file and origin) from None


def _recast(original: object, kind: type[T]) -> T:
    twin = object.__new__(kind)
    vars(twin).update(vars(original))
    return twin


class _PredicatedInterpreter(Interpreter):
    """Takes every forward jump on an outcome both ways.

    Attributes:
        waiting: By position, the shots that have jumped there.
        branch: Where the shots last parted.
        computed: The classical bits that depend on outcomes and are none, once it has ended.
    """

    memory: PredicatedMemory
    waiting: dict[int, Parity]
    branch: SourceLocation
    computed: dict[int, Parity]

    def _act(self, instruction: code.Instruction) -> int | None:
        memory = self.memory
        if self.position in self.waiting:
            if self._flushes():
                return self.position
            memory.guard ^= self.waiting.pop(self.position)
        if isinstance(instruction, code.Jump):
            return self._part(instruction)
        if memory.guard == TRUE:
            if isinstance(instruction, code.Halt):
                self._take_computed_bits()
            return Interpreter.actions[type(instruction)](self, instruction)
        if not isinstance(instruction, _GUARDABLE):
            raise NoFrame("an outcome decides whether it measures, resets, loops or calls")
        waits = dict(self._waits)
        target = Interpreter.actions[type(instruction)](self, instruction)
        if self._requests or waits != self._waits:
            raise NoFrame("an outcome decides whether a measurement is a final one")
        return target

    actions: ClassVar = dict.fromkeys(Interpreter.actions, _act)

    def _part(self, jump: code.Jump) -> int | None:
        memory, recorder = self.memory, self.memory.recorder
        value = jump.unless is not None and memory.force(memory.evaluate(jump.unless))
        holds = parity_of(value, recorder)
        if holds == TRUE or (holds == FALSE and memory.guard == TRUE):
            return None if holds else jump.target
        if (self.is_eager and self._request_collapses(set(self._put_off))) or self._flushes():
            return self.position
        if jump.target <= self.position:
            raise NoFrame("an outcome decides whether it loops")
        staying = recorder.product(memory.guard, holds)
        self.waiting[jump.target] = self.waiting.get(jump.target, FALSE) ^ memory.guard ^ staying
        memory.guard, self.branch = staying, jump.location if holds else self.branch
        return None if staying else min(self.waiting)

    def _flushes(self) -> bool:
        self._requests += [_FLUSH] * bool(self.gathered)
        return bool(self.gathered)

    def _take_computed_bits(self) -> None:
        slots, self.computed = self.memory.slots, {}
        in_order = [slot for register in self.bytecode.registers for slot in register.slots]
        for place, slot in enumerate(in_order):
            if isinstance(slots[slot], Unknown):
                self.computed[place] = parity_of(slots[slot], self.memory.recorder)
        for place in self.computed:
            slots[in_order[place]] = 0

    def _known(self, code: Code) -> Any:
        return _certain(super()._known(code))

    def _gather(self, item: code.GateList | Call, weight: int, qubits: set[int]) -> int | None:
        if isinstance(item, Call):
            _certain((item.params, item.exponents))
        return super()._gather(item, weight, qubits)


def _certain(value: T) -> T:
    for unknown in unknowns_in(value):
        unknown.refuse()
    return value
