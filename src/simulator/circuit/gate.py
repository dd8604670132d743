"""One application of a gate."""

from typing import NamedTuple

from simulator.circuit.gate_table import Matrix


class Symbol:
    """An angle that is given a value only when its gate runs. Front ends subclass it."""

    __slots__ = ()


class Gate(NamedTuple):
    """A gate of `GATE_TYPES`, or a "matrix" or "diagonal" whose entries are in `table`.

    `qubits` are the operands in the order that the gate's type lists them; the first is the lowest
    bit of a table's index. A "matrix" need not be unitary; a "diagonal" must be. On top of that,
    the gate acts only where all `controls` are 1 and all `open_controls` are 0.
    """

    name: str
    qubits: tuple[int, ...]
    params: tuple[float | Symbol, ...] = ()
    controls: tuple[int, ...] = ()
    open_controls: tuple[int, ...] = ()
    inverse: bool = False
    table: Matrix | None = None

    def inverted(self) -> "Gate":
        return self._replace(inverse=not self.inverse)
