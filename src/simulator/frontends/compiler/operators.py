"""The operators and built-in functions of the classical types."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.source_errors import SourceError, counted
from simulator.frontends.compiler import durations
from simulator.frontends.compiler.conversions import WHOLE_KINDS, convert, integer, number
from simulator.frontends.compiler.terms import (
    BIT,
    BOOL,
    COMPLEX,
    DURATION,
    FLOAT,
    INT,
    Term,
    Type,
    applied,
    constant,
)

_Functions = dict[str, Callable[[Any, Any], Any]]

_ARITHMETIC: _Functions = {
    "+": operator.add,
    "-": operator.sub,
    "*": arithmetic.multiply,
    "/": arithmetic.divide,
    "%": arithmetic.remainder,
    "**": arithmetic.power,
}
COMPARISONS: _Functions = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_BITWISE: _Functions = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_SHIFTS: _Functions = {"<<": arithmetic.shift_left, ">>": operator.rshift}


def binary(symbol: str, left: Term, right: Term, only_timing: bool = False) -> Term:
    """Apply an operator. If it decides `only_timing`, durations of any length can be compared."""
    if symbol in _ARITHMETIC:
        return _arithmetic(symbol, number(left), number(right))
    if symbol in COMPARISONS:
        return _compare(symbol, number(left), number(right), only_timing)
    if symbol in _SHIFTS:
        result = applied(INT, _SHIFTS[symbol], _pattern(left), integer(right))
        return result if left.widens and symbol == "<<" else _like(left, result)
    if symbol in _BITWISE:
        result = applied(INT, _BITWISE[symbol], _pattern(left), _pattern(right))
        if left.type == right.type:
            return _like(left, result)._replace(widens=left.widens or right.widens)
        widens = any(term.widens or term.type in (BIT, BOOL) for term in (left, right))
        type_ = _bitwise_type(symbol, left, right)
        return convert(result, type_)._replace(widens=widens and type_.width == 1)
    return applied(BOOL, _BITWISE[symbol[0]], convert(left, BOOL), convert(right, BOOL))


def unary(symbol: str, term: Term) -> Term:
    if symbol == "!" or (symbol == "~" and term.type == BOOL):
        return applied(BOOL, operator.not_, convert(term, BOOL))
    if symbol == "~":
        return _like(term, applied(INT, operator.invert, _pattern(term)))
    term = number(term)
    negated = applied(INT if term.type.kind in WHOLE_KINDS else term.type, operator.neg, term)
    return _like(term, negated) if term.type.kind == "angle" else negated


def function(name: str, arguments: Sequence[Term]) -> Term:
    expected = 2 if name in ("mod", "pow", "rotl", "rotr") else 1
    if name not in FUNCTION_NAMES:
        raise SourceError(f"there is no function or subroutine named {name}")
    if len(arguments) != expected:
        raise SourceError(f"{name} takes {counted(expected, 'argument')}, not {len(arguments)}")
    first, last = arguments[0], arguments[-1]
    if name in ("mod", "pow"):
        return binary("%" if name == "mod" else "**", first, last)
    if name in ("rotl", "rotr"):
        bits, places = _pattern(first), integer(last)
        if (width := number(first).type.width) is None:
            raise SourceError(f"{name} needs a value with a fixed number of bits")
        places = unary("-", places) if name == "rotr" else places
        bits = convert(bits, Type("uint", width))
        rotated = applied(INT, arithmetic.rotate_left, bits, places, constant(INT, width))
        return _like(first, rotated)
    if name == "popcount":
        bits = _pattern(first)
        if first.type.kind == "int" and first.type.width:
            bits = convert(bits, Type("uint", first.type.width))
        return applied(INT, int.bit_count, bits)
    if name in ("real", "imag"):
        part = arithmetic.real_part if name == "real" else arithmetic.imaginary_part
        return applied(FLOAT, part, convert(first, COMPLEX))
    if first.type == COMPLEX and name in arithmetic.COMPLEX_FUNCTIONS:
        return applied(COMPLEX, arithmetic.COMPLEX_FUNCTIONS[name], first)
    result = applied(FLOAT, arithmetic.REAL_FUNCTIONS[name], convert(first, FLOAT))
    if name in ("floor", "ceiling"):
        return applied(FLOAT, float, result)
    return result


FUNCTION_NAMES = frozenset(
    [*arithmetic.REAL_FUNCTIONS, "mod", "pow", "rotl", "rotr", "popcount", "real", "imag"]
)


def _arithmetic(symbol: str, left: Term, right: Term) -> Term:
    kinds, compute = (left.type.kind, right.type.kind), _ARITHMETIC[symbol]
    if kinds[0] in WHOLE_KINDS and kinds[1] in WHOLE_KINDS:
        result = applied(INT, compute, left, right)
        if result.is_constant and isinstance(result.value, float):
            return result._replace(type=FLOAT)
        if symbol == "/" and not (result.is_constant and left.value % right.value == 0):
            return result._replace(truncated=True)
        return result
    if "duration" in kinds:
        return applied(_duration_result(symbol, left, right), compute, left, right)
    if "angle" in kinds:
        return _angle_arithmetic(symbol, left, right)
    if "complex" in kinds and symbol == "%":
        raise _refusal(symbol, left, right)
    return applied(COMPLEX if "complex" in kinds else FLOAT, compute, left, right)


def _angle_arithmetic(symbol: str, left: Term, right: Term) -> Term:
    compute = _ARITHMETIC[symbol]
    if left.type.kind == right.type.kind and symbol in ("+", "-", "/"):
        left, right = _common_angles(left, right)
        if symbol == "/":
            return applied(INT, operator.floordiv, left, right)
        return _like(left, applied(INT, compute, left, right))
    if symbol in ("*", "/") and right.type.kind in WHOLE_KINDS:
        return _like(left, applied(INT, compute, left, integer(right)))
    if symbol == "*" and left.type.kind in WHOLE_KINDS:
        return _like(right, applied(INT, compute, integer(left), right))
    return _arithmetic(symbol, convert(left, FLOAT), convert(right, FLOAT))


def _common_angles(left: Term, right: Term) -> tuple[Term, Term]:
    widths = [term.type.width or 0 for term in (left, right) if term.type.kind == "angle"]
    common = Type("angle", max(widths))
    return convert(left, common), convert(right, common)


def _duration_result(symbol: str, left: Term, right: Term) -> Type:
    kinds = [
        "real" if t.type.kind in ("float", *WHOLE_KINDS) else t.type.kind for t in (left, right)
    ]
    match kinds[0], symbol, kinds[1]:
        case "duration", "/", "duration":
            return FLOAT
        case ("duration", "+" | "-", "duration") | ("duration", "*" | "/", "real"):
            return DURATION
        case "real", "*", "duration":
            return DURATION
    raise _refusal(symbol, left, right)


def _compare(symbol: str, left: Term, right: Term, only_timing: bool) -> Term:
    kinds = (left.type.kind, right.type.kind)
    if kinds.count("duration") == 1 or ("complex" in kinds and symbol not in ("==", "!=")):
        raise _refusal(symbol, left, right)
    if "angle" in kinds:
        left, right = _common_angles(left, right)
    elif "duration" in kinds:
        compare = durations.compare_or_unknown if only_timing else durations.compare
        left, right = applied(FLOAT, compare, left, right), constant(INT, 0)
    return Term(BOOL, applied(BOOL, COMPARISONS[symbol], left, right).code)


def _bitwise_type(symbol: str, left: Term, right: Term) -> Type:
    """Find the type of `&`, `|` or `^` between two types, so that a later `~` or shift has a width.

    It is the exact integer where an operand's width may not hold the result.
    """
    first, second = _integer_type(left), _integer_type(right)
    if first.kind == second.kind != "angle" and first.width and second.width:
        return Type(first.kind, max(first.width, second.width))
    for sized, other in ((first, right), (second, left)):
        if sized.kind == "angle" or not sized.width or other.type != INT:
            continue
        if symbol == "&" and sized.kind == "uint":
            return sized
        # A negative constant is a mask such as `~1`.
        if other.is_constant and abs(other.value) < 1 << (sized.width - (sized.kind == "int")):
            return sized
    return INT


def _integer_type(term: Term) -> Type:
    return Type("uint", 1) if term.type == BOOL else number(term).type


def _pattern(term: Term) -> Term:
    """Read a term's bits as an integer."""
    return Term(INT, term.code) if number(term).type.kind == "angle" else integer(term)


def _like(model: Term, bits: Term) -> Term:
    """Give an integer's bits the type of `model`."""
    kind, width, shape = model.type
    if None in shape:
        raise SourceError("a bitwise operation needs a register whose size is a constant")
    if kind == "angle" and width:
        return applied(model.type, partial(arithmetic.wrap_angle, width), bits)
    if kind == "bit" and not shape:
        return applied(model.type, partial(arithmetic.unsigned, 1), bits)
    return convert(bits, model.type)


def _refusal(symbol: str, left: Term, right: Term) -> SourceError:
    return SourceError(f"{symbol} is not defined between {left.type} and {right.type}")
