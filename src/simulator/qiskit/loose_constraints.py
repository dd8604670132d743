"""Finding out what a user gave the transpiler beside a back end.

Given a `coupling_map` or `basis_gates` as well, Qiskit makes a new target of the back end's
properties. It pads circuits to `num_qubits` unless that is None, and refuses or cannot route the
gates that fit no edge. No fixed answers suit every map, and Qiskit tells a back end of none.
"""

import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

from qiskit.transpiler import generate_preset_pass_manager


def transpiler_arguments() -> Mapping[str, Any]:
    """Return those of the preset pass manager that reads the calling property, if one does."""
    reader: FrameType | None = sys._getframe(2)
    arguments: Mapping[str, Any] = {}
    while reader and reader.f_globals.get("__name__") == generate_preset_pass_manager.__module__:
        arguments, reader = reader.f_locals, reader.f_back
    return arguments
