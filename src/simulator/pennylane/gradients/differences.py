"""The gradients that PennyLane works out from shifted copies of a tape, made accurate."""

from dataclasses import replace
from functools import partial
from typing import Any

import pennylane as qml
from pennylane.devices import ExecutionConfig
from pennylane.gradients import finite_diff, param_shift, spsa_grad
from pennylane.operation import Operation, Operator
from pennylane.ops import Conditional
from pennylane.tape import QuantumScript

from simulator.pennylane.gradients.jacobians import parameter_refusal
from simulator.pennylane.inspection import Transformed, measures_midway, postselects
from simulator.pennylane.translate.operations import unwrap
from simulator.pennylane.translate.parameters import is_constant
from simulator.pennylane.translate.pulses import pulses_in

# PennyLane's own steps drown in rounding to single precision. This one balances the two errors.
_STEPS: dict[str, dict[str, float]] = {"double": {}, "single": {"h": 5e-3, "approx_order": 2}}


def adapted(config: ExecutionConfig, precision: str, tape: QuantumScript | None) -> ExecutionConfig:
    """Adapt a gradient method to shift conditional gates, with steps that suit the precision.

    That is the lower of the device's and that of the tape's trainable parameters.
    """
    if config.gradient_method in (param_shift, finite_diff, spsa_grad) and tape is not None:
        precision = "single" if any(map(_is_single, tape.get_parameters(False))) else precision
    method = config.gradient_method
    defaults: dict[str, Any]
    if method is param_shift:
        method = _shift_with_conditionals
        defaults = {"fallback_fn": partial(finite_diff, **_STEPS[precision])}
    elif method in (finite_diff, spsa_grad):
        defaults = _STEPS[precision]
    else:
        return config
    options = {**defaults, **config.gradient_keyword_arguments}
    return replace(config, gradient_method=method, gradient_keyword_arguments=options)


def _is_single(value: Any) -> bool:
    if not hasattr(value, "dtype") or is_constant(value):
        return False
    return qml.math.get_dtype_name(value) in ("float32", "complex64")


class _Shiftable(Conditional):
    """Branches do not interfere, so a gate keeps its shift rule under a classical condition.

    PennyLane's own class has no rule, and gets finite differences, which shots turn into noise.
    """

    def __init__(self, op: Conditional) -> None:
        super().__init__(op.meas_val, op.base)
        self.grad_recipe = op.base.grad_recipe

    @property
    def grad_method(self) -> Any:
        return self.base.grad_method

    @property
    def parameter_frequencies(self) -> Any:
        return self.base.parameter_frequencies


def _without_controlled_u(op: Operator) -> list[Operator]:
    """Split a controlled gate of several angles, which has no rule in PennyLane, into rotations."""
    if len(op.data) == 1 or type(op) is qml.CRot or is_constant(*op.data):
        return [op]
    base, controls, inverse = unwrap(op)
    if not controls or type(base) not in (qml.Rot, qml.U2, qml.U3):
        return [op]
    parts = base.decomposition()
    parts = [*map(qml.adjoint, reversed(parts))] if inverse else parts
    controlled = (qml.ctrl(part, *zip(*controls, strict=True)) for part in parts)
    return [one for part in controlled for one in _without_controlled_u(part)]


def _parts_with_rules(op: Operator) -> list[Operator]:
    if not op.data:
        return [op]
    if not isinstance(op, Conditional):
        return _without_controlled_u(op)
    (parts,), _ = param_shift.expand_transform(QuantumScript(_without_controlled_u(op.base)))
    if len(parts) == 1 and parts[0] is op.base:
        return [op]
    return [Conditional(op.meas_val, part) for part in parts.operations]


def _expand(tape: QuantumScript, *arguments: Any, **options: Any) -> Transformed:
    """Expand a tape for parameter shifts, also under conditions, which PennyLane leaves out."""
    with qml.QueuingManager.stop_recording():
        operations = [part for op in tape.operations for part in _parts_with_rules(op)]
    if list(map(id, operations)) != list(map(id, tape.operations)):
        tape = tape.copy(operations=operations)
        tape.trainable_params = qml.math.get_trainable_indices(tape.get_parameters(False))
    expanded: Transformed = param_shift.expand_transform(tape, *arguments, **options)
    return expanded


@partial(
    qml.transform,
    expand_transform=_expand,
    classical_cotransform=param_shift.classical_cotransform,
    final_transform=True,
)
def _shift_with_conditionals(tape: QuantumScript, *arguments: Any, **options: Any) -> Transformed:
    for pulse in pulses_in(tape.par_info[number]["op"] for number in tape.trainable_params):
        raise parameter_refusal(pulse)
    # Postselection divides by a probability, and no shift rule holds for the quotient.
    if measures_midway(tape) and not postselects(tape):
        operations = [
            _Shiftable(op) if isinstance(op, Conditional) and isinstance(op.base, Operation) else op
            for op in tape.operations
        ]
        tape = tape.copy(operations=operations, trainable_params=tape.trainable_params)
    shifted: Transformed = param_shift.tape_transform(tape, *arguments, **options)
    return shifted
