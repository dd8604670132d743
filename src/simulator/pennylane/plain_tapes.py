"""A short way from many plain tapes to their jobs, which reads each operation only once.

A metric tensor or a parameter shift makes hundreds of tapes that share most of their operations,
and translating each tape by itself would take far longer than running it.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, cast

import numpy as np
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from simulator.caches import cached
from simulator.circuit.events import Finish
from simulator.circuit.gates.gate import Angle, Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.programs import StaticProgram
from simulator.engine.job import Job
from simulator.engine.rows import RowTable
from simulator.pennylane.jobs import Row, is_array
from simulator.pennylane.measure.analytic import AnalyticMeasurer
from simulator.pennylane.measure.hamiltonians import FixedSum
from simulator.pennylane.measure.measurer import Measurer
from simulator.pennylane.translate.gate_runs import Form, GateRun
from simulator.pennylane.translate.operations import form_of, lower, takes_angles
from simulator.pennylane.translate.tapes import BoundTape
from simulator.pennylane.translate.wiring import Wire, Wiring

_LEAST_TAPES = 8
# Up to this many wires, their order makes no difference to speed.
_FEW_WIRES = 16
# A gate in its sequence, once that is laid out.
_GATE_BYTES = 600
_END = Finish((), {})


@dataclass
class PlainGroup:
    """Plain tapes that differ only in their angles. A row's parameters are its symbols' values."""

    program: StaticProgram
    measurer: Measurer
    rows: list[Row] = field(default_factory=list)

    def job(self) -> Job:
        angles = np.array([row.parameters for row in self.rows], float)
        return Job(self.program, RowTable(angles), self.measurer.readouts)


@dataclass(frozen=True, eq=False)
class _Lowered:
    gates: tuple[Gate, ...]
    symbols: tuple[Angle, ...]


class _Reading(NamedTuple):
    """An operation: the gates of its form, and the values of its gates' symbols."""

    lowered: _Lowered
    angles: list[float]


def plain_groups(tapes: Sequence[QuantumScript], wires: Sequence[Wire] | None) -> list[PlainGroup]:
    """Translate the tapes that have only native gates with scalar angles, if there are many.

    They must have no shots, and measure only Pauli sums and the probabilities of listed wires.
    """
    keys = _measurement_keys(tapes) if len(tapes) >= _LEAST_TAPES else {}
    if len(keys) < _LEAST_TAPES:
        return []
    if wires is None:
        wires = [*dict.fromkeys(wire for number in keys for wire in tapes[number].wires)]
        if len(wires) > _FEW_WIRES:
            return []
    order, forms = tuple(wires), dict[Form, _Lowered | None]()
    distinct = {id(op): op for number in keys for op in tapes[number].operations}
    readings = {identity: _read(op, order, forms) for identity, op in distinct.items()}
    groups: dict[Hashable, PlainGroup] = {}
    measurers: dict[Hashable, Measurer] = {}
    for number, key in keys.items():
        read = [*map(readings.__getitem__, map(id, tapes[number].operations))]
        if not read or None in read:
            continue
        parts, angles = zip(*cast(list[_Reading], read), strict=True)
        if (measurer := measurers.get(key)) is None:
            measurer = measurers[key] = AnalyticMeasurer(tapes[number], BoundTape.of((), order))
        if (group := groups.get((parts, measurer))) is None:
            group = groups[parts, measurer] = PlainGroup(_program(parts, len(order)), measurer)
        group.rows.append(Row(number, 0, [*chain.from_iterable(angles)], None))
    return [*groups.values()]


def _read(
    op: Operator, order: tuple[Wire, ...], forms: dict[Form, _Lowered | None]
) -> _Reading | None:
    """Read an operation if it is plain, and add its form to those that are known."""
    if type(op) is GateRun or not takes_angles(op) or any(map(is_array, data := op.data)):
        return None
    if (form := form_of(op)) not in forms:
        forms[form] = _lowered(form, order, len(data))
    lowered, values = forms[form], [*map(complex, data)]
    if lowered is None or any(value.imag for value in values):
        return None
    return _Reading(lowered, [values[own.parameter].real * own.scale for own in lowered.symbols])


@cached(size=lambda lowered, *_: _GATE_BYTES * len(lowered.gates) if lowered else 0)
def _lowered(form: Form, order: tuple[Wire, ...], angles: int) -> _Lowered | None:
    """Return the gates of a form, or None unless they are all standard ones."""
    items = lower(form, Wiring(order), tuple(map(Angle, range(angles))))
    gates = tuple(own for own in items if isinstance(own, Gate) and own.table is None)
    symbols = tuple(angle for gate in gates for angle in gate.params if isinstance(angle, Angle))
    return _Lowered(gates, symbols) if len(gates) == len(items) else None


@cached(size=lambda program, *_: _GATE_BYTES * program.gates, oversized=1)
def _program(parts: tuple[_Lowered, ...], qubits: int) -> StaticProgram:
    gates = GateSequence(chain.from_iterable(part.gates for part in parts))
    return StaticProgram(qubits, (gates,), _END)


def _measurement_keys(tapes: Sequence[QuantumScript]) -> dict[int, Hashable]:
    """Return by tape a key for its measurements, if their readouts do not depend on its gates."""
    exact = {number: tape.measurements for number, tape in enumerate(tapes) if not tape.shots}
    distinct = {id(one): one for measurements in exact.values() for one in measurements}
    known = {identity: _measurement_key(one) for identity, one in distinct.items()}
    keys = {number: tuple(known[id(one)] for one in own) for number, own in exact.items()}
    return {number: key for number, key in keys.items() if key and None not in key}


def _measurement_key(measurement: MeasurementProcess) -> Hashable:
    """Return what is equal for measurements that give the same, or None if that is hard to tell."""
    kind, observable = type(measurement), measurement.obs
    if kind is ProbabilityMP and observable is None and measurement.mv is None:
        return measurement.wires.labels or None
    if kind is not ExpectationMP or observable is None or observable.pauli_rep is None:
        return None
    if type(observable) is FixedSum:
        return id(observable)
    terms = observable.pauli_rep.items()
    if any(is_array(weight) for _, weight in terms):
        return None
    return frozenset((word, complex(weight)) for word, weight in terms)
