"""From a `QuantumCircuit` to a `Builder`. The "line" of a message is an index into its `data`."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from qiskit import circuit as qk
from qiskit.circuit.classical import expr

from simulator.circuit.circuit import Circuit, Recompile, Zeros
from simulator.circuit.interpreter.arithmetic import from_bits
from simulator.circuit.interpreter.gate_names import NATIVE_TO_AER
from simulator.circuit.source_errors import SourceLocation
from simulator.errors import OutOfMemoryError
from simulator.frontends.compiler import indexing
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.conversions import integer
from simulator.frontends.compiler.flow import Flow
from simulator.frontends.compiler.terms import (
    FLOAT,
    INT,
    QUBIT,
    Term,
    Type,
    applied,
    constant,
    read,
)
from simulator.frontends.qasm.values import parse_input
from simulator.frontends.qiskit.channels import QiskitChannels
from simulator.frontends.qiskit.classical import Classical, type_of
from simulator.frontends.qiskit.definitions import (
    definition_of,
    has_no_effect,
    is_save,
    is_wrapper,
    label_of,
)
from simulator.frontends.qiskit.gates import QiskitGates, is_plain
from simulator.frontends.qiskit.ibm_instructions import apply_ibm_instruction, is_ibm_instruction
from simulator.frontends.qiskit.preparation import Preparations
from simulator.frontends.qiskit.save_points import SavePoints

# In seconds and in dt.
_UNITS = {"dt": (0.0, 1.0), "s": (1.0, 0.0)} | {
    f"{prefix}s": (1e-3**power, 0.0) for power, prefix in enumerate("munp", 1)
}
_EXHAUSTED = "the host ran out of memory for the circuit's gates. Use narrower matrices."


class Lifted(NamedTuple):
    """Other values for the angles that a `Structure` lists.

    Those that are None become the elements of an array, the input of this `name`.
    """

    name: str
    angles: tuple[float | None, ...]


def compile_circuit(
    circuit: Any,
    zeros: Zeros = Zeros.AT_START,
    saves: SavePoints | None = None,
    lifted: Lifted | None = None,
) -> Circuit:
    """Compile a circuit. Its save instructions are added to `saves`, or else have no effect."""
    builder = Builder(f"<{circuit.name}>")
    preparations = Preparations(builder, circuit.num_qubits, zeros)
    with builder.reading():
        try:
            _Instructions(builder, preparations, saves).compile(circuit, lifted)
        except MemoryError as error:
            reason = str(error) if isinstance(error, OutOfMemoryError) else _EXHAUSTED
            raise OutOfMemoryError(f"{builder.location}: {reason}") from None
        if not preparations.relies_on:
            return builder.finish()
        again = partial(_recompiled, circuit.copy(), saves is not None, lifted)
        return builder.finish(Recompile(preparations.relies_on, again))


def _recompiled(circuit: Any, with_saves: bool, lifted: Lifted | None, zeros: Zeros) -> Circuit:
    return compile_circuit(circuit, zeros, SavePoints() if with_saves else None, lifted)


class _Instructions:
    def __init__(
        self, builder: Builder, preparations: Preparations, saves: SavePoints | None
    ) -> None:
        self._builder, self._preparations, self._saves = builder, preparations, saves
        # The global phases of the circuit in hand, and of those that it is nested in.
        self._phases: list[Any] = []
        self._flow = Flow(builder)
        self._gates = QiskitGates(builder)
        self._channels = QiskitChannels(builder)
        self._variables: dict[Any, Term] = {}

    def compile(self, circuit: Any, lifted: Lifted | None) -> None:
        builder = self._builder
        builder.location = SourceLocation(builder.location.file, 0)
        qubits = builder.scope.new_qubits(circuit.num_qubits).value
        self._bits = builder.scope.new_variable(Type("bit", None, (circuit.num_clbits,)))
        slots = self._bits.slots
        self._report(circuit, slots)
        for parameter in circuit.parameters:
            self._gates.parameters[parameter] = self._input(parameter.name, FLOAT)
            if vector := getattr(parameter, "vector", None):
                builder.vector_sizes[vector.name] = len(vector)
        for variable in circuit.iter_input_vars():
            type_ = type_of(variable.type)
            self._variables[variable] = builder.scope.new_variable(type_)
            builder.assign(self._variables[variable], self._input(variable.name, type_))
        self._block(circuit, qubits, slots, lifted and self._angles(lifted))

    def _angles(self, lifted: Lifted) -> Iterator[Any]:
        type_ = Type("float", None, (lifted.angles.count(None),))
        inputs = iter(self._input(lifted.name, type_).code[0][1] if type_.shape[0] else ())
        return (next(inputs) if angle is None else angle for angle in lifted.angles)

    def _input(self, name: str, type_: Type) -> Term:
        return self._builder.new_input(name, type_, partial(parse_input, type_))

    def _report(self, circuit: Any, slots: Sequence[int]) -> None:
        """Bits that the registers do not simply divide up are reported as one register."""
        registers = [(register.name, len(register)) for register in circuit.cregs]
        if [bit for register in circuit.cregs for bit in register] != circuit.clbits:
            registers = [("c", len(slots))]
        for name, size in registers:
            self._builder.report(name, tuple(slots[:size]))
            slots = slots[size:]

    def _block(
        self,
        circuit: Any,
        qubits: Sequence[int],
        slots: Sequence[int],
        angles: Iterator[Any] | None = None,
    ) -> None:
        builder, outermost = self._builder, self._builder.scope.is_global
        for variable in circuit.iter_declared_vars():
            self._variables[variable] = builder.zeroed(type_of(variable.type))
        phase = circuit.global_phase
        self._phases.append(next(angles) if angles and isinstance(phase, float) else phase)
        self._gates.phase(self._phases[-1])
        places = dict(zip(circuit.qubits, qubits, strict=True))
        classical = Classical(dict(zip(circuit.clbits, slots, strict=True)), self._variables)
        for index, instruction in enumerate(circuit.data):
            if outermost:
                builder.location = SourceLocation(builder.location.file, index)
            operands = [places[qubit] for qubit in instruction.qubits]
            if is_plain(instruction):
                self._gates.apply_plain(instruction, operands, angles)
                self._preparations.note_use(operands)
            else:
                self._instruction(instruction, operands, classical, angles)
        self._phases.pop()

    def _instruction(
        self,
        instruction: Any,
        qubits: list[int],
        classical: Classical,
        angles: Iterator[Any] | None,
    ) -> None:
        builder, operation = self._builder, instruction.operation
        angles = angles if angles and is_wrapper(operation) else None
        slots = [classical.slots[bit] for bit in instruction.clbits]
        match operation:
            case qk.Delay():
                self._delay(operation, qubits[0])
            case _ if self._saves is not None and is_save(operation):
                point, key = self._saves.add(operation, tuple(qubits))
                if key is None:
                    builder.snapshot(point, applied(INT, from_bits, read(self._bits)))
                else:
                    builder.snapshot(point, constant(INT, key))
            case _ if has_no_effect(operation):
                pass
            case qk.Measure():
                builder.measure(constant(QUBIT, qubits[0]), classical.term(instruction.clbits[0]))
            case qk.Reset():
                builder.reset(constant(QUBIT, qubits[0]))
                self._preparations.note_reset(qubits[0])
            case qk.Instruction() if is_ibm_instruction(operation):
                bits = [*map(classical.term, instruction.clbits)]
                apply_ibm_instruction(builder, operation, qubits[0], bits)
                self._preparations.note_use(qubits)
            case qk.Store():
                self._store(operation.lvalue, classical.term(operation.rvalue), classical)
            case qk.BreakLoopOp():
                self._flow.break_loop()
            case qk.ContinueLoopOp():
                self._flow.continue_loop()
            case qk.ControlFlowOp():
                self._control_flow(operation, qubits, slots, classical)
            case _ if self._preparations.apply(
                operation, qubits, lambda gates: self._block(gates, qubits, ())
            ):
                for phase in self._phases * self._preparations.erases_phase(operation, qubits):
                    self._gates.phase(phase)
            case _ if self._channels.apply(operation, qubits) or self._gates.apply(
                operation, qubits
            ):
                self._preparations.note_use(qubits)
            case qk.Gate():
                is_whole = operation.name in NATIVE_TO_AER
                with (
                    builder.one_gate(label_of(operation), qubits, is_whole),
                    builder.scope.nested(),
                ):
                    self._block(definition_of(operation), qubits, slots, angles)
            case _:
                with builder.scope.nested():
                    self._block(definition_of(operation), qubits, slots, angles)

    def _delay(self, operation: Any, qubit: int) -> None:
        """Compile a delay. A length that is an expression, such as a stretch, is unknown."""
        is_known = operation.unit in _UNITS and not isinstance(operation.duration, expr.Expr)
        length = self._gates.angle(operation.duration) if is_known else constant(FLOAT, math.nan)
        unit = _UNITS.get(operation.unit, _UNITS["s"])
        self._builder.delay(constant(QUBIT, qubit).code, length.code, unit, label_of(operation))

    def _store(self, lvalue: Any, value: Term, classical: Classical) -> None:
        if isinstance(lvalue, expr.Index):
            whole = classical.term(lvalue.target)
            if indexing.has_bits(whole.type):
                index = integer(classical.term(lvalue.index))
                self._builder.assign(whole, indexing.with_bits(whole, index, value))
                return
        self._builder.assign(classical.term(lvalue), value)

    def _body(self, block: Any, qubits: Sequence[int], slots: Sequence[int]) -> None:
        """Compile a block that may run any number of times."""
        self._preparations.note_use(qubits)
        self._block(block, qubits, slots)
        self._preparations.note_use(qubits)

    def _control_flow(
        self, operation: Any, qubits: list[int], slots: list[int], classical: Classical
    ) -> None:
        flow = self._flow
        bodies = [partial(self._body, block, qubits, slots) for block in operation.blocks]
        match operation:
            case qk.IfElseOp():
                flow.branch(classical.term(operation.condition), *bodies)
            case qk.WhileLoopOp():
                flow.repeat_while(partial(classical.term, operation.condition), bodies[0])
            case qk.ForLoopOp():
                values, variable, _ = operation.params

                def turn(element: Term) -> None:
                    self._gates.parameters[variable] = self._variables[variable] = element
                    bodies[0]()

                flow.repeat_for(constant(Type("int", None, (None,)), values), turn)
            case qk.SwitchCaseOp():
                cases, default = [], None
                for (labels, _), body in zip(operation.cases_specifier(), bodies, strict=True):
                    if qk.CASE_DEFAULT in labels:
                        default = body
                    else:
                        cases.append((labels, body))
                flow.switch(classical.term(operation.target), cases, default)
            case _:
                with self._builder.scope.nested():
                    bodies[0]()
