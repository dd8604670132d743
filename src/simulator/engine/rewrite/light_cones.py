"""Light cones: the gates and qubits that can affect an operator's expectation value.

A Pauli operator on one qubit, a root, is carried backwards through the gates. For each qubit the
sweep knows which of X, Y and Z the evolved operator may fail to commute with. A gate is outside
the cone if on each of its qubits the operator is trivial, or both commute with the same Pauli. So
a layer of commuting gates widens a cone by one gate, in whatever order it is written.

A gate outside a root's cone leaves that operator as it is. The cones of the roots of a product
therefore add up to a cone of the product, and all roots are swept at once, as the bits of a mask.

A channel is a unitary on its qubits and fresh ones, so it is outside where the operator is trivial.
A Pauli channel only changes signs, and so spreads no operator.
"""

import math
import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.caches import cached
from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.patterns import spanning_matrices
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import FLAGS, VARIABLE
from simulator.circuit.masks import mask_of, members
from simulator.circuit.noise.channels import PauliChannel
from simulator.circuit.operators.support import Support

_X, _Y, _Z = range(3)
_PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
# Rounding errors, in a product of a few gates whose angles were printed with all their digits.
_TOLERANCE = 1e-13
# A ladder such as `cx; rz; cx` commutes only as a whole, so up to this many gates on one pair of
# qubits are taken together.
_MOST_PAIR_GATES = 32
# Of a wider matrix, nothing is assumed.
_MOST_ANALYSED_QUBITS = 4


class LightCones:
    """The light cones of some operators at the end of a sequence.

    Attributes:
        qubits: For each operator, the mask of the qubits that the gates of its cone act on.
    """

    def __init__(self, gates: GateSequence, supports: Sequence[Support]) -> None:
        width, touched = max(gates.touched, default=0) + 1, mask_of(gates.touched)
        # Root 0 is the norm, which a matrix that is not unitary changes for every operator.
        self._roots = [
            1 | (x & touched) << 1 | (y & touched) << 1 + width | (z & touched) << 1 + 2 * width
            for x, y, z in supports
        ]
        sweep = _Sweep(gates, reduce(operator.or_, self._roots, 0), width)
        self._needed_by = sweep.run()
        of_root: dict[int, int] = {}
        for qubit, roots in sweep.reached.items():
            for root in members(roots):
                of_root[root] = of_root.get(root, 0) | 1 << qubit
        self.qubits = [
            reduce(operator.or_, [of_root.get(root, 0) for root in members(roots)])
            for roots in self._roots
        ]

    def gates(self, operators: Iterable[int]) -> list[int]:
        """Return the places of the gates in the cones of some of the operators."""
        roots = reduce(operator.or_, (self._roots[place] for place in operators), 0)
        return [place for place, needed_by in enumerate(self._needed_by) if needed_by & roots]


class _Factor(NamedTuple):
    """The bytes of a gate's matrix. A variable gate has that at some angles, and its `pattern`."""

    matrix: bytes
    pattern: bytes


