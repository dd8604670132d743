"""Classical conditions on the records of keys."""

from typing import Any

import cirq

from simulator.circuit.source_errors import SourceError
from simulator.frontends.cirq.records import Records
from simulator.frontends.compiler.terms import BOOL, Term, applied


def holds(condition: Any, records: Records) -> Term:
    """Return the term that tells whether one of Cirq's conditions is met."""
    index, keys = getattr(condition, "index", -1), sorted(map(str, condition.keys))
    operands = []
    for key in keys:
        if (operand := records.read(key, index)) is None:
            raise SourceError(f"the condition {condition} comes before its measurement {key!r}")
        operands.append(operand)
    return applied(BOOL, _Test(condition, tuple(keys), max(index + 1, -index)), *operands)


class _Test:
    """A condition, as a function of its keys' records. It looks `depth` records back or forth."""

    def __init__(self, condition: Any, keys: tuple[str, ...], depth: int) -> None:
        self.condition, self.keys, self.depth = condition, keys, depth

    def __repr__(self) -> str:
        return repr(self.condition)

    def __call__(self, *outcomes: tuple[int, ...] | int) -> bool:
        store = cirq.ClassicalDataDictionaryStore()
        for key, outcome in list(zip(self.keys, outcomes, strict=True)) * self.depth:
            parsed = cirq.MeasurementKey.parse_serialized(key)
            if isinstance(outcome, tuple):
                qubits = cirq.LineQubit.range(len(outcome))
                store.record_measurement(parsed, [*map(int, outcome)], qubits)
            else:
                store.record_channel_measurement(parsed, int(outcome))
        return bool(self.condition.resolve(store))
