"""Checks statements and compiles them. Every front end speaks to a `Builder`."""

import contextlib
import gc
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from simulator.circuit import limits
from simulator.circuit.circuit import Circuit, Recompile
from simulator.circuit.events import Initialize
from simulator.circuit.gates.gate import Gate, channel_gate
from simulator.circuit.interpreter.bytecode import (
    Bytecode,
    GateList,
    Idle,
    Input,
    Instruction,
    Invoke,
    InvokeChannel,
    Measure,
    Register,
    Reset,
    SetAmplitudes,
    Span,
    Store,
    TakeSnapshot,
)
from simulator.circuit.interpreter.calls import (
    Call,
    Definition,
    Label,
    check_distinct,
    repeats,
    spread,
)
from simulator.circuit.interpreter.classical import ARGUMENT, INPUT, PUSH, Code, InputExpression
from simulator.circuit.interpreter.interpreter import mismatch
from simulator.circuit.noise.channels import Channel, noise_width
from simulator.circuit.noise.confusion import Confusion
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.operators.evolution import Hamiltonian
from simulator.circuit.source_errors import SourceError, SourceLocation, check_limit, counted
from simulator.frontends.compiler.aliasing import Aliasing
from simulator.frontends.compiler.conversions import convert, exponent, real
from simulator.frontends.compiler.durations import duration
from simulator.frontends.compiler.modifiers import Modifiers
from simulator.frontends.compiler.scope import Scope, nest
from simulator.frontends.compiler.terms import FLOAT, Term, Type, constant, stored

# Past the first number, a warning is kept only if it says something new.
_MOST_REPEATED_WARNINGS, _MOST_WARNINGS = 10, 20
# The reference parser takes about 25 frames for a level of nesting.
_FRAMES = 40 * limits.MAX_NESTING
_ZEROS = {"float": 0.0, "complex": 0j, "bool": False, "duration": duration(0, "s")}
_UNLABELLED = Label()

