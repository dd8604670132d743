"""What can be known of an operation's parameters before it runs."""

from collections.abc import Sequence
from typing import Any

import pennylane as qml
from autograd.tracer import isbox
from pennylane.operation import Operator
from pennylane.ops import Evolution, SymbolicOp
from pennylane.ops.functions import bind_new_parameters


def is_constant(*values: Any) -> bool:
    """Whether the values are plain numbers, which no framework is tracing."""
    return not any(
        isbox(value)
        or qml.math.is_abstract(value)
        or (not isinstance(value, qml.numpy.tensor) and qml.math.requires_grad(value))
        for value in values
    )


def hidden_parameters(op: Operator) -> Sequence[Any]:
    """The parameters of an `Evolution`'s generator, which its `data` leaves out."""
    while type(op) is not Evolution:
        # `isinstance` on PennyLane's abstract classes is too slow to ask of every gate.
        if SymbolicOp not in type(op).__mro__:
            return ()
        op = op.base
    return tuple(op.base.data)


def _bind_time(op: Operator, parameters: Sequence[Any]) -> Operator:
    """Give an `Evolution` a new time.

    PennyLane's own rule looks among `parameters` for the generator's too, and raises IndexError.
    It calls the rule before a tape reaches the device, so the device cannot work around it.
    """
    return Evolution(op.base, parameters[0])


bind_new_parameters.register(Evolution, _bind_time)
