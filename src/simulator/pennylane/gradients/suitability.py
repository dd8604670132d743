"""Whether the adjoint method suits a tape, and where parameter shifts would go wrong."""

import warnings

import pennylane as qml
from pennylane.devices import ExecutionConfig
from pennylane.math import Interface
from pennylane.operation import Operator
from pennylane.ops import Conditional, Evolution, Exp
from pennylane.tape import QuantumScript

from simulator.pennylane.gradients.channels import has_scalar_parameters
from simulator.pennylane.gradients.jacobians import is_differentiable
from simulator.pennylane.inspection import (
    hides_traced,
    is_traced,
    is_varied,
    leaves_of,
    measures_midway,
    postselects,
)
from simulator.pennylane.jobs import is_array
from simulator.pennylane.translate.exponentials import has_shift_rule
from simulator.pennylane.translate.operations import (
    base_of,
    is_channel,
    takes_angles,
)
from simulator.pennylane.translate.parameters import exponential_in, is_constant
from simulator.pennylane.translate.pulses import is_pulse
from simulator.pennylane.translate.rows import row_of
from simulator.pennylane.translate.rules import has_parts, parts_of


def defers(config: ExecutionConfig) -> bool:
    """Tell whether measurements are deferred, which the adjoint method needs."""
    method = config.mcm_config.mcm_method
    return bool(method == "deferred" or (method is None and config.gradient_method != "best"))


def suits_adjoint(tape: QuantumScript, config: ExecutionConfig) -> bool:
    interface = config.interface
    if tape.shots or postselects(tape) or (measures_midway(tape) and not defers(config)):
        return False
    return all(map(is_differentiable, tape.measurements)) and all(
        _reaches_angles(op, interface) for op in tape.operations
    )


def misleads_shifts(tape: QuantumScript, interface: Interface) -> bool:
    """Tell whether parameter shifts would give a wrong gradient, or an obscure error."""
    observables = [m.obs for m in tape.measurements if m.obs is not None]
    leaves = (leaf for op in observables if op.pauli_rep is None for leaf in leaves_of(op))
    return (
        postselects(tape)
        or any(is_varied(leaf, interface) for leaf in leaves)
        or any(_defeats_shifts(op, interface) for op in tape.operations)
    )


def warn_of_unsound_shifts(tape: QuantumScript, interface: Interface) -> None:
    """Warn of the exponentials for which parameter shifts, asked for by name, go wrong."""
    for op in tape.operations:
        if _defeats_shifts(op, interface):
            warnings.warn(
                f"PennyLane has no sound shift rule for {op.name}, so its gradient may be wrong. "
                "Use diff_method='adjoint' or 'finite-diff'.",
                stacklevel=2,
            )


def _defeats_shifts(op: Operator, interface: Interface) -> bool:
    """Tell whether an operation is an exponential that PennyLane's shifts get wrong."""
    if (exponential := exponential_in(op)) is None:
        return False
    if isinstance(exponential, Evolution):
        if hides_traced(op) or exponential.base.batch_size:
            return True
        return is_varied(op, interface) and not has_shift_rule(row_of(op, 0))
    if exponential.batch_size:
        return True
    # PennyLane shifts an imaginary coefficient by real steps.
    coefficient = exponential.coeff
    return not is_constant(coefficient) and "complex" in qml.math.get_dtype_name(coefficient)


def _reaches_angles(op: Operator, interface: Interface) -> bool:
    op = op.base if isinstance(op, Conditional) else op
    if not any(is_traced(value, interface) for value in op.data) or takes_angles(op):
        return True
    if is_channel(op):
        return has_scalar_parameters(op) or not is_varied(op, interface)
    base = base_of(op)
    if is_pulse(base):
        return not is_varied(op, interface)
    if isinstance(base, Exp):
        with qml.QueuingManager.stop_recording():
            parts = parts_of(row_of(base, 0))
        if parts is not None:
            return all(_reaches_angles(part, interface) for part in parts)
    elif has_parts(base):
        return True
    return any(map(is_array, op.data)) and not is_varied(op, interface)