class _Sweep:
    def __init__(self, gates: GateSequence, roots: int, width: int) -> None:
        self._gates, self._roots = gates, roots
        self._values = gates.values()[0]
        self._is_variable = (gates.records[:, FLAGS] & VARIABLE).tolist()
        self._qubits = [gate.operands for gate in gates.gates]
        # A channel joins no run of gates on a pair, as if it were wider.
        self._widths = [
            3 if gate.channel else len(qubits)
            for gate, qubits in zip(gates.gates, self._qubits, strict=True)
        ]
        # For each qubit, its gates that the sweep has yet to reach.
        self._ahead: dict[int, list[int]] = {qubit: [] for qubit in gates.touched}
        for place, qubits in enumerate(self._qubits):
            for qubit in qubits:
                self._ahead[qubit].append(place)
        # For each qubit and Pauli, the roots whose operators may not commute with it.
        self._clashes: dict[int, list[int]] = {}
        for qubit in gates.touched:
            x, y, z = (roots & 1 << 1 + axis * width + qubit for axis in (_X, _Y, _Z))
            self._clashes[qubit] = [y | z, x | z, x | y]
        self._known_images: dict[Hashable, list[tuple[int | None, ...]]] = {}
        # For each qubit, the roots that need one of its gates.
        self.reached = dict.fromkeys(gates.touched, 0)

    def run(self) -> list[int]:
        """Find the roots that need each gate."""
        needed_by: list[int | None] = [None] * len(self._qubits)
        for place in reversed(range(len(needed_by))):
            if needed_by[place] is None and self._qubits[place]:
                run = self._take_run(place)
                roots = self._cross(run)
                for member in run:
                    needed_by[member] = roots
            if place % max(1, len(self._clashes)) == 0 and self._is_saturated():
                keeps_norm = all(map(self._gates.is_exactly_unitary, range(place)))
                rest = self._roots & ~1 if keeps_norm else self._roots
                needed_by[:place] = [rest if own is None else own for own in needed_by[:place]]
                self.reached = {qubit: own | rest for qubit, own in self.reached.items()}
                break
        return [roots or 0 for roots in needed_by]

    def _is_saturated(self) -> bool:
        """Whether every root but the norm needs all the gates that are left."""
        everything = [self._roots | 1] * 3
        return all([c | 1 for c in clashes] == everything for clashes in self._clashes.values())

    def _take_run(self, place: int) -> list[int]:
        """Remove a gate from those ahead, with the gates before it that stay within its pair."""
        qubits = self._qubits[place]
        stacks = [self._ahead[qubit] for qubit in qubits]
        for stack in stacks:
            stack.pop()
        run = [place]
        while self._widths[place] == 2 and len(run) < _MOST_PAIR_GATES:
            singles = [self._single_qubit_gates_on_top(stack) for stack in stacks]
            below = {s[-1 - n] if n < len(s) else -1 for s, n in zip(stacks, singles, strict=True)}
            earlier = below.pop()
            if below or earlier < 0 or self._widths[earlier] != 2:
                break
            for stack, count in zip(stacks, singles, strict=True):
                run += [stack.pop() for _ in range(count)]
                stack.pop()
            run.append(earlier)
        return sorted(run)

    def _single_qubit_gates_on_top(self, stack: list[int]) -> int:
        widths = (self._widths[place] for place in reversed(stack))
        return next((count for count, width in enumerate(widths) if width > 1), len(stack))

    def _cross(self, run: list[int]) -> int:
        """Carry all operators back through some gates, and return the roots that need them."""
        qubits = self._qubits[run[-1]]
        clashes = [self._clashes[qubit] for qubit in qubits]
        images: Sequence[tuple[int | None, ...]] = [(None, None, None)] * len(qubits)
        if not all(map(self._gates.is_exactly_unitary, run)):
            needed_by = self._roots
        elif not any(map(any, clashes)):
            return 0
        elif channel := self._gates.gates[run[0]].channel:
            needed_by = reduce(operator.or_, (x | y | z for x, y, z in clashes))
            if isinstance(channel, PauliChannel):
                images = [(_X, _Y, _Z)] * len(qubits)
        else:
            images, needed_by = self._images(run, qubits), 0
            for image, own in zip(images, clashes, strict=True):
                kept = [own[axis] for axis in (_X, _Y, _Z) if image[axis] == axis]
                needed_by |= reduce(operator.and_, kept, own[_X] | own[_Y] | own[_Z])
        for qubit, image, own in zip(qubits, images, clashes, strict=True):
            self._clashes[qubit] = [
                own[axis] | needed_by if source is None else own[source % 3]
                for axis, source in enumerate(image)
            ]
            self.reached[qubit] |= needed_by
        return needed_by

    def _images(self, run: list[int], qubits: tuple[int, ...]) -> list[tuple[int | None, ...]]:
        """Find what the gates make of each qubit's Paulis. See `_pauli_images`."""
        if len(run) > 1:
            return _pauli_images(tuple(self._factors_on_pair(run, qubits)))
        gate = self._gates.gates[run[0]]
        if (
            gate.table is not None
            or gate.controls
            or gate.open_controls
            or self._is_variable[run[0]]
        ):
            return self._images_of_gate(run[0], qubits)
        if (kind := (gate.name, gate.params, gate.inverse)) not in self._known_images:
            self._known_images[kind] = self._images_of_gate(run[0], qubits)
        return self._known_images[kind]

    def _images_of_gate(self, place: int, qubits: tuple[int, ...]) -> list[tuple[int | None, ...]]:
        targets, table = self._gates.table_of(place, self._values)
        images = dict.fromkeys(qubits, (None, None, _Z))
        if table.ndim == 1:
            return list(images.values())
        found: list[tuple[int | None, ...]] = [(None, None, None)] * len(targets)
        if 0 < len(targets) <= _MOST_ANALYSED_QUBITS:
            pattern = b""
            if self._is_variable[place]:
                pattern = self._gates.table_of(place, self._gates.patterns)[1].tobytes()
            found = _pauli_images((_Factor(table.tobytes(), pattern),))
        if len(targets) < len(qubits):
            # Where the controls do not hold, every Pauli stays as it is.
            found = [tuple(a if a == own[a] else None for a in (_X, _Y, _Z)) for own in found]
        return list((images | dict(zip(targets, found, strict=True))).values())

    def _factors_on_pair(self, run: list[int], pair: tuple[int, ...]) -> Iterator[_Factor]:
        """Yield each variable gate of a run, and the products of the constant ones between."""
        for is_variable, places in groupby(run, self._is_variable.__getitem__):
            product = np.eye(4, dtype=np.complex128)
            for place in places:
                matrix = self._on_pair(place, pair, self._values)
                if is_variable:
                    pattern = self._on_pair(place, pair, self._gates.patterns)
                    yield _Factor(matrix.tobytes(), pattern.tobytes())
                else:
                    product = matrix @ product
            if not is_variable:
                yield _Factor(product.tobytes(), b"")

    def _on_pair(self, place: int, pair: tuple[int, ...], row: NDArray[Any]) -> NDArray[Any]:
        """Write a gate's matrix or pattern, from a row of those, on both qubits of a pair."""
        gate = self._gates.gates[place]
        targets, table = self._gates.table_of(place, row)
        table = np.diag(table) if table.ndim == 1 else table
        index = np.arange(4)
        bits = {qubit: index >> bit & 1 for bit, qubit in enumerate(pair)}
        entry = sum((bits[qubit] << bit for bit, qubit in enumerate(targets)), 0 * index)
        others = index & ~mask_of(pair.index(qubit) for qubit in targets)
        controls = [qubit for qubit in self._qubits[place] if qubit not in targets]
        closed = [qubit for qubit in controls if qubit not in gate.open_controls]
        acts = index & mask_of(map(pair.index, controls)) == mask_of(map(pair.index, closed))
        inside = table[entry[:, None], entry] * (others[:, None] == others)
        return np.where(acts[:, None], inside, np.eye(4, dtype=row.dtype))


