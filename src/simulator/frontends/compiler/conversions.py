"""Casts between the classical types."""

from collections.abc import Callable
from functools import partial
from typing import Any

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.limits import MAX_VALUES
from simulator.circuit.source_errors import SourceError, check_limit
from simulator.frontends.compiler.terms import (
    BIT,
    FLOAT,
    INT,
    QUBIT,
    Term,
    Type,
    applied,
    constant,
    read,
)

WHOLE_KINDS = ("bool", "int", "uint")


def convert(term: Term, target: Type) -> Term:
    source = term.type
    if source == target:
        return term
    if source.kind == target.kind and source.shape == (1,) and not target.shape:
        element = applied(source.element, arithmetic.select, term, constant(INT, 0))
        return convert(element, target)
    if target == QUBIT and source == Type("qubit", None, (None,)):
        return convert(convert(term, Type("qubit", None, (1,))), QUBIT)
    if source == QUBIT and target == Type("qubit", None, (1,)):
        return applied(target, arithmetic.pack, term)
    if source.shape and target.shape:
        return _convert_elements(term, target)
    if target.kind == "bit" and len(target.shape) == 1:
        return _to_register(term, target)
    if (source.shape and (source.kind != "bit" or len(source.shape) > 1)) or target.shape:
        raise _refusal(source, target)
    if source.kind == "bit":
        term = number(term)
        if target.kind == "angle":
            return _resized(term._replace(type=Type("angle", term.type.width)), source, target)
    return applied(target, _caster(term.type, target), term)


def number(term: Term) -> Term:
    """Read bits as an unsigned integer, and leave any other number as it is."""
    kind, _, shape = term.type
    if kind == "bit" and not shape:
        return Term(Type("uint", 1), read(term).code)
    if kind == "bit" and len(shape) == 1:
        return applied(Type("uint", shape[0]), arithmetic.from_bits, read(term))
    if shape or kind in ("qubit", "void"):
        raise SourceError(f"a number is needed here, not a value of type {term.type}")
    return term


def integer(term: Term) -> Term:
    """Convert a term to an index, a size or a count."""
    term = number(term)
    if term.type.kind not in WHOLE_KINDS:
        raise SourceError(f"an integer is needed here, not a value of type {term.type}")
    # A variable is whole already, but 2 ** k is an integer whose value may be a fraction.
    checked = term if term.address and term.type.kind != "bool" else None
    return Term(INT, (checked or applied(INT, arithmetic.whole, term)).code)


def real(term: Term) -> Term:
    """Convert a term to a gate's angle."""
    if term.type.kind not in ("int", "uint", "float") or term.type.shape:
        term = convert(term, FLOAT)
    return applied(FLOAT, arithmetic.finite, term)


def exponent(term: Term) -> Term:
    """Convert a term to a gate's exponent. An integer stays one, since a float would round it."""
    term = number(term) if term.type.kind == "bit" else term
    if term.type.kind in ("int", "uint") and not term.type.shape:
        return applied(INT, arithmetic.exact, term)
    return real(term)


def _caster(source: Type, target: Type) -> Callable[[Any], Any]:
    if source.kind == "angle" and source.width:
        if target.kind == "angle" and target.width:
            return partial(arithmetic.resize_angle, source.width, target.width)
        if target.kind == "float":
            return partial(arithmetic.to_radians, source.width)
        if target.kind != "bool":
            raise _refusal(source, target)
    elif source.kind not in ("bit", "float", *WHOLE_KINDS):
        raise _refusal(source, target)
    match target:
        case Type("int", int(width)):
            return partial(arithmetic.signed, width)
        case Type("uint", int(width)):
            return partial(arithmetic.unsigned, width)
        case Type("angle", int(width)):
            return partial(arithmetic.to_angle, width)
    if target.kind not in _CASTERS:
        raise _refusal(source, target)
    return _CASTERS[target.kind]


_CASTERS: dict[str, Callable[[Any], Any]] = {
    "bit": arithmetic.to_bit,
    "bool": bool,
    "int": int,
    "uint": int,
    "float": float,
    "complex": complex,
}


def _resized(angle: Term, source: Type, target: Type) -> Term:
    if angle.type.width != target.width:
        raise _refusal(source, target)
    return Term(target, angle.code)


def _to_register(term: Term, target: Type) -> Term:
    source, size = term.type, target.shape[0]
    if size is None or (size == 1 and source == BIT):
        return applied(target, arithmetic.pack, convert(term, BIT))
    if source.kind not in WHOLE_KINDS and source != Type("angle", size):
        raise _refusal(source, target)
    check_limit(size, MAX_VALUES, "elements in a register or array")
    return applied(target, partial(arithmetic.to_bits, size), term)


def _convert_elements(term: Term, target: Type) -> Term:
    source = term.type
    check_shape(source, target)
    if source.shape[0] is None and target.shape[0] is not None:
        term = applied(source, partial(arithmetic.sized, target.shape[0]), term)
    if source.element == target.element:
        return Term(target, term.code)
    return applied(target, partial(arithmetic.each, _caster(source, target.element)), read(term))


def check_shape(source: Type, target: Type) -> None:
    sizes = zip(source.shape, target.shape, strict=False)
    if len(source.shape) != len(target.shape) or any(a and b and a != b for a, b in sizes):
        raise _refusal(source, target)


def _refusal(source: Type, target: Type) -> SourceError:
    return SourceError(f"a value of type {source} cannot be used as {target}")
