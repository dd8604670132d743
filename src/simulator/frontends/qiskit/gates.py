"""Qiskit's gates and parameters, as definitions and terms."""

from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    ControlledGate,
    ControlModifier,
    Delay,
    Gate,
    InverseModifier,
    ParameterExpression,
    library,
)
from qiskit.quantum_info import Clifford

from simulator.circuit.gate_table import GATE_TYPES
from simulator.circuit.program.calls import Definition
from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.modifiers import Modifiers
from simulator.frontends.compiler.terms import FLOAT, QUBIT, Term, applied, constant
from simulator.frontends.qasm.library import NAMES
from simulator.frontends.qiskit.expressions import Expression, real_number

# By class, since a user's gate may have a standard gate's name.
_STANDARD = {
    gate.base_class: NAMES[name]
    for name, gate in library.get_standard_gate_name_mapping().items()
    if name in NAMES
} | {library.GlobalPhaseGate: "gphase"}


class _Resolved(NamedTuple):
    gate: Definition
    params: list[Term]
    modifiers: Modifiers


class QiskitGates:
    """`parameters` has the term of each `Parameter`: an input, or a loop's variable."""

    def __init__(self, builder: Builder) -> None:
        self.parameters: dict[Any, Term] = {}
        self._builder = builder

    def apply(self, operation: Any, qubits: list[int]) -> bool:
        """False if the operation has to be replaced by its definition."""
        resolved = self._resolve(operation, Modifiers())
        if resolved is None:
            return False
        gate, params, modifiers = resolved
        operands = [constant(QUBIT, qubit) for qubit in qubits]
        self._builder.call(gate, params, operands, modifiers.controls, modifiers.exponents)
        return True

    def phase(self, angle: Any) -> None:
        if isinstance(angle, ParameterExpression) or angle != 0:
            self._builder.call(Definition.standard("gphase"), [self._angle(angle)], [])

    def _resolve(self, operation: Any, modifiers: Modifiers) -> _Resolved | None:
        kind = getattr(operation, "base_class", None)
        if kind in _STANDARD and not _has_open_controls(operation):
            params = [*map(self._angle, operation.params)]
            return _Resolved(Definition.standard(_STANDARD[kind]), params, modifiers)
        if isinstance(operation, AnnotatedOperation):
            for modifier in reversed(operation.modifiers):
                _add_modifier(modifiers, modifier)
            return self._resolve(operation.base_op, modifiers)
        if _is_plainly_controlled(operation):
            _add_modifier(
                modifiers, ControlModifier(operation.num_ctrl_qubits, operation.ctrl_state)
            )
            return self._resolve(operation.base_gate, modifiers)
        if isinstance(operation, library.UnitaryGate):
            return _Resolved(Definition.of_table(np.array(operation.to_matrix())), [], modifiers)
        if isinstance(operation, library.DiagonalGate):
            return _Resolved(
                Definition.of_table(np.array(operation.params, complex)), [], modifiers
            )
        if (
            isinstance(operation, Gate)
            and hasattr(operation, "__array__")
            and operation.definition is None
        ):
            return _Resolved(Definition.of_table(operation.to_matrix()), [], modifiers)
        if modifiers.controls or modifiers.exponents:
            return self._composite(operation, modifiers)
        return None

    def _composite(self, operation: Any, modifiers: Modifiers) -> _Resolved:
        """A definition whose parameters are the loop variables and inputs that are in scope."""
        builder, circuit, outer = self._builder, definition_of(operation), self.parameters
        used = list(circuit.parameters)
        with builder.defining(operation.name, len(used), operation.num_qubits) as arguments:
            self.parameters = dict(zip(used, arguments, strict=True))
            self._inline(circuit, list(range(operation.num_qubits)))
        self.parameters = outer
        return _Resolved(builder.definitions[-1], [*map(self._angle, used)], modifiers)

    def _inline(self, circuit: Any, qubits: list[int]) -> None:
        self.phase(circuit.global_phase)
        places = dict(zip(circuit.qubits, qubits, strict=True))
        for instruction in circuit.data:
            operation, operands = instruction.operation, [places[q] for q in instruction.qubits]
            if not isinstance(operation, Barrier | Delay) and not self.apply(operation, operands):
                with self._builder.scope.nested():
                    self._inline(definition_of(operation), operands)

    def _angle(self, value: Any) -> Term:
        if not isinstance(value, ParameterExpression) or not value.parameters:
            return constant(FLOAT, real_number(value))
        used = sorted(value.parameters, key=lambda parameter: parameter.name)
        if not self.parameters.keys() >= set(used):
            raise SourceError(f"{value} has a parameter that the circuit does not list")
        if value.is_symbol():
            return self.parameters[used[0]]
        return applied(FLOAT, Expression(value, used), *(self.parameters[p] for p in used))


def definition_of(operation: Any) -> Any:
    circuit = operation.to_circuit() if isinstance(operation, Clifford) else operation.definition
    if circuit is None:
        raise SourceError(f"{operation.name} is opaque: it has no definition to simulate")
    return circuit


def _has_open_controls(operation: Any) -> bool:
    return isinstance(operation, ControlledGate) and (
        operation.ctrl_state != (1 << operation.num_ctrl_qubits) - 1
    )


def _is_plainly_controlled(operation: Any) -> bool:
    """Whether its base gate says all there is to it. If not, its own definition does."""
    if not isinstance(operation, ControlledGate):
        return False
    base = operation.base_gate
    if operation.num_qubits != operation.num_ctrl_qubits + base.num_qubits:
        return False
    if base.base_class in _STANDARD:
        # `CUGate` has a phase that its base lacks.
        return len(operation.params) == GATE_TYPES[_STANDARD[base.base_class]].params
    # Assigning parameters leaves the definition of a base gate as it was.
    return not base.params or isinstance(base, library.UnitaryGate | library.DiagonalGate)


def _add_modifier(modifiers: Modifiers, modifier: Any) -> None:
    if isinstance(modifier, ControlModifier):
        for bit in range(modifier.num_ctrl_qubits):
            modifiers.add("ctrl" if modifier.ctrl_state >> bit & 1 else "negctrl")
    elif isinstance(modifier, InverseModifier):
        modifiers.add("inv")
    else:
        modifiers.add("pow", constant(FLOAT, modifier.power))
