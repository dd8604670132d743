"""From the reference parser's expressions and types to terms."""

from collections.abc import Sequence
from typing import Any

from openqasm3 import ast

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.limits import MAX_DIMENSIONS
from simulator.circuit.source_errors import SourceError, abridged, check_limit, counted
from simulator.frontends.compiler import durations, indexing, operators
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.conversions import convert, integer
from simulator.frontends.compiler.flow import Flow
from simulator.frontends.compiler.operands import PendingOperands
from simulator.frontends.compiler.terms import (
    BOOL,
    COMPLEX,
    DEFAULT_WIDTH,
    DURATION,
    FLOAT,
    INT,
    Term,
    Type,
    applied,
    constant,
)
from simulator.frontends.qasm.version3.subroutines import Subroutine
from simulator.frontends.qasm.version3.timing import is_only_timing

_SIZED_KINDS: dict[type, str] = {ast.IntType: "int", ast.UintType: "uint", ast.AngleType: "angle"}
_REGISTER_KINDS: dict[type, str] = {ast.BitType: "bit", ast.QuantumArgument: "qubit"}
_PLAIN_TYPES: dict[type, Type] = {
    ast.BoolType: BOOL,
    ast.FloatType: FLOAT,
    ast.ComplexType: COMPLEX,
    ast.DurationType: DURATION,
    ast.StretchType: DURATION,
}

NOT_A_MEASUREMENT = "only measure can turn qubits into a value. Subroutines take theirs in brackets"


