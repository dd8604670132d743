"""From Cirq's operations to a `Builder`. The "line" of a message counts the operations from 0."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import cirq

from simulator.circuit.circuit import Circuit
from simulator.circuit.source_errors import SourceError, SourceLocation
from simulator.errors import InputError
from simulator.frontends.cirq.conditions import Records
from simulator.frontends.cirq.gates import CirqGates, Controls, NeedsValues
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.flow import Flow
from simulator.frontends.compiler.terms import BOOL, QUBIT, Type, applied, constant


@dataclass(frozen=True)
class SnapshotPoint:
    """Stands among the operations for a snapshot."""

    point: int


class Converted(NamedTuple):
    """A circuit, with the classical bits of each measurement of each key."""

    circuit: Circuit
    columns: dict[str, list[range]]


def default_numbering(qubits: Iterable[Any]) -> dict[Any, int]:
    ordered = sorted(qubits)
    if all(isinstance(qubit, cirq.LineQubit) and qubit.x >= 0 for qubit in ordered):
        return {qubit: qubit.x for qubit in ordered}
    return {qubit: number for number, qubit in enumerate(ordered)}


def compile_circuit(operations: Iterable[Any], numbers: dict[Any, int]) -> Converted:
    for qubit in numbers:
        if qubit.dimension != 2:
            raise InputError(
                f"{qubit} has {qubit.dimension} levels, but only qubits are simulated."
            )
    builder = Builder("<cirq circuit>")
    with builder.reading():
        builder.scope.new_qubits(max(numbers.values(), default=0) + 1)
        compiler = _Operations(builder, numbers)
        for index, operation in enumerate(operations):
            builder.location = SourceLocation(builder.location.file, index)
            compiler.add(operation, Controls())
        compiler.gates.flush_phase()
        by_key = compiler.records.by_key.items()
        return Converted(builder.finish(), {key: [r.columns for r in own] for key, own in by_key})


class _Operations:
    def __init__(self, builder: Builder, numbers: dict[Any, int]) -> None:
        self.gates, self.records = CirqGates(builder, numbers), Records(builder)
        self._builder, self._numbers, self._flow = builder, numbers, Flow(builder)

    def add(self, operation: Any, controls: Controls) -> None:
        if isinstance(operation, SnapshotPoint):
            self.gates.flush_phase()
            return self._builder.snapshot(operation.point)
        operation = operation.untagged
        gate = operation.gate
        if isinstance(operation, cirq.ClassicallyControlledOperation):
            conditions = sorted(operation.classical_controls, key=str)
            self._branch(conditions, operation.without_classical_controls(), controls)
        elif isinstance(operation, cirq.CircuitOperation):
            self._subcircuit(operation, controls)
        elif (controlled := _as_controlled(operation)) is not None:
            self._controlled(controlled, controls)
        elif isinstance(gate, cirq.MeasurementGate):
            self.gates.flush_phase()
            self.records.measure(gate, [self._numbers[qubit] for qubit in operation.qubits])
        elif isinstance(gate, cirq.ResetChannel):
            self._builder.reset(constant(QUBIT, self._numbers[operation.qubits[0]]))
        elif not self.gates.apply(operation, controls):
            self._block(_decomposition(operation), controls)

    def _block(self, operations: Iterable[Any], controls: Controls) -> None:
        for operation in operations:
            self.add(operation, controls)

    def _body(self, operations: Iterable[Any], controls: Controls) -> None:
        """Compile a block that may run any number of times."""
        self._block(operations, controls)
        self.gates.flush_phase()

    def _controlled(self, operation: Any, outer: Controls) -> None:
        qubits = tuple(self._numbers[qubit] for qubit in operation.controls)
        for states in sorted(set(operation.control_values.expand())):
            own = Controls(outer.qubits + qubits, outer.states + tuple(map(bool, states)))
            self.add(operation.sub_operation, own)

    def _branch(self, conditions: list[Any], operation: Any, controls: Controls) -> None:
        self.gates.flush_phase()
        holds = applied(BOOL, _all_of, *map(self.records.holds, conditions))
        self._flow.branch(holds, partial(self._body, [operation], controls))

    def _subcircuit(self, operation: Any, controls: Controls) -> None:
        if operation.repeat_until is not None:
            # Cirq has no public way to the body and the condition as the outer circuit sees them.
            body, condition = operation._mapped_single_loop(), operation._mapped_repeat_until

            def turn() -> None:
                self._body(body.all_operations(), controls)
                self._flow.branch(self.records.holds(condition), self._flow.break_loop)

            self.gates.flush_phase()
            self._flow.repeat_while(lambda: constant(BOOL, True), turn)
        elif cirq.is_parameterized(operation.repetitions):
            raise NeedsValues.of(operation)
        elif abs(turns := operation.repetitions) > 1 and not cirq.is_measurement(operation):
            once = operation.replace(repetitions=turns // abs(turns), repetition_ids=None)
            self.gates.flush_phase()
            counted = constant(Type("int", None, (None,)), range(abs(turns)))
            self._flow.repeat_for(counted, lambda _: self._body([once], controls))
        else:
            self._block(operation.mapped_circuit().all_operations(), controls)


def _all_of(*truths: bool) -> bool:
    return all(truths)


def _as_controlled(operation: Any) -> Any:
    """Return the operation as a `ControlledOperation`, if it is one of a unitary."""
    if isinstance(gate := operation.gate, cirq.ControlledGate):
        count, qubits = gate.num_controls(), operation.qubits
        inner = gate.sub_gate.on(*qubits[count:])
        operation = cirq.ControlledOperation(qubits[:count], inner, gate.control_values)
    if not isinstance(operation, cirq.ControlledOperation):
        return None
    inner = operation.sub_operation
    return operation if cirq.is_parameterized(inner) or cirq.has_unitary(inner) else None


def _decomposition(operation: Any) -> list[Any]:
    parts = cirq.decompose_once(operation, None)
    if parts is None and cirq.is_parameterized(operation):
        raise NeedsValues.of(operation)
    if parts is None and cirq.is_measurement(operation):
        raise SourceError(f"{operation} is a channel with a key, which is not supported")
    if parts is None:
        raise SourceError(f"{operation} has no matrix, Kraus operators or decomposition")
    if not {qubit for part in parts for qubit in part.qubits} <= set(operation.qubits):
        raise SourceError(f"{operation} needs ancillas. Use cirq.decompose on it first")
    return list(parts)
