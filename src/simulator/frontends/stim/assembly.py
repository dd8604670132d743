"""Putting bytecode together, a whole instruction of Stim's at a time."""

from array import array
from collections.abc import Sequence

from simulator.circuit import limits
from simulator.circuit.gates.gate import Gate
from simulator.circuit.interpreter.bytecode import (
    Bytecode,
    GateList,
    Instruction,
    Jump,
    Measure,
    Register,
    Reset,
    Store,
)
from simulator.circuit.interpreter.classical import LOAD, PUSH, READ, Code
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.source_errors import SourceLocation, check_limit


def value_of(slot: int) -> Code:
    return (LOAD, slot), (READ, None)


class Assembly:
    """Bytecode in the making. Record r is in slot r, and two `spare_slots` follow the last.

    Attributes:
        location: That of the instruction in hand.
        recorded: How many records there are so far.
    """

    def __init__(self, file: str, qubits: int, records: int) -> None:
        self.location = SourceLocation(file, 1)
        self.recorded = 0
        self.spare_slots = records, records + 1
        self._qubits, self._has_ancilla = qubits, False
        self._code: list[Instruction] = []
        self._block: GateList | None = None
        self._gates = 0
        self._has_noise = False

    def ancilla(self) -> int:
        """Return a further qubit, which is |0> and has to be left so."""
        self._has_ancilla = True
        return self._qubits

    def apply(self, gates: Sequence[Gate], qubits: set[int] | None = None) -> None:
        """Add gates. A caller that has the set of their qubits can pass it."""
        if not gates:
            return
        self._gates += len(gates)
        check_limit(self._gates, limits.MAX_GATES, "gates")
        if (block := self._block) is None:
            self._code.append(block := GateList(self.location))
        block.items += gates
        block.lines += array("I", [self.location.line]) * len(gates)
        block.qubits |= qubits_of(gates) if qubits is None else qubits
        block.weight = block.size = len(block.items)
        self._block = block

    def apply_noise(self, channels: Sequence[Gate], qubits: set[int] | None = None) -> None:
        self._has_noise |= bool(channels)
        self.apply(channels, qubits)

    def apply_if(self, condition: Code, gate: Gate) -> None:
        self._emit(Jump(self.location, condition, len(self._code) + 2))
        self.apply([gate])
        self._block = None

    def record(self, qubits: Sequence[int], inverts: bool = False, chance: float = 0.0) -> None:
        """Measure distinct qubits into the next records, each of which is wrong by a `chance`."""
        first, self.recorded = self.recorded, self.recorded + len(qubits)
        self.measure(qubits, range(first, self.recorded), inverts, chance)

    def record_constant(self, value: bool, chance: float) -> None:
        if chance:
            self.record([self.ancilla()], value, chance)
        else:
            self.store(self.recorded, ((PUSH, int(value)),))
            self.recorded += 1

    def measure(
        self, qubits: Sequence[int], slots: Sequence[int], inverts: bool, chance: float
    ) -> None:
        error = ReadoutError(chance, chance) if chance else None
        self._emit(Measure(self.location, _pushed(qubits), _pushed(slots), inverts, error))

    def reset(self, qubits: Sequence[int]) -> None:
        self._emit(Reset(self.location, _pushed(qubits)))

    def store(self, slot: int, value: Code) -> None:
        self._emit(Store(self.location, ((PUSH, slot),), value))

    def finish(self, hidden: int) -> Bytecode:
        """Return the code. So many last qubits and records are not the circuit's own."""
        shown, slots = self.recorded - hidden, tuple(range(self.recorded))
        registers = [Register("rec", slots[:shown])] if slots else []
        registers += [Register("observables", slots[shown:])] if hidden else []
        return Bytecode(
            definitions=(),
            code=tuple(self._code),
            qubits=self._qubits + self._has_ancilla,
            layout=None,
            physical={},
            slots=self.recorded + len(self.spare_slots),
            registers=tuple(registers),
            inputs=(),
            input_values=0,
            vector_sizes={},
            widest=min(2, self._qubits),
            noise_width=int(self._has_noise),
            ancillas=hidden + self._has_ancilla,
        )

    def _emit(self, instruction: Instruction) -> None:
        self._code.append(instruction)
        self._block = None


def qubits_of(gates: Sequence[Gate]) -> set[int]:
    return {qubit for gate in gates for qubit in gate.qubits}


def _pushed(values: Sequence[int]) -> Code:
    return ((PUSH, tuple(values)),)
