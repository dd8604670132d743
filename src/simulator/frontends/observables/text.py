"""Pauli sums as text, and as files with a term on each line."""

import cmath
import contextlib
import math
import operator
import re
from collections.abc import Iterator
from itertools import islice

from simulator.circuit.limits import MAX_QUBITS
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.source_errors import counted
from simulator.errors import InputError
from simulator.frontends.observables.numbering import FIRST_PHYSICAL, NumberedOperator
from simulator.frontends.observables.openfermion_files import without_title

_REAL = r"(?:\d++\.?+\d*+|\.\d++)(?:e[+-]?\d++)?+"
# As Python prints them: 0.5, 0.5j and (0.5+0.5j).
_NUMBER = rf"{_REAL}j?+|\(\s*+[+-]?{_REAL}(?:j|\s*+[+-]\s*+{_REAL}j)?\s*+\)"
_FACTOR = re.compile(r"([IXYZ])(?:_?(\$?\d++)|\((\$?\d++)\))|I(?:\(\))?(?![A-Z])", re.I | re.A)
_INDEXED = rf"(?:{_FACTOR.pattern})(?:\s*+[*@]?\s*+(?:{_FACTOR.pattern}))*+"
# A letter for each qubit. It has only capitals, since a small i before it would be Qiskit's phase.
_DENSE = r"(?-i:[IXYZ]{2,}+|[XYZ])(?![\w($])"
_WORD = rf"(?:{_DENSE}|{_INDEXED})"
_TERM = re.compile(
    rf"""(?P<signs>[+\-\s]*+)
    (?:(?P<before>{_NUMBER})\s*+(?:\*\s*+(?=[IXYZ(\[]))?)?
    (?P<word>{_WORD}|\(\s*+{_WORD}\s*+\)|\[\s*+(?:{_WORD})?\s*+\])?
    (?:\s*+\*\s*+(?P<after>{_NUMBER}))?
    \s*+(?=[+-]|\Z)""",
    re.I | re.A | re.X,
)
_BARE_WORD = re.compile(_INDEXED, re.I | re.A)
_DENSE_WORD = re.compile(rf"[(\[\s]*+({_DENSE})", re.A)
_X_BITS, _Z_BITS = str.maketrans("IXYZ", "0110"), str.maketrans("IXYZ", "0011")
# Text that starts otherwise may be from any file, and is not quoted unless a term has been read.
_MEANT_AS_TERM = re.compile(
    rf"[+\-\s(\[]*+(?:(?:{_NUMBER})(?:[\s*,;]|[IXYZ]\d)|[IXYZ][_(]?\$?\d++(?![^\WIXYZ])|{_DENSE})",
    re.I | re.A,
)
_LADDER = re.compile(r"\[\s*+\d++\^")
_LONE_I = re.compile(r"i(?![_(]?\$?\d|\(\))", re.A)
_NUMBER_AND_I = re.compile(rf"(?<![\w$.]){_REAL}{_LONE_I.pattern}", re.A)
_STARTS_WITH_NUMBER = re.compile(_NUMBER, re.I | re.A)

# The shapes of lines in tables. A sign that touches its number is taken for part of it.
_ENCLOSED = rf"(?:{_WORD}|\( ?{_WORD} ?\)|\[ ?(?:{_WORD})? ?\])"
_SIGNED = rf"[+-]?+(?:{_NUMBER})"
_SIGNED_NUMBER = re.compile(_SIGNED, re.I | re.A)
_LONE_WORD = re.compile(_ENCLOSED, re.I | re.A)
_FACTOR_AFTER = re.compile(rf"(?:\d++ )?{_ENCLOSED}(?: {_SIGNED})++", re.I | re.A)
_TWO_NUMBERS = re.compile(rf"{_SIGNED}(?: {_SIGNED})++ {_ENCLOSED}", re.I | re.A)
_COUNT = re.compile(r"\d{1,9}", re.A)
_ONE_FACTOR = "Write each term as one factor and then its word, as in -0.5 Z0 Z1"

# Lines that are not empty, with their numbers, and the number of one with what is wrong with it.
_Lines = list[tuple[int, str]]
_Fault = tuple[int, str]


class _TermError(Exception):
    """A fault in a term. Its message has {} for what was written from there on."""


def read_sum(text: str) -> NumberedOperator:
    """Read "0.5*Z0 Z1 - X2 + 3", also as PennyLane and OpenFermion print such a sum.

    A line that starts with a number starts a term. Other line ends are only spaces.
    """
    # A list of observables may have thousands of these.
    if _BARE_WORD.fullmatch(text):
        with contextlib.suppress(_TermError):
            return NumberedOperator(Operator(PauliSum.word(*_masks(text))))
    return _parsed(text, None)


def read_lines(text: str, file: str) -> NumberedOperator:
    """Read a file, in which a line's end also ends a term, unless an operator joins the lines."""
    return _parsed(text, file)


