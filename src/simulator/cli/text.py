"""Plain text for people to read."""

import sys
from collections.abc import Mapping, Sequence


def printable(text: object, kept: str = "\n\t") -> str:
    """Escape all that a terminal would obey but `kept`, since the text may quote a user's file."""
    return "".join(c if c.isprintable() or c in kept else ascii(c)[1:-1] for c in str(text))


def note(kind: str, message: object) -> None:
    # With standard error closed, `print` would put the note among the results.
    if sys.stderr is not None:
        print(f"{kind}: {printable(message)}", file=sys.stderr)


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1e3 * seconds:.1f} ms"


def table(rows: Mapping[str, str]) -> str:
    width = max(map(len, rows))
    return "\n".join(printable(f"{name:<{width}}  {value}") for name, value in rows.items())


def columns(lines: Sequence[Mapping[str, str]]) -> str:
    """Tabulate lines that have the same keys, under a header of those."""
    texts = lines[0], *(line.values() for line in lines)
    cells = [[printable(cell, kept="") for cell in line] for line in texts]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
