"""Gates as the planner reads them, apart from the entries that each row of a batch gives them."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.caches import cached
from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.patterns import ANYTHING, Pattern

# Bits of a record's flags, as in cpp/plan/ir/gates.hpp.
DIAGONAL_TABLE, VARIABLE, CHANNEL = 1, 2, 4
# The columns of a record.
TARGETS, CONTROLS, OPEN_CONTROLS, FLAGS, OFFSET = range(5)
# Measured on sequences. An entry is held by its gate, in the values, and in the patterns.
_GATE_BYTES, _TABLE_ENTRY_BYTES = 400, 33


class Arrays(NamedTuple):
    """All that the planner is told of some gates.

    Attributes:
        records: A row for each gate.
        operands: All their qubits, in order.
        constants: A row of values, of which only the constant gates' entries are read.
        patterns: In the same places, what holds of the variable gates' entries in every row.
    """

    records: NDArray[np.int64]
    operands: NDArray[np.int32]
    constants: Matrix
    patterns: Pattern


class GateStructure(Protocol):
    """Gates with a place for each one's table in a row of values. Equal keys can share a plan."""

    @property
    def key(self) -> bytes: ...

    @property
    def entries(self) -> int:
        """The length of a row of values."""

    def arrays(self) -> Arrays: ...

    def __len__(self) -> int: ...


class LazyStructure:
    """A structure whose arrays are made only if it has to be planned. `origin` decides them."""

    def __init__(
        self, origin: Sequence[bytes], gates: int, entries: int, make: Callable[[], Arrays]
    ) -> None:
        self.key = hashlib.sha256(b",".join(origin)).digest()
        self.entries, self._gates, self._make = entries, gates, make

    @staticmethod
    def of(origin: Sequence[bytes], arrays: Arrays) -> "LazyStructure":
        return LazyStructure(origin, len(arrays.records), arrays.constants.size, lambda: arrays)

    def arrays(self) -> Arrays:
        return self._make()

    def __len__(self) -> int:
        return self._gates


def bytes_of(gates: GateStructure) -> int:
    """Estimate the bytes that some gates keep alive, for a cache."""
    return _GATE_BYTES * len(gates) + _TABLE_ENTRY_BYTES * gates.entries


def joined(parts: Sequence[GateStructure]) -> GateStructure:
    """Concatenate structures, with their values side by side."""

    def make() -> Arrays:
        records, *others = zip(*(part.arrays() for part in parts), strict=True)
        whole, sizes = np.concatenate(records), [part.entries for part in parts]
        whole[:, OFFSET] += np.repeat(np.cumsum([0, *sizes[:-1]]), [*map(len, records)])
        return Arrays(whole, *map(np.concatenate, others))

    if len(parts) == 1:
        return parts[0]
    entries = sum(part.entries for part in parts)
    return LazyStructure([part.key for part in parts], sum(map(len, parts)), entries, make)


class MaskedGates(LazyStructure):
    """The gates of a structure, which some rows skip by taking `identity` as their values."""

    def __init__(self, inner: GateStructure) -> None:
        def make() -> Arrays:
            records, operands, constants, patterns = inner.arrays()
            patterns = _core.skippable_patterns(records, constants, patterns)
            records = records.copy()
            records[:, FLAGS] |= VARIABLE
            return Arrays(records, operands, constants, patterns)

        super().__init__([b"optional", inner.key], len(inner), inner.entries, make)
        self._inner = inner

    @cached_property
    def identity(self) -> Matrix:
        values = np.zeros((1, self.entries), np.complex128)
        for targets, _, _, flags, offset in self._inner.arrays().records.tolist():
            stride = 1 if flags & DIAGONAL_TABLE else (1 << targets) + 1
            values[0, offset : offset + (stride << targets) : stride] = 1
        return values


@cached(size=lambda structure, *_: bytes_of(structure))
def slots(qubits: tuple[int, ...], dense: tuple[bool, ...]) -> GateStructure:
    """Make a gate on each qubit that every row fills in: any diagonal, or if `dense` any matrix."""
    sizes = np.where(dense, 4, 2)
    records = np.zeros((len(qubits), 5), np.int64)
    records[:, TARGETS] = 1
    records[:, FLAGS] = np.where(dense, VARIABLE, VARIABLE | DIAGONAL_TABLE)
    records[1:, OFFSET] = np.cumsum(sizes)[:-1]
    tables = np.zeros(sizes.sum(), np.complex128), np.full(sizes.sum(), ANYTHING, np.int8)
    origin = [b"slots", repr((qubits, dense)).encode()]
    return LazyStructure.of(origin, Arrays(records, np.array(qubits, np.int32), *tables))
