"""From text, files and other libraries' operators to the engine's `Operator`."""

import os
from typing import Any

from simulator.circuit.operators.observables import Operator
from simulator.errors import InputError
from simulator.frontends.files import read_text
from simulator.frontends.observables import libraries, text
from simulator.frontends.observables.numbering import NumberedOperator


def read_observable(source: Any) -> NumberedOperator:
    """Convert an observable. No library is imported unless the object is one of its own."""
    if isinstance(source, str):
        return NumberedOperator(Operator(text.parse_sum(source)))
    if isinstance(source, os.PathLike):
        return NumberedOperator(Operator(text.parse_lines(read_text(source), os.fspath(source))))
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(source).__mro__}
    for kind, convert in libraries.CONVERTERS.items():
        if kind in kinds:
            return convert(source)
    raise InputError(
        'an observable is text such as "0.5*Z0 Z1 + X2", the Path of a file, a SparsePauliOp, a '
        "PennyLane operator, an OpenFermion QubitOperator or a cirq.PauliSum, not a "
        f"{type(source).__name__}."
    )
