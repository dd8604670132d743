"""From Cirq's operations to a `Builder`. The "line" of a message counts the operations from 0."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import cirq

from simulator.circuit.circuit import Circuit
from simulator.circuit.source_errors import SourceError, SourceLocation
from simulator.errors import InputError
from simulator.frontends.cirq.ancillas import Ancillas
from simulator.frontends.cirq.channels import add_preparation
from simulator.frontends.cirq.conditions import holds
from simulator.frontends.cirq.gates import CirqGates, Controls, NeedsValues
from simulator.frontends.cirq.measurements import Measurements
from simulator.frontends.cirq.permutations import is_arithmetic
from simulator.frontends.cirq.records import Record, Records
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.flow import Flow
from simulator.frontends.compiler.terms import BOOL, INT, QUBIT, Type, applied, constant


@dataclass(frozen=True)
class SnapshotPoint:
    """Stands among the operations for a snapshot, whose result is kept under a `key`."""

    point: int
    key: int = 0


class UnknownOperation(InputError, TypeError):
    """An operation does not say what it does. Cirq raises a `TypeError` for that."""


class Converted(NamedTuple):
    """A circuit, with the records of each key."""

    circuit: Circuit
    records: dict[str, list[Record]]


def default_numbering(qubits: Iterable[Any]) -> dict[Any, int]:
    ordered = sorted(qubits)
    if all(isinstance(qubit, cirq.LineQubit) and qubit.x >= 0 for qubit in ordered):
        return {qubit: qubit.x for qubit in ordered}
    return {qubit: number for number, qubit in enumerate(ordered)}


def compile_circuit(
    operations: Iterable[Any], numbers: Mapping[Any, int], earlier: Any = None
) -> Converted:
    """Compile operations, whose conditions may also read an `earlier` `ClassicalDataStore`."""
    for qubit in numbers:
        if qubit.dimension != 2:
            raise InputError(
                f"{qubit} has {qubit.dimension} levels, but only qubits are simulated."
            )
        if cirq.is_parameterized(qubit):
            raise InputError(
                f"the qubit {qubit} has a symbol. Resolve it first, with cirq.resolve_parameters."
            )
    operations = list(operations)
    compiler = _Operations(numbers, earlier, ())
    converted, read_keys = compiler.compile(operations), compiler.records.read_keys
    if read_keys.isdisjoint(compiler.measurements.deferred):
        return converted
    # Only now is it known which confusions cannot wait for the samples.
    return _Operations(numbers, earlier, read_keys).compile(operations)


class _Operations:
    def __init__(self, numbers: Mapping[Any, int], earlier: Any, read_keys: Container[str]) -> None:
        self._builder = builder = Builder("<cirq circuit>")
        self._numbers, self._flow, self._ancillas = dict(numbers), Flow(builder), Ancillas(builder)
        self.gates, self.records = CirqGates(builder, self._numbers), Records(builder, earlier)
        self.measurements = Measurements(builder, self.records, self._ancillas, read_keys)

    def compile(self, operations: Iterable[Any]) -> Converted:
        builder = self._builder
        with builder.reading():
            builder.scope.new_qubits(max(self._numbers.values(), default=0) + 1)
            for index, operation in enumerate(operations):
                builder.location = SourceLocation(builder.location.file, index)
                self.add(operation, Controls())
            self.gates.flush_phase()
            confusions = [one for own in self.measurements.deferred.values() for one in own]
            return Converted(builder.finish(confusions=confusions), self.records.by_key)

    def add(self, operation: Any, controls: Controls) -> None:
        if isinstance(operation, SnapshotPoint):
            self.gates.flush_phase()
            self.records.snapshots += 1
            return self._builder.snapshot(operation.point, constant(INT, operation.key))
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
            self.measurements.measure(operation, self._numbered(operation))
        elif isinstance(gate, cirq.ResetChannel):
            self._builder.reset(constant(QUBIT, self._numbers[operation.qubits[0]]))
        elif isinstance(gate, cirq.StatePreparationChannel):
            add_preparation(self._builder, gate, self._numbered(operation))
        elif not self.gates.apply(operation, controls):
            self._unknown(operation, controls)

    def _numbered(self, operation: Any) -> list[int]:
        return [self._numbers[qubit] for qubit in operation.qubits]

    def _unknown(self, operation: Any, controls: Controls) -> None:
        """Compile what is neither a gate nor a plain channel."""
        if (parts := cirq.decompose_once(operation, None)) is not None:
            self._decomposed(operation, parts, controls)
        elif cirq.is_parameterized(operation):
            raise NeedsValues.of(operation)
        elif cirq.is_measurement(operation) and cirq.has_kraus(operation):
            self.gates.flush_phase()
            self.measurements.keyed_channel(operation, self._numbered(operation))
        else:
            raise UnknownOperation(
                f"{self._builder.location}: {operation} has no unitary, Kraus operators or "
                "decomposition. Give its class one of them."
            )

    def _decomposed(self, operation: Any, parts: list[Any], controls: Controls) -> None:
        """Compile a decomposition. The qubits that it allocates are ancillas."""
        further = dict.fromkeys(qubit for part in parts for qubit in part.qubits)
        for qubit in operation.qubits:
            further.pop(qubit, None)
        for qubit in further:
            if qubit in self._numbers or qubit.dimension != 2:
                raise SourceError(
                    f"the decomposition of {operation} also acts on {qubit}, which is no new "
                    "qubit. Use cirq.decompose on it first"
                )
        with self._ancillas.lent(len(further)) as spare:
            self._numbers.update(zip(further, spare, strict=True))
            self._block(parts, controls)
        for qubit in further:
            del self._numbers[qubit]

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
        all_hold = applied(BOOL, _all_of, *(holds(own, self.records) for own in conditions))
        self._flow.branch(all_hold, partial(self._body, [operation], controls))

    def _subcircuit(self, operation: Any, controls: Controls) -> None:
        if operation.repeat_until is not None:
            # Cirq has no public way to the body and the condition as the outer circuit sees them.
            body, condition = operation._mapped_single_loop(), operation._mapped_repeat_until

            def turn() -> None:
                self._body(body.all_operations(), controls)
                self._flow.branch(holds(condition, self.records), self._flow.break_loop)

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
    # Cirq would apply an arithmetic gate to a whole state, to see whether it is unitary.
    is_gate = is_arithmetic(inner.gate) or cirq.is_parameterized(inner) or cirq.has_unitary(inner)
    return operation if is_gate else None
