"""Bytecode that has been run as far as it can without inputs, and binding it to rows of them."""

import contextlib
import random
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.digest import Digested
from simulator.circuit.interpreter.bytecode import (
    Bytecode,
    GateList,
    Instruction,
    Invoke,
    InvokeChannel,
    SetAmplitudes,
)
from simulator.circuit.interpreter.calls import Call, repeats, spread
from simulator.circuit.interpreter.classical import PUSH, NeedsInputs, column_of
from simulator.circuit.interpreter.cursor import ProgramCursor
from simulator.circuit.interpreter.inputs import InputTable, RowError
from simulator.circuit.interpreter.interpreter import Ideal, Interpreter, Question
from simulator.circuit.interpreter.liveness import ForgetfulCursor
from simulator.circuit.interpreter.noise import ProgramNoise
from simulator.circuit.interpreter.predication import record
from simulator.circuit.interpreter.trace import Trace
from simulator.circuit.noise.model import NoiseModel
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.predicated import Recorded, Recorder
from simulator.circuit.programs import DynamicProgram, Program
from simulator.circuit.source_errors import SourceLocation
from simulator.errors import InputError


class BoundRows(NamedTuple):
    """The program that some rows share, and their parameters.

    A static one has its `trace`, and that trace's `values`.
    """

    rows: Sequence[int]
    program: Program
    parameters: NDArray[Any]
    trace: Trace | None = None
    values: Sequence[Any] = ()


class LoadedProgram:
    """Bytecode with its start prepared, since all runs are the same up to the first collapse."""

    def __init__(self, bytecode: Bytecode, noise: ProgramNoise | None = None) -> None:
        self.bytecode, self.noise = bytecode, noise
        self._noise_width = max(bytecode.noise_width, noise.model.width if noise else 0)
        self.widest = max(bytecode.widest, self._noise_width)
        self._start = ProgramCursor(bytecode, noise)
        # By whether the state starts as |0...0>. An entry is missing if it depends on the inputs.
        self._traces: dict[bool, Trace | None] = {}
        interpreter, ended = self._start.interpreter, False
        with contextlib.suppress(NeedsInputs):
            ended = interpreter.run() is None
        # This comes before any gate is expanded, so that a program past a limit takes no memory.
        self.gate_count = _rehearse(interpreter.copy())
        with contextlib.suppress(NeedsInputs):
            if interpreter.run() is None:
                interpreter.add_final_errors()
            self._start.prepare()
        if ended and (ready := self._start.ready):
            self.gate_count, self.widest = sum(map(len, ready)), max(own.widest for own in ready)

    def with_noise(self, model: NoiseModel, from_zero: bool, on_final: bool) -> "LoadedProgram":
        """Add a noise model. `on_final` tells whether final measurements have errors."""
        touched, may_touch_more = self._touched
        qubits = range(self.bytecode.qubits)
        used = {qubit for qubit in qubits if self._start.true_qubit(qubit) in touched}
        is_known = from_zero and not may_touch_more
        noise = ProgramNoise(model, self.bytecode, used if is_known else None, on_final)
        return LoadedProgram(self.bytecode, noise)

    def cursor(self, inputs: Sequence[Any], tracing: bool = False) -> ProgramCursor:
        """Make a cursor at the start, with a value or a column for each element of the inputs."""
        cursor = self._start.copy()
        cursor.bind(inputs, tracing, self._digest)
        return cursor

    def bind(self, table: InputTable, from_zero: bool) -> list[BoundRows]:
        """Group rows by the gates that they lead to. A fault in a row raises `RowError`."""
        if from_zero not in self._traces:
            with contextlib.suppress(NeedsInputs):
                origins = partial(_origin_of, self.bytecode, self.noise, None)
                self._traces[from_zero] = Trace.of(self._start.copy(), from_zero, origins)
        if from_zero in self._traces:
            return [self._bound(self._traces[from_zero], table, range(table.rows))]
        return [self._bound(trace, table, rows) for trace, rows in self._traced(table, from_zero)]

    def _traced(
        self, table: InputTable, from_zero: bool
    ) -> Iterator[tuple[Trace | None, list[int]]]:
        """Trace one row for each setting of the inputs that decide which gates there are."""
        known: dict[tuple[int, ...], dict[tuple[Any, ...], list[int]]] = {}
        groups: dict[Trace | None, list[int]] = {}
        for row in range(table.rows):
            values = table.row(row)
            found = (rows.get(tuple(values[i] for i in which)) for which, rows in known.items())
            if (group := next(filter(None, found), None)) is None:
                origins = partial(_origin_of, self.bytecode, self.noise, values)
                try:
                    trace = Trace.of(self.cursor(values, tracing=True), from_zero, origins)
                except InputError as error:
                    raise RowError(row, str(error)) from None
                group = groups.setdefault(trace, [])
                if trace:
                    which = tuple(trace.decisive_inputs)
                    known.setdefault(which, {})[tuple(values[i] for i in which)] = group
            group.append(row)
        return iter(groups.items())

    def _bound(self, trace: Trace | None, table: InputTable, rows: Sequence[int]) -> BoundRows:
        own = table.take(rows)
        if trace is None:
            return BoundRows(rows, self._dynamic, np.array(own.columns).reshape(-1, own.rows).T)
        try:
            values = trace.values(own)
        except RowError as error:
            raise RowError(rows[error.row], error.message) from None
        return BoundRows(rows, trace.program, trace.angles(values, own.rows), trace, values)

    @property
    def _dynamic(self) -> DynamicProgram:
        def cursor(parameters: NDArray[Any]) -> ProgramCursor:
            columns = parameters.T.tolist()
            return self.cursor([column_of(own) if own[1:] else own[0] for own in columns])

        def eager(parameters: NDArray[Any]) -> ProgramCursor:
            own = cursor(parameters)
            own.interpreter.is_eager = bool(self.bytecode.registers)
            return own

        return DynamicProgram(
            self.bytecode.qubits,
            *self._touched,
            self.widest,
            cursor,
            lambda: self._digest,
            self._noise_width,
            Evolution.scratch if self.bytecode.hamiltonians else 0,
            forgetful=lambda parameters: ForgetfulCursor(cursor(parameters)),
            eager=eager,
            record=self._record,
            size=self.gate_count,
            outcomes=sum(len(own.slots) for own in self.bytecode.registers),
        )

    def _record(self, row: NDArray[Any], recorder: Recorder, is_eager: bool) -> Recorded:
        return record(
            self.cursor(row[0].tolist()), recorder, is_eager and bool(self.bytecode.registers)
        )

    @cached_property
    def _touched(self) -> tuple[frozenset[int], bool]:
        """The qubits that gates are known to act on, and whether some gates compute theirs."""
        named = set(self.noise.touched if self.noise else ())
        computed = False
        for instruction in self.bytecode.code:
            if isinstance(instruction, GateList | InvokeChannel):
                named |= instruction.qubits
            elif isinstance(instruction, SetAmplitudes):
                named |= instruction.event.touched
            elif isinstance(instruction, Invoke):
                for code in instruction.call.operands:
                    if len(code) == 1 and code[0][0] == PUSH:
                        named.update(spread(code[0][1]))
                    else:
                        computed = True
        for flip in (0, 1) if computed else ():
            named |= _qubits_on_a_path(self._start.interpreter.copy(), flip)
        touched = frozenset(map(self._start.true_qubit, named))
        return touched.union(*(own.touched for own in self._start.ready)), computed

    @cached_property
    def _digest(self) -> Digested:
        code = self.bytecode
        model = self.noise and (self.noise.model, self.noise.on_final_measurements)
        return Digested(code.definitions, code.code, code.layout, code.registers, model)


