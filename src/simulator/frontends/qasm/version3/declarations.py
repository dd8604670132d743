"""The statements of OpenQASM 3 that declare and set variables."""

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
        builder, name, type_ = (
            self._builder,
            node.identifier.name,
            self._expressions.type(node.type),
        )
        if node.io_identifier == ast.IOKeyword.output:
            builder.declare(name, type_, output=True)
            return
        variable = builder.scope.new_variable(type_)
        builder.scope.bind(name, variable)
        given = builder.scope.inputs[name] = builder.new_input(
            name, type_, partial(parse_input, type_)
        )
        builder.assign(variable, given)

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
        value = self._term(node.rvalue)
        if symbol := node.op.name[:-1]:
            value = operators.binary(symbol, self._term(node.lvalue), value)
        self._assign(node.lvalue, value)

    def measurement(self, node: ast.QuantumMeasurementStatement) -> None:
        measurement = node.measure
        if not isinstance(measurement, ast.QuantumMeasurement):
            raise SourceError(NOT_A_MEASUREMENT)
        target = self._expressions.optional(node.target)
        if target is None or (target.type.kind == "bit" and target.address):
            self._builder.measure(self._term(measurement.qubit), target)
        else:
            self._assign(node.target, self.value(measurement))

    def value(self, node: Any) -> Term:
        """An expression, or the outcome of a measurement."""
        if not isinstance(node, ast.QuantumMeasurement):
            return self._term(node)
        qubits = self._term(node.qubit)
        check_qubits(qubits)
        if None in qubits.type.shape:
            raise SourceError("a slice whose size varies must be measured straight into bits")
        bits = self._builder.scope.new_variable(Type("bit", None, qubits.type.shape))
        self._builder.measure(qubits, bits)
        return bits

    def _assign(self, node: Any, value: Term) -> None:
        builder, is_indexed = self._builder, isinstance(node, ast.IndexedIdentifier)
        target = self._term(node.name if is_indexed else node)
        for element in node.indices if is_indexed else ():
            indices = self._expressions.indices(element)
            if indexing.has_bits(target.type):
                if element is not node.indices[-1] or indices[1:]:
                    raise SourceError("the bits of a number take only one index")
                value = indexing.with_bits(target, indices[0], value)
            else:
                target = indexing.indexed(target, indices)
        builder.assign(target, value)

    def _fill(self, target: Term, node: Any) -> None:
        if not isinstance(node, ast.ArrayLiteral):
            self._builder.assign(target, self._term(node))
            return
        if target.type.shape[:1] != (len(node.values),):
            raise SourceError(f"{len(node.values)} values in braces do not fit {target.type}")
        for number, element in enumerate(node.values):
            self._fill(indexing.indexed(target, [constant(INT, number)]), element)
