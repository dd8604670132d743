"""Qiskit's bits, variables and classical expressions, as terms."""

import math
from collections.abc import Mapping
from typing import Any

from qiskit.circuit import ClassicalRegister, Clbit
from qiskit.circuit.classical import expr, types

from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler import indexing, operators
from simulator.frontends.compiler.conversions import convert, integer
from simulator.frontends.compiler.terms import (
    BOOL,
    DURATION,
    FLOAT,
    INT,
    Term,
    Type,
    bit_in,
    bits_in,
    constant,
)

_SYMBOLS = {
    "BIT_NOT": "~",
    "LOGIC_NOT": "!",
    "NEGATE": "-",
    "BIT_AND": "&",
    "BIT_OR": "|",
    "BIT_XOR": "^",
    "LOGIC_AND": "&&",
    "LOGIC_OR": "||",
    "EQUAL": "==",
    "NOT_EQUAL": "!=",
    "LESS": "<",
    "LESS_EQUAL": "<=",
    "GREATER": ">",
    "GREATER_EQUAL": ">=",
    "SHIFT_LEFT": "<<",
    "SHIFT_RIGHT": ">>",
    "ADD": "+",
    "SUB": "-",
    "MUL": "*",
    "DIV": "/",
    "POW": "**",
}


def type_of(kind: Any) -> Type:
    if isinstance(kind, types.Uint):
        return Type("uint", kind.width)
    return {types.Bool: BOOL, types.Float: FLOAT}.get(type(kind), DURATION)


class Classical:
    """Compiles Qiskit's classical expressions.

    `slots` has the slot of each `Clbit` of one circuit or block.
    """

    def __init__(self, slots: Mapping[Any, int], variables: dict[Any, Term]) -> None:
        self.slots = slots
        self.variables = variables

    def term(self, node: Any) -> Term:
        """Return a bit, a register, an expression, or a pair that compares bits with a value."""
        match node:
            case Clbit():
                return bit_in(self.slots[node])
            case ClassicalRegister():
                return bits_in(tuple(self.slots[bit] for bit in node))
            case tuple((bits, value)):
                return operators.binary("==", self.term(bits), constant(INT, int(value)))
            case expr.Var():
                return self.variables[node] if node.standalone else self.term(node.var)
            case expr.Stretch() | expr.Value(type=types.Duration()):
                return constant(DURATION, math.nan)
            case expr.Value():
                return constant(type_of(node.type), node.value)
            case expr.Index():
                return indexing.indexed(self.term(node.target), [integer(self.term(node.index))])
            case expr.Cast():
                term = self.term(node.operand)
            case expr.Unary():
                term = operators.unary(_symbol(node.op), self._typed(node.operand))
            case expr.Binary():
                left, right = self._typed(node.left), self._typed(node.right)
                term = operators.binary(_symbol(node.op), left, right)
            case _:
                raise SourceError(f"a classical {type(node).__name__} is not supported")
        return convert(term, type_of(node.type))._replace(truncated=False)

    def _typed(self, node: Any) -> Term:
        return convert(self.term(node), type_of(node.type))


def _symbol(operation: Any) -> str:
    name = str(operation).rpartition(".")[2]
    if name not in _SYMBOLS:
        raise SourceError(f"the classical operation {name} is not supported")
    return _SYMBOLS[name]
