"""PennyLane's Jacobians and their products, from the engine's gradients."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from pennylane.exceptions import DeviceError
from pennylane.math import Interface
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from simulator.engine.job import Gradient, Job
from simulator.pennylane.execution import Client, Results
from simulator.pennylane.gradients.channels import channel_derivatives, has_scalar_parameters
from simulator.pennylane.jobs import Row, TapeGroup, batch_size, is_array, tape_groups
from simulator.pennylane.measure.analytic import AnalyticMeasurer
from simulator.pennylane.translate.gate_runs import packed_width
from simulator.pennylane.translate.operations import is_channel
from simulator.pennylane.translate.pulses import pulses_in
from simulator.pennylane.translate.tapes import parameter_columns
from simulator.pennylane.translate.trainable_state import TrainableState

Array = NDArray[np.float64]

# Gives the weights (rows, sums, results) in the sums to differentiate, or None for each result.
_Cotangents = Callable[[TapeGroup], Array | None]

_ADVICE = "Use diff_method='parameter-shift' or 'finite-diff'."


def is_differentiable(measurement: MeasurementProcess) -> bool:
    if type(measurement) is ExpectationMP:
        return measurement.obs is not None
    is_plain = measurement.obs is None and measurement.mv is None
    return type(measurement) is ProbabilityMP and is_plain


def has_differentiable_results(tape: QuantumScript) -> bool:
    return (
        not tape.shots
        and bool(tape.measurements)
        and all(map(is_differentiable, tape.measurements))
    )


def parameter_refusal(op: Operator) -> DeviceError:
    """Return the error for a trainable parameter that is no angle."""
    if any(pulses_in([op])):
        return DeviceError(
            "a parameter of a ParametrizedEvolution is trainable, but it has no adjoint derivative "
            "or shift rule. Use diff_method='finite-diff', qml.gradients.pulse_odegen or "
            "qml.gradients.stoch_pulse_grad."
        )
    return DeviceError(
        f"a parameter of {op.name} is trainable, but the device cannot differentiate by it. Make "
        "it a constant, or build a matrix from rotations or Pauli words. With JAX, write "
        "jit(grad(f)) for grad(jit(f))."
    )


class _Trainable(NamedTuple):
    """A tape, the place of each trainable parameter among its columns, and all those columns."""

    tape: QuantumScript
    places: list[int | slice]
    columns: list[int]

    @staticmethod
    def of(tape: QuantumScript) -> "_Trainable":
        known, places = parameter_columns(tape.operations), []
        columns: list[int] = []
        for number in tape.trainable_params:
            if number >= len(known):
                raise parameter_refusal(tape.par_info[number]["op"])
            places.append(place := known[number])
            columns += range(place.start, place.stop) if isinstance(place, slice) else [place]
        return _Trainable(tape, places, columns)

    @property
    def is_packed(self) -> bool:
        return any(isinstance(place, slice) for place in self.places)


def _require_differentiable(group: TapeGroup, tapes: Sequence[_Trainable]) -> None:
    if group.bound.compiled.is_dynamic:
        raise DeviceError(
            "the adjoint method cannot differentiate through mid-circuit measurements. Use "
            "diff_method='finite-diff', or 'parameter-shift' if nothing is postselected."
        )
    known = {*group.bound.angles, *group.bound.packed}
    if isinstance(group.bound.preparation, TrainableState):
        known.update(range(len(group.bound.preparation.data)))
    for tape, places, _ in tapes:
        for number, place in zip(tape.trainable_params, places, strict=True):
            if isinstance(place, int) and place not in known:
                op = tape.par_info[number]["op"]
                if not has_scalar_parameters(op):
                    raise parameter_refusal(op)
        if tape.shots:
            raise DeviceError(f"the adjoint method cannot differentiate with shots. {_ADVICE}")
        for measurement in tape.measurements:
            if not is_differentiable(measurement):
                message = f"the adjoint method cannot differentiate {measurement}. {_ADVICE}"
                raise DeviceError(message)


def _request(group: TapeGroup, tapes: Sequence[_Trainable], with_values: bool) -> Gradient:
    """Ask for the derivatives by the symbols that are multiples of trainable parameters."""
    own = [tapes[number] for number in dict.fromkeys(row.tape for row in group.rows)]
    _require_differentiable(group, own)
    segment, first = group.bound.compiled.whole, 0
    by_amplitudes = isinstance(group.bound.preparation, TrainableState)
    if not by_amplitudes:
        is_wanted = segment.columns >= min(min(tape.columns) for tape in own)
        first = int(np.argmax(np.append(is_wanted, True)))
    if not group.bound.compiled.noise_width:
        undone = segment.program if by_amplitudes else segment.program.tail(first)
        if not all(operation.is_unitary for operation in undone.operations):
            raise DeviceError(
                f"the adjoint method cannot undo a matrix that is not unitary. {_ADVICE}"
            )
    is_trainable = np.zeros(group.bound.width, bool)
    for tape in own:
        is_trainable[tape.columns] = True
    return Gradient(
        first, by_amplitudes, with_values, np.flatnonzero(is_trainable[segment.columns])
    )


def _derivatives(
    client: Client,
    tapes: Sequence[_Trainable],
    cotangents: _Cotangents,
    values: Results | None = None,
) -> Iterator[tuple[TapeGroup, Row, Array]]:
    """Yield each row of a trainable tape with its derivatives, (sums, trainable columns).

    The same jobs add the results of those tapes to `values`.
    """
    with client.call() as call:
        constant = {number for number, own in enumerate(tapes) if not own.columns}
        groups = tape_groups([own.tape for own in tapes], client.wires, left_out=constant)
        jobs = [
            group.job(client.trajectories, _request(group, tapes, bool(values)), cotangents(group))
            for group in groups
        ]
        results = client.run(call, groups, jobs)
        if values:
            values.add(groups, results, client.rng)
    by_channels = (
        [*map(partial(_by_channels, client), tapes)]
        if any(group.bound.compiled.noise_width for group in groups)
        else None
    )
    for group, job, result in zip(groups, jobs, results, strict=True):
        assert result.gradients is not None
        found = group.bound.compiled.whole.gradients(result.gradients, group.bound.width)
        if result.amplitude_gradients is not None:
            by_part = cast(TrainableState, group.bound.preparation).gradients(
                result.amplitude_gradients
            )
            found[..., : by_part.shape[-1]] += by_part
        for place, row in enumerate(group.rows):
            for column, slopes in by_channels[row.tape].items() if by_channels else ():
                found[:, place, column] = _summed_slopes(group, slopes, job, place)
            yield group, row, found[:, place, tapes[row.tape].columns]


def _by_channels(client: Client, trainable: _Trainable) -> dict[int, list[Array]]:
    """Return each measurement's derivatives, by the columns of trainable channel parameters."""
    tape = trainable.tape
    columns = {
        number: cast(int, place)
        for number, place in zip(tape.trainable_params, trainable.places, strict=True)
        if is_channel(tape.par_info[number]["op"])
    }
    rows, found = batch_size(tape) or 1, channel_derivatives(client, tape, [*columns])
    return {
        column: [np.reshape(own, (rows, -1)) for own in slopes]
        for column, slopes in zip(columns.values(), found, strict=True)
    }


