"""What is done to a tape before it reaches the device, and whether the adjoint method suits it.

Nothing is refused here for the sake of gradients: PennyLane prepares a forward call in the same
way, and that must work for any tape.
"""

import warnings
from collections.abc import Callable, Sequence
from operator import is_
from typing import Any

import numpy as np
import pennylane as qml
from autograd.tracer import isbox
from pennylane.devices import ExecutionConfig
from pennylane.devices.preprocess import (
    decompose,
    device_resolve_dynamic_wires,
    null_postprocessing,
    validate_device_wires,
)
from pennylane.exceptions import DeviceError
from pennylane.math import Interface
from pennylane.measurements import (
    ClassicalShadowMP,
    ExpectationMP,
    MeasurementProcess,
    SampleMeasurement,
    ShadowExpvalMP,
    StateMeasurement,
    VarianceMP,
)
from pennylane.operation import Operator
from pennylane.ops import CompositeOp, Conditional, Evolution, Exp, MidMeasure, Projector, SProd
from pennylane.ops.functions import bind_new_parameters
from pennylane.ops.qubit.observables import BasisStateProjector
from pennylane.tape import QuantumScript
from pennylane.wires import Wires

from simulator.pennylane.gradients.channels import has_scalar_parameters
from simulator.pennylane.gradients.jacobians import has_differentiable_results, is_differentiable
from simulator.pennylane.jobs import is_array
from simulator.pennylane.measure.hamiltonians import fixed_sum
from simulator.pennylane.translate import channels
from simulator.pennylane.translate.exponentials import has_shift_rule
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
from simulator.pennylane.translate.parameters import exponential_in, is_constant
from simulator.pennylane.translate.rows import row_of, split_rows
from simulator.pennylane.translate.rules import has_parts, parts_of
from simulator.pennylane.translate.tables import MatrixTooLargeError
from simulator.pennylane.translate.tapes import is_gate, loads_state
from simulator.pennylane.translate.templates import as_gate_run, is_template
from simulator.pennylane.translate.trainable_state import TrainableState
from simulator.pennylane.translate.wiring import natural_order

NAME = "simulator.qubit"

Transformed = tuple[Sequence[QuantumScript], Callable[..., Any]]

# The names that PennyLane's graph-based decomposition aims for.
_TARGETS = {
    *NATIVE,
    *(f"{modifier}({name})" for name in NATIVE for modifier in ("C", "Adjoint")),
    *("CNOT", "CY", "CZ", "CH", "CCZ", "CSWAP", "Toffoli", "MultiControlledX", "CRX", "CRY", "CRZ"),
    *("CRot", "ControlledPhaseShift", "ControlledQubitUnitary", "MidMeasureMP", "Snapshot"),
    *("TrainableState", "GateRun"),
    *channels.NAMES,
}


def _is_traced(value: Any, interface: Interface) -> bool:
    """Whether a framework may ask for a derivative by this value.

    `pennylane.numpy` marks every array as trainable, but only a box is being differentiated.
    """
    return bool(isbox(value) if interface == Interface.AUTOGRAD else qml.math.requires_grad(value))


def _is_varied(op: Operator, interface: Interface) -> bool:
    """Whether it is worth a longer tape to have the derivatives by its parameters.

    `jax.jit` traces all its arguments, such as the data that a StatePrep loads.
    """
    return any(
        _is_traced(value, interface) and type(value).__name__ != "DynamicJaxprTracer"
        for value in op.data
    )


def _hides_traced(op: Operator) -> bool:
    """Whether an `Evolution`'s generator has traced parameters, which its `data` leaves out."""
    found = exponential_in(op)
    return isinstance(found, Evolution) and not is_constant(*found.base.data)


def _leaves(op: Operator) -> list[Operator]:
    if isinstance(op, CompositeOp):
        return [leaf for operand in op.operands for leaf in _leaves(operand)]
    return _leaves(op.base) if isinstance(op, SProd) else [op]


def postselects(tape: QuantumScript) -> bool:
    return any(
        isinstance(op, Projector) or getattr(op, "postselect", None) is not None
        for op in tape.operations
        if not is_gate(op)
    )


def measures_midway(tape: QuantumScript) -> bool:
    return any(isinstance(op, MidMeasure) for op in tape.operations if not is_gate(op))


def is_boxed(tape: QuantumScript) -> bool:
    """Whether autograd is differentiating by a parameter of some operation."""
    return any(isbox(value) for op in tape.operations for value in op.data)


