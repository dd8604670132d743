"""The device's checks of measurements, and its transforms of a tape's parameters."""

from operator import is_

import numpy as np
import pennylane as qml
from pennylane.devices import ExecutionConfig
from pennylane.devices.preprocess import (
    null_postprocessing,
)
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
from pennylane.ops.functions import bind_new_parameters
from pennylane.tape import QuantumScript

from simulator.pennylane.inspection import (
    Transformed,
    is_varied,
    leaves_of,
    names_parameters,
    traces_batch,
)
from simulator.pennylane.measure.hamiltonians import fixed_sum
from simulator.pennylane.translate.rows import split_rows


def accepts_analytic(measurement: MeasurementProcess) -> bool:
    if measurement.obs is None or measurement.obs.pauli_rep is not None:
        return isinstance(measurement, StateMeasurement)
    if type(measurement) in (ExpectationMP, VarianceMP):
        return all(leaf.has_matrix or leaf.has_sparse_matrix for leaf in leaves_of(measurement.obs))
    return isinstance(measurement, StateMeasurement) and measurement.obs.has_diagonalizing_gates


def accepts_sampled(measurement: MeasurementProcess) -> bool:
    if not isinstance(measurement, SampleMeasurement | ClassicalShadowMP | ShadowExpvalMP):
        return False
    leaves = [] if measurement.obs is None else leaves_of(measurement.obs)
    return all(leaf.has_diagonalizing_gates for leaf in leaves)


@qml.transform
def fix_hamiltonians(tape: QuantumScript, config: ExecutionConfig) -> Transformed:
    """Take the constant coefficients of long Pauli sums out of the tape's parameters."""

    def fixed(measurement: MeasurementProcess) -> MeasurementProcess:
        if type(measurement) not in (ExpectationMP, VarianceMP) or measurement.obs is None:
            return measurement
        observable = fixed_sum(measurement.obs)
        return measurement if observable is None else _observing(measurement, observable)

    measurements = [*map(fixed, tape.measurements)]
    if all(map(is_, measurements, tape.measurements)) or names_parameters(tape, config):
        return (tape,), null_postprocessing
    count = sum(len(op.data) for op in tape.operations)
    trainable = [number for number in tape.trainable_params if number < count]
    return (type(tape)(tape.operations, measurements, tape.shots, trainable),), null_postprocessing


@qml.transform
def split_varied_coefficients(tape: QuantumScript, interface: Interface) -> Transformed:
    """Leave trainable coefficients of observables to the framework, as factors of the results."""
    if any(m.obs is not None and is_varied(m.obs, interface) for m in tape.measurements):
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
