"""Plain text for people to read."""

import sys
from collections.abc import Mapping


def printable(text: object) -> str:
    """Text that may quote a user's file, with nothing left in it that a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in str(text))


def note(kind: str, message: object) -> None:
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1e3 * seconds:.1f} ms"


def table(rows: Mapping[str, str]) -> str:
    width = max(map(len, rows))
    return "\n".join(printable(f"{name:<{width}}  {value}") for name, value in rows.items())
