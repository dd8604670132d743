"""A loaded circuit."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from simulator.circuit.events import Cursor
from simulator.circuit.program.bytecode import Bytecode, GateList, Instruction, Invoke
from simulator.circuit.program.calls import Call, repeats
from simulator.circuit.program.classical import NeedsInputs
from simulator.circuit.program.cursor import ProgramCursor
from simulator.circuit.program.inputs import input_values
from simulator.circuit.program.interpreter import Interpreter


class Circuit:
    """A program that is ready to run. `load`, `loads` and `from_qiskit` make one.

    Attributes:
        qubits: How many qubits the state has.
        registers: The name and size of each classical register, in the order of declaration.
        inputs: The names of the values that a run must be given.
        gate_count: The gates after definitions and loops are expanded. From the first decision
            that depends on a measurement or an input, each gate statement counts once.
        widest: The most qubits that one gate needs inside a shard.
        warnings: Messages on what is valid but may not be meant.
    """

    def __init__(self, bytecode: Bytecode, warnings: Iterable[str] = ()) -> None:
        self.qubits = bytecode.qubits
        registers = tuple((name, len(slots)) for name, slots in bytecode.registers)
        self.registers = registers or (("meas", bytecode.qubits),)
        self.inputs = tuple(declared.name for declared in bytecode.inputs)
        self.warnings = tuple(warnings)
        self.widest = bytecode.widest

        # What comes before the first collapse is the same in every run, so it is done once, here.
        self._start = ProgramCursor(bytecode)
        interpreter, ended = self._start.interpreter, False
        with contextlib.suppress(NeedsInputs):
            ended = interpreter.run() is None
        # This comes before any gate is expanded, so that a program past a limit takes no memory.
        self.gate_count = _rehearse(interpreter.copy())
        with contextlib.suppress(NeedsInputs):
            interpreter.run()
            self._start.prepare()
        if ended and (gates := self._start.ready) is not None:
            self.gate_count, self.widest = len(gates), gates.widest

    def start(self, inputs: Mapping[Any, Any] | None = None) -> Cursor:
        """A cursor at the start of the program, for the engine to follow."""
        cursor = self._start.copy()
        interpreter = cursor.interpreter
        interpreter.memory.bind(input_values(interpreter.bytecode.inputs, inputs or {}))
        return cursor

    def __repr__(self) -> str:
        return f"<Circuit: {self.qubits} qubits, {self.gate_count} gates>"


def _rehearse(interpreter: Interpreter) -> int:
    """Run as far as outcomes and inputs make no difference, to meet faults early. Count gates."""
    with contextlib.suppress(NeedsInputs):
        while (request := interpreter.run()) and not request.reads:
            interpreter.resolve(None)
    rest = interpreter.bytecode.code[interpreter.position :]
    return sum(map(_size, [*interpreter.gathered, *rest]))


def _size(item: Instruction | Call) -> int:
    if isinstance(item, Call):
        return item.gate.size * repeats(item.operands)
    if isinstance(item, Invoke):
        return item.call.gate.size
    return item.size if isinstance(item, GateList) else 0
