"""A tape's operations as steps for the engine, built once for all tapes of the same structure."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import count, groupby, islice, product
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from pennylane.operation import Operator, StatePrepBase
from pennylane.ops import BasisState, Conditional, MeasurementValue, MidMeasure, Projector, Snapshot

from simulator.caches import cached
from simulator.circuit.arrays import Angles
from simulator.circuit.events import Collapse, Finish
from simulator.circuit.gates.gate import Angle, Gate
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.programs import Operation, StaticProgram, operations_of
from simulator.errors import InputError
from simulator.pennylane.translate.gate_runs import Form, packed_width
from simulator.pennylane.translate.operations import DIFFERENTIABLE, form_of, lower
from simulator.pennylane.translate.pulses import PulseTable
from simulator.pennylane.translate.wiring import Wire, Wiring

_TABULATED_OUTCOMES = 8


class _Operation(NamedTuple):
    form: Form
    # Where its angles are among the tape's columns.
    parameters: range
    condition: int | None


class _Measurement(NamedTuple):
    wire: Wire
    reset: bool
    postselect: int | None


_Entry = _Operation | _Measurement


class Segment:
    """Operations that run together, if the tape's condition number `condition` holds."""

    def __init__(
        self,
        operations: Sequence[Operation],
        qubits: int,
        condition: int | None,
        origin_of: Callable[[int], str] | None = None,
    ) -> None:
        self.program = StaticProgram(qubits, (*operations,), Finish((), {}), origin_of=origin_of)
        self.condition = condition
        symbols = [cast(Angle, symbol) for own in operations for symbol in own.symbols]
        self.columns = np.array([symbol.parameter for symbol in symbols], np.intp)
        self.scales = np.array([symbol.scale for symbol in symbols])

    def angles(self, parameters: Angles) -> Angles:
        return np.asarray(parameters[:, self.columns] * self.scales)

    def gradients(self, by_symbol: Angles, parameters: int) -> Angles:
        """Turn derivatives by the gates' symbols, on the last axis, into those by parameters."""
        found = np.zeros((*by_symbol.shape[:-1], parameters))
        np.add.at(found.T, self.columns, (by_symbol * self.scales).T)
        return found


class CompiledTape:
    """The steps of some operations. Every angle is a symbol, so plans serve all their values."""

    def __init__(self, entries: Sequence[_Entry], wiring: Wiring) -> None:
        self.wiring = wiring
        self.steps: list[Segment | Collapse] = []
        serials = count()
        for condition, run in groupby(entries, lambda entry: getattr(entry, "condition", "none")):
            gates: list[Gate | Evolution] = []
            forms, ends = list[Form](), list[int]()
            for entry in run:
                if isinstance(entry, _Measurement):
                    qubit, serial = wiring[entry.wire], next(serials)
                    self.steps.append(Collapse(qubit, entry.reset, entry.postselect, serial))
                else:
                    gates += lower(entry.form, wiring, tuple(map(Angle, entry.parameters)))
                    forms.append(entry.form)
                    ends.append(len(gates))
            if gates:
                origin_of = partial(_operation_at, forms, ends)
                self.steps.append(
                    Segment([*operations_of(gates)], len(wiring), cast(Any, condition), origin_of)
                )
        self.segments = [step for step in self.steps if isinstance(step, Segment)]
        self.outcomes = len(self.steps) - len(self.segments)
        self.is_dynamic = bool(self.outcomes)
        # All the operations of a tape that is not dynamic.
        self.whole = self.segments[0] if self.segments else Segment([], len(wiring), None)
        programs = [segment.program for segment in self.segments] or [self.whole.program]
        self.noise_width = max(own.noise_width for own in programs)
        self.touched = frozenset[int]().union(*(own.touched for own in programs))
        self.widest = max(own.widest for own in programs)
        self.scratch = max(own.scratch for own in programs)

    @cached_property
    def signature(self) -> Hashable:
        """Equal in different processes for tapes that do the same."""
        return len(self.wiring), *(
            (
                repr(step.program.code()),
                step.columns.tobytes(),
                step.scales.tobytes(),
                step.condition,
            )
            if isinstance(step, Segment)
            else step
            for step in self.steps
        )


def _operation_at(forms: Sequence[Form], ends: Sequence[int], place: int) -> str:
    """Name the operation behind a gate by its wires, which are not numbered as qubits are."""
    form = forms[bisect_right(ends, place)]
    wires = [*(wire for wire, _ in form.controls), *form.wires]
    return f"{form.kind} on the wires {wires}" if form.wires else "a template"


# The gates are held as forms, as sequences, and as those sequences' inverses.
@cached(size=lambda tape, *_: 3 * sum(own.program.nbytes for own in tape.segments), oversized=2)
def _compiled(entries: tuple[_Entry, ...], order: tuple[Wire, ...]) -> CompiledTape:
    return CompiledTape(entries, Wiring(order))


@cache
def _role(kind: type) -> type | None:
    roles = (Conditional, MidMeasure, Projector, Snapshot)
    return next((role for role in roles if issubclass(kind, role)), None)


def is_gate(op: Operator) -> bool:
    return _role(op.__class__) is None


def loads_state(op: Operator) -> bool:
    """Tell whether the operation, when it comes first, is written into the state as an array."""
    return isinstance(op, StatePrepBase) and not isinstance(op, BasisState)


def parameter_columns(operations: Sequence[Operator]) -> list[int | slice]:
    """Return the column of each parameter of some operations, or those of its packed array."""
    columns: list[int | slice] = []
    first = 0
    for op in operations:
        width = packed_width(op)
        columns += [slice(first, first + width)] if width else range(first, first + len(op.data))
        first += width or len(op.data)
    return columns


