"""Converting the circuits of one call, once for all that differ only in their angles."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import Qubit
from qiskit.exceptions import QiskitError

from simulator.api.request import BoundCircuit, Session
from simulator.caches import cached
from simulator.circuit.circuit import Circuit, has_measurements
from simulator.circuit.interpreter.loaded import BoundRows
from simulator.circuit.programs import Program
from simulator.errors import InputError
from simulator.frontends import warned
from simulator.frontends.qiskit.instructions import Lifted, compile_circuit
from simulator.frontends.qiskit.plain import PlainCircuit, PlainReader
from simulator.frontends.qiskit.save_points import SavePoints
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


class _PlainConversion(NamedTuple):
    plain: PlainCircuit
    program: Program

    @property
    def qubits(self) -> int:
        return self.plain.qubits

    @property
    def gate_count(self) -> int:
        return len(self.plain.gates)


class _ConversionByRow(NamedTuple):
    """Circuits with an instruction that has a definition only once its parameters are bound.

    The last column of a row is the place of its circuit. `example` is the first row, converted.
    """

    circuits: Sequence[Any]
    example: "CircuitGroup"
    with_saves: bool

    @property
    def qubits(self) -> int:
        return self.example.circuit.qubits

    @property
    def gate_count(self) -> int:
        return self.example.circuit.gate_count

    def bind(self, session: Session, rows: Values) -> BoundCircuit:
        groups = []
        for number, row in enumerate(rows):
            own = _assigned(self.circuits[int(row[-1])], row[:-1], self.with_saves).bind(session)
            groups.append(own.groups[0]._replace(rows=[number]))
        registers = self.example.bind(session, self.example.rows[:0]).registers
        return BoundCircuit(self.qubits, registers, self.gate_count, groups)


class CircuitGroup(NamedTuple):
    """Tasks that share a conversion: a `Circuit`, the program of a plain circuit, or one by row.

    Attributes:
        rows: The values of all tasks in turn, with a column for each of `names`. Any further
            columns are the input `angles`.
        spans: For each task, by its place in the call, where its rows are.
    """

    circuit: Circuit | _PlainConversion | _ConversionByRow
    rows: Values
    spans: dict[int, slice]
    saves: SavePoints
    names: Sequence[str] = ()
    angles: str = ""

    @property
    def measures(self) -> bool:
        if isinstance(own := self.circuit, _ConversionByRow):
            return own.example.measures
        return has_measurements(own) if isinstance(own, Circuit) else bool(own.plain.measured)

    @property
    def is_plain(self) -> bool:
        """Whether it has only standard gates and saves, and then final measurements."""
        return isinstance(self.circuit, _PlainConversion)

    @property
    def needs_values(self) -> bool:
        """Whether an instruction has no definition until its parameters are bound."""
        return isinstance(self.circuit, _ConversionByRow)

    def only_row(self, row: int) -> "CircuitGroup":
        """Return the group of a first task that has this row alone."""
        return self._replace(rows=self.rows[row : row + 1], spans={0: slice(1)})

    def bind(self, session: Session, rows: Values | None = None) -> BoundCircuit:
        """Bind the conversion to all its rows, or to those given."""
        own, table, count = self.circuit, self.rows if rows is None else rows, len(self.names)
        if isinstance(own, _ConversionByRow):
            return own.bind(session, table)
        if isinstance(own, _PlainConversion):
            groups = [BoundRows(range(len(table)), own.program, table)] * bool(len(table))
            return BoundCircuit(own.qubits, (("c", own.plain.bits),), own.gate_count, groups)
        inputs = [dict(zip(self.names, row, strict=True)) for row in table[:, :count].tolist()]
        if table.shape[1] > count:
            for named, row in zip(inputs, table[:, count:], strict=True):
                named[self.angles] = row
        return session.bind(own, inputs)


def values_of(pub: Any) -> Values:
    """Return a pub's parameter values, as rows."""
    if not pub.circuit.num_parameters:
        return np.zeros((pub.parameter_values.size, 0))
    parameters = pub.circuit.parameters
    table = pub.parameter_values.as_array(parameters)
    return np.asarray(table, float).reshape(pub.parameter_values.size, len(parameters))