class Expressions:
    """Calls of subroutines, and the jumps of `&&` and `||`, are emitted as they are met."""

    def __init__(self, builder: Builder, flow: Flow) -> None:
        self.subroutines: dict[str, Subroutine] = {}
        self.pending = PendingOperands(builder)
        self._builder = builder
        self._flow = flow
        self._only_timing = False

    def term(self, node: Any) -> Term:
        match node:
            case ast.Identifier(name=name):
                return self._builder.scope.lookup(name)
            case ast.IntegerLiteral(value=value):
                arithmetic.check_bits(value.bit_length())
                return constant(INT, value)
            case ast.FloatLiteral():
                return constant(FLOAT, node.value)
            case ast.ImaginaryLiteral():
                return constant(COMPLEX, complex(0, node.value))
            case ast.BooleanLiteral():
                return constant(BOOL, node.value)
            case ast.BitstringLiteral(value=value, width=width):
                return constant(Type("bit", None, (width,)), arithmetic.to_bits(width, value))
            case ast.DurationLiteral():
                return constant(DURATION, durations.duration(node.value, node.unit.name))
            case ast.DurationOf():
                return constant(DURATION, durations.UNKNOWN)
            case ast.UnaryExpression():
                return operators.unary(node.op.name, self.term(node.expression))
            case ast.BinaryExpression():
                return self._binary(node)
            case ast.Cast():
                return self._builder.converted(self.term(node.argument), self.type(node.type))
            case ast.IndexExpression():
                return indexing.indexed(*self.with_indices(self.term(node.collection), node.index))
            case ast.IndexedIdentifier():
                term = self.term(node.name)
                for element in node.indices:
                    term = indexing.indexed(*self.with_indices(term, element))
                return term
            case ast.Concatenation():
                return indexing.joined(*self.terms([node.lhs, node.rhs], by_address=True))
            case ast.SizeOf():
                return self._size_of(node)
            case ast.FunctionCall():
                return self._call(node.name.name, node.arguments)
            case ast.ArrayLiteral():
                raise SourceError("values in braces can only start off an array")
        raise SourceError(NOT_A_MEASUREMENT)

    def condition(self, node: Any, statements: Sequence[Any]) -> Term:
        """Compile the condition on which some statements run."""
        self._only_timing = is_only_timing(statements, self._builder.scope)
        try:
            return convert(self.term(node), BOOL)
        finally:
            self._only_timing = False

    def terms(self, nodes: Sequence[Any], by_address: bool = False) -> list[Term]:
        """Compile expressions that are read from left to right."""
        for node in nodes:
            self.pending.push(self.term(node), by_address)
        return self.pending.pop_many(len(nodes))

    def optional_terms(self, nodes: Sequence[Any]) -> list[Term | None]:
        """Compile expressions as `terms` does, with None for each that is left out."""
        terms = iter(self.terms([node for node in nodes if node is not None]))
        return [None if node is None else next(terms) for node in nodes]

    def with_indices(self, collection: Term, element: Any) -> tuple[Term, list[Term]]:
        """Compile the indices in one pair of brackets, and return them after their collection."""
        self.pending.push(collection, by_address=True)
        if isinstance(element, ast.DiscreteSet):
            indices = [indexing.index_set(self.terms(element.values))]
        else:
            for node in element:
                self.pending.push(self._index(node))
            indices = self.pending.pop_many(len(element))
        return self.pending.pop(), indices

    def size(self, node: ast.Expression, least: int = 1) -> int:
        size: int = integer(self.term(node)).value
        arithmetic.check_bits(size.bit_length())
        if size < least:
            raise SourceError(f"a size must be at least {least}, not {size}")
        return size

    def type(self, node: Any) -> Type:
        if isinstance(node, ast.ArrayType | ast.ArrayReferenceType):
            base = self.type(node.base_type)
            return base._replace(shape=self._shape(node.dimensions) + base.shape)
        given = getattr(node, "size", None)
        if type(node) in _REGISTER_KINDS:
            # Qiskit writes empty registers.
            shape = () if given is None else (self.size(given, least=0),)
            return Type(_REGISTER_KINDS[type(node)], None, shape)
        size = None if given is None else self.size(given)
        if type(node) in _PLAIN_TYPES:
            return _PLAIN_TYPES[type(node)]
        arithmetic.check_bits(size or 0)
        return Type(_SIZED_KINDS[type(node)], size or DEFAULT_WIDTH)

    def _shape(self, dimensions: Any) -> tuple[int | None, ...]:
        listed = isinstance(dimensions, list)
        count = len(dimensions) if listed else self.size(dimensions)
        check_limit(count, MAX_DIMENSIONS, "dimensions")
        return tuple(map(self.size, dimensions)) if listed else (None,) * count

    def _index(self, node: Any) -> Term:
        if not isinstance(node, ast.RangeDefinition):
            return integer(self.term(node))
        return indexing.index_range(*self.optional_terms([node.start, node.step, node.end]))

    def _binary(self, node: Any) -> Term:
        # A long sum leans to the left, and must not be recursed into.
        chain = []
        while isinstance(node, ast.BinaryExpression):
            chain.append(node)
            node = node.lhs
        term = self.term(node)
        for link in reversed(chain):
            if link.op.name in ("&&", "||") and self._builder.body is None:
                term = self._short_circuit(convert(term, BOOL), link.op.name == "||", link.rhs)
            else:
                self.pending.push(term)
                right = self.term(link.rhs)
                term = operators.binary(link.op.name, self.pending.pop(), right, self._only_timing)
        return term

    def _short_circuit(self, left: Term, decisive: bool, right: ast.Expression) -> Term:
        if left.is_constant:
            return left if left.value == decisive else convert(self.term(right), BOOL)
        builder = self._builder
        if self.subroutines:
            # A call on the right may be skipped, and the copies must not be skipped with it.
            self.pending.copy_all()
        result = builder.scope.new_variable(BOOL)
        builder.assign(result, left)
        undecided = operators.unary("!", result) if decisive else result
        self._flow.branch(undecided, lambda: builder.assign(result, self.term(right)))
        return Term(BOOL, result.code)

    def _size_of(self, node: ast.SizeOf) -> Term:
        target = self.term(node.target)
        dimension = constant(INT, 0) if node.index is None else integer(self.term(node.index))
        if not 0 <= dimension.value < len(target.type.shape):
            number = abridged(dimension.value)
            raise SourceError(f"a value of type {target.type} has no dimension {number}")
        if (size := target.type.shape[dimension.value]) is not None:
            return constant(INT, size)
        whole = Term(target.type, target.address or target.code)
        return applied(INT, arithmetic.size_along, whole, dimension)

    def _call(self, name: str, nodes: list[ast.Expression]) -> Term:
        if name not in self.subroutines:
            return operators.function(name, self.terms(nodes))
        subroutine, pending = self.subroutines[name], self.pending
        if len(nodes) != len(subroutine.parameters):
            expected = counted(len(subroutine.parameters), "argument")
            raise SourceError(f"{name} takes {expected}, not {len(nodes)}")
        for node, parameter in zip(nodes, subroutine.parameters, strict=True):
            pending.push(self.term(node), by_address=parameter.access is not None)
        arguments = pending.pop_many(len(nodes))
        pending.copy_all()
        return subroutine.call(self._builder, arguments)
