"""Jacobians and their products, from backward walks of a state and its co-state.

A walk gives the derivatives of one real number per row of a batch. The final state is computed
anew for each walk, so there are never more than two states, whatever the number of observables.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pennylane.exceptions import DeviceError
from pennylane.math import Interface
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.tape import QuantumScript

from simulator.engine.plans.adjoint import backpropagate
from simulator.engine.plans.evolve import evolve
from simulator.engine.state.operators import apply_diagonal, apply_paulis
from simulator.engine.state.sharded import ShardedState
from simulator.pennylane.bases import measured_bits
from simulator.pennylane.batching import Batch, batch_size, is_array
from simulator.pennylane.execution import Runner
from simulator.pennylane.observables import Observable, joined
from simulator.pennylane.program import Segment
from simulator.pennylane.trainable_state import TrainableState

Array = NDArray[np.float64]

_ADVICE = "Use diff_method='parameter-shift' or 'finite-diff'."


class _Walk(NamedTuple):
    """`write` makes the co-state from the state. The derivatives are then scaled by row."""

    write: Callable[[ShardedState, ShardedState], None]
    scales: Array


def is_differentiable(measurement: MeasurementProcess) -> bool:
    if type(measurement) is ExpectationMP:
        return measurement.obs is not None
    is_plain = measurement.obs is None and measurement.mv is None
    return type(measurement) is ProbabilityMP and is_plain


def _require_differentiable(batch: Batch, tapes: Sequence[QuantumScript]) -> None:
    if batch.script.program.is_dynamic:
        raise DeviceError(
            "the adjoint method cannot differentiate through mid-circuit measurements. Use "
            "diff_method='finite-diff', or 'parameter-shift' if nothing is postselected."
        )
    known = set(batch.script.program.parameters)
    if isinstance(batch.script.preparation, TrainableState):
        known.update(range(len(batch.script.preparation.data)))
    for tape in {tapes[row.tape] for row in batch.rows}:
        if others := set(tape.trainable_params) - known:
            raise DeviceError(
                f"a parameter of {tape.par_info[min(others)]['op'].name} is trainable, but the "
                "device cannot differentiate by it. Make it a constant, or build a matrix from "
                "rotations or Pauli words. With JAX, write jit(grad(f)) for grad(jit(f))."
            )
    if batch.tape.shots:
        raise DeviceError(f"the adjoint method cannot differentiate with shots. {_ADVICE}")
    for measurement in batch.tape.measurements:
        if not is_differentiable(measurement):
            raise DeviceError(f"the adjoint method cannot differentiate {measurement}. {_ADVICE}")


class _Adjoint:
    """The derivatives of a batch's measurements by all the parameters of its operations."""

    def __init__(self, runner: Runner, batch: Batch, tapes: Sequence[QuantumScript]) -> None:
        _require_differentiable(batch, tapes)
        self._runner, self._batch = runner, batch
        self._wiring = wiring = batch.script.program.wiring
        program, preparation = batch.script.program, batch.script.preparation
        self._start = preparation if isinstance(preparation, TrainableState) else None
        # The gates that a walk undoes.
        self._tail = program.segments[0] if program.segments else Segment([])
        if self._start is None:
            trainable = (tapes[row.tape].trainable_params for row in batch.rows)
            self._tail = self._tail.tail(min(min(places) for places in trainable if places))
        if not self._tail.is_unitary:
            raise DeviceError(
                f"the adjoint method cannot undo a matrix that is not unitary. {_ADVICE}"
            )
        self._readouts = [
            measured_bits(m, wiring) if m.obs is None else Observable.of(m.obs, wiring)
            for m in batch.tape.measurements
        ]
        # Each measurement's number of results.
        self.sizes = [1 if isinstance(r, Observable) else 1 << len(r) for r in self._readouts]

    def product(self, cotangents: Sequence[Array]) -> Array:
        """From (rows, size) for each measurement, (rows, parameters)."""
        gradients, tail = np.zeros(self._batch.parameters.shape), self._tail
        for walk in self._walks(cotangents):
            with closing(self._final_state()) as state, closing(state.empty_like()) as costate:
                walk.write(state, costate)
                angles = tail.angles(self._batch.parameters)
                found = backpropagate(state, costate, tail.gates, angles)
                if self._start is not None:
                    by_amplitude = self._start.gradients(costate, self._wiring)
                    gradients[:, : by_amplitude.shape[1]] += by_amplitude * walk.scales
            np.add.at(gradients.T, tail.columns, (found * tail.scales * walk.scales).T)
        return gradients

    def jacobian(self) -> list[Array]:
        """For each measurement, (rows, size, parameters)."""
        rows = len(self._batch.rows)
        cotangents = [np.zeros((rows, size)) for size in self.sizes]
        blocks = []
        for cotangent in cotangents:
            gradients = []
            for unit in cotangent.T:
                unit[:] = 1
                gradients.append(self.product(cotangents))
                unit[:] = 0
            blocks.append(np.stack(gradients, axis=1))
        return blocks

    def _final_state(self) -> ShardedState:
        widest = max((r.widest for r in self._readouts if isinstance(r, Observable)), default=0)
        if kept := self._runner.take_kept(self._batch, widest):
            return kept
        state = self._runner.new_state(self._batch, widest)
        self._batch.prepare(state)
        for segment in self._batch.script.program.segments:
            evolve(state, segment.gates, segment.angles(self._batch.parameters))
        return state

    def _walks(self, cotangents: Sequence[Array]) -> Iterator[_Walk]:
        """Pauli terms and probabilities, weighted by row, add up to one co-state."""
        sums, weights = [], []
        writers: list[Callable[..., None]] = []
        for readout, cotangent in zip(self._readouts, cotangents, strict=True):
            if not cotangent.any():
                continue
            if isinstance(readout, Observable):
                sums.append(readout.paulis)
                weights.append(cotangent * readout.paulis.coefficients)
                yield from (_Walk(part.write, cotangent) for part in readout.others)
            else:
                writers.append(partial(apply_diagonal, entries=cotangent, qubits=readout))
        if any(len(terms.x) for terms in sums):
            writers.append(partial(apply_paulis, paulis=joined(sums), weights=np.hstack(weights)))

        def write(state: ShardedState, costate: ShardedState) -> None:
            for place, writer in enumerate(writers):
                writer(state, costate, accumulate=place > 0)

        if writers:
            yield _Walk(write, np.ones((1, 1)))