def refuse_lone_i(text: str, file: str | None, lone_i: re.Pattern[str] = _LONE_I) -> None:
    """Refuse an `i` with no qubit, which reads as the identity but may mean the imaginary unit."""
    for number, line in enumerate(_clean_lines(text) if "i" in text else (), 1):
        if lone_i.search(line):
            _refuse(file, (number, "write the imaginary unit as 1j and the identity as I, not i"))


def _parsed(text: str, file: str | None) -> NumberedOperator:
    """Read lines, unless they are a table that would be mistaken for another sum."""
    if not any(lines := _clean_lines(text := without_title(text, file))) and file:
        raise InputError(f"{file}: the file has no terms. Write one on each line, as in 0.5 Z0 Z1.")
    refuse_lone_i("\n".join(lines), file, _NUMBER_AND_I)
    filled = [(number, line) for number, line in enumerate(lines, 1) if line]
    if file or filled[1:]:
        _refuse(file, _factors_in_a_column(filled))
        _refuse(file, _factors_on_their_own_lines(filled, is_read=file is None))
    paulis, width = _parse("\n".join(_signed(lines, each_is_a_term=file is not None)), text, file)
    _refuse(file, _count_on_top(filled, paulis, width))
    return NumberedOperator(Operator(paulis), width)


def _refuse(file: str | None, fault: _Fault | None) -> None:
    if fault:
        place = f"{file}:{fault[0]}" if file else f"line {fault[0]} of the Pauli sum"
        raise InputError(f"{place}: {fault[1]}.")


def _factors_in_a_column(lines: _Lines) -> _Fault | None:
    """Find a line with a word and a further column, whose sign would make it a term of its own."""
    for number, line in lines:
        if _FACTOR_AFTER.fullmatch(line):
            cause = "a number follows its word, and may be its factor or a term of its own"
        elif _TWO_NUMBERS.fullmatch(line):
            cause = "two numbers come before one word, as if in columns"
        else:
            continue
        return number, f"{cause}. {_ONE_FACTOR}, or put spaces around the sign between two terms"
    return None


def _factors_on_their_own_lines(lines: _Lines, is_read: bool) -> _Fault | None:
    """Find words and numbers on alternate lines. `is_read` tells that a number may come first."""
    numbers = [number for number, line in lines if _SIGNED_NUMBER.fullmatch(line)]
    words = [number for number, line in lines if _LONE_WORD.fullmatch(line)]
    if not 0 < len(words) <= len(numbers) or len(words) + len(numbers) < len(lines):
        return None
    if is_read and lines[-1][0] == words[-1]:
        return None
    cause = "words and numbers are on alternate lines, so a number may be a factor or a term"
    return lines[0][0], f"{cause}. {_ONE_FACTOR}, or put a + between two terms"


def _count_on_top(lines: _Lines, paulis: PauliSum, width: int | None) -> _Fault | None:
    """Find a whole number on the first line that is how many terms or qubits there are."""
    if (
        len(lines) < 2
        or not _COUNT.fullmatch(top := lines[0][1])
        or lines[1][1][:2] in ("+ ", "- ")
    ):
        return None
    words = sum(map(bool, map(operator.or_, paulis.x, paulis.z)))
    if paulis.x[0] | paulis.z[0] or int(top) not in (
        len(paulis) - 1,
        words,
        width or paulis.qubits,
    ):
        return None
    return lines[0][0], (
        f"{top} may be a count of the terms or the qubits, and not a constant term. Put a # before "
        f"a count, or write a constant as {top}.0"
    )


def _clean_lines(text: str) -> list[str]:
    """Split text into lines, without comments and with single spaces."""
    raw = text.replace("\N{MINUS SIGN}", "-").splitlines()
    lines = [" ".join(line.partition("#")[0].split()) for line in raw]
    filled = [number for number, line in enumerate(lines) if line]
    # PennyLane prints a long sum between lines that have only a bracket.
    if filled and (lines[filled[0]], lines[filled[-1]]) == ("(", ")"):
        lines[filled[0]] = lines[filled[-1]] = ""
    return lines


def _signed(lines: list[str], each_is_a_term: bool) -> Iterator[str]:
    """Yield the lines, with a plus before each that starts a term."""
    last = "("
    for line in lines:
        follows_term = line and last not in "*@([" and line[0] not in "*@)]"
        starts_term = follows_term and (each_is_a_term or _STARTS_WITH_NUMBER.match(line))
        yield f"+{line}" if starts_term else line
        last = line[-1:] or last


