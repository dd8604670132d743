"""Transforms that are applied to the device, as in `qml.add_noise(device, model)`.

PennyLane would run them after the device's own preprocessing, where a template has become one
operation and a jitted tape has already run. So they run before it, on the gates that they would
meet on `default.mixed`.
"""

from typing import Any

import pennylane as qml
from pennylane.devices import Device
from pennylane.devices.default_mixed import DEFAULT_MIXED_GATES
from pennylane.devices.preprocess import null_postprocessing
from pennylane.operation import Operator
from pennylane.ops import Conditional
from pennylane.tape import QuantumScript
from pennylane.transforms.core.transform import generic_apply_transform

from simulator.pennylane.inspection import Transformed
from simulator.pennylane.translate.operations import is_native
from simulator.pennylane.translate.tapes import is_gate, loads_state

_NOISE = (qml.add_noise, qml.noise.insert)


def transformed(device: Any, transform: Any, *arguments: Any, **options: Any) -> Any:
    """Transform a device as PennyLane does, but add the transform to `_added_transforms`."""
    twin = generic_apply_transform.dispatch(Device)(device, transform, *arguments, **options)
    if "preprocess_transforms" in vars(type(twin)):
        del type(twin).preprocess_transforms
        added = device._added_transforms + _spelled_out(keeps_native=transform not in _NOISE)
        twin._added_transforms = transform(added, *arguments, **options)
    return twin


@qml.transform
def _spelled_out(tape: QuantumScript, keeps_native: bool) -> Transformed:
    """Decompose the operations that `default.mixed` would, as far as they can be."""

    def parts(op: Operator) -> list[Operator]:
        if isinstance(op, Conditional):
            return [Conditional(op.meas_val, part) for part in parts(op.base)]
        is_whole = op.name in DEFAULT_MIXED_GATES or (loads_state(op) and op is tape[0])
        if is_whole or not (is_gate(op) and op.has_decomposition):
            return [op]
        if keeps_native and is_native(op):
            return [op]
        return [part for own in op.decomposition() for part in parts(own)]

    with qml.QueuingManager.stop_recording():
        operations = [part for op in tape.operations for part in parts(op)]
    return (tape.copy(operations=operations),), null_postprocessing
