"""Runs a program's classical part, and gathers its gates until the engine has to be asked.

An instruction changes nothing until it has all that it needs, so one that is interrupted for want
of an outcome or of the inputs is simply run again.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from simulator.circuit import limits
from simulator.circuit.events import Initialize
from simulator.circuit.program.bytecode import (
    Bytecode,
    Enter,
    GateList,
    Halt,
    Invoke,
    Jump,
    Leave,
    Measure,
    Next,
    Repeat,
    Reset,
    SetAmplitudes,
    Store,
)
from simulator.circuit.program.calls import Call, check_distinct, repeats, spread
from simulator.circuit.program.classical import (
    ALLOCATION_STEPS,
    PUSH,
    Code,
    Measured,
    Memory,
    NeedsOutcome,
)
from simulator.circuit.source_errors import SourceError, check_limit, counted


class Request(NamedTuple):
    """A qubit that has to collapse now. If the program `reads` a bit of it, its path may fork."""

    qubit: int
    reset: bool = False
    reads: Measured | None = None


class _Frame(NamedTuple):
    call: Enter
    resume: int
    saved: list[Any]


class Interpreter:
    """Runs bytecode. `on_enter` receives each call of a subroutine, with its arguments."""

    def __init__(
        self, bytecode: Bytecode, on_enter: Callable[[Enter, list[Any]], None] | None = None
    ) -> None:
        self.bytecode = bytecode
        self._on_enter = on_enter
        self.memory = Memory(bytecode.slots, bytecode.input_values)
        self.position = 0
        self.gathered: list[GateList | Call] = []
        self.weight = 0
        self._requests: list[Request | Initialize] = []
        self._put_off: dict[int, Measured] = {}
        self._frames: list[_Frame] = []
        self._measurements = 0
        self._iterations = 0
        self._measuring_iterations = 0
        self._collapsed = False

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.memory, twin.gathered = self.memory.copy(), self.gathered.copy()
        twin._requests, twin._frames = self._requests.copy(), self._frames.copy()
        twin._put_off = self._put_off.copy()
        return twin

    def run(self) -> Request | Initialize | None:
        """Go on until a qubit has to collapse or amplitudes are to be set, or to the end."""
        code, memory = self.bytecode.code, self.memory
        try:
            while not self._requests and self.position < len(code):
                instruction = code[self.position]
                memory.location = instruction.location
                memory.steps += 1
                target = _ACTIONS[type(instruction)](self, instruction)
                self.position = self.position + 1 if target is None else target
        except NeedsOutcome as need:
            self._requests.append(Request(need.bit.qubit, reads=need.bit))
        except SourceError as error:
            raise error.at(memory.location) from None
        return self._requests[-1] if self._requests else None

    def resolve(self, outcome: int | None) -> None:
        """Answer the request. With None, the program can go on only until it reads the bit."""
        request = self._requests.pop()
        if isinstance(request, Initialize):
            return
        self._collapsed = True
        if (bit := self.bit_of(request)) is not None:
            if self._put_off.get(request.qubit) == bit:
                del self._put_off[request.qubit]
            if outcome is not None:
                self.memory.outcomes[bit.serial] = outcome

    def bit_of(self, request: Request) -> Measured | None:
        """The measurement that the request in hand decides, if there is one."""
        return request.reads or self._put_off.get(request.qubit)

    def _known(self, code: Code) -> Any:
        if len(code) == 1 and code[0][0] == PUSH:
            return code[0][1]
        return self.memory.force(self.memory.evaluate(code))

    def _request_collapses(self, qubits: set[int]) -> bool:
        """Ask for the measurements that were put off on some qubits, and tell if there are any."""
        if measured := qubits.intersection(self._put_off):
            self._requests += map(Request, sorted(measured, reverse=True))
        return bool(measured)

    def _gather(self, item: GateList | Call, weight: int, qubits: set[int]) -> int | None:
        if self._request_collapses(qubits):
            return self.position
        self.weight += weight
        check_limit(self.weight, limits.MAX_GATES, "gates")
        self.gathered.append(item)
        return None

    def _block(self, block: GateList) -> int | None:
        return self._gather(block, block.weight, block.qubits)

    def _invoke(self, invoke: Invoke) -> int | None:
        gate, params, operands, controls, exponents, location = invoke.call
        evaluate = self.memory.evaluate
        operands = tuple(map(self._known, operands))
        params, exponents = tuple(map(evaluate, params)), tuple(map(evaluate, exponents))
        check_distinct(operands)
        self.memory.steps += ALLOCATION_STEPS
        qubits = {qubit for operand in operands for qubit in spread(operand) if gate.size}
        call = Call(gate, params, operands, controls, exponents, location)
        return self._gather(call, gate.weight * repeats(operands), qubits)

    def _measure(self, measure: Measure) -> None:
        qubits = spread(self._known(measure.qubits))
        slots = None if measure.address is None else spread(self._known(measure.address))
        if slots is not None and len(slots) != len(qubits):
            raise mismatch(len(qubits), len(slots))
        self._count_measurements(len(qubits))
        for number, qubit in enumerate(qubits):
            bit = self._put_off.setdefault(qubit, Measured(qubit, self._measurements - number))
            if slots is not None:
                self.memory.slots[slots[number]] = bit

    def _reset(self, reset: Reset) -> None:
        qubits = spread(self._known(reset.qubits))
        self._count_measurements(len(qubits))
        self._requests += (Request(qubit, reset=True) for qubit in reversed(qubits))

    def _set_amplitudes(self, instruction: SetAmplitudes) -> int | None:
        if self._request_collapses(set(instruction.event.qubits)):
            return self.position
        self._requests.append(instruction.event)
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


# Each gives the position to go on from, or None for the next.
_ACTIONS: dict[type, Any] = {
    GateList: Interpreter._block,
    Invoke: Interpreter._invoke,
    Measure: Interpreter._measure,
    Reset: Interpreter._reset,
    SetAmplitudes: Interpreter._set_amplitudes,
    Store: Interpreter._store,
    Jump: Interpreter._jump,
    Next: Interpreter._next,
    Repeat: Interpreter._repeat,
    Enter: Interpreter._enter,
    Leave: Interpreter._leave,
    Halt: Interpreter._halt,
}
