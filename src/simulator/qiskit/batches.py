"""Sorting the circuits of one call into batches, which each need one conversion and one plan."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import Parameter

from simulator.circuit.circuit import Circuit
from simulator.errors import InputError
from simulator.frontends import warned
from simulator.frontends.qiskit.instructions import SavePoint, compile_circuit
from simulator.qiskit.structures import Structure, with_angles

Values = NDArray[np.float64]

# The conversions of the last calls are kept, since an optimiser brings the same circuits again.
_KEPT_CIRCUITS, _MOST_KEPT_ANGLES = 32, 50_000


class Task(NamedTuple):
    """A Qiskit circuit with `values`, (rows, parameters). Tasks of different `kind` run apart."""

    circuit: Any
    values: Values
    kind: Hashable = None


class Batch(NamedTuple):
    """Tasks that share a converted circuit.

    Attributes:
        rows: The values of all tasks in turn, with a column for each of `names`.
        spans: For each task, by its place in the call, where its rows are.
    """

    circuit: Circuit
    saves: list[SavePoint]
    names: list[str]
    rows: Values
    spans: dict[int, slice]

    def inputs(self, rows: Values | None = None) -> list[dict[str, float]]:
        table = self.rows if rows is None else rows
        return [dict(zip(self.names, row, strict=True)) for row in table.tolist()]


def values_of(pub: Any) -> Values:
    """A pub's parameter values, as rows."""
    parameters = pub.circuit.parameters
    table = pub.parameter_values.as_array(parameters)
    return np.asarray(table, float).reshape(pub.parameter_values.size, len(parameters))


def batches_of(tasks: Sequence[Task], with_saves: bool = False) -> list[Batch]:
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


def _batch(tasks: Sequence[Task], group: dict[int, Structure], with_saves: bool) -> Batch:
    """Angles in which the circuits differ become further parameters."""
    first = next(iter(group.values()))
    angles = np.array([own.angles for own in group.values()])
    if not np.isfinite(angles).all():
        raise InputError("a circuit has an angle that is NaN or infinite.")
    varies = (angles != angles[0]).any(axis=0)
    names = [parameter.name for parameter in first.circuit.parameters]
    # Longer than any parameter's name, and so distinct from all.
    stem = "angle".ljust(max(map(len, names), default=0), "_")
    lifted = {place: f"{stem}_{place}" for place in np.flatnonzero(varies).tolist()}
    template = _Template(first.key, tuple(map(lifted.get, range(len(varies)), first.angles)), first)
    is_kept = first.lasts and len(varies) <= _MOST_KEPT_ANGLES
    circuit, saves = (_kept_conversion if is_kept else _converted)(template, with_saves)
    counts = [len(tasks[number].values) for number in group]
    given = np.concatenate([tasks[number].values for number in group])
    rows = np.hstack([given, np.repeat(angles[:, varies], counts, axis=0)])
    ends = np.cumsum(counts).tolist()
    spans = {n: slice(end - count, end) for n, count, end in zip(group, counts, ends, strict=True)}
    return Batch(warned(circuit), saves, [*names, *lifted.values()], rows, spans)


@dataclass(frozen=True)
class _Template:
    """A structure with a number, or a parameter's name, for each of its angles."""

    key: Hashable
    angles: tuple[float | str, ...]
    example: Structure = field(compare=False)


def _converted(template: _Template, with_saves: bool) -> tuple[Circuit, list[SavePoint]]:
    circuit, saves = template.example.circuit, list[SavePoint]()
    if str in map(type, template.angles):
        angles = (Parameter(own) if isinstance(own, str) else own for own in template.angles)
        circuit = with_angles(circuit, angles)
    return compile_circuit(circuit, saves=saves if with_saves else None), saves


_kept_conversion = lru_cache(_KEPT_CIRCUITS)(_converted)
