"""Typed expressions. One whose operands are constants is computed at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

from simulator.circuit.interpreter.classical import CALL, FETCH, LOAD, PUSH, READ, Code, compute
from simulator.circuit.limits import MAX_EXPRESSION_STEPS
from simulator.circuit.source_errors import SourceError, check_limit

DEFAULT_WIDTH = 64


class Type(NamedTuple):
    """The type of a value.

    `width` is the bits of an integer or angle; an integer without one is exact.

    Registers of bits and qubits have a `shape`, like arrays. A size is None if it can vary.
    """

    kind: str
    width: int | None = None
    shape: tuple[int | None, ...] = ()

    @property
    def element(self) -> "Type":
        return Type(self.kind, self.width)

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        if self.kind in ("bit", "qubit") and len(self.shape) == 1:
            return f"{self.kind}[{sizes}]"
        scalar = self.kind + (f"[{self.width}]" if self.width else "")
        return f"array[{scalar}, {sizes}]" if self.shape else scalar


BIT, BOOL, COMPLEX, DURATION, FLOAT, INT, QUBIT, VOID = map(
    Type, ["bit", "bool", "complex", "duration", "float", "int", "qubit", "void"]
)


class Term(NamedTuple):
    """A variable, or a part of one, also has an `address`, which may be `readonly`.

    `truncated` marks a value in which an integer division may have dropped a remainder.
    `widens` marks a single bit combined with an integer, such as `c[i] & 1`. A left shift makes an
    exact integer of it, where it would otherwise be shifted out.
    """

    type: Type
    code: Code
    address: Code | None = None
    readonly: bool = False
    truncated: bool = False
    widens: bool = False

    @property
    def is_constant(self) -> bool:
        return is_constant(self.code)

    @property
    def value(self) -> Any:
        if not self.is_constant:
            raise SourceError(
                "a constant is needed here, not a value that is known only in the run"
            )
        return self.code[0][1]

    @property
    def slots(self) -> Any:
        """The address of a whole variable."""
        assert self.address is not None
        return self.address[0][1]


def is_constant(code: Code) -> bool:
    return len(code) == 1 and code[0][0] == PUSH


def constant(type_: Type, value: Any) -> Term:
    return Term(type_, ((PUSH, value),))


def stored(type_: Type, address: Code, readonly: bool = False) -> Term:
    """Return the variable at an address."""
    if is_constant(address) and isinstance(address[0][1], int):
        return Term(type_, ((LOAD, address[0][1]),), address, readonly)
    return Term(type_, (*address, (FETCH, None)), address, readonly)


def bit_in(slot: int) -> Term:
    """Return the variable of the bit in one slot."""
    return stored(BIT, ((PUSH, slot),))


def bits_in(slots: tuple[int, ...]) -> Term:
    """Return the variable of the bits in some slots, of which the first is the lowest."""
    return stored(Type("bit", None, (len(slots),)), ((PUSH, slots),))


def applied(type_: Type, function: Callable[..., Any], *operands: Term) -> Term:
    code: Code = ()
    truncated, known = False, True
    for operand in operands:
        code += operand.code
        truncated |= operand.truncated
        known &= is_constant(operand.code)
    if known:
        code = ((PUSH, compute(function, [value for _, value in code])),)
    else:
        check_limit(len(code), MAX_EXPRESSION_STEPS, "terms in an expression")
        code += ((CALL, (function, len(operands))),)
    return Term(type_, code, None, False, truncated)


def read(term: Term) -> Term:
    """Turn all of a term's elements into numbers. This is what makes a measurement branch."""
    return term if term.is_constant else Term(term.type, (*term.code, (READ, None)))
