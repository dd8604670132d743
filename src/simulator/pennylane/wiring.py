"""PennyLane's wires as the engine's qubits."""

from collections.abc import Hashable, Iterable

from pennylane.tape import QuantumScript

from simulator.engine.plans.planning import MAX_QUBITS
from simulator.errors import OutOfMemoryError

Wire = Hashable


class Wiring:
    """PennyLane's first wire is an index's highest bit, where the engine's first is its lowest."""

    def __init__(self, order: Iterable[Wire]) -> None:
        self.order = tuple(order)
        if len(self.order) > MAX_QUBITS:
            raise OutOfMemoryError(
                f"{len(self.order)} qubits have 2^{len(self.order)} amplitudes, which no machine "
                "can hold. Give the device fewer wires, or none so that it takes the circuit's."
            )
        self._qubits = {wire: qubit for qubit, wire in enumerate(reversed(self.order))}

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, wire: Wire) -> int:
        return self._qubits[wire]

    def qubits(self, wires: Iterable[Wire]) -> tuple[int, ...]:
        return tuple(self._qubits[wire] for wire in wires)

    def index_bits(self, wires: Iterable[Wire]) -> tuple[int, ...]:
        """The qubits, lowest bit first, that index a PennyLane array over these wires."""
        return self.qubits(wires)[::-1]


def natural_order(tape: QuantumScript) -> list[Wire]:
    """The wire order of a device made without wires, by default.qubit's rule."""
    wires, acted_on = list(tape.wires), set(tape.op_wires)
    numbered = set(wires) == set(range(len(wires))) and acted_on == set(range(len(acted_on)))
    return sorted(wires) if numbered else wires
