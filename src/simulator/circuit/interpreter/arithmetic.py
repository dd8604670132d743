"""The functions that compiled expressions call.

A bit register is a tuple with bit 0 first. An angle of n bits is a whole number of 2^-n turns.
"""

import cmath
import math
from collections.abc import Callable
from typing import Any

from simulator.circuit.limits import MAX_INTEGER_BITS
from simulator.circuit.source_errors import SourceError, abridged, check_limit


def check_bits(bits: int) -> None:
    check_limit(bits, MAX_INTEGER_BITS, "bits in an integer")


def multiply(left: Any, right: Any) -> Any:
    product = left * right
    if type(product) is int:
        check_bits(product.bit_length())
    return product


def divide(left: Any, right: Any) -> Any:
    """Divide. Whole numbers round toward zero, as in C."""
    if not (isinstance(left, int) and isinstance(right, int)):
        return left / right
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def remainder(left: Any, right: Any) -> Any:
    if isinstance(left, int) and isinstance(right, int):
        return left - right * divide(left, right)
    return math.fmod(left, right)


def power(base: Any, exponent: Any) -> Any:
    if isinstance(base, complex) or isinstance(exponent, complex):
        return base**exponent
    if isinstance(exponent, int) and base == -1:
        # As a float, a large odd exponent would be even.
        exponent = exponent % 2 if exponent >= 0 else float(exponent % 2)
    if not (isinstance(base, int) and isinstance(exponent, int) and exponent >= 0):
        return math.pow(base, exponent)
    check_bits((base.bit_length() - 1) * exponent)
    return base**exponent


def shift_left(value: int, places: int) -> int:
    check_bits(value.bit_length() + places)
    return value << places


def wrapping_power(width: int, base: int, exponent: int) -> int:
    """Raise to a power, keeping the sign and the low `width` bits. A fraction is dropped."""
    if exponent < 0:
        base, exponent = divide(1, base), -exponent
    check_bits(min(width, (base.bit_length() - 1) * exponent))
    magnitude = pow(abs(base), exponent, 1 << width)
    return -magnitude if base < 0 and exponent % 2 else magnitude


def wrapping_shift_left(width: int, value: int, places: int) -> int:
    """Shift left, keeping the sign and the low `width` bits."""
    magnitude = unsigned(width, abs(value) << min(places, width))
    return -magnitude if value < 0 else magnitude


def rotate_left(value: int, places: int, width: int) -> int:
    places %= width
    return unsigned(width, value << places | value >> (width - places))


def whole(value: Any) -> int:
    if value != int(value):
        raise SourceError(f"a whole number is needed here, not {value}")
    return int(value)


def finite(value: Any) -> float:
    if not math.isfinite(value):
        raise SourceError(f"a finite number is needed here, not {value}")
    return float(value)


def exact(value: Any) -> Any:
    """Keep an integer of any size as it is, and check that any other number is finite."""
    return value if isinstance(value, int) else finite(value)


def unsigned(width: int, value: Any) -> int:
    return int(value) & ((1 << width) - 1)


def signed(width: int, value: Any) -> int:
    half = 1 << (width - 1)
    return ((int(value) + half) & (2 * half - 1)) - half


def to_angle(width: int, radians: Any) -> int:
    numerator, denominator = (finite(radians) / math.tau).as_integer_ratio()
    return unsigned(width, _nearest(numerator << width, denominator))


def resize_angle(old: int, new: int, angle: int) -> int:
    return unsigned(new, _nearest(angle << new, 1 << old))


def _nearest(numerator: int, denominator: int) -> int:
    """Divide and round to the nearest whole number, with ties going to the even one."""
    quotient, rest = divmod(numerator, denominator)
    return quotient + (2 * rest + quotient % 2 > denominator)


def wrap_angle(width: int, angle: int) -> int:
    return unsigned(width, angle)


def to_radians(width: int, angle: int) -> float:
    return angle / (1 << width) * math.tau


def to_bit(value: Any) -> int:
    return int(bool(value))


def to_bits(width: int, value: int) -> tuple[int, ...]:
    return tuple(map(int, reversed(format(unsigned(width, value), f"0{width}b"))))[:width]


def from_bits(bits: tuple[int, ...]) -> int:
    return int("".join(map(str, reversed(bits))) or "0", 2)


def pack(*values: Any) -> tuple[Any, ...]:
    return values


def each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(each(function, element) for element in value)
    return function(value)


def sized(size: int, values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(values) != size:
        raise SourceError(f"a value of size {len(values)} does not fit a size of {size}")
    return values


def size_along(values: Any, dimension: int) -> int:
    for _ in range(dimension):
        values = values[0]
    return len(values)


def join(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    if not set(left).isdisjoint(right):
        raise SourceError("a register cannot be joined to a part of itself")
    return left + right


def inclusive(start: int, step: int, end: int) -> range:
    if step == 0:
        raise SourceError("a range cannot have a step of 0")
    return range(start, end + (1 if step > 0 else -1), step)


def select(values: tuple[Any, ...], index: Any, *deeper: Any) -> Any:
    """Index into a value.

    Each index is a number, a tuple of them, or a slice that includes its end.
    """
    if isinstance(index, int):
        element = values[_position(index, len(values))]
        return select(element, *deeper) if deeper else element
    if isinstance(index, slice):
        step = 1 if index.step is None else index.step
        first, last = (0, -1) if step > 0 else (-1, 0)
        start = _position(first if index.start is None else index.start, len(values))
        end = _position(last if index.stop is None else index.stop, len(values))
        index = inclusive(start, step, end)
        if not index:
            steps = f"in steps of {abridged(step)}"
            raise SourceError(f"the range from {start} to {end} {steps} is empty")
    return tuple(select(values, position, *deeper) for position in index)


def _position(index: int, size: int) -> int:
    if not -size <= index < size:
        raise SourceError(f"index {abridged(index)} is out of range for a size of {size}")
    return index % size


def replace_bits(bits: tuple[int, ...], positions: Any, new: Any) -> tuple[int, ...]:
    if isinstance(positions, int):
        positions, new = (positions,), (new,)
    changes = dict(zip(positions, sized(len(positions), new), strict=True))
    return tuple(changes.get(position, bit) for position, bit in enumerate(bits))


def real_part(value: complex) -> float:
    return float(value.real)


def imaginary_part(value: complex) -> float:
    return float(value.imag)


REAL_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "sin": math.sin,
    "cos": math.cos,
    "tan": math.tan,
    "arcsin": math.asin,
    "arccos": math.acos,
    "arctan": math.atan,
    "asin": math.asin,
    "acos": math.acos,
    "atan": math.atan,
    "exp": math.exp,
    "log": math.log,
    "ln": math.log,
    "sqrt": math.sqrt,
    "floor": math.floor,
    "ceiling": math.ceil,
}

COMPLEX_FUNCTIONS: dict[str, Callable[[complex], complex]] = {"exp": cmath.exp, "sqrt": cmath.sqrt}
