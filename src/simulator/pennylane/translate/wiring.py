"""PennyLane's wires as the engine's qubits."""

from collections.abc import Hashable, Iterable

from pennylane.measurements import MeasurementProcess
from pennylane.tape import QuantumScript

Wire = Hashable


class Wiring:
    """The qubit of each wire.

    PennyLane's first wire is an index's highest bit, where the engine's first is its lowest.
    """

    def __init__(self, order: Iterable[Wire]) -> None:
        self.order = tuple(order)
        self._qubits = {wire: qubit for qubit, wire in enumerate(reversed(self.order))}

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, wire: Wire) -> int:
        return self._qubits[wire]

    def qubits(self, wires: Iterable[Wire]) -> tuple[int, ...]:
        return tuple(self._qubits[wire] for wire in wires)

    def index_bits(self, wires: Iterable[Wire]) -> tuple[int, ...]:
        """Return the qubits, lowest bit first, that index a PennyLane array over these wires."""
        return self.qubits(wires)[::-1]

    def measured_bits(self, measurement: MeasurementProcess) -> tuple[int, ...]:
        """Return a measurement's qubits, lowest bit first. One that names no wires takes all."""
        return self.index_bits(measurement.wires or self.order)


def natural_order(tape: QuantumScript) -> list[Wire]:
    """Return the wire order of a device made without wires, by default.qubit's rule."""
    wires, acted_on = list(tape.wires), set(tape.op_wires)
    numbered = set(wires) == set(range(len(wires))) and acted_on == set(range(len(acted_on)))
    return sorted(wires) if numbered else wires
