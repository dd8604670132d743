"""A broadcast as separate tapes, one for each row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.ops import (
    Adjoint,
    CompositeOp,
    Conditional,
    Controlled,
    Evolution,
    Exp,
    Pow,
    Prod,
    SProd,
    Sum,
    SymbolicOp,
)
from pennylane.ops.functions import bind_new_parameters
from pennylane.tape import QuantumScript

from simulator.pennylane.translate.pulses import is_pulse, row_of_pulse


def row_of(op: Operator, row: int) -> Operator:
    """Return one row of an operation, even where `broadcast_expand` leaves a scalar whole."""

    def own(value: Any, axes: int = 0) -> Any:
        return value[row] if qml.math.ndim(value) > axes else value

    if op.batch_size is None:
        return op
    if is_pulse(op):
        return row_of_pulse(op, row)
    # `isinstance` on PennyLane's abstract classes is too slow to ask of every gate.
    if {SymbolicOp, CompositeOp}.isdisjoint(type(op).__mro__):
        return _bound(op, [*map(own, op.data, op.ndim_params)])
    match op:
        case Evolution():
            return Evolution(row_of(op.base, row), own(op.param))
        case Exp():
            return Exp(row_of(op.base, row), own(op.coeff))
        case SProd():
            return SProd(own(op.scalar), row_of(op.base, row))
        case Pow():
            return Pow(row_of(op.base, row), own(op.z))
        case Adjoint():
            return Adjoint(row_of(op.base, row))
        case Controlled():
            return Controlled(row_of(op.base, row), op.control_wires, op.control_values)
        case Conditional():
            return Conditional(op.meas_val, row_of(op.base, row))
        case Sum() | Prod():
            combined = qml.sum if isinstance(op, Sum) else qml.prod
            return combined(*(row_of(operand, row) for operand in op.operands))
    return _bound(op, [*map(own, op.data, op.ndim_params)])


def _bound(op: Operator, data: list[Any]) -> Operator:
    bound = bind_new_parameters(op, data)
    # PennyLane binds some operations by copying them, together with the batch size they had.
    bound._batch_size = None
    return bound


def split_rows(tape: QuantumScript) -> tuple[list[QuantumScript], Callable[..., Any]]:
    """Split a broadcast into a tape for each row, with a function that stacks their results."""
    size = tape.batch_size
    with qml.QueuingManager.stop_recording():
        # Only the stacking is wanted, so PennyLane's transform gets a gate that it can split.
        gates = [qml.RX(np.zeros(size), 0), *filter(_is_measurement, tape.operations)]
        _, stack = qml.transforms.broadcast_expand(tape.copy(operations=gates))
        rows = [[row_of(op, row) for op in tape.operations] for row in range(size)]
    trainable = tape.trainable_params
    return [tape.copy(operations=ops, trainable_params=trainable) for ops in rows], stack


def _is_measurement(op: Operator) -> bool:
    return isinstance(op, qml.ops.MidMeasure)
