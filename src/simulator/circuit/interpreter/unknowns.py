"""Classical values that depend on outcomes which are not known, as functions of those."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any, NoReturn

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.interpreter.classical import InputExpression, Memory, compute
from simulator.circuit.predicated import FALSE, MOST_TABULATED_BITS, TRUE, NoFrame, Parity, Recorder
from simulator.circuit.source_errors import SourceError

_Bits = tuple[Parity, ...]


class Unknown:
    """A value that differs between shots. It refuses to serve as a number or a sequence."""

    bits: _Bits

    def at(self, settings: Mapping[Parity, int]) -> Any:
        """Return its value where its bits have these."""
        raise NotImplementedError

    def refuse(self, *_: object) -> NoReturn:
        raise NoFrame("an outcome decides an angle, a qubit, an index or a loop")

    __bool__ = __index__ = __float__ = __len__ = __getitem__ = refuse


@dataclass(frozen=True, eq=False)
class Tabulated(Unknown):
    """It has a value for each setting of its bits, of which the first is the highest."""

    bits: _Bits
    values: tuple[Any, ...]

    def at(self, settings: Mapping[Parity, int]) -> Any:
        return self.values[reduce(lambda index, own: 2 * index + settings[own], self.bits, 0)]

    def __xor__(self, is_inverted: bool) -> "Tabulated":
        return Tabulated(self.bits, tuple(own ^ is_inverted for own in self.values))


@dataclass(frozen=True, eq=False)
class _Number(Unknown):
    """A register's value, lowest bit first. It may be too wide for a table."""

    digits: _Bits

    @property
    def bits(self) -> _Bits:  # type: ignore[override]
        return tuple(own for own in self.digits if own not in (TRUE, FALSE))

    def at(self, settings: Mapping[Parity, int]) -> int:
        return sum(settings.get(own, own == TRUE) << n for n, own in enumerate(self.digits))


def unknowns_in(value: Any) -> Iterator[Unknown]:
    if isinstance(value, Unknown):
        yield value
    for own in value if type(value) in (tuple, list) else ():
        yield from unknowns_in(own)


def parity_of(value: Any, recorder: Recorder) -> Parity:
    """Return the bit that tells whether a value is not zero."""
    if isinstance(value, _Number):
        return _equals(value, 0, recorder) ^ TRUE
    if isinstance(value, Tabulated):
        return recorder.function(value.bits, tuple(map(bool, value.values)))
    return TRUE if value else FALSE


def _equals(number: _Number, other: int, recorder: Recorder) -> Parity:
    if other >> len(number.digits):
        return FALSE
    matches = (own if other >> n & 1 else own ^ TRUE for n, own in enumerate(number.digits))
    return reduce(recorder.product, matches, TRUE)


class PredicatedMemory(Memory):
    """Memory that computes with `Unknown` values. A store acts only where the `guard` is 1."""

    recorder: Recorder
    guard = TRUE

    def call(self, function: Callable[..., Any], operands: list[Any]) -> Any:
        # These only move their elements, which may be a whole register.
        read = () if function is arithmetic.pack else operands[function is arithmetic.select :]
        if not self.outcomes or next(unknowns_in(read), None) is None:
            return super().call(function, operands)
        first, *rest = operands = [*map(self.force, operands)]
        if function is arithmetic.from_bits and type(first) is tuple:
            return _Number(tuple(parity_of(own, self.recorder) for own in first))
        if (
            isinstance(first, _Number)
            and (found := self._of_number(function, first, rest)) is not None
        ):
            return found
        return self._tabulated(function, operands)

    def store(self, address: Any, value: Any) -> None:
        if (guard := self.guard) != TRUE:
            # Both are read first, since a read that has to ask starts the instruction again.
            sides = [self.read(self.fetch(address)), self.read(value)]
            value = self._either(Tabulated((guard,), (0, 1)), *sides)
        self.guard = TRUE
        super().store(address, value)
        self.guard = guard

    def _either(self, condition: Tabulated, old: Any, new: Any) -> Any:
        if type(old) is type(new) is tuple and len(old) == len(new):
            return tuple(self._either(condition, *pair) for pair in zip(old, new, strict=True))
        return self._tabulated(lambda holds, *sides: sides[holds], [condition, old, new])

    def _of_number(
        self, function: Callable[..., Any], number: _Number, rest: Sequence[Any]
    ) -> Unknown | None:
        """Apply one of the functions that need no table."""
        if function in (int, arithmetic.whole):
            return number
        if getattr(function, "func", None) is arithmetic.unsigned:
            return _Number(number.digits[: function.args[0]])  # type: ignore[attr-defined]
        if function is bool:
            function, rest = operator.ne, [0]
        if function not in (operator.eq, operator.ne) or type(rest[0]) not in (int, bool):
            return None
        is_equal = _equals(number, rest[0], self.recorder)
        return Tabulated((is_equal,), (function is operator.ne, function is operator.eq))

    def _tabulated(self, function: Callable[..., Any], operands: list[Any]) -> Any:
        bits = tuple(dict.fromkeys(bit for own in unknowns_in(operands) for bit in own.bits))
        if len(bits) > MOST_TABULATED_BITS:
            raise NoFrame(
                f"one operation reads {len(bits)} outcomes, and {MOST_TABULATED_BITS} is the most"
            )
        values = []
        for setting in product((0, 1), repeat=len(bits)):
            known = _settled(tuple(operands), dict(zip(bits, setting, strict=True)))
            try:
                values.append(compute(function, known))
            except SourceError as error:
                raise NoFrame(f"some outcomes would give an error: {error}") from None
        self.steps += len(values)
        return self._simplest(bits, values)

    def _simplest(self, bits: _Bits, values: Sequence[Any]) -> Any:
        """Make a value of a table. One with two values takes one bit, however many decide it."""
        first = values[0]
        if all(type(own) is tuple and len(own) == len(first) for own in values):
            return tuple(self._simplest(bits, column) for column in zip(*values, strict=True))
        if any(type(own) is InputExpression for own in values):
            raise NoFrame("an outcome picks among inputs")
        others = [own for own in values if own != first]
        if not others:
            return first
        if any(own != others[0] for own in others):
            return Tabulated(bits, tuple(values))
        differs = self.recorder.function(bits, tuple(bool(own != first) for own in values))
        return Tabulated((differs,), (first, others[0]))


def _settled(value: Any, settings: Mapping[Parity, int]) -> Any:
    if type(value) is tuple:
        return tuple(_settled(own, settings) for own in value)
    return value.at(settings) if isinstance(value, Unknown) else value
