"""The classical assignments that pytket and Quantinuum add to OpenQASM 2.

Their machines compute in a word that is wider than the register, and keep its low bits. So a
register is an unsigned number here, what is computed from it is a signed one, and only the store
wraps. An expression of single bits stays a bit.
"""

from functools import partial

from simulator.circuit.interpreter import arithmetic
from simulator.circuit.limits import MAX_NESTING
from simulator.circuit.source_errors import SourceError, check_limit
from simulator.frontends.compiler import operators
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.conversions import convert, integer
from simulator.frontends.compiler.terms import BIT, DEFAULT_WIDTH, INT, Term, applied, constant
from simulator.frontends.qasm.formulas import Formulas
from simulator.frontends.qasm.source import Source

_WEAKEST_FIRST = ("|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %", "**")
_PRECEDENCE = {
    symbol: level for level, row in enumerate(_WEAKEST_FIRST, 1) for symbol in row.split()
}
_WRAPPING = {"**": arithmetic.wrapping_power, "<<": arithmetic.wrapping_shift_left}

# What pytket writes for the random numbers and the shot counter of Quantinuum's machines.
MACHINE_SERVICES = ("RNGseed", "RNGbound", "RNGindex", "RNGnum", "JOB_shotnum")


def outside_code(name: str) -> SourceError:
    return SourceError(f"{name} calls code outside the file, which cannot be simulated")


class Assignments:
    """Reads and compiles statements such as `c = (a ^ b) + 1;`."""

    def __init__(self, source: Source, formulas: Formulas, builder: Builder) -> None:
        self._source = source
        self._formulas = formulas
        self._builder = builder
        self._word_bits = DEFAULT_WIDTH

    def read(self) -> None:
        """Compile the assignment that comes next."""
        source, target = self._source, self._bits()
        source.expect("=")
        self._word_bits = max((DEFAULT_WIDTH, *filter(None, target.type.shape)))
        value = self._expression(1, 0)
        source.expect(";")
        # Bits that are only copied are not read, so their measurements stay final.
        if value.type != target.type:
            value = integer(value)
            if target.type == BIT:
                value = applied(BIT, partial(arithmetic.unsigned, 1), value)
        self._builder.assign(target, value)

    def _expression(self, weakest: int, depth: int) -> Term:
        check_limit(depth, MAX_NESTING, "levels of nesting")
        source = self._source
        if source.token in ("-", "~"):
            symbol, term = source.take(), self._expression(_PRECEDENCE["**"], depth + 1)
            flips_bit = symbol == "~" and term.type == BIT
            term = operators.unary(symbol, term if flips_bit else integer(term))
        else:
            term = self._atom(depth)
        while (precedence := _PRECEDENCE.get(source.token, 0)) >= weakest:
            term = self._binary(source.take(), term, self._expression(precedence + 1, depth + 1))
        return term

    def _atom(self, depth: int) -> Term:
        source, token, start = self._source, self._source.token, self._source.start
        if source.accept("("):
            term = self._expression(1, depth + 1)
            source.expect(")")
            return term
        if not source.at_name():
            return constant(INT, self._formulas.whole_number())
        source.take()
        if token == "measure":
            raise SourceError("= measure is not OpenQASM 2. Start the file with OPENQASM 3.0;")
        if source.token == "(" or token in MACHINE_SERVICES:
            raise outside_code(token)
        source.seek(start)
        return self._bits()

    def _bits(self) -> Term:
        term = self._formulas.operand()
        if term.type.kind != "bit":
            raise SourceError(f"a creg or one of its bits is needed here, not a {term.type}")
        return term

    def _binary(self, symbol: str, left: Term, right: Term) -> Term:
        numbers = integer(left), integer(right)
        if symbol in _WRAPPING:
            return applied(INT, partial(_WRAPPING[symbol], self._word_bits), *numbers)
        result = operators.binary(symbol, *numbers)
        of_bits = symbol in ("&", "|", "^") and _is_bit(left) and _is_bit(right)
        gives_bit = symbol in operators.COMPARISONS or (of_bits and BIT in (left.type, right.type))
        return convert(result, BIT) if gives_bit else result


def _is_bit(term: Term) -> bool:
    return term.type == BIT or (term.is_constant and term.value in (0, 1))
