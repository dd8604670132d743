"""The `Cursor` of a compiled program."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from simulator.caches import Cache
from simulator.circuit import limits
from simulator.circuit.digest import Digested
from simulator.circuit.events import (
    Apply,
    Collapse,
    Event,
    Evolve,
    Finish,
    Initialize,
    Read,
    Snapshot,
)
from simulator.circuit.gates.gate import Gate, moved
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import bytes_of
from simulator.circuit.interpreter.bytecode import Bytecode, GateList
from simulator.circuit.interpreter.calls import Call
from simulator.circuit.interpreter.classical import Measured, NeedsRow
from simulator.circuit.interpreter.evolutions import operations
from simulator.circuit.interpreter.expansion import Expander
from simulator.circuit.interpreter.inputs import FaultWithInputs
from simulator.circuit.interpreter.interpreter import Ideal, Interpreter, Question
from simulator.circuit.interpreter.noise import ProgramNoise
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.programs import Operation, step_of
from simulator.circuit.source_errors import SourceError, SourceLocation
from simulator.errors import InputError

_Part = GateList | Call | Ideal


class ProgramCursor:
    """A place in bytecode. `ready` has the operations that are to run next, once expanded."""

    # A loop that repeats until success has no last path. Those below this cannot show in a double.
    least_probability = 1e-20
    # Its program, once it has inputs, and a fault that waits to be told whose row it is in.
    _program: Digested | None = None
    _fault: str | None = None

    def __init__(self, bytecode: Bytecode, noise: ProgramNoise | None = None) -> None:
        self.interpreter = Interpreter(bytecode, noise=noise)
        self.ready: tuple[Operation, ...] = ()
        self._needs_row = False
        # The sequences made from constant blocks, which many paths have in common, with weights.
        self._sequences = Cache[tuple[_Part, ...], tuple[tuple[Operation, ...], int]](oversized=2)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.interpreter = self.interpreter.copy()
        return twin

    @property
    def key(self) -> Hashable:
        return self.interpreter.key if self._fault is None else (self.interpreter.key, self._fault)

    def bind(self, inputs: Sequence[Any], tracing: bool, program: Digested) -> None:
        """Give the inputs their values or columns. Faults will name them, and the `program`."""
        self._program = program if inputs else None
        try:
            self.interpreter.memory.bind(inputs, tracing)
        except InputError as error:
            raise self._with_inputs(str(error)) from None

    def advance(self) -> Event:
        if self._fault is None:
            try:
                return self._event()
            except NeedsRow:
                pass
            except InputError as error:
                if self._program is None:
                    raise
                self._fault = str(error)
        # A fault parts the rows too, since not all of them need have a path that comes here.
        if self._fault is None or np.ndarray in map(type, self.interpreter.memory.input_values()):
            self._needs_row = True
            return Read((), by_row=True)
        raise self._with_inputs(self._fault)

    def _with_inputs(self, message: str) -> FaultWithInputs:
        return FaultWithInputs(message, repr(self._program), self.interpreter.memory.input_values())

    def _event(self) -> Event:
        if not isinstance(request := self.request(), Operation):
            return request
        step = self._step(request)
        if isinstance(step, Evolve) and request.symbols:
            try:
                step.operation.hamiltonian.require_feasible(step.times)
            except InputError:
                if len(step.times) == 1:
                    raise
                self.ready = request, *self.ready
                raise NeedsRow from None
        return step

    def _step(self, request: Operation) -> Apply | Evolve:
        angles = list(map(self.interpreter.memory.peek, request.symbols))
        if np.ndarray in map(type, angles):
            return step_of(request, np.array(np.broadcast_arrays(*angles), np.float64).T)
        return step_of(request, np.array([angles], np.float64) if angles else None)

    def request(self) -> Operation | Initialize | Snapshot | Collapse | Read | Finish:
        """Advance, but leave the angles of gates as symbols."""
        interpreter = self.interpreter
        if (request := interpreter.run()) is None:
            interpreter.add_final_errors()
        self.prepare()
        if self.ready:
            operation, self.ready = self.ready[0], self.ready[1:]
            return operation
        if request is None:
            return self._finish()
        if isinstance(request, Question):
            return Read(
                tuple(bit.serial for bit in request.bits), self._readout_errors(request.bits)
            )
        bit = interpreter.pass_request()
        if isinstance(request, Initialize | Snapshot):
            return request
        serial = None if bit is None else bit.serial
        return Collapse(self.true_qubit(request.qubit), request.reset, None, serial)

    def answer(self, outcomes: Mapping[int, int], row: int) -> None:
        if self._needs_row:
            self.interpreter.memory.row, self._needs_row = row, False
        else:
            self.interpreter.answer(outcomes)

    def prepare(self) -> None:
        """Turn the gates gathered so far into the operations that are `ready`."""
        interpreter = self.interpreter
        gathered = tuple(interpreter.gathered)
        if not gathered:
            return
        constant = not any(type(p.item if type(p) is Ideal else p) is Call for p in gathered)
        known = self._sequences.get(gathered) if constant else None
        # Past the limit, expanding again raises the error, whether or not the sequence was kept.
        if known and interpreter.weight + known[1] <= limits.MAX_GATES:
            self.ready, weight = known
        else:
            uses = interpreter.memory.input_uses
            self.ready, weight = self._expand(gathered)
            # The body of a defined gate can see the inputs.
            if constant and interpreter.memory.input_uses == uses:
                size = sum(bytes_of(own) for own in self.ready if isinstance(own, GateSequence))
                self._sequences.put(gathered, (self.ready, weight), size)
        interpreter.weight += weight
        interpreter.gathered = []

    def origin_of(self, place: int) -> SourceLocation | None:
        """Use up a new cursor to find the statement behind a gate, if no outcome is read before."""
        interpreter = self.interpreter
        while (request := interpreter.run()) and not isinstance(request, Question):
            interpreter.pass_request()
        for part in interpreter.gathered:
            for one in _statements(part.item if type(part) is Ideal else part):
                expanded, _ = self._expand([Ideal(one) if type(part) is Ideal else one])
                if (place := place - sum(map(len, expanded))) < 0:
                    return one.location if one.location.file else None
        return None

    def _expand(self, gathered: Sequence[_Part]) -> tuple[tuple[Operation, ...], int]:
        interpreter, hamiltonians = self.interpreter, self.interpreter.bytecode.hamiltonians
        expander = Expander(interpreter.memory, interpreter.weight, hamiltonians)
        gates: list[Gate] = []
        try:
            for part in gathered:
                noise, own = (None, part.item) if type(part) is Ideal else (interpreter.noise, part)
                for item in own.items if isinstance(own, GateList) else (own,):
                    if isinstance(item, Call):
                        expander.expand(item, gates, noise)
                    elif isinstance(item, Gate):
                        gates.append(item)
                        if noise and item.name not in ("id", "channel"):
                            gates += noise.after_gate(item.label or item.name, item.qubits)
        except SourceError as error:
            raise error.at(interpreter.memory.location) from None
        if layout := interpreter.bytecode.layout:
            gates = [moved(gate, layout) for gate in gates]
        return operations(gates, hamiltonians), expander.weight - interpreter.weight

    def _finish(self) -> Finish:
        bytecode, memory = self.interpreter.bytecode, self.interpreter.memory
        values: list[Any] = []
        for register in bytecode.registers:
            values += map(memory.force, memory.fetch(register.slots))
        if not bytecode.registers:
            in_order = sorted(range(bytecode.qubits), key=self.true_qubit)
            values = [Measured(qubit, self.interpreter.serial + qubit) for qubit in in_order]
        outcomes = {place: bit for place, bit in enumerate(values) if type(bit) is Measured}
        return Finish(
            tuple(int(bit.is_inverted if type(bit) is Measured else bit) for bit in values),
            {place: self.true_qubit(bit.qubit) for place, bit in outcomes.items()},
            {place: bit.serial for place, bit in outcomes.items()},
            self._readout_errors(outcomes.values()),
        )

    def _readout_errors(self, bits: Iterable[Measured]) -> dict[int, ReadoutError]:
        noise, errors = self.interpreter.noise, {}
        for bit in bits:
            modelled = noise.readout_error(bit.label, bit.qubit) if noise else None
            own = bit.readout_error
            if error := (modelled.then(own) if modelled and own else modelled or own):
                errors[bit.serial] = error
        return errors

    def true_qubit(self, qubit: int) -> int:
        layout = self.interpreter.bytecode.layout
        return layout[qubit] if layout else qubit


def _statements(part: _Part) -> Iterator[GateList | Call]:
    """Yield the items of a part, each with its own location."""
    if isinstance(part, Call):
        yield part
    elif isinstance(part, GateList):
        lines = iter(part.lines)
        for item in part.items:
            if isinstance(item, Call):
                yield item
            else:
                yield GateList(part.location._replace(line=next(lines, 0)), [item])
