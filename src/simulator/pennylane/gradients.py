"""PennyLane's Jacobians and their products, from the engine's gradients."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from pennylane.exceptions import DeviceError
from pennylane.math import Interface
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.tape import QuantumScript

from simulator.engine.job import Gradient
from simulator.pennylane.analytic import AnalyticMeasurer
from simulator.pennylane.batching import Batch, Row, batch_size, batches, is_array
from simulator.pennylane.execution import Client
from simulator.pennylane.trainable_state import TrainableState

Array = NDArray[np.float64]

# Gives the weights of each readout's results in the sums to differentiate, or None for all results.
_Cotangents = Callable[[Batch], list[Array] | None]

_ADVICE = "Use diff_method='parameter-shift' or 'finite-diff'."


def is_differentiable(measurement: MeasurementProcess) -> bool:
    if type(measurement) is ExpectationMP:
        return measurement.obs is not None
    is_plain = measurement.obs is None and measurement.mv is None
    return type(measurement) is ProbabilityMP and is_plain


def _require_differentiable(batch: Batch, tapes: Sequence[QuantumScript]) -> None:
    if batch.bound.compiled.is_dynamic:
        raise DeviceError(
            "the adjoint method cannot differentiate through mid-circuit measurements. Use "
            "diff_method='finite-diff', or 'parameter-shift' if nothing is postselected."
        )
    known = set(batch.bound.compiled.parameters)
    if isinstance(batch.bound.preparation, TrainableState):
        known.update(range(len(batch.bound.preparation.data)))
    for tape in tapes:
        if others := set(tape.trainable_params) - known:
            raise DeviceError(
                f"a parameter of {tape.par_info[min(others)]['op'].name} is trainable, but the "
                "device cannot differentiate by it. Make it a constant, or build a matrix from "
                "rotations or Pauli words. With JAX, write jit(grad(f)) for grad(jit(f))."
            )
        if tape.shots:
            raise DeviceError(f"the adjoint method cannot differentiate with shots. {_ADVICE}")
        for measurement in tape.measurements:
            if not is_differentiable(measurement):
                message = f"the adjoint method cannot differentiate {measurement}. {_ADVICE}"
                raise DeviceError(message)


def _request(batch: Batch, tapes: Sequence[QuantumScript], cotangents: _Cotangents) -> Gradient:
    """Ask for the derivatives from the first trainable parameter on."""
    own = [tapes[number] for number in dict.fromkeys(row.tape for row in batch.rows)]
    _require_differentiable(batch, own)
    segment, first = batch.bound.compiled.whole, 0
    by_amplitudes = isinstance(batch.bound.preparation, TrainableState)
    if not by_amplitudes:
        first = int(np.argmax(segment.columns >= min(min(tape.trainable_params) for tape in own)))
    if batch.bound.compiled.noise_width:
        if by_amplitudes:
            raise DeviceError(f"the device cannot differentiate a StatePrep under noise. {_ADVICE}")
    elif not (segment.gates if by_amplitudes else segment.gates.tail(first)).is_unitary:
        raise DeviceError(f"the adjoint method cannot undo a matrix that is not unitary. {_ADVICE}")
    return Gradient(cotangents(batch), first, by_amplitudes, with_values=False)


def _derivatives(
    client: Client, tapes: Sequence[QuantumScript], cotangents: _Cotangents
) -> Iterator[tuple[Row, Array]]:
    """For each row of a trainable tape, the derivatives (sums, trainable parameters)."""
    with client.call() as call:
        work = batches(tapes, client.wires, only_trainable=True)
        jobs = [
            batch.job(client.trajectories, _request(batch, tapes, cotangents)) for batch in work
        ]
        results = client.run(call, work, jobs)
    for batch, result in zip(work, results, strict=True):
        assert result.gradients is not None
        found = batch.bound.compiled.whole.gradients(result.gradients, len(batch.bound.values))
        if result.amplitude_gradients is not None:
            by_part = cast(TrainableState, batch.bound.preparation).gradients(
                result.amplitude_gradients
            )
            found[..., : by_part.shape[-1]] += by_part
        for place, row in enumerate(batch.rows):
            yield row, found[:, place, tapes[row.tape].trainable_params]


def _measurer(row: Row) -> AnalyticMeasurer:
    return cast(AnalyticMeasurer, row.measurer)


def _shapes(client: Client, tape: QuantumScript) -> list[tuple[int, ...]]:
    wires, rows = len(client.wires or tape.wires), batch_size(tape)
    leading = () if rows is None else (rows,)
    return [(*leading, *measurement.shape(None, wires)) for measurement in tape.measurements]


def _jacobian_arrays(client: Client, tapes: Sequence[QuantumScript]) -> list[list[Array]]:
    """Per tape and measurement, an array with an axis for the trainable parameters first."""
    arrays = [
        [np.zeros((len(tape.trainable_params), *shape)) for shape in _shapes(client, tape)]
        for tape in tapes
    ]
    counts = [batch_size(tape) or 1 for tape in tapes]
    for row, found in _derivatives(client, tapes, lambda batch: None):
        for array, results in zip(arrays[row.tape], _measurer(row).result_ranges, strict=True):
            array.reshape(len(array), counts[row.tape], -1)[:, row.row] = found[results].T
    return arrays


def _single_or_all(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def jacobians(client: Client, tapes: Sequence[QuantumScript]) -> tuple[Any, ...]:
    for tape in tapes:
        if batch_size(tape) and any(map(is_array, tape.get_parameters())):
            raise DeviceError(
                "a Jacobian needs scalar trainable parameters, but one is an array. Make it a "
                "constant, or split a broadcast tape with qml.transforms.broadcast_expand."
            )
    return tuple(
        _single_or_all([_single_or_all(list(map(np.asarray, array))) for array in arrays])
        for arrays in _jacobian_arrays(client, tapes)
    )


def jvps(client: Client, tapes: Sequence[QuantumScript], tangents: Any) -> tuple[Any, ...]:
    def contracted(array: Array, tangent: Any) -> Array:
        """The product of the derivatives with some tangents.

        A broadcast parameter's tangent has an entry for each row.
        """
        changes = [(derivative.T * step).T for derivative, step in zip(array, tangent, strict=True)]
        return np.asarray(np.reshape(changes, array.shape).sum(axis=0))

    return tuple(
        _single_or_all([contracted(array, tangent) for array in arrays])
        for arrays, tangent in zip(_jacobian_arrays(client, tapes), tangents, strict=True)
    )


def _cotangent_table(client: Client, tape: QuantumScript, cotangents: Any) -> list[Array]:
    """Per measurement (..., rows, size). `jax.jacobian` puts an axis of its own in front."""
    shapes, rows = _shapes(client, tape), batch_size(tape) or 1
    is_listed = len(shapes) > 1 or (isinstance(cotangents, tuple) and len(cotangents) == 1)
    listed = cotangents if is_listed else [cotangents]
    arrays = [np.asarray(np.real(cotangent), float) for cotangent in listed]
    pairs = list(zip(arrays, shapes, strict=True))
    outer = np.broadcast_shapes(*(a.shape[: max(a.ndim - len(s), 0)] for a, s in pairs))
    return [np.broadcast_to(a, (*outer, *s)).reshape(*outer, rows, -1) for a, s in pairs]


def vjps(
    client: Client, tapes: Sequence[QuantumScript], cotangents: Any, interface: Interface
) -> tuple[Any, ...]:
    tables = [_cotangent_table(client, *pair) for pair in zip(tapes, cotangents, strict=True)]
    outer = np.broadcast_shapes(*(table[0].shape[:-2] for table in tables))
    tables = [[np.broadcast_to(a, (*outer, *a.shape[-2:])) for a in table] for table in tables]

    def weights(batch: Batch) -> list[Array]:
        ends = _measurer(batch.rows[0]).readout_ends
        joined = np.zeros((*outer, len(batch.rows), ends[-1]))
        for place, row in enumerate(batch.rows):
            for table, results in zip(tables[row.tape], _measurer(row).result_ranges, strict=True):
                joined[..., place, results] = table[..., row.row, :]
        return np.split(joined.reshape(-1, *joined.shape[-2:]), ends[:-1], axis=2)

    gradients = [
        np.zeros((len(tape.trainable_params), *table[0].shape[:-1]))
        for tape, table in zip(tapes, tables, strict=True)
    ]
    for row, found in _derivatives(client, tapes, weights):
        gradients[row.tape][..., row.row] = found.T.reshape(-1, *outer)
    return tuple(_summed(*pair, interface) for pair in zip(tapes, gradients, strict=True))


def _summed(tape: QuantumScript, gradients: Array, interface: Interface) -> tuple[Any, ...]:
    """Add up the rows' derivatives for each parameter that the rows share.

    Beside a broadcast parameter, the others keep their rows too in JAX, where the rows are those of
    `jax.vmap`, and in PyTorch, which takes only one shape and adds them up itself.
    """
    broadcast = list(map(is_array, tape.get_parameters()))
    if not any(broadcast):
        return tuple(map(np.asarray, gradients.sum(axis=-1)))
    keeps_rows = interface in (Interface.JAX, Interface.JAX_JIT, Interface.TORCH)
    return tuple(
        derivative if is_broadcast or keeps_rows else np.asarray(derivative.sum(axis=-1))
        for derivative, is_broadcast in zip(gradients, broadcast, strict=True)
    )
