"""Faults in a program, which are found deep down and named by file and line further up."""

from typing import NamedTuple

from simulator.errors import InputError

_LONGEST_VALUE = 40


class SourceLocation(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class SourceError(Exception):
    """A fault that the caller has yet to give a place. It may be in one `row` of inputs."""

    row = 0

    def at(self, location: SourceLocation) -> InputError:
        return InputError(f"{location}: {self}.")


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise SourceError(f"this passes the limit of {limit:,} {what}")


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def abridged(value: object) -> str:
    """Show a value in a message. It may have more digits than Python will print."""
    try:
        text = str(value)
    except ValueError:
        return "<thousands of digits>"
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."
