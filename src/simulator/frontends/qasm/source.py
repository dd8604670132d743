"""The text of one file, and a place in it."""

import re
from pathlib import Path

from simulator.circuit import limits
from simulator.circuit.source_errors import SourceError, SourceLocation, abridged
from simulator.errors import InputError
from simulator.frontends.files import decoded

NAME = r"[^\W\d]\w*+"
NUMBER = r"(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
STRING = r""""[^"\n]*+"|'[^'\n]*+'"""

_TOKEN = re.compile(rf"\s*+({NAME}|{NUMBER}|\$[0-9]++|{STRING}|->|\*\*|<<|>>|[=!<>]=|\S|\Z)")
_COMMENT = re.compile(rf"{STRING}|//[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_NAME = re.compile(NAME)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limits.MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SourceError(f"cannot read {str(path)!r}: {reason}") from None


class Source:
    """A text that is read token by token.

    `token` is the next token, and is empty at the end. It starts at `start`.
    """

    def __init__(self, content: str | bytes, file: str) -> None:
        self.file = file
        self.token, self.start, self._end, self._previous_end = "", 0, 0, 0
        self._line, self._counted = 1, 0
        self.text = decoded(content, file)
        self.text = _COMMENT.sub(self._without_comment, self.text)
        self.seek(0)

    def location(self, position: int | None = None) -> SourceLocation:
        position = self.start if position is None else position
        if position >= self._counted:
            self._line += self.text.count("\n", self._counted, position)
        else:
            self._line -= self.text.count("\n", position, self._counted)
        self._counted = position
        return SourceLocation(self.file, self._line)

    def seek(self, position: int) -> None:
        match = _TOKEN.match(self.text, position)
        assert match is not None
        self._previous_end, self.token = position, match[1]
        self.start, self._end = match.span(1)

    def take(self) -> str:
        token = self.token
        self.seek(self._end)
        return token

    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self.seek(self._end)
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token))

    def at_name(self) -> bool:
        return _NAME.match(self.token) is not None

    def name(self) -> str:
        if not self.at_name():
            raise self.unexpected("a name")
        return self.take()

    def unexpected(self, expected: str) -> "SourceSyntaxError":
        """Make the error for something that is missing right after the last token."""
        return SourceSyntaxError(
            f"expected {expected}, not {shown(self.token)}", self._previous_end
        )

    def _without_comment(self, match: re.Match[str]) -> str:
        found = match[0]
        if found[0] != "/":
            return found
        if found[1] == "*" and not found[2:].endswith("*/"):
            line = self.text.count("\n", 0, match.start()) + 1
            raise error_at(self.file, line, "this comment is never closed")
        return " " + "\n" * found.count("\n")


class SourceSyntaxError(SourceError):
    """A mistake that knows its position in the source."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position


def error_at(file: str, line: int, message: str) -> InputError:
    return SourceError(message).at(SourceLocation(file, line))


def shown(token: str) -> str:
    return repr(abridged(token)) if token else "the end of the text"
