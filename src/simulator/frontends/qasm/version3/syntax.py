"""Hands one statement at a time to the reference parser, and names what it refuses."""

import re
from itertools import pairwise
from typing import Any

from antlr4 import CommonTokenStream, InputStream, PredictionMode, Token
from antlr4.error.ErrorListener import ErrorListener
from antlr4.error.Errors import ParseCancellationException
from antlr4.error.ErrorStrategy import BailErrorStrategy
from openqasm3 import ast
from openqasm3 import parser as _parser

from simulator.circuit.limits import MAX_NESTING, MAX_STATEMENT_CHARACTERS
from simulator.circuit.source_errors import SourceError, check_limit
from simulator.errors import InputError
from simulator.frontends.qasm.source import NAME, STRING, Source, SourceSyntaxError, error_at, shown

# Its generated classes have no types.
parser: Any = _parser

_LANDMARK = re.compile(
    rf"{STRING}|@{NAME}[^\n]*+|(?P<literal>(?:=|\bin)\s*+\{{)|[;(){{}}\[\]]"
    r"|\b(?P<refused>defcalgrammar|defcal|cal|extern)\b"
)
_SPACE = re.compile(r"[^\S\n]")
_ELSE = re.compile(r"\s*+else\b")
# Older Qiskit writes loops with no type. No loop can have a stretch, so that marks them.
_UNTYPED_LOOP = re.compile(rf"\bfor(?=\s++{NAME}\s++in\b)")


def parse_statement(source: Source) -> list[ast.Statement | ast.Pragma]:
    """Take the statement that comes next. The lines of its nodes are those of the file."""
    location, end = source.location(), _statement_end(source)
    text = _UNTYPED_LOOP.sub("for stretch", _SPACE.sub(" ", source.text[source.start : end]))
    source.seek(end)
    # `openqasm3.parse` gives no position for a mistake, and takes ten times as long as SLL mode.
    lexer = parser.qasm3Lexer(InputStream(text))
    lexer.line = location.line
    lexer.removeErrorListeners()
    lexer.addErrorListener(_CharacterListener(location.file))
    tokens = CommonTokenStream(lexer)
    reference = parser.qasm3Parser(tokens)
    reference.removeErrorListeners()
    reference._errHandler = BailErrorStrategy()
    reference._interp.predictionMode = PredictionMode.SLL
    if "pow" in text:
        _name_the_function_pow(tokens)
    try:
        program: ast.Program = _Visitor().visitProgram(reference.program())
    except ParseCancellationException as error:
        raise _unexpected(tokens, error.args[0].offendingToken, location.file) from None
    except parser.QASM3ParsingError as error:
        message = re.sub(r"^L\d+(:C\d+)?: |, but received \[.*", "", str(error))
        raise error_at(location.file, error.line or location.line, message) from None
    except InputError:
        raise
    except ValueError:
        raise SourceError("a number in this statement cannot be read") from None
    return program.statements


def _statement_end(source: Source) -> int:
    """Find where the statement ends or, if its brackets are wrong, far enough to show that."""
    text, horizon = source.text, source.start + MAX_STATEMENT_CHARACTERS
    opened: list[str] = []
    for match in _LANDMARK.finditer(text, source.start, horizon):
        mark = match[0]
        if match["refused"]:
            what = "calls code outside the file" if mark == "extern" else "is pulse-level code"
            raise SourceSyntaxError(f"{mark} {what}, which cannot be simulated", match.start())
        if match["literal"] or mark in "({[":
            opened.append(mark)
            check_limit(len(opened), MAX_NESTING, "levels of nesting")
        elif (mark in ")}]" and not opened) or (mark == ";" and opened[-1:] not in ([], ["{"])):
            return match.end()
        else:
            ends = mark == ";" or (mark in ")}]" and opened.pop() == "{")
            if ends and not opened and not _ELSE.match(text, match.end()):
                return match.end()
    what = "characters in one block or statement. A bracket may be left open"
    check_limit(len(text) - source.start, MAX_STATEMENT_CHARACTERS, what)
    return len(text)


def _name_the_function_pow(tokens: Any) -> None:
    """Make a name of the `pow` in `pow(a, b)`, which the grammar knows only as a modifier."""
    tokens.fill()
    before_brackets = []
    for before, token in pairwise(tokens.tokens):
        if token.text in ("(", "[", "{"):
            before_brackets.append(before)
        elif token.text in (")", "]", "}") and before_brackets:
            before_brackets.pop()
        elif token.text == "," and before_brackets and before_brackets[-1].text == "pow":
            before_brackets[-1].type = parser.qasm3Lexer.Identifier


def _unexpected(tokens: Any, token: Any, file: str) -> Exception:
    found = shown("" if token.type == Token.EOF else token.text)
    before = [t for t in tokens.tokens[: token.tokenIndex] if t.channel == Token.DEFAULT_CHANNEL]
    if not before or (before[-1].text in ";{}" and token.type != Token.EOF):
        return error_at(file, token.line, f"expected a statement, not {found}")
    last = before[-1]
    advice = "" if token.line == last.line or last.text in ";{}" else ", as if a ';' were missing"
    return error_at(file, last.line, f"{shown(last.text)} is followed by {found}{advice}")


class _Visitor(parser.QASMNodeVisitor):  # type: ignore[misc]
    """The reference parser's visitor, which on its own fails at an argument like `creg c[2]`."""

    def visitArgumentDefinition(self, context: Any) -> Any:
        if not (context.CREG() and context.designator()):
            return super().visitArgumentDefinition(context)
        bits = ast.BitType(self.visit(context.designator()))
        return ast.ClassicalArgument(bits, ast.Identifier(context.Identifier().getText()))


class _CharacterListener(ErrorListener):  # type: ignore[misc]
    def __init__(self, file: str) -> None:
        self._file = file

    def syntaxError(self, lexer: Any, _: Any, line: int, *details: Any) -> None:
        character = lexer.inputStream.strdata[lexer._tokenStartCharIndex]
        raise error_at(self._file, line, f"unexpected character {character!r}")
