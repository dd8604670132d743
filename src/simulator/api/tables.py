"""Inputs that come as a pandas DataFrame or Series."""

import sys
from collections import Counter
from typing import Any

from simulator.api.columns import InputColumns
from simulator.circuit.circuit import Circuit, loaded_program
from simulator.circuit.interpreter.inputs import name_of
from simulator.errors import InputError


def is_table(inputs: Any) -> bool:
    return (pandas := sys.modules.get("pandas")) is not None and isinstance(
        inputs, pandas.DataFrame
    )


def as_rows(inputs: Any, circuit: Circuit) -> Any:
    """Turn a DataFrame into a list of mappings, and a Series into one. Leave anything else alone.

    An array may have a column for each element, named as in `w[0]`. Labels are left out.
    """
    if (pandas := sys.modules.get("pandas")) and isinstance(inputs, pandas.Series):
        return as_rows(inputs.to_frame().T, circuit)[0]
    if not is_table(inputs):
        return inputs
    names = [*map(name_of, inputs.columns)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the DataFrame has two columns named {repeated[0]!r}. Keep one.")
    known = InputColumns(loaded_program(circuit).bytecode)
    if fault := known.misspelling(names):
        raise InputError(f"in the DataFrame, {fault}.")
    # If an input is missing, any other column may be meant for it, and its error lists them.
    has_labels = bool(known.inputs) and not known.missing(names)
    # Column by column, so that whole numbers do not become floats beside those.
    columns = known.joined(
        {
            name: inputs.iloc[:, place].tolist()
            for place, name in enumerate(names)
            if name in known.elements or not has_labels
        }
    )
    return [{name: own[row] for name, own in columns.items()} for row in range(len(inputs))]
