"""The values that a user gives to inputs: numbers, sequences, or text from the command line."""

import math
import numbers
import re
from typing import Any

import numpy as np

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.interpreter.classical import compute
from simulator.circuit.source_errors import SourceError, abridged, counted
from simulator.errors import InputError
from simulator.frontends.compiler.conversions import convert, real
from simulator.frontends.compiler.durations import UNITS, Duration, duration
from simulator.frontends.compiler.scope import Scope
from simulator.frontends.compiler.terms import DEFAULT_WIDTH, FLOAT, Type, constant
from simulator.frontends.qasm.formulas import Formulas
from simulator.frontends.qasm.source import NUMBER, Source, shown

_DURATION = re.compile(rf"([-+]?{NUMBER})\s*({'|'.join(UNITS)})")


def parse_input(type_: Type, value: Any) -> list[Any]:
    """Convert an input's value to a number for each element, in row-major order."""
    if not type_.shape:
        return [_scalar(type_, value)]
    count = math.prod(size or 0 for size in type_.shape)
    if type_.kind == "bit" and isinstance(value, str | numbers.Integral) and not type_.shape[1:]:
        return _register(count, value)
    if isinstance(value, str):
        value = re.sub(r"[\[\]{}]", " ", value).split(",")
    elements = np.array(value, object)
    if elements.shape not in (type_.shape, (count,)):
        raise SourceError(
            f"{type_} takes {counted(count, 'value')}, not the shape {elements.shape}"
        )
    return [_scalar(type_.element, element) for element in elements.flat]


def _register(size: int, value: Any) -> list[int]:
    if isinstance(value, str):
        digits = value.strip().strip("\"'").removeprefix("0b").replace("_", "")
        if len(digits) != size or digits.strip("01"):
            raise SourceError(f"expected {counted(size, 'binary digit')}, not {shown(value)}")
        value = int(digits, 2)
    if not 0 <= value < 1 << size:
        raise SourceError(f"{abridged(value)} does not fit in {counted(size, 'bit')}")
    return list(arithmetic.to_bits(size, int(value)))


def _scalar(type_: Type, given: Any) -> Any:
    kind = type_.kind
    value = _from_text(kind, given.strip()) if isinstance(given, str) else given
    if getattr(value, "shape", None) == ():
        value = value.item()
    if not isinstance(value, numbers.Complex if kind == "complex" else numbers.Real):
        raise SourceError(f"{type_} takes one number, not a {type(given).__name__}")
    if kind == "complex":
        return compute(complex, [value])
    if kind == "duration":
        return value if isinstance(value, Duration) else compute(duration, [value, "s"])
    if kind in ("float", "angle"):
        return convert(real(constant(FLOAT, value)), type_).value
    width = 1 if kind in ("bit", "bool") else type_.width or DEFAULT_WIDTH
    lowest = -(1 << width - 1) if kind == "int" else 0
    if not lowest <= value < lowest + (1 << width):  # type: ignore[operator]
        raise SourceError(f"{abridged(value)} does not fit in {type_}")
    return arithmetic.whole(value)


def _from_text(kind: str, text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if kind == "duration" and (match := _DURATION.fullmatch(text)):
        return duration(float(match[1]), match[2])
    try:
        if kind == "complex":
            return complex(text.replace(" ", "").replace("im", "j"))
        if re.fullmatch(r"[-+]?(\d+|0[xob]\w+)", text):
            return int(text, 10 if text.lstrip("+-").isdigit() else 0)
        source = Source(text, "")
        # Version 2 computes in floats, which is right for 1/2 but would round 2**60 + 1.
        exact = kind in ("int", "uint") and re.fullmatch(r"[-+*()\d\s]+", text)
        value = Formulas(source, Scope(), version=3 if exact else 2).expression().value
        if not source.token:
            return value
    except (SourceError, InputError, ValueError):
        pass
    raise SourceError(f"{shown(text)} is not a number, nor a formula such as pi/2")
