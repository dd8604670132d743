"""The save instructions of a circuit, as the points and keys of snapshots."""

from collections.abc import Hashable
from typing import Any, NamedTuple


class SavePoint(NamedTuple):
    """What some save instructions read: the first of them, on these qubits of the whole circuit."""

    operation: Any
    qubits: tuple[int, ...]
    # Aer's word for how shots are combined. With "c_" before it, that is by their bits.
    subtype: str

    @property
    def is_conditional(self) -> bool:
        return self.subtype.startswith("c_")


class SavePoints:
    """Instructions that differ only in their labels share a point, unless they are conditional.

    The key of their snapshot is their place in `labels`, which has each one's label and point.
    """

    def __init__(self) -> None:
        self.points: list[SavePoint] = []
        self.labels: list[tuple[str, int]] = []
        self._known: dict[Hashable, int] = {}

    def add(self, operation: Any, qubits: tuple[int, ...]) -> tuple[int, int | None]:
        """Return an instruction's point, and its key unless that is the classical bits."""
        name, subtype, key = operation.name, getattr(operation, "_subtype", ""), len(self.labels)
        is_conditional = subtype.startswith("c_")
        identity = key if is_conditional else (name, subtype, qubits, params_key(operation))
        if (point := self._known.setdefault(identity, len(self.points))) == len(self.points):
            self.points.append(SavePoint(operation, qubits, subtype))
        self.labels.append((operation.label or name, point))
        return point, None if is_conditional else key

    @property
    def key(self) -> Hashable:
        """What is equal for the save instructions of two circuits, wherever in them they stand."""
        return *self._known, *self.labels


def params_key(operation: Any) -> Hashable:
    """Return the parameters of a save instruction in a form that can be hashed."""
    try:
        hash(params := tuple(operation.params))
    except TypeError:
        return repr(params)
    return params
