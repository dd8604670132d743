"""A short way from a plain `QuantumCircuit` to its program, with no bytecode between.

A batch of twirled circuits has a new structure in each, and compiling those would take ten times
as long as running them. So would compiling thousands of save instructions.
"""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any, NamedTuple, cast

from qiskit.circuit import Barrier, Measure

from simulator.caches import cached
from simulator.circuit import limits
from simulator.circuit.arrays import Angles
from simulator.circuit.events import Apply, Cursor, Event, Finish, Snapshot
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.programs import DynamicProgram, Program, Replay, StaticProgram
from simulator.frontends.qasm.library import NAMES
from simulator.frontends.qiskit.definitions import is_save
from simulator.frontends.qiskit.save_points import SavePoints

# A gate in the key and in its sequence, once that is laid out.
_GATE_BYTES = 400
_SYMBOL = Symbol()
_PHASE = Gate("gphase", (), (_SYMBOL,))


class PlainCircuit(NamedTuple):
    """Standard gates with a symbol for each of the `angles`, and then measurements.

    Attributes:
        gates: Their places in the `PlainReader`'s list.
        measured: Each measured bit, with its qubit.
        ends: For each of `saves`, how many gates come before it.
    """

    qubits: int
    bits: int
    gates: tuple[int, ...]
    measured: tuple[tuple[int, int], ...]
    ends: tuple[int, ...]
    saves: SavePoints
    angles: list[float]

    @property
    def key(self) -> Hashable:
        """What is equal for circuits of one reader that differ only in their angles."""
        return self.qubits, self.bits, self.gates, self.measured, self.ends, self.saves.key


class PlainReader:
    """Reads circuits that touch at most so many qubits, and lists each distinct gate once."""

    def __init__(self, most_qubits: int, with_saves: bool) -> None:
        self._gates, self._most_qubits, self._with_saves = [_PHASE], most_qubits, with_saves
        # For each list of qubits, by Qiskit's objects for some of them: their indices, and with a
        # name the place of a gate.
        self._known: dict[tuple[Any, ...], dict[tuple[Any, ...], Any]] = {}

    def read(self, circuit: Any) -> PlainCircuit | None:
        """Return a circuit's plain form, or None if it has none."""
        sizes = circuit.num_qubits, circuit.num_clbits
        fits = 0 < sizes[0] <= limits.MAX_QUBITS and sizes[1] <= limits.MAX_BITS
        if not fits or circuit.num_parameters or circuit.num_vars:
            return None
        known = self._known.setdefault(tuple(circuit.qubits), {})
        places, angles, ends, saves = [0], [float(circuit.global_phase)], list[int](), SavePoints()
        bit_of, seen = dict[int, int](), set[int]()

        def indices(qubits: tuple[Any, ...]) -> tuple[int, ...]:
            if (found := known.get(qubits)) is None:
                found = known[qubits] = tuple(circuit.find_bit(qubit).index for qubit in qubits)
            return cast(tuple[int, ...], found)

        for instruction in circuit.data:
            if instruction.is_standard_gate():
                if (place := known.get(key := (instruction.name, instruction.qubits))) is None:
                    seen.update(indices(key[1]))
                    if key[0] not in NAMES or len(seen) > self._most_qubits:
                        return None
                    place, symbols = len(self._gates), (_SYMBOL,) * len(instruction.params)
                    self._gates.append(Gate(NAMES[key[0]], indices(key[1]), symbols))
                    known[key] = place
                if bit_of and not bit_of.keys().isdisjoint(self._gates[place].qubits):
                    return None
                places.append(place)
                angles += instruction.params
            elif is_save(operation := instruction.operation):
                if self._with_saves:
                    if bit_of or saves.add(operation, indices(instruction.qubits))[1] is None:
                        return None
                    ends.append(len(places))
            elif (kind := getattr(operation, "base_class", None)) is Measure:
                (qubit,), bit = indices(instruction.qubits), circuit.find_bit(instruction.clbits[0])
                if qubit in bit_of or bit.index in bit_of.values():
                    return None
                bit_of[qubit] = bit.index
            elif kind is not Barrier:
                return None
        is_narrow = sizes[0] <= self._most_qubits or self._most_qubits >= len(
            {qubit for place in set(places) for qubit in self._gates[place].qubits}
        )
        if not is_narrow or len(places) > limits.MAX_GATES or set(map(type, angles)) != {float}:
            return None
        measured = tuple(sorted((bit, qubit) for qubit, bit in bit_of.items()))
        return PlainCircuit(*sizes, tuple(places), measured, tuple(ends), saves, angles)

    def program(self, plain: PlainCircuit) -> Program:
        """Return the program of a circuit that it has read, whose parameters are its angles."""
        qubits, ends, measured = plain.qubits, plain.ends, plain.measured
        finish = Finish((0,) * plain.bits, dict(measured), {bit: bit for bit, _ in measured})
        snapshots = [Snapshot(own[1], qubits, key) for key, own in enumerate(plain.saves.labels)]
        if not ends or ends[0] == len(plain.gates):
            gates = self._sequence(plain.gates)
            return StaticProgram(qubits, (gates,), finish, snapshots=(*snapshots,))
        runs = [plain.gates[start:end] for start, end in pairwise((0, *ends, None))]
        distinct = {run: self._sequence(run) for run in set(runs)}
        sequences = [*map(distinct.__getitem__, runs)]

        def cursor(angles: Angles) -> Cursor:
            events, start = list[Event](), 0
            afters: list[Event] = [*snapshots, finish]
            for gates, after in zip(sequences, afters, strict=True):
                end = start + len(gates.symbols)
                events += Apply(gates, angles[:, start:end]), after
                start = end
            return Replay(events)

        def code() -> object:
            return [gates.key for gates in sequences], [own.point for own in snapshots], finish

        touched = frozenset[int]().union(*(gates.touched for gates in distinct.values()))
        widest = max(gates.widest for gates in distinct.values())
        return DynamicProgram(qubits, touched, False, widest, cursor, code)

    def _sequence(self, places: tuple[int, ...]) -> GateSequence:
        return _sequence(tuple(map(self._gates.__getitem__, places)))


@cached(size=lambda gates, _: _GATE_BYTES * len(gates))
def _sequence(gates: tuple[Gate, ...]) -> GateSequence:
    return GateSequence(gates)
