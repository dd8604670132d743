"""Our reader of expressions: all of OpenQASM 2's, and the plain arithmetic of OpenQASM 3."""

from collections.abc import Callable
from typing import TypeVar

from simulator.circuit.interpreter.arithmetic import check_bits
from simulator.circuit.limits import MAX_NESTING
from simulator.circuit.source_errors import check_limit
from simulator.frontends.compiler import operators
from simulator.frontends.compiler.conversions import integer
from simulator.frontends.compiler.indexing import indexed
from simulator.frontends.compiler.modifiers import KEYWORDS, Modifiers
from simulator.frontends.compiler.scope import Scope
from simulator.frontends.compiler.terms import FLOAT, INT, Term, constant
from simulator.frontends.qasm.source import Source

_Item = TypeVar("_Item")

_NEGATION, _POWER = 3, 4
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": _POWER}


class Formulas:
    """Reads plain expressions. In version 2 every number is real, and `^` is a power."""

    def __init__(self, source: Source, scope: Scope, version: int) -> None:
        self._source = source
        self._scope = scope
        self._version = version
        self._precedence = _PRECEDENCE | ({"^": _POWER} if version == 2 else {})

    def listed(self, item: Callable[[], _Item], end: str) -> list[_Item]:
        """Read items between commas, up to and including the token `end`."""
        source, items = self._source, []
        while not source.accept(end):
            items.append(item())
            if source.token != end and not source.accept(","):
                raise source.unexpected(f"',' or {end!r}")
        return items

    def expression(self, weakest: int = 1, depth: int = 0) -> Term:
        check_limit(depth, MAX_NESTING, "levels of nesting")
        source = self._source
        if source.token in ("-", "+"):
            negate = source.take() == "-"
            term = self.expression(_NEGATION, depth + 1)
            term = operators.unary("-", term) if negate else term
        else:
            term = self._atom(depth)
        while (precedence := self._precedence.get(source.token, 0)) >= weakest:
            symbol = source.take()
            # Nothing binds more tightly than a power, which therefore groups to the right.
            right = self.expression(min(precedence + 1, _POWER), depth + 1)
            term = operators.binary("**" if symbol == "^" else symbol, term, right)
        return term

    def operand(self) -> Term:
        source = self._source
        physical = self._version == 3 and source.token[:1] == "$" and source.token[1:]
        return self._element(source.take() if physical else source.name(), 0)

    def modifiers(self) -> Modifiers:
        source, modifiers = self._source, Modifiers()
        while self._version == 3 and source.token in KEYWORDS:
            keyword, argument = source.take(), None
            if keyword != "inv" and source.accept("("):
                argument = self.expression()
                source.expect(")")
            source.expect("@")
            modifiers.add(keyword, argument)
        return modifiers

    def whole_number(self) -> int:
        token = self._source.token
        if not (token.isascii() and token.isdigit()):
            raise self._source.unexpected("a whole number")
        check_bits(len(token) * 3)
        return int(self._source.take())

    def _atom(self, depth: int) -> Term:
        source, token = self._source, self._source.token
        if source.accept("("):
            term = self.expression(1, depth + 1)
            source.expect(")")
            return term
        if token.lstrip(".")[:1].isdigit() and token.isascii():
            if self._version == 3 and token.isdigit():
                return constant(INT, self.whole_number())
            return constant(FLOAT, float(source.take()))
        if not source.at_name():
            raise source.unexpected("a number or a name")
        source.take()
        if source.accept("("):
            arguments = self.listed(lambda: self.expression(1, depth + 1), ")")
            return operators.function(token, arguments)
        return self._element(token, depth)

    def _element(self, name: str, depth: int) -> Term:
        source, term = self._source, self._scope.lookup(name)
        if source.accept("["):
            if self._version == 2:
                index = constant(INT, self.whole_number())
            else:
                index = integer(self.expression(1, depth + 1))
            source.expect("]")
            term = indexed(term, [index])
        return term
