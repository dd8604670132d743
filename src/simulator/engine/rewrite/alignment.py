"""Writing gate sequences that differ in a few gates as one sequence, with other angles for each.

A standard gate on one qubit belongs to a run, and any other gate is an anchor. An anchor's depth is
one more than that of the last anchor on any of its qubits. A slot is an anchor at its depth, or the
run on one qubit after some depth, and sorting a sequence by its slots only swaps gates on different
qubits. The aligned sequence has the slots of all. A run becomes one rotation, and an anchor that a
row lacks gets angles that make it the identity. Global phases are kept.
"""

from collections.abc import Hashable, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from simulator.caches import Cache, cached
from simulator.circuit.arrays import Angles, Matrix, Places
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import bytes_of
from simulator.circuit.gates.table import GATE_TYPES

_TYPES = [*GATE_TYPES.values()]
# A gate's kind is twice the place of its type, plus 1 if it is inverted.
_KINDS = {name: 2 * place for place, name in enumerate(GATE_TYPES)}
_SINGLE = {name for name, kind in GATE_TYPES.items() if kind.qubits == 1}
_SYMBOL = Symbol()
# A gate in its sequence, with its slot and its record.
_GATE_BYTES = 800


class _Slot(NamedTuple):
    """An anchor, without its angles and with the bytes of its table, or the run on a qubit."""

    depth: int
    is_run: bool
    gate: tuple[Any, ...]


_PHASE = _Slot(-1, True, ())


class Outline(NamedTuple):
    """A sequence, sorted into slots.

    Attributes:
        slots: Each with its first gate, or for the global phase with a stand-in.
        records: For each gate its slot, its place in that, its kind, and its number of angles.
        angles: Those of all gates in order, with 0 wherever one `is_symbol`.
        mandatory: The `anchors` that no angles turn into the identity, such as channels.
        key: Is equal for equal sequences, and serves to count the different ones.
    """

    slots: dict[_Slot, Gate]
    records: Places
    angles: Angles
    is_symbol: NDArray[np.bool_]
    anchors: frozenset[_Slot]
    mandatory: frozenset[_Slot]
    key: Hashable


def _outline_bytes(_: Outline, gates: GateSequence) -> int:
    tables = sum(gate.table.nbytes for gate in gates.gates if gate.table is not None)
    return _GATE_BYTES * len(gates) + 3 * tables


@cached(_outline_bytes)
def outline_of(gates: GateSequence) -> Outline:
    slots, records = {_PHASE: Gate("gphase", (), (0,))}, list[int]()
    # By qubit, with None for gates on none: the last anchor's depth, and the slot and the length
    # of the run since then.
    depths: dict[int | None, int] = {}
    runs: dict[int | None, list[int]] = {}
    phases, given = [0, 0], list[Any]()
    for gate in gates.gates:
        name, qubits, params, on, off, inverse, table, channel, _ = gate
        if name in _SINGLE and not (on or off):
            if (run := runs.get(qubits[0])) is None:
                run = runs[qubits[0]] = [len(slots), 0]
                slots[_Slot(depths.get(qubits[0], 0), True, qubits)] = gate
        elif name == "gphase" and not (on or off):
            run = phases
        else:
            operands = qubits + on + off or (None,)
            depth, run = 1 + max([depths.get(qubit, 0) for qubit in operands]), [len(slots), 0]
            for qubit in operands:
                depths[qubit] = depth
                runs.pop(qubit, None)
            entries = None if table is None else (table.dtype.str, table.tobytes())
            slots[_Slot(depth, False, (name, qubits, on, off, inverse, entries, channel))] = gate
        records += run[0], run[1], _KINDS.get(name, 0) + inverse, len(params)
        run[1] += 1
        given += params
    is_symbol = np.array([isinstance(angle, Symbol) for angle in given], bool)
    angles = np.array([0 if isinstance(angle, Symbol) else angle for angle in given], float)
    listed = np.array(records, np.intp).reshape(-1, 4)
    anchors = frozenset(slot for slot in slots if not slot.is_run)
    mandatory = frozenset(slot for slot in anchors if not _may_be_left_out(slot.gate[0]))
    key = frozenset(slots), listed.tobytes(), angles.tobytes(), is_symbol.tobytes()
    return Outline(slots, listed, angles, is_symbol, anchors, mandatory, key)


@cache
def _vanishes(name: str) -> bool:
    """Tell whether a standard gate is the identity where its angles are zero."""
    kind = GATE_TYPES[name]
    at_zero = kind.matrix(*np.zeros(kind.params))
    return np.array_equal(at_zero, np.eye(len(at_zero)))


@cache
def _may_be_left_out(name: str) -> bool:
    kind = GATE_TYPES.get(name)
    return kind is not None and (_vanishes(name) if kind.params else kind.targets == 1)


class _Aligned(NamedTuple):
    """The aligned sequence. Its first slot is the global phase.

    Attributes:
        columns: Where each slot's symbols start, and last their number.
        fixed: By column, the angle that stands for a gate without angles in the rows that have it.
    """

    gates: GateSequence
    columns: Places
    is_run: NDArray[np.bool_]
    fixed: Angles


# The next call often has the same slots, as it does with new twirls of one circuit.
_known = Cache[Hashable, _Aligned]()


