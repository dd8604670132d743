"""The `Cursor` of a compiled program."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from simulator.circuit.events import Apply, Collapse, Event, Finish, Initialize
from simulator.circuit.gate import Gate
from simulator.circuit.program.bytecode import Bytecode, GateList
from simulator.circuit.program.calls import Call
from simulator.circuit.program.classical import Measured
from simulator.circuit.program.expansion import Expander, moved
from simulator.circuit.program.interpreter import Interpreter
from simulator.circuit.sequence import GateSequence
from simulator.circuit.source_errors import SourceError

# The gates kept for paths to share. A sequence counts for some, however short it is.
_KEPT_GATES, _GATES_PER_SEQUENCE = 500_000, 50


class _Sequences:
    """The sequences made from constant blocks, which many paths have in common."""

    def __init__(self) -> None:
        self.known: dict[tuple[GateList | Call, ...], tuple[GateSequence, int]] = {}
        self._room = _KEPT_GATES

    def keep(
        self, blocks: tuple[GateList | Call, ...], sequence: GateSequence, weight: int
    ) -> None:
        self._room -= len(sequence) + _GATES_PER_SEQUENCE + weight
        if self._room >= 0:
            self.known[blocks] = sequence, weight


class ProgramCursor:
    """A place in bytecode. `ready` has the gates that are to run next, once they are expanded."""

    # A loop that repeats until success has no last path. Those below this cannot show in a double.
    least_probability = 1e-20

    def __init__(self, bytecode: Bytecode) -> None:
        self.interpreter = Interpreter(bytecode)
        self.ready: GateSequence | None = None
        self._sequences = _Sequences()

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.interpreter = self.interpreter.copy()
        return twin

    def advance(self) -> Event:
        request = self.request()
        if not isinstance(request, GateSequence):
            return request
        angles = list(map(self.interpreter.memory.peek, request.symbols))
        return Apply(request, np.array([angles], np.float64) if angles else None)

    def request(self) -> GateSequence | Initialize | Collapse | Finish:
        """Advance, but leave the angles of gates as symbols."""
        request = self.interpreter.run()
        self.prepare()
        if self.ready is not None:
            gates, self.ready = self.ready, None
            return gates
        if request is None:
            return self._finish()
        if isinstance(request, Initialize):
            self.interpreter.resolve(None)
            return request
        bit, qubit = self.interpreter.bit_of(request), self.true_qubit(request.qubit)
        serial = None if bit is None else bit.serial
        return Collapse(qubit, request.reset, None, serial, request.reads is not None)

    def resolve(self, outcome: int) -> None:
        self.interpreter.resolve(outcome)

    def postpone(self) -> None:
        self.interpreter.resolve(None)

    def record(self, serial: int, outcome: int) -> None:
        self.interpreter.memory.outcomes[serial] = outcome

    def prepare(self) -> None:
        """Turn the gates gathered so far into the sequence that is `ready`."""
        interpreter = self.interpreter
        gathered = tuple(interpreter.gathered)
        if not gathered:
            return
        constant = Call not in map(type, gathered)
        if constant and gathered in self._sequences.known:
            self.ready, weight = self._sequences.known[gathered]
        else:
            uses = interpreter.memory.input_uses
            self.ready, weight = self._expand(gathered)
            # The body of a defined gate can see the inputs.
            if constant and interpreter.memory.input_uses == uses:
                self._sequences.keep(gathered, self.ready, weight)
        interpreter.weight += weight
        interpreter.gathered = []

    def _expand(self, gathered: Sequence[GateList | Call]) -> tuple[GateSequence, int]:
        interpreter = self.interpreter
        expander = Expander(interpreter.memory, interpreter.weight)
        gates: list[Gate] = []
        try:
            for part in gathered:
                for item in part.items if isinstance(part, GateList) else (part,):
                    if isinstance(item, Gate):
                        gates.append(item)
                    else:
                        expander.expand(item, gates)
        except SourceError as error:
            raise error.at(interpreter.memory.location) from None
        if layout := interpreter.bytecode.layout:
            gates = [moved(gate, layout) for gate in gates]
        return GateSequence(gates), expander.weight - interpreter.weight

    def _finish(self) -> Finish:
        bytecode, memory = self.interpreter.bytecode, self.interpreter.memory
        if not bytecode.registers:
            return Finish(
                (0,) * bytecode.qubits, {qubit: qubit for qubit in range(bytecode.qubits)}
            )
        bits: list[int] = []
        measured: dict[int, int] = {}
        serials: dict[int, int] = {}
        for register in bytecode.registers:
            for bit in map(memory.force, memory.fetch(register.slots)):
                if isinstance(bit, Measured) and bit.serial not in memory.outcomes:
                    measured[len(bits)] = self.true_qubit(bit.qubit)
                    serials[len(bits)] = bit.serial
                    bits.append(0)
                else:
                    bits.append(int(memory.read(bit)))
        return Finish(tuple(bits), measured, serials)

    def true_qubit(self, qubit: int) -> int:
        layout = self.interpreter.bytecode.layout
        return layout[qubit] if layout else qubit