def _summed_slopes(group: TapeGroup, slopes: list[Array], job: Job, place: int) -> Array:
    """Return the derivatives of a job's sums in one of its rows, from those of the measurements."""
    by_result = np.zeros(_measurer(group).readout_ends[-1])
    for results, own in zip(_measurer(group).result_ranges, slopes, strict=True):
        by_result[results] = own[group.rows[place].row]
    if (weights := job.rows.cotangents) is None:
        return by_result
    return np.asarray(weights[place] @ by_result)


def _measurer(group: TapeGroup) -> AnalyticMeasurer:
    return cast(AnalyticMeasurer, group.measurer)


def _shapes(client: Client, tape: QuantumScript) -> list[tuple[int, ...]]:
    wires, rows = len(client.wires or tape.wires), batch_size(tape)
    leading = () if rows is None else (rows,)
    return [(*leading, *measurement.shape(None, wires)) for measurement in tape.measurements]


def jacobian_arrays(
    client: Client, tapes: Sequence[QuantumScript], values: Results | None = None
) -> list[list[Array]]:
    """Return the Jacobians by tape and measurement, with the trainable angles' axis first."""
    trainable = [*map(_Trainable.of, tapes)]
    arrays = [
        [np.zeros((len(columns), *shape)) for shape in _shapes(client, tape)]
        for tape, _, columns in trainable
    ]
    counts = [batch_size(tape) or 1 for tape in tapes]
    for group, row, found in _derivatives(client, trainable, lambda group: None, values):
        for array, results in zip(arrays[row.tape], _measurer(group).result_ranges, strict=True):
            array.reshape(len(array), counts[row.tape], -1)[:, row.row] = found[results].T
    return arrays


