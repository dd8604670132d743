"""Measurements with their confusion maps, and channels that record which operator they applied."""

from collections import Counter
from collections.abc import Container, Sequence
from functools import partial
from typing import Any

import cirq
import numpy as np

from simulator.circuit.arrays import Reals
from simulator.circuit.interpreter.arithmetic import from_bits
from simulator.circuit.interpreter.calls import Definition
from simulator.circuit.limits import LARGEST_DEVIATION
from simulator.circuit.noise.confusion import Confusion
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.source_errors import SourceError, counted
from simulator.frontends.cirq.ancillas import Ancillas
from simulator.frontends.cirq.channels import dilation, operators_of
from simulator.frontends.cirq.records import Records
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import (
    FLOAT,
    QUBIT,
    applied,
    bit_in,
    bits_in,
    constant,
    read,
)


class Measurements:
    """Compiles what has a key.

    A confusion of one bit is a readout error. One of several is drawn in the run if its key is
    among `read_keys`, and is otherwise left to the samples, so that its qubits need not collapse.

    Attributes:
        deferred: Those confusions, by key.
    """

    def __init__(
        self, builder: Builder, records: Records, ancillas: Ancillas, read_keys: Container[str]
    ) -> None:
        self.deferred: dict[str, list[Confusion]] = {}
        self._builder, self._records, self._ancillas = builder, records, ancillas
        self._read_keys = read_keys

    def measure(self, operation: Any, qubits: Sequence[int]) -> None:
        gate = operation.gate
        record = self._records.new(str(gate.mkey), operation.qubits, len(qubits))
        mask, slots = [*map(bool, gate.full_invert_mask())], record.bits.slots
        errors, joint = _split(gate) if gate.confusion_map else ({}, [])
        for place, qubit in enumerate(qubits):
            operands = constant(QUBIT, qubit), bit_in(slots[place])
            self._builder.measure(*operands, mask[place], readout_error=errors.get(place))
        joint = [_after_inversion(own, mask) for own in joint]
        if record.key in self._read_keys:
            self._confuse([_moved(own, slots) for own in joint])
        elif joint:
            own = self.deferred.setdefault(record.key, [])
            own += (_moved(confusion, record.columns) for confusion in joint)

    def keyed_channel(self, operation: Any, qubits: Sequence[int]) -> None:
        builder = self._builder
        gate = dilation(operators_of(builder, operation.gate or operation))
        count = gate.qubits - len(qubits)
        record = self._records.new(cirq.measurement_key_name(operation), (), count)
        with self._ancillas.lent(count) as spare:
            builder.call(gate, [], [constant(QUBIT, qubit) for qubit in (*qubits[::-1], *spare)])
            for qubit, slot in zip(spare, record.bits.slots, strict=True):
                builder.measure(constant(QUBIT, qubit), bit_in(slot))

    def _confuse(self, confusions: Sequence[Confusion]) -> None:
        """Draw slots anew, one by one: each by an ancilla that is turned to its probability."""
        builder, copies = self._builder, []
        for slots, _ in confusions:
            true = bits_in(slots)
            copies.append(builder.scope.new_variable(true.type))
            builder.assign(copies[-1], true)
        for (slots, matrix), copy in zip(confusions, copies, strict=True):
            for place, slot in enumerate(slots):
                given = read(bits_in((*slots[:place], *copy.slots)))
                angle = applied(FLOAT, partial(_entry, _angles(matrix, place)), given)
                with self._ancillas.lent(1) as (coin,):
                    builder.call(Definition.standard("ry"), [angle], [constant(QUBIT, coin)])
                    builder.measure(constant(QUBIT, coin), bit_in(slot))


def _split(gate: Any) -> tuple[dict[int, ReadoutError], list[Confusion]]:
    """Return the errors of the bits that are confused alone, by place, and the other confusions."""
    confusions = [_checked(gate, *item) for item in gate.confusion_map.items()]
    uses = Counter(place for places, _ in confusions for place in places)
    errors, joint = {}, []
    for places, matrix in confusions:
        if len(places) != 1 or uses[places[0]] > 1:
            joint.append(Confusion(places, matrix))
        elif matrix[0, 1] or matrix[1, 0]:
            errors[places[0]] = ReadoutError(float(matrix[0, 1]), float(matrix[1, 0]))
    return errors, joint


def _checked(gate: Any, indices: Sequence[int], given: Any) -> Confusion:
    places = tuple(int(index) % gate.num_qubits() for index in reversed(indices))
    matrix, size = np.array(given, float), 1 << len(places)
    what = f"the confusion matrix of {gate.key!r} on {tuple(indices)}"
    if len(set(places)) < len(places):
        raise SourceError(f"{what} names a qubit twice")
    if matrix.shape != (size, size):
        raise SourceError(
            f"{what} has the shape {matrix.shape}, but one for {counted(len(places), 'qubit')} "
            f"is {size} by {size}"
        )
    totals = matrix.sum(axis=1, keepdims=True)
    if not (matrix.min() >= 0 and np.abs(totals - 1).max() <= LARGEST_DEVIATION):
        raise SourceError(
            f"{what} needs a row of probabilities for each true outcome, which add up to 1"
        )
    return Confusion(places, matrix / totals)


def _after_inversion(confusion: Confusion, mask: Sequence[bool]) -> Confusion:
    """Restate a confusion for bits that are inverted already. Cirq inverts them after it."""
    places, matrix = confusion
    order = np.arange(len(matrix)) ^ from_bits(tuple(int(mask[place]) for place in places))
    return Confusion(places, matrix[np.ix_(order, order)])


def _moved(confusion: Confusion, bits: Sequence[int]) -> Confusion:
    return confusion._replace(bits=tuple(bits[place] for place in confusion.bits))


def _angles(matrix: Reals, place: int) -> Reals:
    """Return the Y rotations that draw one bit, by the true value and, below it, the lower bits."""
    roots = np.sqrt(matrix.reshape(len(matrix), -1, 2, 1 << place).sum(axis=1))
    return np.asarray(2 * np.arctan2(roots[:, 1], roots[:, 0]).ravel())


def _entry(table: Reals, bits: tuple[int, ...]) -> float:
    return float(table[from_bits(bits)])
