"""What a tape holds: the parameters that a framework traces, and mid-circuit measurements."""

from collections.abc import Callable, Sequence
from typing import Any

import pennylane as qml
from autograd.tracer import isbox
from pennylane.devices import ExecutionConfig
from pennylane.exceptions import DeviceError
from pennylane.math import Interface
from pennylane.operation import Operator
from pennylane.ops import CompositeOp, Evolution, MidMeasure, Projector, SProd
from pennylane.tape import QuantumScript

from simulator.pennylane.jobs import is_array
from simulator.pennylane.translate.parameters import exponential_in, is_constant
from simulator.pennylane.translate.pulses import hidden_tracers, pulses_in
from simulator.pennylane.translate.tapes import is_gate
from simulator.pennylane.translate.templates import is_template

Transformed = tuple[Sequence[QuantumScript], Callable[..., Any]]


def is_traced(value: Any, interface: Interface) -> bool:
    """Tell whether a framework may ask for a derivative by this value.

    `pennylane.numpy` marks every array as trainable, but only a box is being differentiated.
    """
    return bool(isbox(value) if interface == Interface.AUTOGRAD else qml.math.requires_grad(value))


def is_varied(op: Operator, interface: Interface) -> bool:
    """Tell whether derivatives by an operation's parameters justify decomposing it.

    `jax.jit` traces all its arguments, such as the data that a StatePrep loads.
    """
    return any(
        is_traced(value, interface) and type(value).__name__ != "DynamicJaxprTracer"
        for value in op.data
    )


def hides_traced(op: Operator) -> bool:
    """Tell whether an `Evolution`'s generator has traced parameters, which `data` leaves out."""
    found = exponential_in(op)
    return isinstance(found, Evolution) and not is_constant(*found.base.data)


def require_untraced_pulses(tape: QuantumScript) -> None:
    """Refuse a pulse with traced values that are no parameters, whose derivatives would be zero."""
    for pulse in pulses_in(tape.operations):
        if hidden := hidden_tracers(pulse):
            raise DeviceError(
                f"a ParametrizedEvolution has traced {hidden}, which PennyLane does not count as "
                "parameters. Give them as Python or NumPy numbers, or let its functions read them "
                "from `params`."
            )


def leaves_of(op: Operator) -> list[Operator]:
    if isinstance(op, CompositeOp):
        return [leaf for operand in op.operands for leaf in leaves_of(operand)]
    return leaves_of(op.base) if isinstance(op, SProd) else [op]


def postselects(tape: QuantumScript) -> bool:
    return any(
        isinstance(op, Projector) or getattr(op, "postselect", None) is not None
        for op in tape.operations
        if not is_gate(op)
    )


def measures_midway(tape: QuantumScript) -> bool:
    return any(isinstance(op, MidMeasure) for op in tape.operations if not is_gate(op))


def is_boxed(tape: QuantumScript) -> bool:
    """Tell whether autograd is differentiating by a parameter of some operation."""
    return any(isbox(value) for op in tape.operations for value in op.data)


def traces_batch(tape: QuantumScript, interface: Interface) -> bool:
    """Tell whether a framework may ask for a derivative by a parameter that is broadcast."""
    return any(
        is_array(value) and is_traced(value, interface) and op.batch_size
        for op in tape.operations
        for value in op.data
    )


def traces_template(tape: QuantumScript, interface: Interface) -> bool:
    """Tell whether a framework may ask for a derivative by a parameter of a template."""
    return any(
        is_template(op) and any(is_traced(value, interface) for value in op.data)
        for op in tape.operations
    )


def names_parameters(tape: QuantumScript, config: ExecutionConfig) -> bool:
    """Tell whether the tape may go to `compute_derivatives` by hand, with nothing tracing it."""
    is_untraced = config.gradient_method == "adjoint" and config.interface == Interface.NUMPY
    return is_untraced and bool(tape.trainable_params)
