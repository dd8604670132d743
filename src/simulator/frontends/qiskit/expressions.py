"""Qiskit's parameter expressions as formulas."""

import cmath
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.circuit import ParameterExpression

from simulator.circuit.interpreter.derivatives import Column, Formula
from simulator.circuit.source_errors import SourceError


class Expression(Formula):
    """A `ParameterExpression` as a function of `parameters`, which are all that it has."""

    def __init__(self, expression: Any, parameters: Sequence[Any]) -> None:
        self._expression = expression
        self._parameters = parameters

    def __repr__(self) -> str:
        return f"{self._expression} of {[parameter.name for parameter in self._parameters]}"

    def __call__(self, *operands: float) -> float:
        return self._bound(self._expression, operands)

    def on_columns(self, *operands: Column) -> Column | None:
        """Qiskit binds one row at a time, so only an affine expression takes whole columns."""
        if self._affine is None:
            return None
        constant, factors = self._affine
        return np.asarray(constant + sum(a * x for a, x in zip(factors, operands, strict=True)))

    def derivative(self, index: int, *operands: Column) -> Column:
        if self._affine is not None:
            return np.asarray(self._affine[1][index])
        try:
            gradient = self._expression.gradient(self._parameters[index])
            return np.array([self._bound(gradient, row) for row in np.broadcast(*operands, 0)])
        except (ArithmeticError, RuntimeError, SourceError):
            return np.asarray(np.nan)

    @cached_property
    def _affine(self) -> tuple[float, list[float]] | None:
        """The constant and each parameter's factor, if there is no more to the expression."""
        try:
            factors = [self._expression.gradient(parameter) for parameter in self._parameters]
            if any(getattr(factor, "parameters", None) for factor in factors):
                return None
            return self(*[0.0] * len(factors)), [real_number(factor) for factor in factors]
        except (ArithmeticError, RuntimeError, SourceError):
            return None

    def _bound(self, expression: Any, values: Sequence[Any]) -> float:
        if isinstance(expression, ParameterExpression):
            bindings = dict(zip(self._parameters, map(float, values), strict=False))
            expression = expression.bind(bindings, allow_unknown_parameters=True)
        return real_number(expression)


def real_number(value: Any) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    number = complex(value)
    if not cmath.isfinite(number):
        raise SourceError(f"an angle must be finite, not {value}")
    if number.imag:
        raise SourceError(f"an angle must be real, not {number}")
    return number.real