def _single_or_all(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def _scalar_jacobians(
    client: Client, tapes: Sequence[QuantumScript], values: Results | None = None
) -> list[list[Array]]:
    if any(
        _Trainable.of(tape).is_packed for tape in tapes if any(map(packed_width, tape.operations))
    ):
        raise DeviceError(
            "a Jacobian needs scalar trainable parameters, but a template's are in one array. "
            "Preprocess the tape with an ExecutionConfig whose gradient_method is 'adjoint'."
        )
    return jacobian_arrays(client, tapes, values)


def jacobians(
    client: Client, tapes: Sequence[QuantumScript], values: Results | None = None
) -> tuple[Any, ...]:
    for tape in tapes:
        if batch_size(tape) and any(map(is_array, tape.get_parameters())):
            raise DeviceError(
                "a Jacobian needs scalar trainable parameters, but one is an array. Make it a "
                "constant, or split a broadcast tape with qml.transforms.broadcast_expand."
            )
    return tuple(
        _single_or_all([_single_or_all(list(map(np.asarray, array))) for array in arrays])
        for arrays in _scalar_jacobians(client, tapes, values)
    )


def jvps(client: Client, tapes: Sequence[QuantumScript], tangents: Any) -> tuple[Any, ...]:
    def contracted(array: Array, tangent: Any) -> Array:
        """Return the product of the derivatives with some tangents.

        A broadcast parameter's tangent has an entry for each row.
        """
        changes = [(derivative.T * step).T for derivative, step in zip(array, tangent, strict=True)]
        return np.asarray(np.reshape(changes, array.shape).sum(axis=0))

    return tuple(
        _single_or_all([contracted(array, tangent) for array in arrays])
        for arrays, tangent in zip(_scalar_jacobians(client, tapes), tangents, strict=True)
    )


def _cotangent_table(client: Client, tape: QuantumScript, cotangents: Any) -> list[Array]:
    """Shape each measurement's cotangent as (..., rows, size). `jax.jacobian` adds an axis."""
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

    def weights(group: TapeGroup) -> Array:
        measurer = _measurer(group)
        joined = np.zeros((*outer, len(group.rows), measurer.readout_ends[-1]))
        for place, row in enumerate(group.rows):
            for table, results in zip(tables[row.tape], measurer.result_ranges, strict=True):
                joined[..., place, results] = table[..., row.row, :]
        return joined.reshape(-1, *joined.shape[-2:]).swapaxes(0, 1)

    trainable = [*map(_Trainable.of, tapes)]
    gradients = [
        np.zeros((len(own.columns), *table[0].shape[:-1]))
        for own, table in zip(trainable, tables, strict=True)
    ]
    for _, row, found in _derivatives(client, trainable, weights):
        gradients[row.tape][..., row.row] = found.T.reshape(-1, *outer)
    return tuple(_summed(*pair, interface) for pair in zip(trainable, gradients, strict=True))


def _summed(trainable: _Trainable, gradients: Array, interface: Interface) -> tuple[Any, ...]:
    """Add up the rows' derivatives for each parameter that the rows share.

    Beside a broadcast parameter, the others keep their rows too in JAX, where the rows are those of
    `jax.vmap`, and in PyTorch, which takes only one shape and adds them up itself.
    """
    if trainable.is_packed:
        return tuple(_by_parameter(trainable, gradients))
    broadcast = list(map(is_array, trainable.tape.get_parameters()))
    if not any(broadcast):
        return tuple(map(np.asarray, gradients.sum(axis=-1)))
    keeps_rows = interface in (Interface.JAX, Interface.JAX_JIT, Interface.TORCH)
    return tuple(
        derivative if is_broadcast or keeps_rows else np.asarray(derivative.sum(axis=-1))
        for derivative, is_broadcast in zip(gradients, broadcast, strict=True)
    )


def _by_parameter(trainable: _Trainable, gradients: Array) -> Iterator[Array]:
    """Cut (columns, rows) into derivatives that have the parameters' shapes, as autograd wants."""
    first = 0
    for place, value in zip(trainable.places, trainable.tape.get_parameters(), strict=True):
        is_packed = isinstance(place, slice)
        width = place.stop - place.start if isinstance(place, slice) else 1
        own = gradients[first : first + width].T if is_packed else gradients[first]
        yield own if np.ndim(value) > is_packed else np.asarray(own.sum(axis=0))
        first += width
