"""What can be known of an operation's parameters before it runs."""

from collections.abc import Sequence
from typing import Any

import pennylane as qml
from autograd.tracer import isbox
from pennylane.operation import Operator
from pennylane.ops import Evolution, Exp, SymbolicOp
from pennylane.ops.functions import bind_new_parameters


def is_constant(*values: Any) -> bool:
    """Tell whether the values are plain numbers, which no framework is tracing."""
    return not any(
        isbox(value)
        or qml.math.is_abstract(value)
        or (not isinstance(value, qml.numpy.tensor) and qml.math.requires_grad(value))
        for value in values
    )


def exponential_in(op: Operator) -> Operator | None:
    """Return the exponential under any controls, conditions, adjoints or powers, or None."""
    # `isinstance` on PennyLane's abstract classes is too slow to ask of every gate.
    while SymbolicOp in (kinds := type(op).__mro__):
        if Exp in kinds:
            return op
        op = op.base
    return None


def _bind_time(op: Operator, parameters: Sequence[Any]) -> Operator:
    """Give an `Evolution` a new time.

    PennyLane's own rule looks among `parameters` for the generator's too, and raises IndexError.
    It calls the rule before a tape reaches the device, so the device cannot work around it.
    """
    return Evolution(op.base, parameters[0])


bind_new_parameters.register(Evolution, _bind_time)
