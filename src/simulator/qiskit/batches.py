"""Sorting the circuits of one call into batches, which each need one conversion and one plan."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.caches import cached
from simulator.circuit.circuit import Circuit
from simulator.errors import InputError
from simulator.frontends import warned
from simulator.frontends.qiskit.instructions import Lifted, SavePoint, compile_circuit
from simulator.frontends.qiskit.structures import Structure

Values = NDArray[np.float64]

# The conversions of the last calls are kept, since an optimiser brings the same circuits again.
_MOST_KEPT_ANGLES = 50_000
# The measured bytes of a gate: in Qiskit's circuit, in the key, and converted.
_GATE_BYTES = 800
# Up to here, converting and planning again costs more than knowing the angles could save.
_SMALL_QUBITS = 12


class Task(NamedTuple):
    """A Qiskit circuit with `values`, (rows, parameters). Tasks of different `kind` run apart."""

    circuit: Any
    values: Values
    kind: Hashable = None


class CircuitGroup(NamedTuple):
    """Tasks that share a converted circuit.

    Attributes:
        rows: The values of all tasks in turn, with a column for each of `names`. Any further
            columns are the input `angles`.
        spans: For each task, by its place in the call, where its rows are.
    """

    circuit: Circuit
    saves: list[SavePoint]
    names: list[str]
    angles: str
    rows: Values
    spans: dict[int, slice]

    def inputs(self, rows: Values | None = None) -> list[dict[str, Any]]:
        table = self.rows if rows is None else rows
        count = len(self.names)
        named = [dict(zip(self.names, row, strict=True)) for row in table[:, :count].tolist()]
        for own, row in zip(
            named, table[:, count:] if table.shape[1] > count else (), strict=False
        ):
            own[self.angles] = row
        return named


def values_of(pub: Any) -> Values:
    """A pub's parameter values, as rows."""
    parameters = pub.circuit.parameters
    table = pub.parameter_values.as_array(parameters)
    return np.asarray(table, float).reshape(pub.parameter_values.size, len(parameters))


def batches_of(tasks: Sequence[Task], with_saves: bool = False) -> list[CircuitGroup]:
    structures: dict[int, Structure] = {}
    groups: dict[Hashable, dict[int, Structure]] = {}
    group_of: dict[Hashable, dict[int, Structure]] = {}
    for number, (circuit, _, kind) in enumerate(tasks):
        if (own := structures.get(id(circuit))) is None:
            own = structures[id(circuit)] = Structure(circuit)
        if (id(circuit), kind) not in group_of:
            group_of[id(circuit), kind] = groups.setdefault((own.key, kind), {})
        group_of[id(circuit), kind][number] = own
    return [_batch(tasks, group, with_saves) for group in groups.values()]


def _batch(tasks: Sequence[Task], group: dict[int, Structure], with_saves: bool) -> CircuitGroup:
    """The angles in which the circuits differ become an input, and so do all of a small circuit."""
    first = next(iter(group.values()))
    table = np.array([own.angles for own in group.values()])
    if not np.isfinite(table).all():
        raise InputError("a circuit has an angle that is NaN or infinite.")
    is_kept = first.lasts and len(first.angles) <= _MOST_KEPT_ANGLES
    is_small = is_kept and first.circuit.num_qubits <= _SMALL_QUBITS
    varies = (table != table[0]).any(axis=0) | is_small
    names = [parameter.name for parameter in first.circuit.parameters]
    # Longer than any parameter's name, and so distinct from all.
    name = "angles".ljust(max(map(len, names), default=0) + 1, "_")
    angles = (None if own else x for x, own in zip(first.angles, varies.tolist(), strict=True))
    template = _Template(first.key, Lifted(name, tuple(angles)), first)
    circuit, saves = (_kept_conversion if is_kept else _converted)(template, with_saves)
    counts = [len(tasks[number].values) for number in group]
    given = np.concatenate([tasks[number].values for number in group])
    rows = np.concatenate([given, table[:, varies].repeat(counts, axis=0)], axis=1)
    ends = accumulate(counts)
    spans = {n: slice(end - count, end) for n, count, end in zip(group, counts, ends, strict=True)}
    return CircuitGroup(warned(circuit), saves, names, name, rows, spans)


@dataclass(frozen=True)
class _Template:
    key: Hashable
    lifted: Lifted
    example: Structure = field(compare=False)


def _converted(template: _Template, with_saves: bool) -> tuple[Circuit, list[SavePoint]]:
    circuit, saves = template.example.circuit, list[SavePoint]()
    return compile_circuit(
        circuit, saves=saves if with_saves else None, lifted=template.lifted
    ), saves


_keep = cached(size=lambda converted, *_: _GATE_BYTES * converted[0].gate_count, oversized=1)
_kept_conversion = _keep(_converted)
