"""SymPy expressions in gates, as inputs and formulas."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.interpreter.derivatives import Column, Formula
from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import FLOAT, Term, applied, constant
from simulator.frontends.qasm.values import parse_input


class Symbols:
    """Makes each symbol an input, where it is first met."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._inputs: dict[str, Term] = {}

    def term(self, value: Any, factor: float) -> Term:
        """Return a multiple of a number or an expression."""
        symbols = sorted(getattr(value, "free_symbols", ()), key=str)
        if not symbols:
            return constant(FLOAT, factor * _real(value))
        inputs = [self._input(str(symbol)) for symbol in symbols]
        coefficient, rest = value.as_independent(*symbols, as_Add=False)
        term = inputs[0] if rest.is_Symbol else applied(FLOAT, _Expression(rest, symbols), *inputs)
        if (factor := factor * _real(coefficient)) == 1:
            return term
        return applied(FLOAT, arithmetic.multiply, constant(FLOAT, factor), term)

    def _input(self, name: str) -> Term:
        if name not in self._inputs:
            self._inputs[name] = self._builder.new_input(name, FLOAT, partial(parse_input, FLOAT))
        return self._inputs[name]


class _Expression(Formula):
    def __init__(self, expression: Any, symbols: Sequence[Any]) -> None:
        self._expression, self._symbols = expression, symbols
        self._functions: dict[int | None, Callable[..., Any]] = {}

    def __reduce__(self) -> tuple[type["_Expression"], tuple[Any, ...]]:
        return _Expression, (self._expression, self._symbols)

    def __repr__(self) -> str:
        return f"{self._expression} of {self._symbols}"

    def __call__(self, *operands: float) -> float:
        with np.errstate(all="ignore"):
            return float(arithmetic.finite(_real(self._function(None)(*operands))))

    def on_columns(self, *operands: Column) -> Column | None:
        column = np.asarray(self._function(None)(*operands))
        return column if column.ndim and column.dtype == np.float64 else None

    def derivative(self, index: int, *operands: Column) -> Column:
        return np.asarray(self._function(index)(*operands), float)

    def _function(self, by: int | None) -> Callable[..., Any]:
        """Return the expression, or its derivative by one symbol, as a function of arrays."""
        if by not in self._functions:
            reals = [sympy.Dummy(real=True) for _ in self._symbols]
            own = self._expression.xreplace(dict(zip(self._symbols, reals, strict=True)))
            self._functions[by] = sympy.lambdify(reals, own if by is None else own.diff(reals[by]))
        return self._functions[by]


def _real(value: Any) -> float:
    number = complex(value)
    if number.imag:
        raise SourceError(f"an angle must be real, not {number}")
    return number.real