def traces_batch(tape: QuantumScript, interface: Interface) -> bool:
    """Whether a framework may ask for a derivative by a parameter that is broadcast."""
    return any(
        is_array(value) and _is_traced(value, interface) and op.batch_size
        for op in tape.operations
        for value in op.data
    )


def traces_template(tape: QuantumScript, interface: Interface) -> bool:
    """Whether a framework may ask for a derivative by a parameter of a template."""
    return any(
        is_template(op) and any(_is_traced(value, interface) for value in op.data)
        for op in tape.operations
    )


def defers(config: ExecutionConfig) -> bool:
    """Whether measurements are deferred. The adjoint method needs that, at a wire for each."""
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
    """Whether PennyLane's parameter shifts would give a wrong gradient, or an obscure error."""
    observables = [m.obs for m in tape.measurements if m.obs is not None]
    leaves = (leaf for op in observables if op.pauli_rep is None for leaf in _leaves(op))
    return (
        postselects(tape)
        or any(_is_varied(leaf, interface) for leaf in leaves)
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
    """Whether it is an exponential on which PennyLane's parameter shift goes wrong."""
    if (exponential := exponential_in(op)) is None:
        return False
    if isinstance(exponential, Evolution):
        if _hides_traced(op) or exponential.base.batch_size:
            return True
        return _is_varied(op, interface) and not has_shift_rule(row_of(op, 0))
    if exponential.batch_size:
        return True
    # PennyLane shifts an imaginary coefficient by real steps.
    coefficient = exponential.coeff
    return not is_constant(coefficient) and "complex" in qml.math.get_dtype_name(coefficient)


def _reaches_angles(op: Operator, interface: Interface) -> bool:
    op = op.base if isinstance(op, Conditional) else op
    if not any(_is_traced(value, interface) for value in op.data) or takes_angles(op):
        return True
    if is_channel(op):
        return has_scalar_parameters(op) or not _is_varied(op, interface)
    base = base_of(op)
    if isinstance(base, Exp):
        with qml.QueuingManager.stop_recording():
            parts = parts_of(row_of(base, 0))
        if parts is not None:
            return all(_reaches_angles(part, interface) for part in parts)
    elif has_parts(base):
        return True
    return any(map(is_array, op.data)) and not _is_varied(op, interface)


def accepts_analytic(measurement: MeasurementProcess) -> bool:
    if measurement.obs is None or measurement.obs.pauli_rep is not None:
        return isinstance(measurement, StateMeasurement)
    if type(measurement) in (ExpectationMP, VarianceMP):
        return all(leaf.has_matrix or leaf.has_sparse_matrix for leaf in _leaves(measurement.obs))
    return isinstance(measurement, StateMeasurement) and measurement.obs.has_diagonalizing_gates


def accepts_sampled(measurement: MeasurementProcess) -> bool:
    if not isinstance(measurement, SampleMeasurement | ClassicalShadowMP | ShadowExpvalMP):
        return False
    leaves = [] if measurement.obs is None else _leaves(measurement.obs)
    return all(leaf.has_diagonalizing_gates for leaf in leaves)


class _Decomposer:
    """Decomposes what the device cannot run, and what the adjoint method cannot differentiate."""

    def __init__(self, tape: QuantumScript, config: ExecutionConfig, wires: Wires | None) -> None:
        self._tape, self._config, self._wires = tape, config, wires
        # By identity, the broadcast operations that were left whole because they take no batch.
        self._unbatchable: dict[int, Operator] = {}

    def decompose(self) -> Transformed:
        """One tape, or one for each row if an operation takes no batch."""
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
            return any(_is_traced(value, config.interface) for value in op.data)
        return config.gradient_method == "adjoint" and _is_varied(op, config.interface)

    def _may_pack(self, angles: Any) -> bool:
        """Whether an array of angles can be one parameter, which few of PennyLane's routes take."""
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
        if (is_untraced or config.gradient_method not in (None, "adjoint")) and _hides_traced(op):
            raise DeviceError(
                "the generator of qml.evolve has traced coefficients, which PennyLane does not "
                "count as parameters. Write qml.exp(H, -1j * t), or use qml.TrotterProduct."
            )
        may_join = is_template(op) and not _names_parameters(self._tape, config)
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
    """Whether a decomposition has its operation's rows. Some mistake another axis for them."""
    if not op.batch_size:
        return True
    if type(base_of(op)) is qml.SpecialUnitary:
        return len(parts) == 1
    return all(part.batch_size in (None, op.batch_size) for part in parts)


def _names_parameters(tape: QuantumScript, config: ExecutionConfig) -> bool:
    """Whether the tape may go to `compute_derivatives` by hand, with no framework to trace it."""
    is_untraced = config.gradient_method == "adjoint" and config.interface == Interface.NUMPY
    return is_untraced and bool(tape.trainable_params)


@qml.transform
def fix_hamiltonians(tape: QuantumScript, config: ExecutionConfig) -> Transformed:
    """Take the constant coefficients of long Pauli sums out of the tape's parameters."""

    def fixed(measurement: MeasurementProcess) -> MeasurementProcess:
        if type(measurement) not in (ExpectationMP, VarianceMP) or measurement.obs is None:
            return measurement
        observable = fixed_sum(measurement.obs)
        return measurement if observable is None else _observing(measurement, observable)

    measurements = [*map(fixed, tape.measurements)]
    if all(map(is_, measurements, tape.measurements)) or _names_parameters(tape, config):
        return (tape,), null_postprocessing
    count = sum(len(op.data) for op in tape.operations)
    trainable = [number for number in tape.trainable_params if number < count]
    return (type(tape)(tape.operations, measurements, tape.shots, trainable),), null_postprocessing


@qml.transform
def to_native(tape: QuantumScript, config: ExecutionConfig, wires: Wires | None) -> Transformed:
    """Decompose what the device cannot run, and what the adjoint method could not differentiate."""
    natives, postprocessing = _Decomposer(tape, config, wires).decompose()
    return [_wired(native, tape, config, wires) for native in natives], postprocessing


def _wired(
    native: QuantumScript, written: QuantumScript, config: ExecutionConfig, wires: Wires | None
) -> QuantumScript:
    """The tape with its allocated wires resolved, and checked against the device's."""
    if any(isinstance(op, qml.allocation.Allocate) for op in native.operations):
        allow_resets = config.mcm_config.mcm_method != "deferred"
        (native,), _ = device_resolve_dynamic_wires(native, wires, allow_resets)
    if wires is None:
        # A decomposition may visit wires in another order than the user wrote, or leave some out.
        kept = [w for w in natural_order(written) if not isinstance(w, qml.allocation.DynamicWire)]
        wires = Wires(kept) + native.wires
    (validated,), _ = validate_device_wires(native, wires, name=NAME)
    return validated


@qml.transform
def split_varied_coefficients(tape: QuantumScript, interface: Interface) -> Transformed:
    """Leave trainable coefficients of observables to the framework, as factors of the results."""
    if any(m.obs is not None and _is_varied(m.obs, interface) for m in tape.measurements):
        split: Transformed = qml.transforms.split_to_single_terms(tape)
        return split
    return (tape,), null_postprocessing


@qml.transform
def freeze_unboxed(
    tape: QuantumScript, known: dict[tuple[int, ...], tuple[object, Operator]]
) -> Transformed:
    """Make plain arrays of the parameters that are marked trainable but are not differentiated.

    `known` has the operations that earlier tapes have had, by their identity and their data's.
    """

    def frozen(op: Operator) -> Operator:
        data = op.data
        is_idle = [isinstance(value, qml.numpy.tensor) for value in data]
        if not any(is_idle):
            return op
        if (key := (id(op), *map(id, data))) not in known:
            plain = [np.asarray(d) if idle else d for d, idle in zip(data, is_idle, strict=True)]
            known[key] = (op, data), bind_new_parameters(op, plain)
        return known[key][1]

    measurements = [
        m if m.obs is None or (obs := frozen(m.obs)) is m.obs else _observing(m, obs)
        for m in tape.measurements
    ]
    operations = [frozen(op) for op in tape.operations]
    return (tape.copy(operations=operations, measurements=measurements),), null_postprocessing


def _observing(measurement: MeasurementProcess, observable: Operator) -> MeasurementProcess:
    # `copy` would copy the old observable, term by term.
    twin = object.__new__(type(measurement))
    vars(twin).update(vars(measurement), obs=observable)
    return twin


@qml.transform
def split_traced_batch(tape: QuantumScript, interface: Interface) -> Transformed:
    """Split a traced broadcast, for which PennyLane's Jacobians have no axis, into its rows."""
    if traces_batch(tape, interface):
        return split_rows(tape)
    return (tape,), null_postprocessing
