"""Measurements by their keys, and the classical conditions on them."""

from typing import Any, NamedTuple

import cirq

from simulator.circuit.interpreter.classical import PUSH
from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import (
    BIT,
    BOOL,
    QUBIT,
    Term,
    Type,
    applied,
    constant,
    read,
    stored,
)


class Record(NamedTuple):
    """One measurement. `columns` are its places among the circuit's classical bits."""

    bits: Term
    columns: range


class Records:
    """Gives each measurement a register. One of a key that repeats is named `key[1]` and so on."""

    def __init__(self, builder: Builder) -> None:
        self.by_key: dict[str, list[Record]] = {}
        self._builder, self._count = builder, 0

    def measure(self, gate: Any, qubits: list[int]) -> None:
        builder, key = self._builder, str(gate.mkey)
        earlier = self.by_key.setdefault(key, [])
        if gate.confusion_map:
            raise SourceError(
                f"the measurement {key!r} has a confusion map, which is not supported. Put "
                "cirq.bit_flip before it instead"
            )
        if earlier and (size := len(earlier[0].columns)) != len(qubits):
            raise SourceError(f"the key {key!r} is repeated with {size} and {len(qubits)} qubits")
        bits = builder.scope.new_variable(Type("bit", None, (len(qubits),)))
        builder.report(f"{key}[{len(earlier)}]" if earlier else key, bits.slots)
        for qubit, slot, inverts in zip(qubits, bits.slots, gate.full_invert_mask(), strict=True):
            builder.measure(constant(QUBIT, qubit), stored(BIT, ((PUSH, slot),)), bool(inverts))
        earlier.append(Record(bits, range(self._count, self._count + len(qubits))))
        self._count += len(qubits)

    def holds(self, condition: Any) -> Term:
        index, keys = getattr(condition, "index", -1), sorted(map(str, condition.keys))
        for key in keys:
            count = len(self.by_key.get(key, ()))
            if not -count <= index < count:
                raise SourceError(f"the condition {condition} comes before its measurement {key!r}")
        operands = (read(self.by_key[key][index].bits) for key in keys)
        return applied(BOOL, _Test(condition, tuple(keys), max(index + 1, -index)), *operands)


class _Test:
    """A condition, as a function of its keys' bits. It looks `depth` records back or forth."""

    def __init__(self, condition: Any, keys: tuple[str, ...], depth: int) -> None:
        self.condition, self.keys, self.depth = condition, keys, depth

    def __repr__(self) -> str:
        return repr(self.condition)

    def __call__(self, *outcomes: tuple[int, ...]) -> bool:
        store = cirq.ClassicalDataDictionaryStore()
        for key, bits in list(zip(self.keys, outcomes, strict=True)) * self.depth:
            parsed = cirq.MeasurementKey.parse_serialized(key)
            store.record_measurement(parsed, [*map(int, bits)], cirq.LineQubit.range(len(bits)))
        return bool(self.condition.resolve(store))
