"""A run of gates with no measurement between them, laid out in arrays for the planner."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from simulator.caches import cached
from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.patterns import Pattern, gate_pattern
from simulator.circuit.gates.structure import (
    CHANNEL,
    DIAGONAL_TABLE,
    TARGETS,
    VARIABLE,
    Arrays,
    bytes_of,
)
from simulator.circuit.gates.table import GATE_TYPES, GateType
from simulator.circuit.gates.unitarity import deviation
from simulator.circuit.noise.channels import Channel

# What stands for an identity gate, so that it does not touch its qubits.
_NOTHING = Gate("gphase", (), (0.0,))
_CLIFFORD_NAMES = {"x", "y", "z", "h", "s", "sdg", "sx", "sxdg", "cx", "cy", "cz", "swap", "ecr"}


@dataclass
class _Family:
    """Gates of one type, whose matrices are computed in one call and stored side by side."""

    kind: GateType
    inverse: bool
    members: list[int] = field(default_factory=list)
    # Per gate and angle, its place in the symbols' values followed by the constants.
    places: list[int] = field(default_factory=list)
    start: int = 0

    @cached_property
    def place_array(self) -> NDArray[np.intp]:
        return np.array(self.places, np.intp).reshape(len(self.members), -1)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.members), 1 << self.kind.targets, 1 << self.kind.targets

    @property
    def entries(self) -> slice:
        return slice(self.start, self.start + (len(self.members) << 2 * self.kind.targets))

    def angles(self, pool: Angles) -> list[Angles]:
        return [pool.take(column, axis=1) for column in self.place_array.T]

    def oriented(self, matrices: Matrix) -> Matrix:
        return _dagger(matrices) if self.inverse else matrices


def _dagger(matrices: Matrix) -> Matrix:
    return matrices.conj().swapaxes(-1, -2)


class _Layout:
    """The arrays of a `GateSequence`, with its entries where all symbols are zero."""

    def __init__(self, gates: Sequence[Gate]) -> None:
        self.symbols: list[Symbol] = []
        self.constants: list[float] = []
        records: list[int] = []
        operands: list[int] = []
        families: dict[tuple[str, bool, bool], _Family] = {}
        tables: list[Matrix] = []
        channels: dict[Channel, int] = {}
        size, symbols, constants = 0, self.symbols, self.constants
        for index, gate in enumerate(gates):
            name, qubits, params, controls, open_controls, inverse, table, channel, _ = gate
            built_in, flags, offset = 0, 0, size
            if channel is not None:
                flags, offset = CHANNEL, channels.setdefault(channel, len(channels))
            elif table is None:
                places = []
                for angle in params:
                    if isinstance(angle, Symbol):
                        flags = VARIABLE
                        places.append(len(symbols))
                        symbols.append(angle)
                    else:
                        constants.append(angle)
                        places.append(-len(constants))
                if (family := families.get(key := (name, inverse, flags > 0))) is None:
                    family = families[key] = _Family(GATE_TYPES[name], inverse)
                family.members.append(index)
                family.places += places
                if built_in := family.kind.controls:
                    qubits = qubits[built_in:] + qubits[:built_in]
            else:
                tables.append((table.conj().T if inverse else table).ravel())
                flags = DIAGONAL_TABLE * (name == "diagonal")
                size += table.size
            operands += qubits + controls + open_controls
            targets = len(qubits) - built_in
            records += targets, built_in + len(controls), len(open_controls), flags, offset

        self.channels = tuple(channels)
        self.records = np.array(records, np.int64).reshape(-1, 5)
        self.operands = np.array(operands, np.int32)
        for family in families.values():
            family.start, size = size, size + (len(family.members) << 2 * family.kind.targets)
            self.records[family.members, 4] = range(family.start, size, 4**family.kind.targets)
        self.variable = [family for key, family in families.items() if key[2]]
        # The gates with no angle that are not known to be Clifford.
        self.other_fixed = len(tables) + sum(
            len(own.members)
            for key, own in families.items()
            if not (own.kind.params or key[0] in _CLIFFORD_NAMES)
        )
        self.values = np.zeros((1, size), np.complex128)
        if tables:
            np.concatenate(tables, out=self.values[0, : sum(table.size for table in tables)])
        pool = self.pool(np.zeros((1, len(self.symbols))))
        self.fill(self.values, pool, families.values())

    def pool(self, angles: Angles) -> Angles:
        if not self.constants:
            return angles
        pool = np.empty((len(angles), len(self.symbols) + len(self.constants)))
        pool[:, : len(self.symbols)], pool[:, len(self.symbols) :] = angles, self.constants[::-1]
        return pool

    @staticmethod
    def fill(values: Matrix, pool: Angles, families: Iterable[_Family]) -> None:
        for family in families:
            matrices = family.oriented(family.kind.matrix(*family.angles(pool)))
            values[:, family.entries].reshape(len(pool), *family.shape)[:] = matrices


class GateSequence:
    """An immutable run of gates. Each use of a `Symbol` has its own column of `angles`.

    `records` has a row (targets, controls, open controls, flags, offset into the values) per gate,
    and `operands` lists every gate's qubits in that order. A channel's offset is its place in
    `channels`. A sequence with no channel is a `GateStructure`.
    """

    scratch = 0
    _handed: dict[bytes, Matrix] | None = None

    def __init__(self, gates: Iterable[Gate]) -> None:
        self.gates = tuple([_NOTHING if gate[0] == "id" else gate for gate in gates])

    @cached_property
    def _layout(self) -> _Layout:
        # Not made before it is needed, since a sequence that is coalesced never runs by itself.
        return _Layout(self.gates)

    @property
    def symbols(self) -> list[Symbol]:
        return self._layout.symbols

    @property
    def records(self) -> NDArray[np.int64]:
        return self._layout.records

    @property
    def operands(self) -> NDArray[np.int32]:
        return self._layout.operands

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self._layout.channels

    def __reduce__(self) -> tuple[type["GateSequence"], tuple[tuple[Gate, ...]]]:
        return GateSequence, (self.gates,)

    def __len__(self) -> int:
        return len(self.gates)

    @cached_property
    def touched(self) -> frozenset[int]:
        """The qubits that some gate acts on or is controlled by."""
        return frozenset(np.flatnonzero(np.bincount(self.operands)).tolist())

    @cached_property
    def is_unitary(self) -> bool:
        # The tolerance admits a matrix that was computed in single precision.
        return all(found <= 1e-6 for found in self.deviations.values())

    def is_exactly_unitary(self, place: int) -> bool:
        """Tell whether a gate's matrix, if it has one, is unitary but for rounding in a double."""
        return self.deviations.get(place, 0.0) <= 1e-12

    @cached_property
    def deviations(self) -> dict[int, float]:
        """How far from unitary each table is, by its place."""
        tables = {id(gate.table): gate.table for gate in self.gates if gate.table is not None}
        of_table = {key: deviation(table) for key, table in tables.items()}
        listed = enumerate(gate.table for gate in self.gates)
        return {place: of_table[id(table)] for place, table in listed if table is not None}

    @property
    def entries(self) -> int:
        """The length of a row of `values`."""
        return int(self._layout.values.size)

    @cached_property
    def widest(self) -> int:
        """The most qubits that one gate needs inside a shard."""
        dense = self.records[:, 3] & (DIAGONAL_TABLE | CHANNEL) == 0
        widest = int(self.records[dense, 0].max(initial=0))
        return max([widest, *(channel.widest for channel in self.channels)])

    @cached_property
    def key(self) -> bytes:
        """A hash of all but the symbols, so that sequences with one key can share a plan."""
        digest = hashlib.sha256(repr([(g.name, g.inverse) for g in self._symbolic()]).encode())
        arrays: list[NDArray[np.generic]] = [
            self.records,
            self.operands,
            self._layout.values,
            np.array(self._layout.constants, float),
        ]
        for array in arrays + [family.place_array for family in self._layout.variable]:
            digest.update(array.tobytes())
        for channel in self.channels:
            digest.update(channel.key)
        return digest.digest()

    def listing(self) -> list[Any]:
        """Return all that its gates say, in a form that is quick to hash. Symbols are NaN."""
        names, qubits, params, controls, opens, inverses, tables, channels, _ = zip(
            _NOTHING, *self.gates, strict=True
        )
        angles = [math.nan if isinstance(a, Symbol) else a for own in params for a in own]
        sizes = np.array([[*map(len, own)] for own in (qubits, controls, opens)])
        operands = [
            np.fromiter(chain.from_iterable(own), np.int64) for own in (qubits, controls, opens)
        ]
        others = [own for own in (*tables, *channels) if own is not None]
        return [" ".join(names), sizes, *operands, np.array(angles), bytes(inverses), others]

    @cached_property
    def inverse(self) -> "GateSequence":
        """The sequence that undoes this one. Its angles are this one's in `inverse_order`."""
        return GateSequence(gate.inverted() for gate in reversed(self.gates))

    @cached_property
    def symbol_owners(self) -> NDArray[np.intp]:
        """For each symbol, the place of its gate."""
        places = np.flatnonzero(self.records[:, 3] & VARIABLE)
        counts = [sum(isinstance(p, Symbol) for p in gate.params) for gate in self._symbolic()]
        return np.repeat(places, np.array(counts, np.intp))

    @cached_property
    def inverse_order(self) -> NDArray[np.intp]:
        """For each symbol of `inverse`, the column of the same symbol here."""
        return np.argsort(-self.symbol_owners, kind="stable")

    def subsequence(self, places: Sequence[int]) -> tuple["GateSequence", NDArray[np.intp]]:
        """Return the gates at some rising places, and the columns of their symbols."""
        columns = np.flatnonzero(np.isin(self.symbol_owners, places))
        whole = len(places) == len(self)
        return self if whole else GateSequence(self.gates[place] for place in places), columns

    def tail(self, symbol: int) -> "GateSequence":
        """Return the gates from the one that has this symbol on."""
        start = int(self.symbol_owners[symbol])
        return _tail(self, start) if start else self

    def table_of(self, place: int, values: NDArray[Any]) -> tuple[tuple[int, ...], NDArray[Any]]:
        """Return a gate's targets, and its table from a row of `values` or `patterns`."""
        targets, _, _, flags, offset = self.records[place].tolist()
        shape = (1 << targets,) * (1 if flags & DIAGONAL_TABLE else 2)
        qubits = self.gates[place].qubits
        table = values[offset : offset + math.prod(shape)].reshape(shape)
        return qubits[len(qubits) - targets :], table

    def values(self, angles: Angles | None = None) -> Matrix:
        """Compute all gates' entries for each row of `angles`. With None, symbols are zero."""
        if angles is None or not self.symbols:
            return self._layout.values
        if self._handed and (values := self._handed.pop(angles.tobytes(), None)) is not None:
            return values
        values = self._layout.values.repeat(len(angles), axis=0)
        self._layout.fill(values, self._layout.pool(angles), self._layout.variable)
        return values

    def rotation_count(self, angles: Angles | None) -> int:
        """Guess quickly how many rotations are left beside the Clifford gates, in the first row."""
        layout = self._layout
        every = layout.pool(np.zeros((1, 0)) if angles is None else angles[:1])
        return layout.other_fixed + int(np.count_nonzero(np.abs(np.sin(2 * every)) > 1e-9))

    def hand_on(self, angles: Angles, values: Matrix) -> None:
        """Give a result of `values` to its next call with the same angles, which is then spared."""
        self._handed = {angles.tobytes(): values}

    def arrays(self) -> Arrays:
        return Arrays(self.records, self.operands, self._layout.values[0], self.patterns)

    @cached_property
    def patterns(self) -> Pattern:
        """What holds of the variable gates' entries at all angles, in their places in `values`."""
        patterns = np.zeros(self.entries, np.int8)
        for family in self._layout.variable:
            gates = [self.gates[place] for place in family.members]
            own = patterns[family.entries].reshape(family.shape)
            # Gates of one angle have no constant one, and so are all alike.
            own[:] = [*map(gate_pattern, gates[:1] if family.kind.params == 1 else gates)]
        return patterns

    def contract_generators(self, angles: Angles, cross_matrices: Matrix) -> Angles:
        """Compute 2 Re tr(U^dagger dU/dx C) for each symbol x, where U is its gate.

        `cross_matrices` holds each variable gate's C in the place that U has in `values`.
        """
        pool = self._layout.pool(angles)
        gradients = np.zeros((len(cross_matrices), pool.shape[1]))
        for family in self._layout.variable:
            cross = cross_matrices[:, family.entries].reshape(-1, *family.shape)
            if family.kind.params == 1:
                traces = np.einsum("ij,...ji->...", family.kind.generator, cross).real
                gradients[:, family.place_array[:, 0]] = (-2 if family.inverse else 2) * traces
                continue
            at = family.angles(pool)
            weights = cross @ _dagger(family.oriented(family.kind.matrix(*at)))
            for index, places in enumerate(family.place_array.T):
                derivative = family.oriented(family.kind.derivative(at, index))
                gradients[:, places] = 2 * np.einsum("...ij,...ji->...", derivative, weights).real
        return gradients[:, : len(self.symbols)]

    def derivative_tables(
        self, angles: Angles, symbols: NDArray[np.intp]
    ) -> tuple[NDArray[np.int64], Matrix]:
        """Compute dU/dx at one row of angles for each of some rising symbols x of gates U.

        Returns the place of each symbol's gate, and the tables, joined.
        """
        if not len(symbols):
            return np.zeros(0, np.int64), np.zeros(0, np.complex128)
        gates = self.symbol_owners[symbols].astype(np.int64)
        sizes = 1 << 2 * self.records[gates, TARGETS]
        tables = np.empty(sizes.sum(), np.complex128)
        pool = self._layout.pool(np.reshape(angles, (1, -1)))[0]
        starts = np.full(len(pool), -1)
        starts[symbols] = np.cumsum(sizes) - sizes
        for family in self._layout.variable:
            kind = family.kind
            for index, columns in enumerate(family.place_array.T):
                places = family.place_array[starts[columns] >= 0]
                if not len(places):
                    continue
                at = [*pool[places.T]]
                if kind.params == 1:
                    derivatives = np.tensordot(kind.matrix(*at), kind.generator, 1)
                else:
                    derivatives = kind.derivative(at, index)
                rows = family.oriented(derivatives).reshape(len(places), -1)
                windows = sliding_window_view(tables, rows.shape[1], writeable=True)
                windows[starts[places[:, index]]] = rows
        return gates, tables

    def _symbolic(self) -> list[Gate]:
        return [self.gates[index] for index in np.flatnonzero(self.records[:, 3] & VARIABLE)]


# The entry keeps the whole sequence alive, and the tail with its inverse.
@cached(size=lambda tail, gates, _: bytes_of(gates) + 2 * bytes_of(tail), oversized=1)
def _tail(gates: GateSequence, start: int) -> GateSequence:
    return GateSequence(gates.gates[start:])
