"""The functions of compiled expressions on a column of rows at once, and their derivatives.

A function with no rule here gives a whole number, a truth value or bits, so its derivative is zero.
"""

import cmath
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.interpreter.powers import scaled_angle

Column = NDArray[Any]


class Formula(ABC):
    """A real function that a front end brings, with its own rules. Its repr identifies it."""

    @abstractmethod
    def __call__(self, *operands: float) -> float: ...

    @abstractmethod
    def on_columns(self, *operands: Column) -> Column | None:
        """Evaluate for all rows at once, or return None if that has to be done row by row."""

    @abstractmethod
    def derivative(self, index: int, *operands: Column) -> Column:
        """Return the derivative by one operand, for each row."""


def _one(*operands: Column) -> float:
    return 1.0


def _minus_one(*operands: Column) -> float:
    return -1.0


def _by_exponent(base: Column, exponent: Column) -> Any:
    return np.where(base == 0, 0, base**exponent * np.log(base))


# For each function, first its twin for columns of floats, if it has one. Then for each operand the
# derivative by it, as a function of all operands, bound ones first.
_RULES: dict[Callable[..., Any], Sequence[Callable[..., Any] | None]] = {
    operator.add: (np.add, _one, _one),
    operator.sub: (np.subtract, _one, _minus_one),
    operator.neg: (np.negative, _minus_one),
    float.__neg__: (np.negative, _minus_one),
    float: (np.positive, _one),
    complex: (None, _one),
    arithmetic.finite: (np.positive, _one),
    arithmetic.exact: (np.positive, _one),
    arithmetic.multiply: (np.multiply, lambda a, b: b, lambda a, b: a),
    arithmetic.divide: (np.divide, lambda a, b: 1 / b, lambda a, b: -a / b**2),
    arithmetic.remainder: (np.fmod, _one, lambda a, b: -np.trunc(a / b)),
    arithmetic.power: (np.power, lambda a, b: np.where(b == 0, 0, b * a ** (b - 1)), _by_exponent),
    math.sin: (np.sin, np.cos),
    math.cos: (np.cos, lambda a: -np.sin(a)),
    math.tan: (np.tan, lambda a: np.cos(a) ** -2),
    math.asin: (np.arcsin, lambda a: (1 - a**2) ** -0.5),
    math.acos: (np.arccos, lambda a: -((1 - a**2) ** -0.5)),
    math.atan: (np.arctan, lambda a: 1 / (1 + a**2)),
    math.exp: (np.exp, np.exp),
    math.log: (np.log, lambda a: 1 / a),
    math.sqrt: (np.sqrt, lambda a: 0.5 / np.sqrt(a)),
    cmath.exp: (None, np.exp),
    cmath.sqrt: (None, lambda a: 0.5 / np.sqrt(a)),
    # The chain rule runs on complex numbers and ends by taking the real part.
    arithmetic.real_part: (None, _one),
    arithmetic.imaginary_part: (None, lambda a: -1j),
    scaled_angle: (
        None,
        lambda angle, exponent, period: exponent,
        lambda angle, exponent, period: np.vectorize(scaled_angle)(angle, 1.0, period),
        None,
    ),
    # An angle is a whole number of small steps, and is differentiated as if it were continuous.
    arithmetic.to_angle: (None, None, lambda width, radians: 2.0**width / math.tau),
    arithmetic.to_radians: (None, None, lambda width, angle: math.tau * 0.5**width),
    arithmetic.resize_angle: (None, None, None, lambda old, new, angle: 2.0 ** (new - old)),
    arithmetic.wrap_angle: (None, None, _one),
}


def on_columns(function: Callable[..., Any], operands: Sequence[Any]) -> Column | None:
    """Evaluate for all rows at once, or return None if that has to be done row by row."""
    twin = function.on_columns if isinstance(function, Formula) else _RULES.get(function, [None])[0]
    if twin is None or not all(map(_is_float, operands)):
        return None
    with np.errstate(all="ignore"):
        column = twin(*operands)
    # A result that is not finite is computed again, for its message.
    return column if column is not None and np.isfinite(column).all() else None


def _is_float(operand: Any) -> bool:
    if isinstance(operand, np.ndarray):
        return bool(operand.dtype == np.float64)
    return isinstance(operand, float) or (isinstance(operand, int) and abs(operand) < 1 << 53)


def has_derivative(function: Callable[..., Any]) -> bool:
    return isinstance(function, Formula) or _unbound(function)[0] in _RULES


def derivative(function: Callable[..., Any], index: int, operands: Sequence[Any]) -> Column:
    """Return the derivative by one operand, for each row. It is not finite where there is none."""
    function, bound = _unbound(function)
    numbers = [*bound, *map(_inexact, operands)]
    with np.errstate(all="ignore"):
        if isinstance(function, Formula):
            return function.derivative(index, *numbers)
        rule = _RULES[function][1 + len(bound) + index]
        return np.asarray(rule(*numbers) if rule else 0.0)


def _unbound(function: Callable[..., Any]) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    return (function.func, function.args) if isinstance(function, partial) else (function, ())


def _inexact(operand: Any) -> Column:
    column = np.asarray(operand)
    return column.astype(complex if any(isinstance(z, complex) for z in column.flat) else float)