def convert(tasks: Sequence[Task], compiles: bool, with_saves: bool = False) -> list[CircuitGroup]:
    """Group tasks by their structure, and convert each group.

    If it `compiles`, even plain circuits get bytecode, which noise models and gradients need.
    """
    circuits = {id(task.circuit): _with_a_qubit(task.circuit) for task in tasks}
    reader = PlainReader(_SMALL_QUBITS, with_saves)
    # Bytecode knows the name of an input that has a bad value.
    may_be_plain = not compiles and all(
        np.isfinite(own.values).all() for own in tasks if own.values.size
    )
    readings: dict[int, PlainCircuit | Structure] = {}
    keys: dict[Hashable, int] = {}
    structure_of: dict[int, int] = {}
    for identity, circuit in circuits.items():
        own = readings[identity] = (may_be_plain and reader.read(circuit)) or Structure(circuit)
        structure_of[identity] = keys.setdefault(own.key, len(keys))
    groups: dict[Hashable, dict[int, Any]] = {}
    for number, (circuit, _, kind) in enumerate(tasks):
        groups.setdefault((structure_of[id(circuit)], kind), {})[number] = readings[id(circuit)]
    return [_group(tasks, group, reader, with_saves) for group in groups.values()]


def _with_a_qubit(circuit: Any) -> Any:
    """Give a circuit of no qubits an idle one, since the engine has no state without."""
    if circuit.num_qubits:
        return circuit
    widened = circuit.copy()
    widened.add_bits([Qubit()])
    return widened


def _assigned(circuit: Any, values: Values, with_saves: bool) -> CircuitGroup:
    """Convert a circuit with values in the place of its parameters."""
    try:
        bound = circuit.assign_parameters(values.tolist())
    except (QiskitError, ArithmeticError, TypeError, ValueError) as error:
        raise InputError(f"Qiskit cannot bind the parameters of {circuit.name}: {error}") from None
    return convert([Task(bound, np.zeros((1, 0)))], True, with_saves)[0]


def _group(
    tasks: Sequence[Task],
    group: dict[int, PlainCircuit | Structure],
    reader: PlainReader,
    with_saves: bool,
) -> CircuitGroup:
    """Convert tasks of one structure.

    The angles in which they differ become an input, and so do all those of a small circuit.
    """
    table = np.array([own.angles for own in group.values()])
    if not np.isfinite(table).all():
        raise InputError("a circuit has an angle that is NaN or infinite.")
    counts = [len(tasks[number].values) for number in group]
    ends = accumulate(counts)
    spans = {n: slice(end - count, end) for n, count, end in zip(group, counts, ends, strict=True)}
    if isinstance(first := group[min(group)], PlainCircuit):
        rows = table.repeat(counts, axis=0)
        if first.columns:
            places, columns = np.array(first.columns).T
            rows[:, places] = np.concatenate([tasks[n].values[:, columns] for n in group])
        return CircuitGroup(
            _PlainConversion(first, reader.program(first)), rows, spans, first.saves
        )
    is_kept = first.lasts and len(first.angles) <= _MOST_KEPT_ANGLES
    is_small = is_kept and first.circuit.num_qubits <= _SMALL_QUBITS
    varies = (table != table[0]).any(axis=0) | is_small
    names = [parameter.name for parameter in first.circuit.parameters]
    # Longer than any parameter's name, and so distinct from all.
    name = "angles".ljust(max(map(len, names), default=0) + 1, "_")
    angles = (None if own else x for x, own in zip(first.angles, varies.tolist(), strict=True))
    template = _Template(first.key, Lifted(name, tuple(angles)), first)
    given = np.concatenate([tasks[number].values for number in group])
    try:
        circuit, saves = (_kept_conversion if is_kept else _converted)(template, with_saves)
    except (InputError, TypeError):
        # A fault that binding does not mend is raised again by the example.
        if not given.size:
            raise
        circuits = [tasks[number].circuit for number in group]
        rows = np.column_stack([given, np.arange(len(group)).repeat(counts)])
        example = _assigned(circuits[int(rows[0, -1])], given[0], with_saves)
        by_row = _ConversionByRow(circuits, example, with_saves)
        return CircuitGroup(by_row, rows, spans, example.saves, names, name)
    rows = np.concatenate([given, table[:, varies].repeat(counts, axis=0)], axis=1)
    return CircuitGroup(warned(circuit), rows, spans, saves, names, name)


@dataclass(frozen=True)
class _Template:
    key: Hashable
    lifted: Lifted
    example: Structure = field(compare=False)


def _converted(template: _Template, with_saves: bool) -> tuple[Circuit, SavePoints]:
    circuit, saves = template.example.circuit, SavePoints()
    return compile_circuit(
        circuit, saves=saves if with_saves else None, lifted=template.lifted
    ), saves


_keep = cached(size=lambda converted, *_: _GATE_BYTES * converted[0].gate_count, oversized=1)
_kept_conversion = _keep(_converted)