_Emitted = TypeVar("_Emitted", bound=Instruction)


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Pause the garbage collector. Searching a million new gates would double the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class Builder:
    """Compiles statements to bytecode, one call for each.

    `location` is that of the statement in hand. Inside a gate's definition, calls go to `body`.
    """

    def __init__(self, file: str) -> None:
        self.location = SourceLocation(file, 1)
        self.scope = Scope()
        self.aliasing = Aliasing()
        self.code: list[Instruction] = []
        self.body: list[Call] | None = None
        self.definitions: list[Definition] = []
        self.vector_sizes: dict[str, int] = {}
        self.hamiltonians: dict[str, Hamiltonian] = {}
        self._block: GateList | None = None
        self._registers: list[Register] = []
        self._outputs: list[Register] = []
        self._inputs: list[Input] = []
        self._input_values = 0
        self._bits = self._ancillas = 0
        self._weight = 0
        self._widest = self._noise_width = 0
        self._measures = False
        # Delays whose qubits are known only at the end, each with its physical number if any.
        self._open_delays: list[tuple[Idle, int | None]] = []
        self._warnings: dict[str, str] = {}

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Give errors their location, and make room for deep and for long programs."""
        frames = sys.getrecursionlimit()
        sys.setrecursionlimit(frames + _FRAMES)
        try:
            with without_collection():
                yield
        except SourceError as error:
            raise error.at(self.location) from None
        except RecursionError:
            raise SourceError("this statement is nested too deeply").at(self.location) from None
        finally:
            sys.setrecursionlimit(frames)

    def finish(
        self, recompile: Recompile | None = None, confusions: Sequence[Confusion] = ()
    ) -> Circuit:
        if not self.scope.qubits:
            raise SourceError("the circuit has no qubits")
        for idle, number in self._open_delays:
            idle.qubits = ((PUSH, self.scope.qubits_named(number)),)
        bytecode = Bytecode(
            definitions=tuple(self.definitions),
            code=tuple(self.code),
            qubits=self.scope.qubits,
            layout=self.scope.layout(),
            physical=self.scope.physical_qubits(),
            slots=self.scope.slots,
            registers=tuple(self._outputs or self._registers) if self._measures else (),
            inputs=tuple(self._inputs),
            input_values=self._input_values,
            vector_sizes=self.vector_sizes,
            widest=self._widest,
            noise_width=self._noise_width,
            hamiltonians=self.hamiltonians,
            ancillas=self._ancillas,
        )
        for call, name in self.aliasing.search(bytecode).items():
            message = f"{name} is given the same qubit twice, so two of its names mean one qubit"
            self.warn(message, call.location)
        return Circuit(bytecode, self._warnings, recompile, confusions=confusions)

    def warn(self, message: str, location: SourceLocation | None = None) -> None:
        """Add a warning on the statement at `location`, or else on the one in hand."""
        most = _MOST_REPEATED_WARNINGS if message in self._warnings.values() else _MOST_WARNINGS
        if len(self._warnings) < most:
            self._warnings[f"{location or self.location}: {message}."] = message

    def emit(self, instruction: _Emitted) -> _Emitted:
        if self.body is not None:
            raise SourceError("a gate's body can hold only gates, and loops with constant bounds")
        self.label()
        self.code.append(instruction)
        return instruction

    def label(self) -> int:
        """Return the position of the next instruction, for a jump to go to."""
        self._block = None
        return len(self.code)

    def declare_qubits(self, name: str, size: int | None) -> None:
        self.scope.bind(name, self.scope.new_qubits(size))

    def new_ancilla(self) -> int:
        """Add a qubit that noise models leave alone, after all of the program's own."""
        self._ancillas += 1
        return int(self.scope.new_qubits(None).value)

    def declare(self, name: str, type_: Type, output: bool = False) -> Term:
        """Declare a zeroed variable. Global bits are reported, or only outputs if there are any."""
        variable = self.zeroed(type_)
        self.scope.bind(name, variable)
        if self.scope.is_global and type_.kind == "bit" and len(type_.shape) <= 1:
            self.report(name, spread(variable.slots), output)
        elif output:
            self.warn(f"only bits are reported, so the output {name} is left out of the results")
        return variable

    def zeroed(self, type_: Type) -> Term:
        variable = self.scope.new_variable(type_)
        sizes = [size or 0 for size in type_.shape]
        zeros = nest([_ZEROS.get(type_.kind, 0)] * math.prod(sizes), sizes)
        self.assign(variable, constant(type_, zeros))
        return variable

    def report(self, name: str, slots: tuple[int, ...], output: bool = False) -> None:
        self._bits += len(slots)
        check_limit(self._bits, limits.MAX_BITS, "bits")
        (self._outputs if output else self._registers).append(Register(name, slots))

    def new_input(self, name: str, type_: Type, parse: Callable[[Any], list[Any]]) -> Term:
        sizes = [size or 0 for size in type_.shape]
        first = self._input_values
        self._input_values += math.prod(sizes)
        check_limit(self._input_values, limits.MAX_VALUES, "classical values")
        declared = Input(name, type_.kind, type_.width, tuple(sizes), first, parse, self.location)
        self._inputs.append(declared)
        values = [InputExpression(index) for index in range(first, self._input_values)]
        return Term(type_, ((INPUT, nest(values, sizes)),))

    def assign(self, target: Term, value: Term) -> None:
        if target.address is None or target.readonly:
            raise SourceError("this assigns to a constant, a qubit or a read-only array")
        self.emit(Store(self.location, target.address, self.converted(value, target.type).code))

    def converted(self, value: Term, type_: Type) -> Term:
        if type_.kind in ("float", "angle"):
            self._warn_if_truncated(value)
        return convert(value, type_)._replace(truncated=False)

    def kept(self, term: Term) -> Term:
        """Copy a term's present value, so that later changes to its variables do not affect it."""
        if term.is_constant:
            return term
        slot = stored(term.type, ((PUSH, self.scope.new_slot()),))
        self.assign(slot, term)
        return Term(term.type, slot.code)

    def measure(
        self,
        qubits: Term,
        target: Term | None,
        inverts: bool = False,
        label: str = "measure",
        readout_error: ReadoutError | None = None,
    ) -> None:
        check_qubits(qubits)
        if target is not None:
            if target.type.kind != "bit" or len(target.type.shape) > 1 or target.address is None:
                raise SourceError(f"a measurement must go to bits, not to {target.type}")
            sizes = (*qubits.type.shape, 1)[0], (*target.type.shape, 1)[0]
            if sizes[0] is not None and sizes[1] is not None and sizes[0] != sizes[1]:
                raise mismatch(sizes[0], sizes[1])
        self._measures = True
        address = target and target.address
        self.emit(Measure(self.location, qubits.code, address, inverts, readout_error, label=label))

    def reset(self, qubits: Term, is_ideal: bool = False, label: str = "reset") -> None:
        check_qubits(qubits)
        self.emit(Reset(self.location, qubits.code, is_ideal, label))

    def delay(
        self, qubits: Code, duration: Code, unit: tuple[float, float], label: str = "delay"
    ) -> None:
        """Note a wait for noise models. `unit` has the seconds and the dt of a plain number."""
        if self.body is None:
            self.emit(Idle(self.location, label, qubits, duration, unit))

    def open_delay(self, physical: int | None, duration: Code) -> None:
        """Note a wait of all qubits, or of a physical one if anything else turns out to use it."""
        if self.body is None:
            idle = self.emit(Idle(self.location, "delay", (), duration))
            self._open_delays.append((idle, physical))

    def channel(self, channel: Channel, qubits: Sequence[int]) -> None:
        self._check_channel(channel.qubits, qubits)
        self._count(1, channel.widest)
        self._noise_width = max(self._noise_width, noise_width([channel]))
        block = self._open_block()
        block.items.append(channel_gate(channel, qubits))
        block.lines.append(self.location.line)
        block.weight, block.size = block.weight + 1, block.size + 1
        block.qubits.update(qubits)

    def computed_channel(
        self,
        make: Callable[..., Channel],
        arguments: Sequence[Term],
        width: int,
        operands: Sequence[Sequence[int]],
    ) -> None:
        """Apply the channel on `width` qubits that `make` gives for the values of some terms."""
        for qubits in operands:
            self._check_channel(width, qubits)
        self._count(len(operands), width)
        self._noise_width = max(self._noise_width, width)
        codes = tuple(term.code for term in arguments)
        self.emit(InvokeChannel(self.location, make, codes, tuple(map(tuple, operands))))

    def _check_channel(self, width: int, qubits: Sequence[int]) -> None:
        if self.body is not None:
            raise SourceError("a gate's body cannot hold noise")
        if len(qubits) != width:
            raise SourceError(f"this channel is for {counted(width, 'qubit')}, not {len(qubits)}")
        check_distinct(qubits)

    @contextlib.contextmanager
    def one_gate(self, label: str, qubits: Sequence[int], is_whole: bool) -> Iterator[None]:
        """Have noise models take what is compiled in the context for one gate."""
        self.emit(Span(self.location, label, tuple(qubits), is_whole, opens=True))
        yield
        self.emit(Span(self.location, label, tuple(qubits), is_whole, opens=False))

    def initialize(self, event: Initialize) -> None:
        self.emit(SetAmplitudes(self.location, event))

    def snapshot(self, point: int, key: Term | None = None) -> None:
        self.emit(TakeSnapshot(self.location, point, key.code if key else ((PUSH, 0),)))

    @contextlib.contextmanager
    def defining(self, name: str, params: int, qubits: int) -> Iterator[list[Term]]:
        """Add a gate to `definitions`: the calls made in the context, which gets its parameters."""
        outer, location = self.body, self.location
        body: list[Call] = []
        self.body = body
        try:
            with self.scope.nested(gate=True):
                yield [Term(FLOAT, ((ARGUMENT, number),)) for number in range(params)]
        finally:
            self.body = outer
        self.location = location
        definition = Definition.of_calls(name, params, qubits, body)
        check_limit(definition.depth, limits.MAX_NESTING, "levels of gates within gates")
        self.definitions.append(definition)

    def angle(self, term: Term) -> Term:
        self._warn_if_truncated(term)
        return real(term)

    def exponent(self, term: Term) -> Term:
        self._warn_if_truncated(term)
        return exponent(term)

    def call(
        self,
        gate: Definition,
        params: Sequence[Term],
        operands: Sequence[Term],
        modifiers: Modifiers | None = None,
        name: str | None = None,
        label: Label = _UNLABELLED,
    ) -> None:
        """Apply a gate, which the program knows as `name`. See `Call` for the arguments."""
        modifiers = modifiers or Modifiers()
        controls, exponents = tuple(modifiers.controls), modifiers.exponents
        for operand in operands:
            check_qubits(operand)
        if gate.qubits == 0:
            operands = operands[: len(controls)]
        for given, needed, noun in (
            (len(params), gate.params, "parameter"),
            (len(operands), gate.qubits + len(controls), "qubit"),
        ):
            if given != needed:
                raise SourceError(f"{name or gate.name} takes {counted(needed, noun)}, not {given}")
        parts = [*map(self.angle, params)], operands, [*map(self.exponent, exponents)]
        constants = [operand.value for operand in operands if operand.is_constant]
        check_distinct(constants)
        angles, qubits, powers = (tuple(term.code for term in part) for part in parts)
        call = Call(
            gate, angles, qubits, controls, powers, self.location, (*modifiers.keywords,), label
        )
        if self.body is not None:
            self.body.append(call._replace(operands=tuple(term.value for term in operands)))
        elif all(term.is_constant for part in parts for term in part):
            angles, qubits, powers = (tuple(term.value for term in part) for part in parts)
            self.add(call._replace(params=angles, operands=qubits, exponents=powers))
        else:
            self._count(gate.weight * repeats(constants), call.widest)
            self.emit(Invoke(self.location, call))
            self._note_idle(call, angles, qubits)

    def add(self, call: Call) -> None:
        """Apply a gate whose arguments are constants, and have been checked."""
        gate, count = call.gate, repeats(call.operands)
        self._count(gate.weight * count, call.widest)
        block = self._open_block()
        block.items.append(call)
        block.weight += gate.weight * count
        block.size += gate.size * count
        if gate.size and not call.is_idle:
            block.qubits.update(*map(spread, call.operands))
        else:
            self._note_idle(call, *([((PUSH, v),) for v in own] for own in call[1:3]))

    def add_standard(
        self, gate: Definition, angles: tuple[float | InputExpression, ...], qubits: tuple[int, ...]
    ) -> None:
        """Apply a gate of the table to single qubits. This is the fast path of `add`."""
        self._count(1, gate.widest)
        block = self._block or self._open_block()
        block.items.append(Gate(gate.name, qubits, angles, (), (), False, None, None, gate.label))
        block.lines.append(self.location.line)
        block.weight += 1
        block.size += 1
        if gate.name != "id":
            block.qubits.update(qubits)
        else:
            self.emit(Idle(self.location, gate.label or "id", ((PUSH, qubits[0]),)))

    def _note_idle(self, call: Call, angles: Sequence[Code], qubits: Sequence[Code]) -> None:
        """Tell noise models of an identity, or of the gate that Qiskit writes for a delay in dt."""
        gate = call.gate
        if call.is_idle:
            self.emit(Idle(self.location, call.label.user or str(call.name), qubits[-1]))
        elif gate.name == "delay" and (gate.size, gate.params, gate.qubits) == (0, 1, 1):
            self.delay(qubits[-1], angles[0], (0.0, 1.0))

    def _open_block(self) -> GateList:
        if self._block is None:
            self._block = self.emit(GateList(self.location))
        return self._block

    def _count(self, weight: int, widest: int) -> None:
        self._weight += weight
        check_limit(self._weight, limits.MAX_GATES, "gates")
        if widest > self._widest:
            self._widest = widest

    def _warn_if_truncated(self, term: Term) -> None:
        if term.truncated:
            self.warn(
                "dividing integers drops the remainder, so 1/2 is 0. Write 1.0/2 for a fraction"
            )


def check_qubits(term: Term) -> None:
    if term.type.kind != "qubit":
        raise SourceError(f"a qubit is needed here, not a value of type {term.type}")
