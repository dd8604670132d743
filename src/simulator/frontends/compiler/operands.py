"""Keeps operands in left-to-right order around the subroutine calls among them.

A term is code that runs with its statement, but a call is an instruction of its own that runs
before. So the operands to the left of a call are copied before it can change them.
"""

from dataclasses import dataclass

from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import INT, Term, stored


@dataclass(slots=True)
class _Operand:
    term: Term
    by_address: bool
    is_copy: bool = False


class PendingOperands:
    """A stack of the operands that wait while those to their right are compiled."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._stack: list[_Operand] = []

    def push(self, term: Term, by_address: bool = False) -> None:
        """Hold a term's value or, with `by_address`, which variable or element it names."""
        self._stack.append(_Operand(term, by_address))

    def pop(self) -> Term:
        return self._stack.pop().term

    def pop_many(self, count: int) -> list[Term]:
        """Take the last `count` operands, leftmost first."""
        return [self.pop() for _ in range(count)][::-1]

    def copy_all(self) -> None:
        """Emit copies of the operands, ahead of code that may change variables."""
        for operand in reversed(self._stack):
            if operand.is_copy:
                return
            operand.term, operand.is_copy = self._copy(operand.term, operand.by_address), True

    def _copy(self, term: Term, by_address: bool) -> Term:
        if by_address and term.address is not None:
            address = self._builder.kept(Term(INT, term.address))
            return stored(term.type, address.code, term.readonly)
        copy = self._builder.kept(term._replace(truncated=False))
        return copy._replace(truncated=term.truncated, widens=term.widens)