@cached(lambda _, factors: 512 * len(factors))
def _pauli_images(factors: tuple[_Factor, ...]) -> list[tuple[int | None, ...]]:
    """Find which Pauli U P U^dagger is, for each qubit of a product U and each Pauli P on it.

    That is an axis, the axis plus 3 for its negative, or None if at some angles it is neither.
    """
    size = math.isqrt(np.frombuffer(factors[0].matrix, np.complex128).size)
    qubits = size.bit_length() - 1
    paulis = np.array([_paulis_on(qubit, qubits) for qubit in range(qubits)])
    carried, holds = paulis[:, :3, None], np.ones((qubits, 3, 1), bool)
    for matrix, pattern in factors:
        unitary = np.frombuffer(matrix, np.complex128).reshape(size, size)
        before, carried = carried, unitary @ carried @ unitary.conj().T
        if pattern:
            # G P = Q G is linear in G, so it holds at all angles if it does for each of these.
            span = spanning_matrices(np.frombuffer(pattern, np.int8).reshape(size, size))
            errors = np.abs(span @ before - carried @ span).max(axis=(3, 4))
            holds &= (errors < _TOLERANCE).all(axis=2, keepdims=True)
    matches = holds & (np.abs(carried - paulis[:, None]).max(axis=(3, 4)) < _TOLERANCE)
    return [tuple(row.index(True) if any(row) else None for row in own) for own in matches.tolist()]


@cache
def _paulis_on(qubit: int, qubits: int) -> Matrix:
    """Return X, Y and Z on one of some qubits, and then their negatives."""
    above, below = np.eye(1 << qubits - 1 - qubit), np.eye(1 << qubit)
    return np.array([np.kron(above, np.kron(p, below)) for p in (*_PAULIS, *-_PAULIS)])
