"""Many small tapes with different gates as the rows of one broadcast tape.

Metric tensors and Hadamard tests make hundreds of tapes that differ in a few gates, and preparing
each takes far longer than running it. The merged tape has the gates of all, and a row has angles of
zero, which give the identity, for those that it lacks.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from math import pi
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from simulator.caches import cached
from simulator.circuit.gates.gate import Angle
from simulator.pennylane.batching import is_array
from simulator.pennylane.measure.hamiltonians import FixedSum
from simulator.pennylane.translate.gate_runs import Form, GateRun, Pattern
from simulator.pennylane.translate.operations import DIFFERENTIABLE, form_of, takes_angles
from simulator.pennylane.translate.wiring import Wire

# Merging pays if the tapes would otherwise make this many jobs, with few rows in each.
_LEAST_JOBS, _MOST_ROWS_PER_JOB = 8, 4
# In gates times amplitudes, the cost of preparing a job, and of making one gate's table for a row.
_JOB_COST, _TABLE_COST = 1 << 20, 1 << 9

# Fixed gates, as rotations that are the identity at zero.
_AS_ROTATIONS = {
    "PauliX": ("U3", (pi, 0.0, pi)),
    "PauliY": ("U3", (pi, pi / 2, pi / 2)),
    "Hadamard": ("U3", (pi / 2, 0.0, pi)),
    "PauliZ": ("PhaseShift", (pi,)),
    "S": ("PhaseShift", (pi / 2,)),
    "T": ("PhaseShift", (pi / 4,)),
}
_VANISHING = DIFFERENTIABLE - {"U2", "PSWAP", "GateRun"}


class _Rotation(NamedTuple):
    form: Form
    angles: tuple[Any, ...]
    # Its wires and controls. A phase with neither has a stand-in, so that two are kept apart.
    wires: tuple[Wire, ...]


class Merger(NamedTuple):
    """A broadcast tape, and the numbers of the tapes that are its rows."""

    tape: QuantumScript
    members: list[int]


def mergers(tapes: Sequence[QuantumScript]) -> Iterator[Merger]:
    """Merge the tapes that measure the same, where that is faster than running them apart."""
    if len(tapes) < _LEAST_JOBS:
        return
    distinct = {id(op): op for tape in tapes for op in tape.operations}
    rotations = {key: _rotation(op) for key, op in distinct.items()}
    groups: dict[Hashable, dict[int, list[_Rotation]]] = {}
    for number, tape in enumerate(tapes):
        gates = [gate for op in tape.operations if (gate := rotations[id(op)]) is not None]
        if not tape.shots and len(gates) == len(tape.operations):
            measured = tuple(map(_measurement_key, tape.measurements))
            if measured and None not in measured:
                groups.setdefault(measured, {})[number] = gates
    for group in groups.values():
        if (run := _joint_run([*group.values()])) is not None:
            yield Merger(QuantumScript([run], tapes[min(group)].measurements), [*group])


def _rotation(op: Operator) -> _Rotation | None:
    if not takes_angles(op) or any(map(is_array, op.data)):
        return None
    form, angles = form_of(op), op.data
    if form.kind in _AS_ROTATIONS:
        kind, angles = _AS_ROTATIONS[form.kind]
        form = form._replace(kind=kind)
    if not angles or form.kind not in _VANISHING:
        return None
    return _Rotation(form, angles, op.wires.labels or (None,))


def _measurement_key(measurement: MeasurementProcess) -> Hashable:
    """What is equal for measurements that give the same, or None if that is hard to tell."""
    kind, observable = type(measurement), measurement.obs
    if kind is ProbabilityMP and observable is None and measurement.mv is None:
        return measurement.wires.labels or None
    if kind is not ExpectationMP or observable is None or observable.pauli_rep is None:
        return None
    if type(observable) is FixedSum:
        return id(observable)
    return frozenset((word, complex(weight)) for word, weight in observable.pauli_rep.items())


def _joint_run(rows: list[list[_Rotation]]) -> GateRun | None:
    """One operation with the gates of all rows, or None if that does not pay.

    Rows share a gate if they have it at the same depth. A row's gates of one depth commute.
    """
    jobs = len({tuple(gate.form for gate in gates) for gates in rows})
    if jobs < _LEAST_JOBS or len(rows) > _MOST_ROWS_PER_JOB * jobs:
        return None
    uses: dict[tuple[int, Form], dict[int, tuple[Any, ...]]] = {}
    wires: dict[Wire, int] = {}
    for row, gates in enumerate(rows):
        depths: dict[Wire, int] = {}
        for form, angles, own in gates:
            depth = 1 + max([depths.get(wire, 0) for wire in own])
            depths.update(dict.fromkeys(own, depth))
            uses.setdefault((depth, form), {})[row] = angles
        wires |= depths
    if len(rows) * len(uses) * (_TABLE_COST + (1 << len(wires))) > jobs * _JOB_COST:
        return None
    forms, tables = [], []
    for (_, form), by_row in sorted(uses.items(), key=lambda use: use[0][0]):
        given = np.array([*by_row.values()], np.complex128)
        table = np.zeros((len(rows), given.shape[1]), np.complex128)
        table[[*by_row]] = given
        forms.append((form, given.shape[1]))
        tables.append(table)
    with qml.QueuingManager.stop_recording():
        return GateRun(
            np.hstack(tables),
            wires=[wire for wire in wires if wire is not None],
            pattern=_pattern(tuple(forms)),
            controls=(),
            inverse=False,
            is_packed=True,
        )


@cached(size=lambda pattern, _: pattern.nbytes, oversized=1)
def _pattern(forms: tuple[tuple[Form, int], ...]) -> Pattern:
    columns = count()
    steps = [(form, tuple(Angle(next(columns)) for _ in range(size))) for form, size in forms]
    return Pattern(steps, next(columns))