def _parse(text: str, written: str, file: str | None) -> tuple[PauliSum, int | None]:
    """Read the terms, and the width of any dense words. `text` is a cleaned form of `written`."""
    terms: list[tuple[int, int, complex]] = []
    start, previous, widths = 0, None, set[int | None]()
    try:
        while start < len(text) or not terms:
            match = _TERM.match(text, start)
            if not match or not (match["before"] or match["word"]):
                raise _unreadable(text, start, may_quote=not file or bool(terms))
            if previous and _splits_a_number(previous, match):
                start = previous.start()
                raise _TermError(
                    "{} may be one term or two. Put a complex factor in brackets, as in "
                    "(0.5+0.5j)*X0, or spaces around the sign."
                )
            terms.append((*_word_masks(match["word"] or "", widths), _coefficient(match)))
            start, previous = match.end(), match
    except _TermError as error:
        line, quoted = _as_written(text, start, written)
        message = str(error).format(repr(quoted))
        raise InputError(f"{file}:{line}: {message}" if file else message) from None
    if not math.isfinite(sum(abs(weight.real) + abs(weight.imag) for *_, weight in terms)):
        raise InputError(
            f"the factors of {file or 'the Pauli sum'} add up to more than a double holds."
        )
    return PauliSum(*zip(*terms, strict=True)), next(iter(widths), None)


def _unreadable(text: str, start: int, may_quote: bool) -> _TermError:
    place = " at {}" if may_quote or _MEANT_AS_TERM.match(text, start) else ""
    advice = (
        "It has ladder operators. Map it to qubits first, as jordan_wigner does for fermions."
        if _LADDER.search(text)
        else 'Give each letter its qubit and each term one factor, as in "0.5*Z0 Z1 - X2", or '
        'write a letter for every qubit, as in "0.5 IIXZ".'
    )
    return _TermError(f"cannot read the Pauli sum{place}. {advice}")


def _as_written(text: str, start: int, written: str) -> tuple[int, str]:
    """Find the line of the term at `start` of a cleaned text, and how that term was written."""
    body = min(len(text) - len(text[start:].lstrip("+- \n")), len(text.rstrip()) - 1)
    number, end = text.count("\n", 0, max(body, 0)), text.find("\n", body)
    start = max(start, text.rfind("\n", 0, max(body, 0)) + 1)
    line = [*written.splitlines(), ""][number].partition("#")[0]
    # Cleaning changes only blanks and a line's start, so its other characters count from its end.
    rest = len("".join(text[start : end if end >= 0 else None].split()))
    marks = re.finditer(r"\S", line)
    first = next(islice(marks, max(0, len("".join(line.split())) - rest), None), None)
    return number + 1, line[first.start() :].rstrip()[:40] if first else ""


def _word_masks(word: str, widths: set[int | None]) -> tuple[int, int]:
    """Read a word, and add its width, or None if its letters have qubits. All must have one."""
    if dense := _DENSE_WORD.match(word):
        if len(letters := dense[1]) > MAX_QUBITS:
            raise _TermError(f"the word at {{}} passes the limit of {MAX_QUBITS:,} qubits.")
        masks = int(letters.translate(_X_BITS), 2), int(letters.translate(_Z_BITS), 2)
        widths.add(len(letters))
    elif any(masks := _masks(word)):
        widths.add(None)
    if len(widths) > 1:
        forms = sorted("qubit numbers" if own is None else counted(own, "letter") for own in widths)
        raise _TermError(
            f"the word at {{}} is unlike those before it: there are words with {forms[0]} and with "
            f"{forms[1]}. Give each word a letter for every qubit, or each letter its qubit."
        )
    return masks


def _splits_a_number(first: re.Match[str], second: re.Match[str]) -> bool:
    """Tell whether two terms meet as in 0.5+0.5j X0, which may be one with a complex factor."""
    if not (second["before"] or "").endswith(("j", "J")) or len(second["signs"]) > 1:
        return False
    last = "after" if first["word"] else "before"
    return first.end(last) == second.start() and bool(first["word"] or second["word"])


def _coefficient(term: re.Match[str]) -> complex:
    numbers = ["".join(number.split()) for number in term.group("before", "after") if number]
    value = math.prod(map(complex, numbers), start=1 + 0j)
    if not cmath.isfinite(value):
        raise _TermError("the factor at {} is too large for a double.")
    value = value if value.imag else value.real
    return -value if term["signs"].count("-") % 2 else value


def _masks(word: str) -> tuple[int, int]:
    x = z = 0
    for letter, plain, bracketed in _FACTOR.findall(word.upper()):
        if letter in ("", "I"):
            continue
        name = plain or bracketed
        digits = name.lstrip("$0") or "0"
        if len(digits) > len(str(MAX_QUBITS)) or int(digits) >= MAX_QUBITS:
            raise _TermError(
                f"no state has a qubit {digits[:40]}: the highest is under {MAX_QUBITS:,}."
            )
        bit = 1 << int(digits) + FIRST_PHYSICAL * (name[0] == "$")
        if (x | z) & bit:
            raise _TermError(
                f"qubit {digits} occurs twice in the Pauli word at {{}}. "
                "Is a + or - missing between two terms?"
            )
        x, z = x | bit * (letter != "Z"), z | bit * (letter != "X")
    return x, z
