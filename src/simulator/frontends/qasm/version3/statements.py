"""From the reference parser's statements to a `Builder`."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from openqasm3 import ast

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.interpreter.bytecode import Halt, Jump, Leave, Routine
from simulator.circuit.limits import MAX_UNROLLED
from simulator.circuit.source_errors import SourceError, SourceLocation, check_limit
from simulator.frontends.compiler import indexing, operators
from simulator.frontends.compiler.builder import Builder, check_qubits
from simulator.frontends.compiler.conversions import WHOLE_KINDS, convert, integer, number
from simulator.frontends.compiler.flow import Flow
from simulator.frontends.compiler.modifiers import Modifiers
from simulator.frontends.compiler.scope import physical_number
from simulator.frontends.compiler.terms import (
    FLOAT,
    INT,
    VOID,
    Term,
    Type,
    applied,
    constant,
    stored,
)
from simulator.frontends.qasm.gates import Gates
from simulator.frontends.qasm.source import Source
from simulator.frontends.qasm.version3.declarations import Declarations
from simulator.frontends.qasm.version3.expressions import Expressions
from simulator.frontends.qasm.version3.subroutines import Parameter, Subroutine
from simulator.frontends.qasm.version3.syntax import parse_statement

_GLOBAL_ONLY = (ast.QubitDeclaration, ast.QuantumGateDefinition)


class Statements:
    def __init__(self, builder: Builder, flow: Flow, gates: Gates) -> None:
        self._builder = builder
        self._flow = flow
        self._gates = gates
        self._expressions = Expressions(builder, flow)
        self._declarations = Declarations(builder, self._expressions)
        self._term = self._expressions.term
        self._returned = VOID
        self._unrolled = 0

    def read(self, source: Source) -> None:
        """Take and compile the statement that comes next."""
        nodes = parse_statement(source)
        if self._builder.body is not None and any(isinstance(n, _GLOBAL_ONLY) for n in nodes):
            raise SourceError("qubits and gates cannot be declared in a gate's body")
        self._block(nodes)

    def _block(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            self._locate(node)
            self._statement(node)

    def _nested(self, nodes: Iterable[Any]) -> None:
        with self._builder.scope.nested():
            self._block(nodes)

    def _locate(self, node: Any) -> None:
        self._builder.location = SourceLocation(self._builder.location.file, node.span.start_line)

    def _statement(self, node: Any) -> None:
        builder, declarations = self._builder, self._declarations
        match node:
            case ast.QuantumGate():
                self._gate(node, node.name.name, node.arguments)
            case ast.QuantumPhase():
                self._gate(node, "gphase", [node.argument])
            case ast.QuantumMeasurementStatement():
                declarations.measurement(node)
            case ast.QuantumReset():
                builder.reset(self._term(node.qubits))
            case ast.QuantumBarrier(qubits=operands) | ast.QuantumNop(operands=operands):
                self._idle(operands)
            case ast.DelayInstruction():
                self._delay(self._term(node.duration), node.qubits)
            case ast.QubitDeclaration():
                size = None if node.size is None else self._expressions.size(node.size, least=0)
                builder.declare_qubits(node.qubit.name, size)
            case ast.ClassicalDeclaration():
                declarations.variable(node)
            case ast.ConstantDeclaration():
                declarations.constant(node)
            case ast.IODeclaration():
                declarations.input_or_output(node)
            case ast.AliasStatement():
                declarations.alias(node)
            case ast.ClassicalAssignment():
                declarations.assignment(node)
            case ast.ExpressionStatement():
                self._expression(node.expression)
            case ast.QuantumGateDefinition():
                params, qubits = ([name.name for name in n] for n in (node.arguments, node.qubits))
                with self._gates.define(node.name.name, params, qubits):
                    self._block(node.body)
            case ast.SubroutineDefinition():
                self._subroutine(node)
            case _:
                self._control_flow(node)

    def _control_flow(self, node: Any) -> None:
        builder, flow = self._builder, self._flow
        match node:
            case ast.CompoundStatement(statements=body) | ast.Box(body=body):
                self._nested(body)
            case ast.BranchingStatement():
                self._branch(node)
            case ast.SwitchStatement():
                self._switch(node)
            case ast.ForInLoop():
                self._for(node)
            case ast.WhileLoop():
                condition = partial(self._expressions.condition, node.while_condition, node.block)
                flow.repeat_while(condition, partial(self._block, node.block))
            case ast.BreakStatement():
                flow.break_loop()
            case ast.ContinueStatement():
                flow.continue_loop()
            case ast.EndStatement():
                flow.leave_all_loops(Halt(builder.location))
            case ast.ReturnStatement():
                self._return(node.expression)
            case _:
                raise SourceError(
                    "an include or a pragma must be a statement of its own, at the top level"
                )

    def _gate(self, node: ast.QuantumGate | ast.QuantumPhase, name: str, params: list[Any]) -> None:
        if name in self._expressions.subroutines:
            raise SourceError(f"{name} is a subroutine, so its qubits go in brackets: {name}(...)")
        gate, modifiers = self._gates.find(name), Modifiers()
        given = [modifier.argument for modifier in node.modifiers]
        terms = self._expressions.optional_terms([*given, *params, *node.qubits])
        for modifier, argument in zip(node.modifiers, terms, strict=False):
            modifiers.add(modifier.modifier.name, argument)
        arguments = [*filter(None, terms[len(given) :])]
        angles, operands = arguments[: len(params)], arguments[len(params) :]
        self._builder.call(gate, angles, operands, modifiers, name)

    def _expression(self, node: Any) -> None:
        if isinstance(node, ast.FunctionCall | ast.Identifier):
            name = node.name if isinstance(node.name, str) else node.name.name
            if name in self._gates and name not in self._expressions.subroutines:
                raise SourceError(f"the gate {name} is given no qubits")
        self._term(node)

    def _idle(self, operands: list[Any]) -> None:
        """Check the operands of a barrier or a nop, without allocating physical qubits."""
        for operand in operands:
            if not _is_physical(operand):
                check_qubits(self._term(operand))

    def _delay(self, duration: Term, operands: list[Any]) -> None:
        if not operands:
            self._builder.open_delay(None, duration.code)
        for operand in operands:
            if _is_physical(operand):
                self._builder.open_delay(physical_number(operand.name), duration.code)
            else:
                check_qubits(qubits := self._term(operand))
                self._builder.delay(qubits.code, duration.code, (1.0, 0.0))

    def _branch(self, node: ast.BranchingStatement) -> None:
        condition = self._condition(node)
        if condition.is_constant:
            # The other block need not be valid: `if (n > 2) x q[2];`.
            self._nested(node.if_block if condition.value else node.else_block)
            return
        chain, rest = [], node.else_block
        while len(rest) == 1 and isinstance(link := rest[0], ast.BranchingStatement):
            chain.append((partial(self._condition, link), partial(self._block, link.if_block)))
            rest = link.else_block
        first = (lambda: condition, partial(self._block, node.if_block))
        self._flow.first_of([first, *chain], partial(self._block, rest) if rest else None)

    def _condition(self, node: ast.BranchingStatement) -> Term:
        self._locate(node)
        return self._expressions.condition(node.condition, [node])

    def _switch(self, node: ast.SwitchStatement) -> None:
        target = self._term(node.target)
        cases = [
            ([integer(self._term(v)).value for v in values], partial(self._block, body.statements))
            for values, body in node.cases
        ]
        default = partial(self._block, node.default.statements) if node.default else None
        self._flow.switch(target, cases, default)

    def _for(self, node: ast.ForInLoop) -> None:
        builder, name = self._builder, node.identifier.name
        values = self._loop_values(node.set_declaration)
        if isinstance(node.type, ast.StretchType):
            type_ = values.type._replace(shape=values.type.shape[1:])
        else:
            type_ = self._expressions.type(node.type)

        def turn(element: Term) -> None:
            variable = builder.scope.new_variable(type_)
            builder.assign(variable, element)
            builder.scope.bind(name, variable)
            self._nested(node.block)

        if builder.body is None:
            self._flow.repeat_for(values, turn)
            return
        for value in values.value:
            self._unrolled += 1 + len(node.block)
            check_limit(self._unrolled, MAX_UNROLLED, "statements in the loops of gates")
            with builder.scope.nested():
                builder.scope.bind(name, convert(constant(values.type.element, value), type_))
                self._nested(node.block)

    def _loop_values(self, node: Any) -> Term:
        if isinstance(node, ast.RangeDefinition):
            if node.start is None or node.end is None:
                raise SourceError("a loop's range needs a start and an end")
            step = ast.IntegerLiteral(1) if node.step is None else node.step
            bounds = map(integer, self._expressions.terms([node.start, step, node.end]))
            return applied(Type("int", None, (None,)), arithmetic.inclusive, *bounds)
        if isinstance(node, ast.DiscreteSet):
            members = [*map(number, self._expressions.terms(node.values))]
            kinds = {member.type.kind for member in members}
            if kinds.issubset(WHOLE_KINDS):
                return indexing.index_set(members)
            common = members[0].type if len(kinds) == 1 else FLOAT
            members = [self._builder.converted(member, common) for member in members]
            return applied(common._replace(shape=(len(members),)), arithmetic.pack, *members)
        values = self._term(node)
        if not values.type.shape or values.type.kind == "qubit":
            raise SourceError(f"a loop cannot run over a value of type {values.type}")
        return values

    def _subroutine(self, node: ast.SubroutineDefinition) -> None:
        builder, expressions, name = self._builder, self._expressions, node.name.name
        if name in expressions.subroutines or name in operators.FUNCTION_NAMES:
            raise SourceError(f"the function {name} is already defined")
        types = (expressions.type(getattr(given, "type", given)) for given in node.arguments)
        accesses = (getattr(given, "access", None) for given in node.arguments)
        parameters = [*map(Parameter, types, accesses)]
        self._returned = VOID if node.return_type is None else expressions.type(node.return_type)
        skip, first_slot = builder.emit(Jump(builder.location)), builder.scope.slots
        routine = Routine(builder.label())
        expressions.subroutines[name] = Subroutine(name, routine, parameters, self._returned)
        with builder.scope.nested():
            for given, parameter in zip(node.arguments, parameters, strict=True):
                builder.scope.bind(given.name.name, self._parameter(routine, parameter))
            self._block(node.body)
        builder.emit(Leave(skip.location, None))
        routine.slots, skip.target = slice(first_slot, builder.scope.slots), builder.label()

    def _parameter(self, routine: Routine, parameter: Parameter) -> Term:
        type_, access = parameter
        by_value = access is None and type_.kind != "qubit"
        variable = self._builder.scope.new_variable(type_ if by_value else INT)
        routine.parameters.append(variable.slots)
        if access is not None:
            return stored(type_, variable.code, readonly=access == ast.AccessControl.readonly)
        return variable if by_value else Term(type_, variable.code)

    def _return(self, node: Any) -> None:
        if (node is None) != (self._returned == VOID):
            returned = "nothing" if node else self._returned
            raise SourceError(f"this subroutine is declared to return {returned}")
        value = node and self._builder.converted(self._declarations.value(node), self._returned)
        self._flow.leave_all_loops(Leave(self._builder.location, value and value.code))


def _is_physical(operand: Any) -> bool:
    return isinstance(operand, ast.Identifier) and operand.name[0] == "$"
