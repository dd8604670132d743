"""Matching the values that a user gives to a program's inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simulator.circuit.program.bytecode import Input
from simulator.circuit.source_errors import SourceError
from simulator.errors import InputError

_MOST_NAMES_SHOWN = 20


def input_values(inputs: Sequence[Input], given: Mapping[Any, Any]) -> list[Any]:
    """The numbers for all of a program's inputs, in order."""
    names = [declared.name for declared in inputs]
    values = _by_name(given, set(names))
    if unknown := sorted(values.keys() - set(names)):
        known = f"Its inputs are {_listed(names)}" if names else "It has no inputs"
        raise InputError(f"the circuit has no input named {_listed(unknown)}. {known}.")
    if missing := [declared for declared in inputs if declared.name not in values]:
        first = missing[0]
        raise SourceError(
            f"no value is given for {'inputs' if missing[1:] else 'input'} "
            f"{_listed([declared.name for declared in missing])}. "
            f"Pass --input {first.name}=VALUE, or inputs={{{first.name!r}: value}}"
        ).at(first.location)
    numbers = []
    for name, *_, parse, location in inputs:
        try:
            numbers += parse(values[name])
        except SourceError as error:
            raise SourceError(f"bad value for input {name}: {error}").at(location) from None
    return numbers


def _by_name(given: Mapping[Any, Any], names: set[str]) -> dict[str, Any]:
    """Keys may be Qiskit's parameters. A vector `v` gives the inputs `v[0]`, `v[1]` and so on."""
    values = {}
    for key, value in given.items():
        name = str(getattr(key, "name", key))
        if name not in names and isinstance(value, list | tuple | np.ndarray):
            elements = enumerate(np.ravel(np.array(value, object)))
            vector = {f"{name}[{index}]": element for index, element in elements}
            if used := names.intersection(vector):
                values.update({element: vector[element] for element in used})
                continue
        values[name] = value
    return values


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES_SHOWN
    return ", ".join(names[:_MOST_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