@dataclass
class BoundTape:
    """Compiled steps, with the values that one tape gives them.

    Each of the tape's parameters has a column, except that a packed array has one for each angle.
    """

    compiled: CompiledTape
    width: int
    # By their first columns, the parameters that are angles. Any others are built into the gates.
    angles: dict[int, Any]
    packed: dict[int, Any]
    preparation: Operator | None
    conditions: list[MeasurementValue]
    # Which of a path's outcomes belongs to each mid-circuit measurement.
    places: dict[MidMeasure, int]

    @classmethod
    def of(
        cls,
        operations: Sequence[Operator],
        order: tuple[Wire, ...],
        pulses: PulseTable | None = None,
    ) -> "BoundTape":
        preparation = operations[0] if operations and loads_state(operations[0]) else None
        width = 0 if preparation is None else len(preparation.data)
        angles: dict[int, Any] = {}
        packed: dict[int, Any] = {}
        entries: list[_Entry] = []
        conditions: list[MeasurementValue] = []
        places: dict[MidMeasure, int] = {}
        outcomes = 0
        start = int(preparation is not None)
        for place, op in enumerate(operations[start:], start):
            role, condition, first = _role(op.__class__), None, width
            if role is Conditional:
                if not conditions or conditions[-1] is not op.meas_val:
                    conditions.append(op.meas_val)
                op, condition = op.base, len(conditions) - 1
            data, in_array = op.data, packed_width(op)
            width += in_array or len(data)
            if role is MidMeasure:
                places[op] = outcomes
            if role is MidMeasure or role is Projector:
                measurements = list(_measurements(op))
                entries += measurements
                outcomes += len(measurements)
            elif role is not Snapshot:
                form = form_of(op, pulses, islice(operations, place))
                columns = range(first, width if form.kind in DIFFERENTIABLE else first)
                (packed if in_array else angles).update(zip(columns, data, strict=False))
                entries.append(_Operation(form, columns, condition))
        return cls(
            _compiled(tuple(entries), order), width, angles, packed, preparation, conditions, places
        )

    def parameters(self, rows: int) -> Angles:
        """Return the angles, (rows, columns)."""
        table = np.zeros((rows, self.width), np.complex128)
        for column, angle in self.angles.items():
            table[:, column] = angle
        for column, array in self.packed.items():
            table[:, column : column + array.shape[-1]] = array
        # Decompositions return real angles in complex types, with rounding errors.
        if np.abs(table.imag).max(initial=0) > 1e-8:
            worst = table.flat[np.abs(table.imag).argmax()]
            raise InputError(f"a gate's angle must be real, but one is {worst}.")
        return table.real

    def amplitudes(self, rows: int) -> NDArray[Any]:
        """Return for each row the prepared state on the preparation's wires."""
        assert self.preparation is not None
        if getattr(self.preparation, "is_sparse", False):
            vector = self.preparation.data[0].toarray()
        else:
            vector = self.preparation.state_vector()
        size = 1 << len(self.preparation.wires)
        return np.broadcast_to(np.reshape(np.asarray(vector), (-1, size)), (rows, size))

    def evaluate(self, value: MeasurementValue, outcomes: Sequence[int] | Mapping[int, int]) -> Any:
        return value.processing_fn(*(outcomes[self.places[op]] for op in value.measurements))

    @cached_property
    def prepared_qubits(self) -> tuple[int, ...]:
        """The qubits of the prepared state, lowest bit first."""
        wires = () if self.preparation is None else self.preparation.wires
        return self.compiled.wiring.index_bits(wires)

    def outcomes_of(self, values: Any, outcomes: Sequence[int]) -> list[int]:
        """Return the outcomes behind some measurement values."""
        return [outcomes[self.places[op]] for op in outcome_sources(values)]

    def places_read(self, values: Iterable[Any]) -> frozenset[int]:
        """Return the places of the outcomes behind some measurement values."""
        return frozenset(self.places[op] for value in values for op in outcome_sources(value))

    def tabulated(self, value: MeasurementValue) -> Hashable:
        """Tabulate a function of outcomes so that ranks can compare it: inputs, and some values."""
        places = sorted(self.places[op] for op in value.measurements)
        table = []
        for setting in _settings(len(places)):
            outcomes = dict(zip(places, setting, strict=True))
            bits = (outcomes[self.places[op]] for op in value.measurements)
            table.append(complex(value.processing_fn(*bits)))
        return tuple(places), tuple(table)


@cache
def _settings(outcomes: int) -> list[Sequence[int]]:
    """Return all settings of a few outcomes, or a fixed random choice of those of many."""
    if outcomes <= _TABULATED_OUTCOMES:
        return list(product((0, 1), repeat=outcomes))
    return list(
        np.random.default_rng(0).integers(2, size=(1 << _TABULATED_OUTCOMES, outcomes)).tolist()
    )


def outcome_sources(values: Any) -> list[MidMeasure]:
    """Return the measurements behind a measurement value, or behind a list of them."""
    listed = values if isinstance(values, list) else [values]
    return [op for value in listed for op in value.measurements]


def _measurements(op: Operator) -> Iterator[_Measurement]:
    """Yield the collapses that an operation stands for.

    A Projector among the operations is how deferred measurements postselect.
    """
    if isinstance(op, MidMeasure):
        yield _Measurement(op.wires[0], op.reset, op.postselect)
    else:
        for wire, bit in zip(op.wires, op.data[0], strict=True):
            yield _Measurement(wire, False, int(bit))
