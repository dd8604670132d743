"""Gates and channels as they act on a density matrix.

Of a program with N qubits, the matrix's row index is on the qubits q and its column index on the
qubits q + N. So a gate acts on the first as it is and on the second conjugated, and a channel acts
on both at once. The planner fuses these like any other gates.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from simulator.caches import cached
from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.events import Initialize
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import (
    CHANNEL,
    Arrays,
    GateStructure,
    LazyStructure,
    bytes_of,
)
from simulator.circuit.noise.channels import Channel, KrausChannel, PauliChannel
from simulator.circuit.operators.evolution import Evolution

# A Pauli channel on more qubits than this would not fit in a block.
_MOST_DENSE_PAULI_QUBITS = 2


class Doubled(LazyStructure):
    """The structure of a sequence on a density matrix whose column qubits start at `offset`.

    The channels of an inverse sequence stand for their adjoints.
    """

    def __init__(self, gates: GateSequence, offset: int) -> None:
        self._sequence = gates
        maps = [_superoperator(channel) for channel in gates.channels]
        is_adjoint = any(gate.inverse for gate in gates.gates if gate.channel)
        maps = [own.inverse for own in maps] if is_adjoint else maps
        self._constants = np.hstack([np.zeros((1, 0)), *(own.values() for own in maps)])
        arrays = self._arrays(gates, maps, offset)
        origin = [b"doubled", gates.key, b"%d %d" % (offset, is_adjoint)]
        super().__init__(origin, len(arrays.records), arrays.constants.size, lambda: arrays)

    def values(self, angles: Angles | None, /) -> Matrix:
        given = self._sequence.values(angles)
        constants = np.broadcast_to(self._constants, (len(given), self._constants.size))
        return np.hstack([given, given.conj(), constants])

    def _arrays(self, gates: GateSequence, maps: list[GateSequence], offset: int) -> Arrays:
        starts = np.cumsum([2 * gates.entries, *(own.entries for own in maps)]).tolist()
        shifts = np.eye(1, 5, 4, np.int64)
        parts = [
            ((own.records + start * shifts).tolist(), own.operands.tolist())
            for own, start in zip(maps, starts, strict=False)
        ]
        records: list[list[int]] = []
        operands: list[int] = []
        given, first = gates.operands.tolist(), 0
        for record in gates.records.tolist():
            targets, controls, open_controls, flags, place = record
            both = given[first : (first := first + targets + controls + open_controls)]
            both += [qubit + offset for qubit in both]
            if flags & CHANNEL:
                records += parts[place][0]
                operands += map(both.__getitem__, parts[place][1])
            else:
                records += record, [*record[:4], place + gates.entries]
                operands += both
        # A pattern also holds for the conjugate.
        patterns = [gates.patterns, gates.patterns, *(own.patterns for own in maps)]
        return Arrays(
            np.array(records, np.int64).reshape(-1, 5),
            np.array(operands, np.int32),
            self.values(None)[0],
            np.concatenate(patterns),
        )


@cached(lambda found, gates, _: bytes_of(gates) + bytes_of(found), oversized=2)
def doubled(gates: GateSequence, offset: int) -> Doubled:
    return Doubled(gates, offset)


def column_gates(gates: GateSequence, offset: int) -> GateStructure:
    """Return the structure of gates on the column side alone, whose entries are conjugated."""

    def arrays() -> Arrays:
        records, operands, constants, patterns = gates.arrays()
        return Arrays(records, operands + offset, constants.conj(), patterns)

    return LazyStructure([b"column", gates.key, b"%d" % offset], len(gates), gates.entries, arrays)


def both_sides(qubits: Iterable[int], offset: int) -> tuple[int, ...]:
    rows = tuple(qubits)
    return *rows, *(qubit + offset for qubit in rows)


def column_side(step: Initialize, offset: int) -> Initialize:
    """Return what must follow a step for it to set a density matrix."""
    qubits = tuple(qubit + offset for qubit in step.qubits)
    return replace(step, qubits=qubits, amplitudes=step.amplitudes.conj(), overwrites=False)


@cached(lambda _, evolution, offset: evolution.hamiltonian.nbytes)
def column_evolution(evolution: Evolution, offset: int) -> Evolution:
    """Return what must follow an evolution for it to act on a density matrix."""
    return evolution.conjugate.moved(range(offset, 2 * offset))


@cached(lambda gates, _: bytes_of(gates))
def _superoperator(channel: Channel) -> GateSequence:
    """Return gates on a channel's k row qubits, from 0, and its column qubits, from k."""
    count, size = channel.qubits, 1 << channel.qubits
    qubits = tuple(range(2 * count))
    if isinstance(channel, KrausChannel):
        operators = channel.operators
        table = np.tensordot(operators.conj(), operators, (0, 0)).transpose(0, 2, 1, 3)
        return GateSequence([_dense(qubits, table.reshape(size * size, -1))])
    assert isinstance(channel, PauliChannel)
    # A word X^x Z^z takes entry (r, c) to (r ^ x, c ^ x), with the sign of z in r ^ c.
    weights = _walsh(channel.all_chances(), range(count, 2 * count))
    if count <= _MOST_DENSE_PAULI_QUBITS:
        index = np.arange(size * size)
        parities, flips = index % size ^ index // size, (index[:, None] ^ index) % size
        table = weights[flips + size * parities] * (parities[:, None] == parities)
        return GateSequence([_dense(qubits, table.astype(np.complex128))])
    # In the Bell basis of each row and column qubit, all words are diagonal.
    pairs = [[Gate("cx", (q, q + count)), Gate("h", (q,))] for q in range(count)]
    to_bell = [gate for pair in pairs for gate in pair]
    eigenvalues = _walsh(weights, range(count)).astype(np.complex128)
    return GateSequence([*to_bell, Gate("diagonal", qubits, table=eigenvalues), *to_bell[::-1]])


def _dense(qubits: tuple[int, ...], table: Matrix) -> Gate:
    return Gate("matrix", qubits, table=np.ascontiguousarray(table))


def _walsh(values: np.ndarray, bits: Iterable[int]) -> np.ndarray:
    """Take sums and differences along some bits of the index."""
    for bit in bits:
        low, high = values.reshape(-1, 2, 1 << bit).swapaxes(0, 1)
        values = np.stack([low + high, low - high], axis=1).reshape(-1)
    return values
