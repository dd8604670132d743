"""Telling which columns of a table give a circuit's inputs, and which only label its rows."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from simulator.circuit.interpreter.bytecode import Bytecode
from simulator.circuit.interpreter.inputs import element_names, listed, vectors_of

# How much of two names must agree for one to be a misspelling. Less will do for an input that has
# no column, since the slip would then change the results.
_ALIKE, _ALIKE_WITHOUT_COLUMN = 0.8, 0.65


class InputColumns:
    """The names that a column can have to give inputs.

    Attributes:
        elements: By each such name, the single values that the column gives.
    """

    def __init__(self, bytecode: Bytecode) -> None:
        self.inputs, vectors = bytecode.inputs, vectors_of(bytecode)
        whole = {declared.name: element_names(declared) for declared in self.inputs}
        self._all = [element for own in whole.values() for element in own]
        self.elements = {name: [*filter(None, own)] for name, own in vectors.items()}
        self.elements |= {element: [element] for element in self._all} | whole
        self._unused = {
            f"{name}[{index}]"
            for name, own in vectors.items()
            for index, element in enumerate(own)
            if element is None
        }

    def missing(self, names: Iterable[str]) -> list[str]:
        """List the single values that none of the names gives."""
        given = {element for name in names for element in self.elements.get(name, ())}
        return [element for element in self._all if element not in given]

    def normalized(self, column: str) -> str:
        """Write a column's indices as in `w[0][1]`, and match its case, if that names an input."""
        if column in self.elements:
            return column
        name = re.sub(r"\[.*\]", lambda part: "".join(part[0].split()).replace(",", "]["), column)
        alike = [name] if name in self.elements else self._by_lower_case.get(name.lower(), [])
        return alike[0] if len(alike) == 1 else column

    def misspelling(self, columns: Collection[str]) -> str | None:
        """Describe a column that is no input but looks like one, if there is any."""
        labels = [own for own in columns if own not in self.elements and own not in self._unused]
        if not labels:
            return None
        stems = {_stem(declared.name): declared.name for declared in reversed(self.inputs)}
        lacking = {*map(_stem, self.missing(columns))}
        for label in labels:
            stem = _stem(label)
            alike = [
                *get_close_matches(stem, stems, 1, _ALIKE),
                *get_close_matches(stem, lacking & stems.keys(), 1, _ALIKE_WITHOUT_COLUMN),
                *(own for own in stems if len(own) > 2 and sorted(own) == sorted(stem)),
            ]
            if stem and alike:
                return (
                    f"the column {label!r} is no input of the circuit, but looks like "
                    f"{stems[alike[0]]}. {self.described()}. Correct the name, or if the column "
                    "is a label, give it a name that is unlike those"
                )
        return None

    def joined(self, columns: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
        """Put columns in the order of the inputs, and make one of those of an array's elements."""
        left, found = dict(columns), dict[str, Sequence[Any]]()
        for declared in self.inputs:
            if declared.name in left:
                found[declared.name] = left.pop(declared.name)
            elif (elements := self.elements[declared.name]) and left.keys() >= {*elements}:
                found[declared.name] = [*map(list, zip(*map(left.pop, elements), strict=True))]
        return found | left

    def described(self) -> str:
        names = [declared.name for declared in self.inputs]
        return f"Its inputs are {listed(names)}" if names else "It has no inputs"

    @cached_property
    def _by_lower_case(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.elements:
            names.setdefault(name.lower(), []).append(name)
        return names


def _stem(name: str) -> str:
    """Keep only the letters, so that `theta_2` and `w[9]` are like `theta1` and `w`."""
    return re.sub(r"[\W\d_]+", "", name.casefold())
