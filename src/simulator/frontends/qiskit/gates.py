"""Qiskit's gates and parameters, as definitions and terms."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import (
    AnnotatedOperation,
    ControlledGate,
    ControlModifier,
    InverseModifier,
    ParameterExpression,
    QuantumCircuit,
    library,
)

from simulator.caches import cached
from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.gate import Angle, Gate
from simulator.circuit.gates.table import GATE_TYPES
from simulator.circuit.gates.unitarity import unitarity_warning
from simulator.circuit.interpreter.arithmetic import multiply
from simulator.circuit.interpreter.calls import Definition, Label
from simulator.circuit.interpreter.classical import InputExpression
from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.modifiers import Modifiers
from simulator.frontends.compiler.terms import FLOAT, QUBIT, Term, applied, constant
from simulator.frontends.qasm.library import NAMES
from simulator.frontends.qiskit import structured
from simulator.frontends.qiskit.definitions import (
    definition_of,
    has_no_effect,
    matrix_of,
    own_label,
)
from simulator.frontends.qiskit.evolution import evolution_gates, is_exact_evolution
from simulator.frontends.qiskit.expressions import Expression, real_number

# By class, since a user's gate may have a standard gate's name.
_STANDARD = {
    gate.base_class: NAMES[name]
    for name, gate in library.get_standard_gate_name_mapping().items()
    if name in NAMES
} | {library.GlobalPhaseGate: "gphase"}

_NEVER_PARAMETERIZED = (
    library.UnitaryGate,
    library.DiagonalGate,
    library.LinearFunction,
    library.PauliGate,
    library.PermutationGate,
    library.UCGate,
    library.UCPauliRotGate,
)


class _Resolved(NamedTuple):
    gate: Definition
    params: list[Term]
    modifiers: Modifiers


class QiskitGates:
    """Compiles Qiskit's gates. `parameters` has each `Parameter` as an input or a loop variable."""

    def __init__(self, builder: Builder) -> None:
        self.parameters: dict[Any, Term] = {}
        self._builder = builder

    def apply(self, operation: Any, qubits: list[int]) -> bool:
        """Compile an operation as one gate, or return False if its definition must replace it."""
        resolved = self._resolve(operation, Modifiers())
        if resolved is None:
            return False
        self._call(operation, resolved, qubits)
        return True

    def apply_plain(self, instruction: Any, qubits: list[int], given: Iterator[Any] | None) -> None:
        """Compile what `is_plain` without making its object. Other angles may be `given`."""
        params = instruction.params
        angles = islice(given, len(params)) if given else map(real_number, params)
        gate = _standard(instruction.name, instruction.label)
        self._builder.add_standard(gate, tuple(angles), tuple(qubits))

    def phase(self, angle: Any) -> None:
        if isinstance(angle, InputExpression):
            self._builder.add_standard(Definition.standard("gphase"), (angle,), ())
        elif isinstance(angle, ParameterExpression) or angle != 0:
            self._builder.call(Definition.standard("gphase"), [self.angle(angle)], [])

    def _call(self, operation: Any, resolved: _Resolved, qubits: list[int]) -> None:
        gate, params, modifiers = resolved
        operands = [constant(QUBIT, qubit) for qubit in qubits]
        # Qiskit's own name for it is surer than the one that its modifiers give.
        name = None if isinstance(operation, AnnotatedOperation) else _closed_name(operation)
        self._builder.call(
            gate, params, operands, modifiers, label=Label(name, own_label(operation))
        )

    def _resolve(self, operation: Any, modifiers: Modifiers) -> _Resolved | None:
        kind = getattr(operation, "base_class", None)
        if kind in _STANDARD and not _has_open_controls(operation):
            params = [*map(self.angle, operation.params)]
            return _Resolved(
                Definition.standard(_STANDARD[kind], operation.name), params, modifiers
            )
        if kind is library.CUGate:
            _add_modifier(modifiers, ControlModifier(1, operation.ctrl_state))
            return _Resolved(self._phased_u(), [*map(self.angle, operation.params)], modifiers)
        if isinstance(operation, AnnotatedOperation):
            for modifier in reversed(operation.modifiers):
                _add_modifier(modifiers, modifier)
            return self._resolve(operation.base_op, modifiers)
        if _is_plainly_controlled(operation):
            _add_modifier(
                modifiers, ControlModifier(operation.num_ctrl_qubits, operation.ctrl_state)
            )
            return self._resolve(operation.base_gate, modifiers)
        if kind is library.MCMTGate and _has_current_base(operation):
            _add_modifier(
                modifiers, ControlModifier(operation.num_ctrl_qubits, operation.ctrl_state)
            )
            return self._composite(operation.name, _on_each_target(operation), modifiers)
        if kind is library.Isometry and operation.num_qubits > structured.NARROW_QUBITS:
            # Its definition is this one's inverse, with every multiplexer written out.
            modifiers.add("inv")
            return self._resolve(operation.inv_gate(), modifiers)
        if is_exact_evolution(operation):
            return self._evolution(operation, modifiers)
        if (power := structured.power(operation, _exponents(modifiers))) is not None:
            modifiers.exponents = []
            return _Resolved(
                self._define(operation.name, operation.num_qubits, power.gates()), [], modifiers
            )
        if isinstance(operation, library.DiagonalGate):
            return _Resolved(
                self._table(operation, np.array(operation.params, complex)), [], modifiers
            )
        if (parts := structured.parts(operation)) is not None:
            return _Resolved(
                self._define(operation.name, operation.num_qubits, parts.gates()), [], modifiers
            )
        if (matrix := matrix_of(operation)) is not None:
            return _Resolved(self._table(operation, matrix), [], modifiers)
        if modifiers.controls or modifiers.exponents:
            return self._composite(operation.name, definition_of(operation), modifiers)
        return None

    def _table(self, operation: Any, table: Matrix) -> Definition:
        if warning := unitarity_warning(table):
            self._builder.warn(f"the matrix of {operation.name} {warning}")
        return replace(Definition.of_table(table), label=operation.name)

    def _evolution(self, operation: Any, modifiers: Modifiers) -> _Resolved:
        """Define an exact evolution. Noise models see the nested gates of Qiskit's definition."""
        builder, width, time = self._builder, operation.num_qubits, self.angle(operation.time)
        params = [] if time.is_constant else [time]
        gates = evolution_gates(operation, Angle(0) if params else time.value, builder.hamiltonians)
        gate = self._define("unitary", width, gates, len(params))
        for name in ("hamiltonian", operation.name):
            with builder.defining(name, len(params), width) as arguments:
                builder.call(gate, arguments, [constant(QUBIT, qubit) for qubit in range(width)])
            gate = builder.definitions[-1]
        return _Resolved(gate, params, modifiers)

    def _define(self, label: str, width: int, gates: list[Gate], params: int = 0) -> Definition:
        """Define a gate whose body is the engine's own gates. An `Angle` is one of its `params`."""
        builder = self._builder

        def term(angle: Any) -> Term:
            if not isinstance(angle, Angle):
                return self.angle(angle)
            return applied(FLOAT, multiply, arguments[angle.parameter], self.angle(angle.scale))

        with builder.defining(label, params, width) as arguments:
            for name, qubits, angles, on, off, inverse, table, *_ in gates:
                modifiers = Modifiers([True] * len(on) + [False] * len(off))
                if inverse:
                    modifiers.add("inv")
                if name in builder.hamiltonians:
                    gate = Definition(name, params=1, qubits=len(qubits), widest=0)
                else:
                    gate = (
                        Definition.standard(name) if table is None else Definition.of_table(table)
                    )
                operands = [constant(QUBIT, qubit) for qubit in (*on, *off, *qubits)]
                builder.call(gate, [*map(term, angles)], operands, modifiers)
        return replace(builder.definitions[-1], label=label)

    def _phased_u(self) -> Definition:
        """Return the gate that a `CUGate` controls."""
        builder = self._builder
        with builder.defining("u", 4, 1) as (*angles, phase):
            builder.call(Definition.standard("gphase"), [phase], [])
            builder.call(Definition.standard("u"), angles, [constant(QUBIT, 0)])
        return replace(builder.definitions[-1], label="u")

    def _composite(self, name: str, circuit: Any, modifiers: Modifiers) -> _Resolved:
        """Define a gate by a circuit, with the loop variables and inputs in it as parameters."""
        builder, outer = self._builder, self.parameters
        used = list(circuit.parameters)
        with builder.defining(name, len(used), circuit.num_qubits) as arguments:
            self.parameters = dict(zip(used, arguments, strict=True))
            self._inline(circuit, list(range(circuit.num_qubits)))
        self.parameters = outer
        return _Resolved(builder.definitions[-1], [*map(self.angle, used)], modifiers)

    def _inline(self, circuit: Any, qubits: list[int]) -> None:
        self.phase(circuit.global_phase)
        places = dict(zip(circuit.qubits, qubits, strict=True))
        for instruction in circuit.data:
            operation, operands = instruction.operation, [places[q] for q in instruction.qubits]
            if not has_no_effect(operation) and not self.apply(operation, operands):
                inner = self._composite(operation.name, definition_of(operation), Modifiers())
                self._call(operation, inner, operands)

    def angle(self, value: Any) -> Term:
        if not isinstance(value, ParameterExpression) or not value.parameters:
            return constant(FLOAT, real_number(value))
        used = sorted(value.parameters, key=lambda parameter: parameter.name)
        if not self.parameters.keys() >= set(used):
            raise SourceError(f"{value} has a parameter that the circuit does not list")
        if value.is_symbol():
            return self.parameters[used[0]]
        return applied(FLOAT, Expression(value, used), *(self.parameters[p] for p in used))


