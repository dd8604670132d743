"""Telling which circuits differ only in their angles, and making one that stands for all."""

from collections.abc import Hashable, Iterator
from typing import Any

from qiskit.circuit import Barrier, Delay, Gate, Instruction, Measure, ParameterExpression, Reset

from simulator.frontends.qiskit.definitions import is_save


class Structure:
    """A circuit without the angles that are numbers.

    Attributes:
        key: Is equal for circuits that do the same once they have the same `angles`.
        lasts: The key holds no object that could be changed, so it stays true after the call.
    """

    def __init__(self, circuit: Any) -> None:
        self.circuit, self.lasts = circuit, not circuit.num_vars
        self.angles: list[float] = []
        self._operations: list[Any] = []
        registers = [(own.name, *map(circuit.find_bit, own)) for own in circuit.cregs]
        bits = tuple((name, *(found.index for found in places)) for name, *places in registers)
        self.key = bits, self._key_of(circuit), circuit.num_vars and id(circuit)

    def _key_of(self, circuit: Any) -> Hashable:
        places = {bit: n for own in (circuit.qubits, circuit.clbits) for n, bit in enumerate(own)}
        parts = [circuit.num_qubits, circuit.num_clbits, self._angle(circuit.global_phase)]
        for instruction in circuit.data:
            parts += instruction.name, instruction.label, *map(places.get, instruction.qubits)
            if instruction.is_standard_gate():
                parts += map(self._angle, instruction.params)
            else:
                parts += *map(places.get, instruction.clbits), self._other(instruction.operation)
        return tuple(parts)

    def _angle(self, value: Any) -> Hashable:
        if _is_symbolic(value):
            # Qiskit may find expressions equal that have different parameters.
            return value if value.is_symbol() else (str(value), frozenset(value.parameters))
        self.angles.append(float(value))
        return None

    def _other(self, operation: Any) -> Any:
        if _is_wrapper(operation):
            return type(operation), self._key_of(operation.definition)
        if is_save(operation):
            return "save", getattr(operation, "_subtype", None), repr(operation.params)
        kind = getattr(operation, "base_class", None)
        if kind in (Measure, Reset, Barrier):
            return kind
        if kind is Delay and operation.unit != "expr":
            return kind, operation.unit, operation.duration
        # Qiskit makes some operations anew for each reader, and an id is unique only while held.
        self._operations.append(operation)
        self.lasts = False
        return "object", id(operation)


def with_angles(circuit: Any, angles: Iterator[Any]) -> Any:
    """A copy of the circuit with other values, or parameters, for the angles of its `Structure`."""

    def replaced(value: Any) -> Any:
        return value if _is_symbolic(value) else next(angles)

    copy = circuit.copy_empty_like()
    copy.global_phase = replaced(circuit.global_phase)
    for instruction in circuit.data:
        if instruction.is_standard_gate():
            instruction = instruction.replace(params=[*map(replaced, instruction.params)])
        elif _is_wrapper(operation := instruction.operation):
            body = with_angles(operation.definition, angles)
            sizes = [operation.num_qubits, *[operation.num_clbits] * (type(operation) is not Gate)]
            wrapper = type(operation)(operation.name, *sizes, [*body.parameters], operation.label)
            wrapper.definition = body
            instruction = instruction.replace(operation=wrapper, params=wrapper.params)
        copy._append(instruction)
    return copy


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, ParameterExpression) and bool(value.parameters)


def _is_wrapper(operation: Any) -> bool:
    """Whether it is nothing but a name for its definition."""
    is_plain = type(operation) in (Gate, Instruction) and not is_save(operation)
    is_channel = operation.name in ("kraus", "superop")
    return is_plain and not is_channel and operation.definition is not None
