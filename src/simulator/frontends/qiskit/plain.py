"""A short way from a plain `QuantumCircuit` to its program, with no bytecode between.

A batch of twirled circuits has a new structure in each, and compiling those would take ten times
as long as running them.
"""

from typing import Any, NamedTuple

from qiskit.circuit import Barrier, Measure

from simulator.circuit import limits
from simulator.circuit.events import Finish
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.frontends.qasm.library import NAMES

_SYMBOL = Symbol()
_PHASE = Gate("gphase", (), (_SYMBOL,))


class PlainCircuit(NamedTuple):
    """Standard gates with a symbol for each of the `angles`, and then measurements.

    Attributes:
        gates: Their places in the `PlainReader`'s list.
        measured: Each measured bit, with its qubit.
    """

    gates: tuple[int, ...]
    measured: tuple[tuple[int, int], ...]
    angles: list[float]

    def finish(self, bits: int) -> Finish:
        return Finish((0,) * bits, dict(self.measured), {bit: bit for bit, _ in self.measured})


class PlainReader:
    """Reads circuits that touch at most so many qubits. `gates` lists each distinct gate once."""

    def __init__(self, most_qubits: int) -> None:
        self.gates, self._most_qubits = [_PHASE], most_qubits
        # For each list of qubits, the place of a gate by its name and Qiskit's objects for them.
        self._places: dict[tuple[Any, ...], dict[tuple[Any, ...], int]] = {}

    def read(self, circuit: Any) -> PlainCircuit | None:
        """Return a circuit's plain form, or None if it has none."""
        fits = 0 < circuit.num_qubits <= limits.MAX_QUBITS and circuit.num_clbits <= limits.MAX_BITS
        if not fits or circuit.num_parameters or circuit.num_vars:
            return None
        known = self._places.setdefault(tuple(circuit.qubits), {})
        places, angles, ended = [0], [float(circuit.global_phase)], set[int]()
        measured: dict[int, int] = {}
        for instruction in circuit.data:
            if instruction.is_standard_gate():
                if (place := known.get(key := (instruction.name, instruction.qubits))) is None:
                    if key[0] not in NAMES:
                        return None
                    qubits = tuple(circuit.find_bit(qubit).index for qubit in key[1])
                    symbols = (_SYMBOL,) * len(instruction.params)
                    place = known[key] = len(self.gates)
                    self.gates.append(Gate(NAMES[key[0]], qubits, symbols))
                if ended and not ended.isdisjoint(self.gates[place].qubits):
                    return None
                places.append(place)
                angles += instruction.params
            elif (kind := getattr(instruction.operation, "base_class", None)) is Measure:
                qubit, bit = map(circuit.find_bit, instruction.qubits + instruction.clbits)
                if qubit.index in ended or bit.index in measured:
                    return None
                measured[bit.index] = qubit.index
                ended.add(qubit.index)
            elif kind is not Barrier:
                return None
        is_narrow = circuit.num_qubits <= self._most_qubits or self._most_qubits >= len(
            {qubit for place in set(places) for qubit in self.gates[place].qubits}
        )
        if not is_narrow or len(places) > limits.MAX_GATES or set(map(type, angles)) != {float}:
            return None
        return PlainCircuit(tuple(places), tuple(sorted(measured.items())), angles)