def is_plain(instruction: Any) -> bool:
    """Tell whether an instruction is a standard gate whose angles are numbers."""
    is_bound = instruction.is_standard_gate() and not instruction.is_parameterized()
    return bool(is_bound and instruction.name in NAMES)


@cached()
def _standard(name: str, label: str | None) -> Definition:
    return Definition.standard(NAMES[name], label or name)


def _on_each_target(operation: Any) -> Any:
    """Return the circuit that an `MCMTGate` controls."""
    circuit = QuantumCircuit(operation.num_target_qubits)
    for qubit in circuit.qubits:
        circuit.append(operation.base_gate, [qubit])
    return circuit


def _exponents(modifiers: Modifiers) -> list[float]:
    return [exponent.value for exponent in modifiers.exponents]


def _has_open_controls(operation: Any) -> bool:
    return isinstance(operation, ControlledGate) and (
        operation.ctrl_state != (1 << operation.num_ctrl_qubits) - 1
    )


def _closed_name(operation: Any) -> str:
    """Return an operation's name, without the suffix for its open controls."""
    name = str(operation.name)
    return name.removesuffix(f"_o{operation.ctrl_state}") if _has_open_controls(operation) else name


def _is_plainly_controlled(operation: Any) -> bool:
    """Tell whether a gate is exactly its base gate under controls."""
    return (
        isinstance(operation, ControlledGate)
        and operation.num_qubits == operation.num_ctrl_qubits + operation.base_gate.num_qubits
        and _has_current_base(operation)
    )


def _has_current_base(operation: Any) -> bool:
    """Tell whether a controlled gate's base has all of the gate's present parameters."""
    base = operation.base_gate
    if base.base_class in _STANDARD:
        # `CUGate` has a phase that its base lacks.
        return len(operation.params) == GATE_TYPES[_STANDARD[base.base_class]].params
    # Assigning parameters leaves the definition of a base gate as it was.
    return not base.params or isinstance(base, _NEVER_PARAMETERIZED)


def _add_modifier(modifiers: Modifiers, modifier: Any) -> None:
    if isinstance(modifier, ControlModifier):
        for bit in range(modifier.num_ctrl_qubits):
            modifiers.add("ctrl" if modifier.ctrl_state >> bit & 1 else "negctrl")
    # `DiagonalGate.inverse` annotates with the class itself.
    elif isinstance(modifier, InverseModifier) or modifier is InverseModifier:
        modifiers.add("inv")
    elif getattr(modifier.power, "parameters", None):
        raise SourceError(f"the exponent of a gate must be a number, not {modifier.power}")
    else:
        modifiers.add("pow", constant(FLOAT, real_number(modifier.power)))
