"""A short way from a plain `QuantumCircuit` to its program, with no bytecode between.

A batch of twirled circuits has a new structure in each, and compiling those would take ten times
as long as running them. So would compiling thousands of save instructions.
"""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any, NamedTuple

from qiskit.circuit import Barrier, Measure, Parameter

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
        columns: The place of each angle that is a parameter, with that one's place among all.
        ends: For each of `saves`, how many gates come before it.
    """

    qubits: int
    bits: int
    gates: tuple[int, ...]
    measured: tuple[tuple[int, int], ...]
    columns: tuple[tuple[int, int], ...]
    ends: tuple[int, ...]
    saves: SavePoints
    angles: list[float]

    @property
    def key(self) -> Hashable:
        """What is equal for circuits of one reader that differ only in their angles."""
        return self[:-2], self.saves.key


class PlainReader:
    """Reads circuits that touch at most so many qubits, and lists each distinct gate once."""

    def __init__(self, most_qubits: int, with_saves: bool) -> None:
        self._gates, self._most_qubits, self._with_saves = [_PHASE], most_qubits, with_saves
        # For each list of qubits, the place of a gate by its name and Qiskit's objects for its
        # qubits, and the indices of such objects.
        self._known: dict[
            Hashable, tuple[dict[Hashable, int], dict[Hashable, tuple[int, ...]]]
        ] = {}

    def read(self, circuit: Any) -> PlainCircuit | None:
        """Return a circuit's plain form, or None if it has none."""
        sizes = circuit.num_qubits, circuit.num_clbits
        fits = 0 < sizes[0] <= limits.MAX_QUBITS and sizes[1] <= limits.MAX_BITS
        if not fits or circuit.num_vars:
            return None
        known, numbered = self._known.setdefault(tuple(circuit.qubits), ({}, {}))
        places, angles, ends, saves = [0], [circuit.global_phase], list[int](), SavePoints()
        bit_of, seen = dict[int, int](), set[int]()

        has_parameters = bool(circuit.num_parameters)

        def indices(qubits: tuple[Any, ...]) -> tuple[int, ...]:
            if (found := numbered.get(qubits)) is None:
                found = numbered[qubits] = tuple(circuit.find_bit(qubit).index for qubit in qubits)
            return found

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
                if has_parameters and not _is_plain_angle(angles[-1]):
                    return None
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
        if not is_narrow or len(places) > limits.MAX_GATES:
            return None
        if (columns := _take_parameters(circuit, angles)) is None:
            return None
        measured = tuple(sorted((bit, qubit) for qubit, bit in bit_of.items()))
        return PlainCircuit(*sizes, tuple(places), measured, columns, tuple(ends), saves, angles)

    def program(self, plain: PlainCircuit) -> Program:
        """Return the program of a circuit that it has read, whose parameters are its angles."""
        qubits, ends, measured = plain.qubits, plain.ends, plain.measured
        snapshots = [Snapshot(own[1], qubits, key) for key, own in enumerate(plain.saves.labels)]
        if not ends or ends[0] == len(plain.gates):
            return _static(self._sequence(plain.gates), qubits, plain.bits, measured, (*snapshots,))
        finish = _finish(plain.bits, measured)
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


def _is_plain_angle(angle: Any) -> bool:
    return type(angle) is float or Parameter in type(angle).__mro__


def _take_parameters(circuit: Any, angles: list[Any]) -> tuple[tuple[int, int], ...] | None:
    """Set the angles that are parameters to 0, and list them. Any expression gives None."""
    if set(map(type, angles)) == {float}:
        return ()
    if not all(map(_is_plain_angle, angles)):
        return None
    column_of = {parameter.name: column for column, parameter in enumerate(circuit.parameters)}
    columns = [(n, column_of[own.name]) for n, own in enumerate(angles) if type(own) is not float]
    for place, _ in columns:
        angles[place] = 0.0
    return tuple(columns)


def _finish(bits: int, measured: tuple[tuple[int, int], ...]) -> Finish:
    return Finish((0,) * bits, dict(measured), {bit: bit for bit, _ in measured})


@cached(size=lambda program, *_: _GATE_BYTES * program.gates, oversized=1)
def _static(
    gates: GateSequence,
    qubits: int,
    bits: int,
    measured: tuple[tuple[int, int], ...],
    snapshots: tuple[Snapshot, ...],
) -> StaticProgram:
    """Make a program. The same object again finds its light cones cached."""
    return StaticProgram(qubits, (gates,), _finish(bits, measured), snapshots=snapshots)


@cached(size=lambda gates, _: _GATE_BYTES * len(gates), oversized=1)
def _sequence(gates: tuple[Gate, ...]) -> GateSequence:
    return GateSequence(gates)
