"""Runs a program's classical part, and gathers its gates until the engine has to be asked.

An instruction changes nothing until it has all that it needs, so one that is interrupted for want
of an outcome or of the inputs is simply run again.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

from simulator.circuit import limits
from simulator.circuit.events import Initialize, Snapshot
from simulator.circuit.gates.gate import channel_gate
from simulator.circuit.interpreter.bytecode import (
    Bytecode,
    Enter,
    GateList,
    Halt,
    Idle,
    Invoke,
    InvokeChannel,
    Jump,
    Leave,
    Measure,
    Next,
    Repeat,
    Reset,
    SetAmplitudes,
    Span,
    Store,
    TakeSnapshot,
)
from simulator.circuit.interpreter.calls import Call, check_distinct, repeats, spread
from simulator.circuit.interpreter.classical import (
    ALLOCATION_STEPS,
    PUSH,
    Code,
    Measured,
    Memory,
    NeedsOutcome,
)
from simulator.circuit.interpreter.noise import ProgramNoise
from simulator.circuit.source_errors import SourceError, check_limit, counted


class CollapseRequest(NamedTuple):
    """A qubit that has to collapse now."""

    qubit: int
    reset: bool = False
    is_ideal: bool = False
    label: str = "reset"


class Question(NamedTuple):
    """Outcomes that the program cannot go on without. Their qubits have collapsed."""

    bits: tuple[Measured, ...]


class Ideal(NamedTuple):
    """Gates that take no errors of their own."""

    item: GateList | Call


class _Frame(NamedTuple):
    call: Enter
    resume: int
    saved: list[Any]


class Interpreter:
    """Runs bytecode. `on_enter` receives each call of a subroutine, with its arguments."""

    # By kind of instruction. Each gives the position to go on from, or None for the next.
    actions: ClassVar[dict[type, Callable[[Any, Any], int | None]]]

    def __init__(
        self,
        bytecode: Bytecode,
        on_enter: Callable[[Enter, list[Any]], None] | None = None,
        noise: ProgramNoise | None = None,
    ) -> None:
        self.bytecode, self.noise = bytecode, noise
        self._on_enter = on_enter
        self.memory = Memory(bytecode.slots, bytecode.input_values)
        self.position = 0
        self.gathered: list[GateList | Call | Ideal] = []
        self.weight = 0
        self._requests: list[CollapseRequest | Initialize | Snapshot | Question] = []
        self._put_off: dict[int, Measured] = {}
        # The errors of qubits that have waited since a measurement that is put off.
        self._waits: dict[int, tuple[GateList, ...]] = {}
        # What the instruction in hand has asked for so far.
        self.asked: tuple[Measured, ...] = ()
        self._frames: list[_Frame] = []
        self._open_spans = 0
        # That of the next measurement.
        self.serial = 0
        # No measurement is put off past a question.
        self.is_eager = False
        self._measurements = 0
        self._iterations = 0
        self._measuring_iterations = 0
        self._collapsed = self._has_ended = False

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.memory, twin.gathered = self.memory.copy(), self.gathered.copy()
        twin._requests, twin._frames = self._requests.copy(), self._frames.copy()
        twin._put_off, twin._waits = self._put_off.copy(), self._waits.copy()
        return twin

    @property
    def key(self) -> Hashable:
        """What is equal for interpreters that ask the same question and are alike."""
        memory, frames = self.memory, [(*own[:2], *own.saved) for own in self._frames]
        waiting = *self._requests, *self._put_off.values(), *self._waits.items()
        course = self.position, self.serial, memory.row, waiting, (*frames,), (*memory.slots,)
        # One that waits for a row has stopped in the middle of an instruction or of its gates.
        is_asking = self._requests and not self.gathered
        return course if is_asking else (course, *map(id, self.gathered), *memory.outcomes.items())

    @property
    def positions(self) -> list[int]:
        """Those of the subroutine calls under way, and last its own."""
        return [*(frame.resume - 1 for frame in self._frames), self.position]

    def renumber(self, renumbered: Callable[[Any], Any]) -> None:
        """Put a function's result in the place of each value, at a question."""
        self.asked = renumbered(self.asked)
        self._requests = [Question(self.asked)]
        self._put_off = {qubit: renumbered(bit) for qubit, bit in sorted(self._put_off.items())}
        self.memory.slots[:] = map(renumbered, [*self.memory.slots])
        self._frames = [own._replace(saved=[*map(renumbered, own.saved)]) for own in self._frames]

    def run(self) -> CollapseRequest | Initialize | Snapshot | Question | None:
        """Go on until the engine has to be asked for something other than gates, or to the end."""
        code, memory = self.bytecode.code, self.memory
        try:
            while not self._requests and self.position < len(code):
                instruction = code[self.position]
                memory.location = instruction.location
                memory.steps += 1
                target = self.actions[type(instruction)](self, instruction)
                self.position = self.position + 1 if target is None else target
                self.asked = ()
        except NeedsOutcome as need:
            bits = [
                replace(bit, is_inverted=False) if bit.is_inverted else bit for bit in need.bits
            ]
            self.asked = tuple(dict.fromkeys((*self.asked, *bits)))
            self._requests.append(Question(self.asked))
            asked = {bit.qubit for bit in bits if self._put_off.get(bit.qubit) == bit}
            self._request_collapses(set(self._put_off) if self.is_eager else asked)
        except SourceError as error:
            raise error.at(memory.location) from None
        return self._requests[-1] if self._requests else None

    def pass_request(self) -> Measured | None:
        """Go past the request in hand, and return the measurement that it decides, if any."""
        request = self._requests.pop()
        if not isinstance(request, CollapseRequest):
            return None
        self._collapsed = True
        if self.noise:
            waits = self._waits.pop(request.qubit, ())
            if not request.reset:
                self.gathered += waits
            elif not request.is_ideal:
                self._add_errors("reset", request.label, request.qubit)
        return self._put_off.pop(request.qubit, None)

    def answer(self, outcomes: Mapping[int, int]) -> None:
        """Answer the question in hand. Earlier outcomes are forgotten, so that paths can merge."""
        self._requests.pop()
        self.memory.outcomes = outcomes

    def add_final_errors(self) -> None:
        """Gather, once, the errors that come before the final measurements."""
        if self.noise and self.noise.on_final_measurements and not self._has_ended:
            implied = () if self.bytecode.registers else range(self.bytecode.qubits)
            for qubit in sorted({*self._put_off, *implied}):
                self._add_measurement_errors(qubit)
            self._has_ended = True

    def _add_errors(self, kind: str, label: str, qubit: int) -> None:
        if self.noise and (errors := self.noise.of_collapse(kind, label, qubit)):
            self.gathered.append(errors)

    def _add_measurement_errors(self, qubit: int) -> None:
        bit = self._put_off.get(qubit)
        self._add_errors("measure", bit.label if bit else "measure", qubit)

    def _known(self, code: Code) -> Any:
        if len(code) == 1 and code[0][0] == PUSH:
            return code[0][1]
        return self.memory.force(self.memory.evaluate(code))

    def _request_collapses(self, qubits: set[int]) -> bool:
        """Ask for the measurements that were put off on some qubits, and tell if there are any."""
        if measured := qubits.intersection(self._put_off):
            self._requests += map(CollapseRequest, sorted(measured, reverse=True))
            for qubit in sorted(measured) if self.noise else ():
                self._add_measurement_errors(qubit)
        return bool(measured)

    def _gather(self, item: GateList | Call, weight: int, qubits: set[int]) -> int | None:
        if self._request_collapses(qubits):
            return self.position
        self.weight += weight
        check_limit(self.weight, limits.MAX_GATES, "gates")
        self.gathered.append(Ideal(item) if self._open_spans else item)
        return None

    def _block(self, block: GateList) -> int | None:
        return self._gather(block, block.weight, block.qubits)

    def _invoke(self, invoke: Invoke) -> int | None:
        gate, params, operands, _, exponents, *_ = invoke.call
        evaluate = self.memory.evaluate
        operands = tuple(map(self._known, operands))
        params, exponents = tuple(map(evaluate, params)), tuple(map(evaluate, exponents))
        check_distinct(operands)
        self.memory.steps += ALLOCATION_STEPS
        qubits = {qubit for operand in operands for qubit in spread(operand) if gate.size}
        call = invoke.call._replace(params=params, operands=operands, exponents=exponents)
        return self._gather(call, gate.weight * repeats(operands), qubits)

    def _invoke_channel(self, invoke: InvokeChannel) -> int | None:
        channel, count = invoke.make(*map(self._known, invoke.arguments)), len(invoke.operands)
        gates = [channel_gate(channel, qubits) for qubits in invoke.operands]
        return self._block(GateList(invoke.location, [*gates], invoke.qubits, count, count))

    def _measure(self, measure: Measure) -> int | None:
        qubits = spread(self._known(measure.qubits))
        slots = None if measure.address is None else spread(self._known(measure.address))
        if slots is not None and len(slots) != len(qubits):
            raise mismatch(len(qubits), len(slots))
        error, label = measure.readout_error, measure.label
        if self.noise and self._request_collapses(
            {qubit for qubit in qubits if self._may_read_otherwise(qubit, label)}
        ):
            return self.position
        repeated = filter(None, map(self._put_off.get, qubits))
        if self._request_collapses({bit.qubit for bit in repeated if error or bit.readout_error}):
            return self.position
        self._count_measurements(len(qubits))
        for number, qubit in enumerate(qubits):
            if qubit not in self._put_off:
                self._put_off[qubit] = Measured(qubit, self.serial, False, error, label)
                self.serial += 1
            if slots is not None:
                first = self._put_off[qubit]
                bit = Measured(qubit, first.serial, measure.inverts, error, first.label)
                self.memory.slots[slots[number]] = bit
        return None

    def _may_read_otherwise(self, qubit: int, label: str) -> bool:
        """Whether noise can make a qubit's measurement differ from one that is put off."""
        noise, last = self.noise, self._put_off.get(qubit)
        assert noise
        return last is not None and (
            qubit in self._waits
            or any(
                noise.of_collapse("measure", own, qubit) or noise.readout_error(own, qubit)
                for own in (last.label, label)
            )
        )

    def _reset(self, reset: Reset) -> None:
        qubits = spread(self._known(reset.qubits))
        self._count_measurements(len(qubits))
        self._requests += (
            CollapseRequest(qubit, True, reset.is_ideal, reset.label) for qubit in reversed(qubits)
        )
        for qubit in qubits if self.noise else ():
            if qubit in self._put_off:
                self._add_measurement_errors(qubit)

    def _idle(self, idle: Idle) -> None:
        if not self.noise or self._open_spans:
            return
        wait = None if idle.duration is None else idle.length(self._known(idle.duration))
        for qubit in spread(self._known(idle.qubits)):
            if (errors := self.noise.on_qubit(idle.label, qubit, wait)) is None:
                continue
            if qubit in self._put_off:
                self._waits[qubit] = (*self._waits.get(qubit, ()), errors)
            else:
                self.gathered.append(errors)

    def _span(self, span: Span) -> int | None:
        if not self.noise or (not self._open_spans and self.noise.enters_span(span)):
            return None
        if span.opens and self._request_collapses(set(span.qubits)):
            return self.position
        self._open_spans += 1 if span.opens else -1
        if not self._open_spans and (errors := self.noise.after_span(span)):
            self.gathered.append(errors)
        return None

    def _set_amplitudes(self, instruction: SetAmplitudes) -> int | None:
        if self._request_collapses(set(instruction.event.qubits)):
            return self.position
        self._requests.append(instruction.event)
        return None

    def _take_snapshot(self, instruction: TakeSnapshot) -> int | None:
        if self._request_collapses(set(self._put_off)):
            return self.position
        key = self._known(instruction.key)
        self._requests.append(Snapshot(instruction.point, self.bytecode.qubits, key))
        return None

    def _count_measurements(self, count: int) -> None:
        self._measurements += count
        check_limit(self._measurements, limits.MAX_MEASUREMENTS, "measurements and resets")

    def _store(self, store: Store) -> None:
        self.memory.store(self._known(store.address), self.memory.evaluate(store.value))

    def _jump(self, jump: Jump) -> int | None:
        return None if jump.unless is not None and self._known(jump.unless) else jump.target

    def _next(self, step: Next) -> int | None:
        slots = self.memory.slots
        try:
            slots[step.item] = self.memory.force(slots[step.values])[slots[step.counter]]
        except IndexError:
            return step.target
        slots[step.counter] += 1
        return None

    def _repeat(self, repeat: Repeat) -> int:
        self._iterations += 1
        check_limit(self._iterations, limits.MAX_ITERATIONS, "loop iterations")
        if repeat.open_ended and self._collapsed:
            self._collapsed = False
            self._measuring_iterations += 1
            what = "iterations of while loops that measure"
            check_limit(self._measuring_iterations, limits.MAX_MEASURING_ITERATIONS, what)
        self._check_steps()
        return repeat.target

    def _enter(self, call: Enter) -> int:
        memory, routine = self.memory, call.routine
        check_limit(len(self._frames) + 1, limits.MAX_NESTING, "nested subroutine calls")
        arguments = [memory.evaluate(code) for code in call.arguments]
        if self._on_enter is not None:
            self._on_enter(call, arguments)
        saved = memory.slots[routine.slots]
        memory.steps += ALLOCATION_STEPS + len(saved)
        self._check_steps()
        memory.store(tuple(routine.parameters), arguments)
        self._frames.append(_Frame(call, self.position + 1, saved))
        return routine.start

    def _leave(self, leave: Leave) -> int:
        call, resume, saved = self._frames[-1]
        if leave.value is None and call.result is not None:
            raise SourceError("the subroutine ends without returning a value")
        value = None if leave.value is None else self.memory.evaluate(leave.value)
        self.memory.slots[call.routine.slots] = saved
        if call.result is not None:
            self.memory.slots[call.result] = value
        self._frames.pop()
        return resume

    def _halt(self, _: Halt) -> int:
        return len(self.bytecode.code)

    def _check_steps(self) -> None:
        check_limit(self.memory.steps, limits.MAX_STEPS, "steps of classical computation")


def mismatch(qubits: int, bits: int) -> SourceError:
    return SourceError(f"{counted(qubits, 'qubit')} cannot be measured into {counted(bits, 'bit')}")


Interpreter.actions = {
    GateList: Interpreter._block,
    Invoke: Interpreter._invoke,
    InvokeChannel: Interpreter._invoke_channel,
    Measure: Interpreter._measure,
    Reset: Interpreter._reset,
    Idle: Interpreter._idle,
    Span: Interpreter._span,
    SetAmplitudes: Interpreter._set_amplitudes,
    TakeSnapshot: Interpreter._take_snapshot,
    Store: Interpreter._store,
    Jump: Interpreter._jump,
    Next: Interpreter._next,
    Repeat: Interpreter._repeat,
    Enter: Interpreter._enter,
    Leave: Interpreter._leave,
    Halt: Interpreter._halt,
}
