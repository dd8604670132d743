"""The statements of OpenQASM 3 that declare and set variables."""

from collections.abc import Callable
from functools import partial
from typing import Any

from openqasm3 import ast

from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler import durations, indexing, operators
from simulator.frontends.compiler.builder import Builder, check_qubits
from simulator.frontends.compiler.terms import INT, Term, Type, constant, stored
from simulator.frontends.qasm.values import parse_input
from simulator.frontends.qasm.version3.expressions import NOT_A_MEASUREMENT, Expressions


class Declarations:
    def __init__(self, builder: Builder, expressions: Expressions) -> None:
        self._builder = builder
        self._expressions = expressions
        self._term = expressions.term

    def variable(self, node: ast.ClassicalDeclaration) -> None:
        builder, first = self._builder, node.init_expression
        name, type_ = node.identifier.name, self._expressions.type(node.type)
        if first is None and isinstance(node.type, ast.StretchType):
            builder.assign(builder.declare(name, type_), constant(type_, durations.UNKNOWN))
        elif first is None:
            builder.declare(name, type_)
        elif isinstance(first, ast.ArrayLiteral):
            self._fill(builder.declare(name, type_), first)
        else:
            value = self.value(first)
            builder.assign(builder.declare(name, type_), value)

    def constant(self, node: ast.ConstantDeclaration) -> None:
        type_ = self._expressions.type(node.type)
        term = self._builder.converted(self._term(node.init_expression), type_)
        self._builder.scope.bind(node.identifier.name, constant(type_, term.value))

    def input_or_output(self, node: ast.IODeclaration) -> None:
        builder, name = self._builder, node.identifier.name
        type_ = self._expressions.type(node.type)
        if node.io_identifier == ast.IOKeyword.output:
            builder.declare(name, type_, output=True)
            return
        variable = builder.scope.new_variable(type_)
        builder.scope.bind(name, variable)
        builder.scope.inputs[name] = builder.new_input(name, type_, partial(parse_input, type_))
        builder.assign(variable, builder.scope.inputs[name])

    def alias(self, node: ast.AliasStatement) -> None:
        builder, term = self._builder, self._term(node.value)
        if term.type.kind == "qubit":
            term = builder.kept(term)
        elif term.address is None:
            raise SourceError("let can name only qubits, variables and parts of them")
        else:
            address = builder.kept(Term(INT, term.address))
            term = stored(term.type, address.code, term.readonly)
        builder.scope.bind(node.target.name, term)

    def assignment(self, node: ast.ClassicalAssignment) -> None:
        target, index = self._target(node.lvalue)

        def value() -> Term:
            if not (symbol := node.op.name[:-1]):
                return self._term(node.rvalue)
            pending = self._expressions.pending
            pending.push(target if index is None else indexing.indexed(target, [index]))
            right = self._term(node.rvalue)
            return operators.binary(symbol, pending.pop(), right)

        self._store(*self._then(target, index, value))

    def measurement(self, node: ast.QuantumMeasurementStatement) -> None:
        measurement, pending = node.measure, self._expressions.pending
        if not isinstance(measurement, ast.QuantumMeasurement):
            raise SourceError(NOT_A_MEASUREMENT)
        if node.target is None:
            self._builder.measure(self._term(measurement.qubit), None)
            return
        if _start(measurement) < _start(node.target):
            pending.push(self._term(measurement.qubit))
            target, index = self._target(node.target)
            qubits = pending.pop()
        else:
            later = partial(self._term, measurement.qubit)
            target, index, qubits = self._then(*self._target(node.target), later)
        if index is None and target.type.kind == "bit" and target.address:
            self._builder.measure(qubits, target)
        else:
            self._store(target, index, self._measured(qubits))

    def value(self, node: Any) -> Term:
        """Compile an expression, or a measurement whose outcome is the value."""
        if not isinstance(node, ast.QuantumMeasurement):
            return self._term(node)
        return self._measured(self._term(node.qubit))

    def _measured(self, qubits: Term) -> Term:
        check_qubits(qubits)
        if None in qubits.type.shape:
            raise SourceError("a slice whose size varies must be measured straight into bits")
        bits = self._builder.scope.new_variable(Type("bit", None, qubits.type.shape))
        self._builder.measure(qubits, bits)
        return bits

    def _target(self, node: Any) -> tuple[Term, Term | None]:
        """Compile what is assigned to: a variable or a part, and any index into a number's bits."""
        if not isinstance(node, ast.IndexedIdentifier):
            return self._term(node), None
        target = self._term(node.name)
        for element in node.indices:
            target, indices = self._expressions.with_indices(target, element)
            if indexing.has_bits(target.type):
                if element is not node.indices[-1] or indices[1:]:
                    raise SourceError("the bits of a number take only one index")
                return target, indices[0]
            target = indexing.indexed(target, indices)
        return target, None

    def _then(
        self, target: Term, index: Term | None, later: Callable[[], Term]
    ) -> tuple[Term, Term | None, Term]:
        """Compile what stands to the right of a target, whose indices are read first."""
        pending = self._expressions.pending
        pending.push(target, by_address=True)
        if index is not None:
            pending.push(index)
        value = later()
        index = None if index is None else pending.pop()
        return pending.pop(), index, value

    def _store(self, target: Term, index: Term | None, value: Term) -> None:
        new = value if index is None else indexing.with_bits(target, index, value)
        self._builder.assign(target, new)

    def _fill(self, target: Term, node: Any) -> None:
        if not isinstance(node, ast.ArrayLiteral):
            self._builder.assign(target, self._term(node))
            return
        if target.type.shape[:1] != (len(node.values),):
            raise SourceError(f"{len(node.values)} values in braces do not fit {target.type}")
        for number, element in enumerate(node.values):
            self._fill(indexing.indexed(target, [constant(INT, number)]), element)


def _start(node: Any) -> tuple[int, int]:
    return node.span.start_line, node.span.start_column
