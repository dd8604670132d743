"""One application of a gate."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from simulator.circuit.arrays import Matrix
from simulator.circuit.noise.channels import Channel


class Symbol:
    """An angle that is given a value only when its gate runs. Front ends subclass it."""

    __slots__ = ()


class Angle(Symbol):
    """A multiple of one of a program's parameters."""

    __slots__ = ("parameter", "scale")

    def __init__(self, parameter: int, scale: float = 1.0) -> None:
        self.parameter = parameter
        self.scale = scale

    def __mul__(self, factor: float) -> "Angle":
        return Angle(self.parameter, self.scale * factor)


class Gate(NamedTuple):
    """A gate of `GATE_TYPES`, or a "matrix" or "diagonal" whose entries are in `table`.

    `qubits` are the operands in the order that the gate's type lists them; the first is the lowest
    bit of a table's index. A table need not be unitary. On top of that, the gate acts only where
    all `controls` are 1 and all `open_controls` are 0.

    One named "channel" is the noise in `channel`. A noise model knows a gate by its `label`.
    """

    name: str
    qubits: tuple[int, ...]
    params: tuple[float | Symbol, ...] = ()
    controls: tuple[int, ...] = ()
    open_controls: tuple[int, ...] = ()
    inverse: bool = False
    table: Matrix | None = None
    channel: Channel | None = None
    label: str | None = None

    @property
    def operands(self) -> tuple[int, ...]:
        """All its qubits, controls included."""
        return self.qubits + self.controls + self.open_controls

    def inverted(self) -> "Gate":
        return self._replace(inverse=not self.inverse)


def undone(gates: Sequence[Gate]) -> list[Gate]:
    """Return the gates that undo these."""
    return [gate.inverted() for gate in reversed(gates)]


def channel_gate(channel: Channel, qubits: Iterable[int]) -> Gate:
    return Gate("channel", tuple(qubits), channel=channel)


def moved(
    gate: Gate,
    places: Sequence[int] | Mapping[int, int],
    on: tuple[int, ...] = (),
    off: tuple[int, ...] = (),
) -> Gate:
    """Return the gate with each qubit q at `places[q]`, and under further controls."""
    name, qubits, params, controls, open_controls, inverse, table, channel, _ = gate
    place = places.__getitem__
    on, off = (*map(place, controls), *on), (*map(place, open_controls), *off)
    return Gate(name, tuple(map(place, qubits)), params, on, off, inverse, table, channel)