class Alignment:
    """The slots of some outlines, in order. All must have the same mandatory anchors."""

    def __init__(self, outlines: Sequence[Outline]) -> None:
        self._outlines = outlines
        self._distinct = {id(outline): outline for outline in outlines}
        examples: dict[_Slot, Gate] = {}
        for outline in self._distinct.values():
            examples |= outline.slots
        self._slots = dict(sorted(examples.items(), key=lambda item: item[0][:2]))
        self.touched = frozenset(qubit for gate in examples.values() for qubit in gate.operands)
        self.is_noisy = any(gate.channel for gate in examples.values())

    def __len__(self) -> int:
        return len(self._slots)

    def program(self, parameters: Sequence[Angles]) -> tuple[GateSequence, Angles]:
        """Return the aligned sequence, and its angles for the rows of each outline in turn."""
        gates, columns, is_run, fixed = self._aligned()
        rows, (slot, place, kind, count), angles = self._occurrences(parameters)
        first, is_present = (
            np.cumsum(count) - count,
            np.zeros((sum(map(len, parameters)), len(self)), bool),
        )
        is_present[rows, slot] = True
        table = is_present.repeat(np.diff(columns), axis=1) * fixed

        (kept,) = np.repeat(~is_run[slot], count).nonzero()
        owner = np.repeat(np.arange(len(slot)), count)[kept]
        table[rows[owner], columns[slot[owner]] + kept - first[owner]] = angles[kept]

        (own,), runs = is_run[slot].nonzero(), np.flatnonzero(is_present & is_run)
        run_of = runs.searchsorted(rows[own] * len(self) + slot[own])
        products = _products(_matrices(kind[own], first[own], angles), run_of, place[own])
        (row_of, slot_of), euler = np.divmod(runs, len(self)), _euler_angles(products)
        (turns,) = slot_of.nonzero()
        table[row_of[turns, None], columns[slot_of[turns], None] + range(3)] = euler[turns, :3]
        table[:, 0] = np.bincount(row_of, euler[:, 3], len(table))
        return gates, table

    def _aligned(self) -> _Aligned:
        shared = frozenset.intersection(*(own.anchors for own in self._distinct.values()))
        if known := _known.get(key := ((*self._slots,), shared)):
            return known
        gates, fixed, columns = list[Gate](), list[float](), [0]
        for slot, gate in self._slots.items():
            if slot.is_run:
                own = [Gate("u", gate.qubits, (0, 0, 0)) if gate.qubits else gate]
            elif gate.params or slot in shared:
                own = [gate._replace(params=(0,) * len(gate.params))]
            else:
                own = _with_angles(gate)
            gates += [one._replace(params=(_SYMBOL,) * len(one.params)) for one in own]
            fixed += [cast(float, angle) for one in own for angle in one.params]
            columns.append(len(fixed))
        is_run = np.array([slot.is_run for slot in self._slots])
        found = _Aligned(GateSequence(gates), np.array(columns), is_run, np.array(fixed, float))
        _known.put(key, found, 2 * bytes_of(found.gates))
        return found

    def _occurrences(self, parameters: Sequence[Angles]) -> tuple[Places, Places, Angles]:
        """List the gates of all rows: their rows, the columns of their records, and all angles."""
        place_of = {slot: place for place, slot in enumerate(self._slots)}.__getitem__
        renumbered = {key: [*map(place_of, own.slots)] for key, own in self._distinct.items()}
        each = [
            own
            for own, rows in zip(self._outlines, parameters, strict=True)
            for _ in range(len(rows))
        ]
        lengths = [len(own.records) for own in each]
        records = np.concatenate([own.records for own in each]).T
        # A record's slot is one of its own outline's, which all rows list one after another here.
        slots = np.fromiter(chain.from_iterable(renumbered[id(own)] for own in each), np.intp)
        firsts = np.cumsum([0, *(len(own.slots) for own in each[:-1])])
        records[0] = slots[records[0] + np.repeat(firsts, lengths)]
        angles = np.concatenate([own.angles for own in each])
        is_symbol = np.concatenate([own.is_symbol for own in each])
        angles[is_symbol] = np.concatenate(parameters, axis=None)
        return np.repeat(np.arange(len(each)), lengths), records, angles


def _matrices(kinds: Places, firsts: Places, angles: Angles) -> Matrix:
    """Compute the matrices of gates with one target, or none, whose angles start at `firsts`."""
    matrices = np.empty((len(kinds), 2, 2), np.complex128)
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        (own,), gate = (kinds == kind).nonzero(), _TYPES[kind >> 1]
        found = gate.matrix(*(angles[firsts[own] + place] for place in range(gate.params)))
        found = found if gate.targets else found * np.eye(2)
        matrices[own] = found.conj().swapaxes(-1, -2) if kind & 1 else found
    return matrices


def _products(matrices: Matrix, runs: Places, places: Places) -> Matrix:
    """Multiply the matrices of each run, in the order of their places in it."""
    first, *later = np.split(np.argsort(places), np.cumsum(np.bincount(places))[:-1])
    products = np.empty((len(first), 2, 2), np.complex128)
    products[runs[first]] = matrices[first]
    for step in later:
        products[runs[step]] = matrices[step] @ products[runs[step]]
    return products


def _with_angles(gate: Gate) -> list[Gate]:
    """Write a fixed gate with one target as gates that are the identity at other angles."""
    matrix = GATE_TYPES[gate.name].matrix()
    *angles, phase = _euler_angles(matrix.conj().T if gate.inverse else matrix).tolist()
    controls = gate.qubits[:-1] + gate.controls, gate.open_controls
    turn = Gate("u", gate.qubits[-1:], (*angles,), *controls)
    return [turn, Gate("gphase", (), (phase,), *controls)] if phase else [turn]


def _euler_angles(unitaries: Matrix) -> Angles:
    """Write matrices as the gate "u" times a phase. The last axis has its angles, and then that."""
    (a, b), (c, d) = np.moveaxis(unitaries, (-2, -1), (0, 1))
    upper, lower, whole = np.angle(a), np.angle(c), np.angle(a * d - b * c)
    theta = 2 * np.arctan2(np.abs(c), np.abs(a))
    return np.stack([theta, lower - upper, whole - upper - lower, upper], axis=-1)
