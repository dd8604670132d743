"""Telling which circuits differ only in their angles."""

from collections.abc import Hashable
from typing import Any

from qiskit.circuit import Barrier, Delay, Measure, ParameterExpression, Reset

from simulator.frontends.qiskit.definitions import is_save, is_wrapper
from simulator.frontends.qiskit.gates import is_plain
from simulator.frontends.qiskit.save_points import params_key


class Structure:
    """A circuit without its `angles`: the numbers in plain gates and phases, wrappers included.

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
        # Rows have a column for each parameter, even for one that only a wrapper lists.
        parameters = tuple(circuit.parameters)
        self.key = bits, parameters, self._key_of(circuit), circuit.num_vars and id(circuit)

    def _key_of(self, circuit: Any) -> Hashable:
        places = {bit: n for own in (circuit.qubits, circuit.clbits) for n, bit in enumerate(own)}
        parts, phase = [circuit.num_qubits, circuit.num_clbits], circuit.global_phase
        if isinstance(phase, float):
            self.angles.append(phase)
        else:
            parts.append(_identity(phase))
        for instruction in circuit.data:
            parts += instruction.name, instruction.label, *map(places.get, instruction.qubits)
            if is_plain(instruction):
                self.angles += map(float, instruction.params)
            elif instruction.is_standard_gate():
                parts.append(tuple(map(_identity, instruction.params)))
            else:
                parts += *map(places.get, instruction.clbits), self._other(instruction.operation)
        return tuple(parts)

    def _other(self, operation: Any) -> Any:
        if is_wrapper(operation):
            return type(operation), self._key_of(operation.definition)
        if is_save(operation):
            return "save", getattr(operation, "_subtype", None), params_key(operation)
        kind = getattr(operation, "base_class", None)
        if kind in (Measure, Reset, Barrier):
            return kind
        if kind is Delay and operation.unit != "expr":
            return kind, operation.unit, _identity(operation.duration)
        # Qiskit makes some operations anew for each reader, and an id is unique only while held.
        self._operations.append(operation)
        self.lasts = False
        return "object", id(operation)


def _identity(value: Any) -> Any:
    if not isinstance(value, ParameterExpression) or value.is_symbol():
        return value
    # Qiskit may find expressions equal that have different parameters.
    return str(value), frozenset(value.parameters)
