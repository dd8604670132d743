"""Decomposing a tape into the operations that the device can run and differentiate.

Nothing is refused here for the sake of gradients: PennyLane prepares a forward call in the same
way, and that must work for any tape.
"""

from typing import Any

import pennylane as qml
from pennylane.devices import ExecutionConfig
from pennylane.devices.preprocess import (
    decompose,
    device_resolve_dynamic_wires,
    null_postprocessing,
    validate_device_wires,
)
from pennylane.exceptions import DeviceError
from pennylane.math import Interface
from pennylane.operation import Operator
from pennylane.ops import Conditional, Projector
from pennylane.ops.qubit.observables import BasisStateProjector
from pennylane.tape import QuantumScript
from pennylane.wires import Wires

from simulator.pennylane.gradients.jacobians import has_differentiable_results
from simulator.pennylane.inspection import (
    Transformed,
    hides_traced,
    is_traced,
    is_varied,
    names_parameters,
)
from simulator.pennylane.jobs import is_array
from simulator.pennylane.translate import channels
from simulator.pennylane.translate.operations import (
    NATIVE,
    base_of,
    decomposition,
    is_channel,
    is_matrix,
    is_native,
    is_runnable,
    takes_angles,
)
from simulator.pennylane.translate.parameters import is_constant
from simulator.pennylane.translate.rows import split_rows
from simulator.pennylane.translate.rules import has_parts
from simulator.pennylane.translate.tables import MatrixTooLargeError
from simulator.pennylane.translate.tapes import is_gate, loads_state
from simulator.pennylane.translate.templates import as_gate_run, is_template
from simulator.pennylane.translate.trainable_state import TrainableState
from simulator.pennylane.translate.wiring import natural_order

NAME = "simulator.qubit"

# The names that PennyLane's graph-based decomposition aims for.
_TARGETS = {
    *NATIVE,
    *(f"{modifier}({name})" for name in NATIVE for modifier in ("C", "Adjoint")),
    *("CNOT", "CY", "CZ", "CH", "CCZ", "CSWAP", "Toffoli", "MultiControlledX", "CRX", "CRY", "CRZ"),
    *("CRot", "ControlledPhaseShift", "ControlledQubitUnitary", "MidMeasureMP", "Snapshot"),
    *("TrainableState", "GateRun"),
    *channels.NAMES,
}


@qml.transform
def to_native(tape: QuantumScript, config: ExecutionConfig, wires: Wires | None) -> Transformed:
    """Decompose what the device cannot run, and what the adjoint method could not differentiate."""
    natives, postprocessing = _Decomposer(tape, config, wires).decompose()
    return [_wired(native, tape, config, wires) for native in natives], postprocessing


class _Decomposer:
    """Decomposes what the device cannot run, and what the adjoint method cannot differentiate."""

    def __init__(self, tape: QuantumScript, config: ExecutionConfig, wires: Wires | None) -> None:
        self._tape, self._config, self._wires = tape, config, wires
        # By identity, the broadcast operations that were left whole because they take no batch.
        self._unbatchable: dict[int, Operator] = {}

    def decompose(self) -> Transformed:
        """Return the decomposed tape, or one for each row if an operation cannot be broadcast."""
        tape = self._tape
        first = next(iter(tape.operations), None)
        if isinstance(first, qml.StatePrep) and self._needs_angles(first):
            tape = tape.copy(operations=[TrainableState.of(first), *tape.operations[1:]])
        native = self._decomposed(tape)
        if not self._unbatchable:
            return (native,), null_postprocessing
        rows, stack = split_rows(native)
        return [self._decomposed(row) for row in rows], stack

    def _decomposed(self, tape: QuantumScript) -> QuantumScript:
        if all(map(self._is_ready, tape.operations)):
            return tape
        (native,), _ = decompose(
            tape,
            self._is_ready,
            skip_initial_state_prep=loads_state(next(iter(tape.operations), None)),
            decomposer=self._parts,
            device_wires=self._wires,
            target_gates=_TARGETS,
            name=NAME,
        )
        return native

    def _needs_angles(self, op: Operator) -> bool:
        config = self._config
        if config.use_device_jacobian_product:
            # JAX asks for a product by all that it traces, whether it needs that or not.
            return any(is_traced(value, config.interface) for value in op.data)
        return config.gradient_method == "adjoint" and is_varied(op, config.interface)

    def _may_pack(self, angles: Any) -> bool:
        """Tell whether an array of angles can be one parameter, as few gradient routes allow."""
        config = self._config
        if config.gradient_method != "adjoint" or is_constant(angles):
            return True
        if config.interface == Interface.JAX_JIT:
            return has_differentiable_results(self._tape)
        return config.interface == Interface.AUTOGRAD and bool(config.use_device_jacobian_product)

    def _is_ready(self, op: Operator) -> bool:
        if not is_gate(op):
            if isinstance(op, Conditional):
                return is_gate(op.base) and self._is_ready(op.base)
            return isinstance(op, BasisStateProjector) or not isinstance(op, Projector)
        # The gradient of a matrix's decomposition is wrong at the identity, so it is not taken.
        if takes_angles(op) or is_matrix(op) or is_channel(op) or id(op) in self._unbatchable:
            return True
        if not is_runnable(op) or (op.data and self._needs_angles(op) and has_parts(base_of(op))):
            return False
        if not is_native(op) and op.batch_size:
            self._unbatchable[id(op)] = op
        return True

    def _parts(self, op: Operator) -> list[Operator]:
        config = self._config
        is_untraced = config.interface == Interface.NUMPY
        if (is_untraced or config.gradient_method not in (None, "adjoint")) and hides_traced(op):
            raise DeviceError(
                "the generator of qml.evolve has traced coefficients, which PennyLane does not "
                "count as parameters. Write qml.exp(H, -1j * t), or use qml.TrotterProduct."
            )
        may_join = is_template(op) and not names_parameters(self._tape, config)
        if may_join and (run := as_gate_run(op, self._may_pack)) is not None:
            return [run]
        try:
            parts = decomposition(op)
            if not any(map(is_array, op.data)) or _keeps_batch(op, parts):
                return parts
        except MemoryError:
            raise MatrixTooLargeError(
                f"the decomposition of {op.name} on {len(op.wires)} wires took all the host's "
                "memory. Build it from narrower gates."
            ) from None
        except Exception:
            # PennyLane's rules fail on a batch with errors of many kinds. A row's own come later.
            if not op.batch_size:
                raise
        self._unbatchable[id(op)] = op
        return [op]


def _keeps_batch(op: Operator, parts: list[Operator]) -> bool:
    """Tell whether a decomposition keeps the broadcast axis. Some mistake another for it."""
    if not op.batch_size:
        return True
    if type(base_of(op)) is qml.SpecialUnitary:
        return len(parts) == 1
    return all(part.batch_size in (None, op.batch_size) for part in parts)


def _wired(
    native: QuantumScript, written: QuantumScript, config: ExecutionConfig, wires: Wires | None
) -> QuantumScript:
    """Resolve a tape's allocated wires, and check its wires against the device's."""
    if any(isinstance(op, qml.allocation.Allocate) for op in native.operations):
        allow_resets = config.mcm_config.mcm_method != "deferred"
        (native,), _ = device_resolve_dynamic_wires(native, wires, allow_resets)
    if wires is None:
        # A decomposition may visit wires in another order than the user wrote, or leave some out.
        kept = [w for w in natural_order(written) if not isinstance(w, qml.allocation.DynamicWire)]
        wires = Wires(kept) + native.wires
    (validated,), _ = validate_device_wires(native, wires, name=NAME)
    return validated
