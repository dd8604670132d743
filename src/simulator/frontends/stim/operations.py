"""A Stim circuit as plain data, which keeps its lines and every digit of its arguments."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

# Digits that are not those of rec[-1] or sweep[0].
_QUBIT = re.compile(r"(?<![-\[\d])\d+")


class Operation(NamedTuple):
    """An instruction or extended gate by its canonical name, with targets as Stim prints them."""

    name: str
    args: tuple[float, ...]
    targets: str
    line: int

    @property
    def qubits(self) -> list[int]:
        return [] if self.name == "MPAD" else [*map(int, _QUBIT.findall(self.targets))]

    @property
    def lookbacks(self) -> list[int]:
        """The offset of each `rec` target, which is negative."""
        return [int(target[4:-1]) for target in self.targets.split() if target[0] == "r"]


class Loop(NamedTuple):
    turns: int
    body: list["Operation | Loop"]
    line: int


Statement = Operation | Loop


def unrolled(statements: Sequence[Statement]) -> Iterator[Operation]:
    """Yield the operations in the order in which they run."""
    for statement in statements:
        if isinstance(statement, Loop):
            for _ in range(statement.turns):
                yield from unrolled(statement.body)
        else:
            yield statement


def written(statements: Sequence[Statement]) -> Iterator[Operation]:
    """Yield each operation once."""
    for statement in statements:
        yield from written(statement.body) if isinstance(statement, Loop) else (statement,)


def replaced(
    statements: Sequence[Statement], replacement: Callable[[Operation], Iterable[Operation]]
) -> list[Statement]:
    """Put other operations in the place of each, and keep the loops."""
    found: list[Statement] = []
    for statement in statements:
        if isinstance(statement, Loop):
            found.append(statement._replace(body=replaced(statement.body, replacement)))
        else:
            found += replacement(statement)
    return found


def text_of(statements: Sequence[Statement]) -> str:
    """Write statements in Stim's format."""
    lines = []
    for one in statements:
        if isinstance(one, Loop):
            lines.append(f"REPEAT {one.turns} {{\n{text_of(one.body)}}}\n")
        else:
            args = f"({', '.join(map(repr, one.args))})" if one.args else ""
            lines.append(f"{one.name}{args} {one.targets}\n")
    return "".join(lines)
