"""Calls under `jax.jit` whose traced program has the same size for any number of rows and angles.

PennyLane's own callback returns a Jacobian with one array for each scalar parameter, so it cannot
take a broadcast parameter or an array of angles. This one returns an array for each measurement.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices.preprocess import null_postprocessing
from pennylane.math import Interface
from pennylane.tape import QuantumScript

from simulator.pennylane.gradients.jacobians import (
    Array,
    has_differentiable_results,
    parameter_refusal,
)
from simulator.pennylane.inspection import Transformed, traces_batch
from simulator.pennylane.translate.gate_runs import packed_width
from simulator.pennylane.translate.operations import takes_angles
from simulator.pennylane.translate.trainable_state import TrainableState

_Tapes = Sequence[QuantumScript]
# For each tape, something for each of its parameters or measurements.
_ByTape = list[list[Any]]


class JittedCall:
    """The tapes of one execution, which share a callback so that ranks run them in one order.

    Args:
        execute: Gives the results of some tapes.
        differentiate: Gives, per tape and measurement, the derivatives by each angle in turn.
        wires: The device's number of wires, or 0 if it has none.
    """

    def __init__(
        self,
        execute: Callable[[_Tapes], Sequence[Any]],
        differentiate: Callable[[_Tapes], list[list[Array]]],
        wires: int,
    ) -> None:
        self._execute, self._differentiate, self._wires = execute, differentiate, wires
        self._waiting: list[tuple[QuantumScript, list[Any]]] = []

    def take(self, tape: QuantumScript) -> Callable[[Any], Any]:
        """Add a tape, and return the postprocessing that gives its results."""
        results: list[Any] = []
        self._waiting.append((tape, results))

        def postprocessing(_: Any) -> Any:
            if not results:
                waiting, self._waiting = self._waiting, []
                found = self._traced([own for own, _ in waiting])
                for (_, slot), values in zip(waiting, found, strict=True):
                    slot += values
            return results[0] if len(results) == 1 else tuple(results)

        return postprocessing

    def _traced(self, tapes: _Tapes) -> _ByTape:
        import jax

        parameters = [tape.get_parameters(trainable_only=False) for tape in tapes]
        places = [[n for n, p in enumerate(own) if isinstance(p, jax.Array)] for own in parameters]
        real = jax.dtypes.canonicalize_dtype(float)
        declared: Any = jax.ShapeDtypeStruct
        shapes = [[declared(s, real) for s in self._shapes(tape)] for tape in tapes]
        callback = partial(jax.pure_callback, vmap_method="sequential")

        def on_host(values: _ByTape, trainable: list[list[int]] | None = None) -> Any:
            bound = [*map(_bound, tapes, places, values, trainable or [[]] * len(tapes))]
            results = [
                [*own] if len(tape.measurements) > 1 else [own]
                for tape, own in zip(bound, self._execute(bound), strict=True)
            ]
            found = results if trainable is None else (results, self._differentiate(bound))
            return jax.tree.map(lambda array: np.asarray(array, real), found)

        def with_tangents(primals: tuple[_ByTape], tangents: tuple[_ByTape]) -> tuple[Any, Any]:
            zero = jax.custom_derivatives.SymbolicZero
            changes = [
                {n: t for n, t in zip(own, given, strict=True) if not isinstance(t, zero)}
                for own, given in zip(places, tangents[0], strict=True)
            ]
            tables = [*map(_tangent_table, tapes, changes)]
            jacobian_shapes = [
                [declared((table.shape[1], *one.shape), real) for one in own]
                for table, own in zip(tables, shapes, strict=True)
            ]
            run = partial(on_host, trainable=[[*own] for own in changes])
            results, jacobians = callback(run, (shapes, jacobian_shapes), primals[0])
            return results, [
                [_product(jacobian, table) for jacobian in own]
                for table, own in zip(tables, jacobians, strict=True)
            ]

        call = jax.custom_jvp(lambda values: callback(on_host, shapes, values))
        call.defjvp(with_tangents, symbolic_zeros=True)
        traced = [[own[n] for n in chosen] for own, chosen in zip(parameters, places, strict=True)]
        results: _ByTape = call(traced)
        return results

    def _shapes(self, tape: QuantumScript) -> list[tuple[int, ...]]:
        rows = () if tape.batch_size is None else (tape.batch_size,)
        return [(*rows, *m.shape(None, self._wires or len(tape.wires))) for m in tape.measurements]


def _bound(
    tape: QuantumScript, places: list[int], values: list[Any], trainable: list[int]
) -> QuantumScript:
    bound = tape.bind_new_parameters([*map(np.asarray, values)], places)
    return QuantumScript(bound.operations, bound.measurements, trainable_params=trainable)


def _tangent_table(tape: QuantumScript, tangents: dict[int, Any]) -> Any:
    """Return the tangents of some parameters, as (rows, angles)."""
    import jax.numpy as jnp

    rows = tape.batch_size or 1
    columns = [jnp.zeros((rows, 0))]
    for number, tangent in tangents.items():
        op = tape.par_info[number]["op"]
        if not (takes_angles(op) or isinstance(op, TrainableState)):
            raise parameter_refusal(op)
        width = packed_width(op) or 1
        columns.append(jnp.broadcast_to(tangent.reshape(-1, width), (rows, width)))
    return jnp.concatenate(columns, axis=1)


def _product(jacobian: Any, tangents: Any) -> Any:
    """Contract (angles, ...) with (rows, angles). A result depends only on its own row's angles."""
    import jax.numpy as jnp

    rows, angles = tangents.shape
    if not angles:
        return jnp.zeros(jacobian.shape[1:], jacobian.dtype)
    change = jnp.einsum("ars,ra->rs", jacobian.reshape(angles, rows, -1), tangents)
    return change.reshape(jacobian.shape[1:]).astype(jacobian.dtype)


@qml.transform
def call_with_arrays(tape: QuantumScript, call: JittedCall) -> Transformed:
    """Hand `call` a tape that has traced arrays of angles, and leave any other to PennyLane."""
    has_arrays = traces_batch(tape, Interface.JAX_JIT) or any(
        packed_width(op) and qml.math.is_abstract(op.data[0]) for op in tape.operations
    )
    if has_arrays and has_differentiable_results(tape):
        return (), call.take(tape)
    return (tape,), null_postprocessing