def _shapes(runner: Runner, tape: QuantumScript) -> list[tuple[int, ...]]:
    wires, rows = len(runner.wires or tape.wires), batch_size(tape)
    leading = () if rows is None else (rows,)
    return [(*leading, *measurement.shape(None, wires)) for measurement in tape.measurements]


def _trainable(
    runner: Runner, work: list[Batch], tapes: Sequence[QuantumScript]
) -> Iterator[tuple[Batch, _Adjoint]]:
    """Last first, since the forward run may have left that one's state."""
    for batch in reversed(work):
        if any(tapes[row.tape].trainable_params for row in batch.rows):
            yield batch, _Adjoint(runner, batch, tapes)


def _jacobian_arrays(runner: Runner, tapes: Sequence[QuantumScript]) -> list[list[Array]]:
    """Per tape and measurement, an array with an axis for the trainable parameters first."""
    arrays = [
        [np.zeros((len(tape.trainable_params), *shape)) for shape in _shapes(runner, tape)]
        for tape in tapes
    ]
    trainable = [list(tape.trainable_params) for tape in tapes]
    counts = [batch_size(tape) or 1 for tape in tapes]
    with runner.session(tapes, "jacobian", trainable) as work:
        for batch, adjoint in _trainable(runner, work, tapes):
            for place, block in enumerate(adjoint.jacobian()):
                for row, gradients in zip(batch.rows, block, strict=True):
                    target = arrays[row.tape][place].reshape(-1, counts[row.tape], len(gradients))
                    target[:, row.row] = gradients[:, trainable[row.tape]].T
    return arrays


def _single_or_all(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else tuple(items)


def jacobians(runner: Runner, tapes: Sequence[QuantumScript]) -> tuple[Any, ...]:
    for tape in tapes:
        if batch_size(tape) and any(map(is_array, tape.get_parameters())):
            raise DeviceError(
                "a Jacobian needs scalar trainable parameters, but one is an array. Make it a "
                "constant, or split a broadcast tape with qml.transforms.broadcast_expand."
            )
    return tuple(
        _single_or_all([_single_or_all(list(map(np.asarray, array))) for array in arrays])
        for arrays in _jacobian_arrays(runner, tapes)
    )


def jvps(runner: Runner, tapes: Sequence[QuantumScript], tangents: Any) -> tuple[Any, ...]:
    def contracted(array: Array, tangent: Any) -> Array:
        """A broadcast parameter's tangent has an entry for each row."""
        changes = [(derivative.T * step).T for derivative, step in zip(array, tangent, strict=True)]
        return np.asarray(np.reshape(changes, array.shape).sum(axis=0))

    return tuple(
        _single_or_all([contracted(array, tangent) for array in arrays])
        for arrays, tangent in zip(_jacobian_arrays(runner, tapes), tangents, strict=True)
    )


def _cotangent_table(runner: Runner, tape: QuantumScript, cotangents: Any) -> list[Array]:
    """Per measurement (..., rows, size). `jax.jacobian` puts an axis of its own in front."""
    shapes, rows = _shapes(runner, tape), batch_size(tape) or 1
    is_listed = len(shapes) > 1 or (isinstance(cotangents, tuple) and len(cotangents) == 1)
    listed = cotangents if is_listed else [cotangents]
    arrays = [np.asarray(np.real(cotangent), float) for cotangent in listed]
    pairs = list(zip(arrays, shapes, strict=True))
    outer = np.broadcast_shapes(*(a.shape[: max(a.ndim - len(s), 0)] for a, s in pairs))
    return [np.broadcast_to(a, (*outer, *s)).reshape(*outer, rows, -1) for a, s in pairs]


def vjps(
    runner: Runner, tapes: Sequence[QuantumScript], cotangents: Any, interface: Interface
) -> tuple[Any, ...]:
    tables = [_cotangent_table(runner, *pair) for pair in zip(tapes, cotangents, strict=True)]
    outer = np.broadcast_shapes(*(table[0].shape[:-2] for table in tables))
    tables = [[np.broadcast_to(a, (*outer, *a.shape[-2:])) for a in table] for table in tables]
    trainable = [list(tape.trainable_params) for tape in tapes]
    gradients = [
        np.zeros((len(t), *a[0].shape[:-1])) for t, a in zip(trainable, tables, strict=True)
    ]
    with runner.session(tapes, "vjp", trainable, *(a for table in tables for a in table)) as work:
        for batch, adjoint in _trainable(runner, work, tapes):
            for index in np.ndindex(outer):
                by_row = [[a[*index, row.row] for a in tables[row.tape]] for row in batch.rows]
                found = adjoint.product([np.array(column) for column in zip(*by_row, strict=True)])
                for row, values in zip(batch.rows, found, strict=True):
                    gradients[row.tape][:, *index, row.row] = values[trainable[row.tape]]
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