def _origin_of(
    bytecode: Bytecode, noise: ProgramNoise | None, inputs: Sequence[Any] | None, place: int
) -> SourceLocation | None:
    cursor = ProgramCursor(bytecode, noise)
    if inputs is not None:
        cursor.interpreter.memory.bind(inputs, tracing=True)
    return cursor.origin_of(place)


def _rehearse(interpreter: Interpreter) -> int:
    """Run as far as outcomes and inputs make no difference, to meet faults early. Count gates."""
    with contextlib.suppress(NeedsInputs):
        while (request := interpreter.run()) and not isinstance(request, Question):
            interpreter.pass_request()
    rest = interpreter.bytecode.code[interpreter.position :]
    return sum(map(_size, [*interpreter.gathered, *rest]))


def _qubits_on_a_path(interpreter: Interpreter, flip: int) -> set[int]:
    """Find the qubits that gates compute under some fixed random outcomes, or their opposites.

    A run starts again whenever it meets a qubit that its state lacks, which this makes rare.
    """
    coin = random.Random(0)
    with contextlib.suppress(NeedsInputs, InputError):
        outcomes: dict[int, int] = {}
        while request := interpreter.run():
            if isinstance(request, Question):
                interpreter.answer(outcomes)
            elif bit := interpreter.pass_request():
                outcomes[bit.serial] = coin.getrandbits(1) ^ flip
    calls = (call for call in interpreter.gathered if isinstance(call, Call) and call.gate.size)
    return {qubit for call in calls for operand in call.operands for qubit in spread(operand)}


def _size(item: Instruction | Call | Ideal) -> int:
    if isinstance(item, Call):
        return item.gate.size * repeats(item.operands)
    if isinstance(item, Invoke):
        return item.call.gate.size
    if isinstance(item, InvokeChannel):
        return len(item.operands)
    return item.size if isinstance(item, GateList) else 0
