"""Gradients by the adjoint method: one backward sweep, with state and co-state in one tile."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.base import DeviceArray, Part
from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.plans.executor import PlanExecutor
from simulator.engine.plans.planning import Start, planned
from simulator.engine.state.rearranging import align
from simulator.engine.state.sharded import OpenShard, ShardedState


def backpropagate(
    state: ShardedState, costate: ShardedState, gates: GateSequence, angles: Angles
) -> Angles:
    """Undo the gates that have just made `state`, on it and on `costate`. Collective.

    Returns 2 Re <costate| d state / d angle>, as (batch, symbols). Some qubit must be held.
    """
    align(costate, state.qubit_map)
    inverse, inverse_angles = gates.inverse, angles[:, gates.inverse_order]
    state.materialize()
    costate.materialize()
    executor = _AdjointExecutor(state, costate, inverse.values(inverse_angles))
    with planned(inverse, Start.of(state, adjoint=True)) as plans:
        for plan in plans:
            executor.execute(plan)
            state.machine.poll()
    found = inverse.contract_generators(inverse_angles, executor.cross_matrices())
    # U^dagger U = 1, so the gradient of a gate's inverse is the gate's own with the opposite sign.
    gradients = np.empty((state.batch, len(gates.symbols)))
    gradients[:, gates.inverse_order] = -found
    return state.machine.world.sum(gradients)


class _AdjointExecutor(PlanExecutor):
    """Runs each pass on both states at once, and collects the cross matrices that it sums."""

    def __init__(self, state: ShardedState, costate: ShardedState, values: Matrix) -> None:
        super().__init__([state, costate], values)
        self._backend = state.machine.backend
        self._sums = np.zeros((state.batch, values.shape[1]), np.complex128)
        self._running: tuple[_core.Pass, DeviceArray] | None = None

    def run_pass(self, tile_pass: _core.Pass, shards: Sequence[OpenShard], within: Part) -> None:
        # A pass's sums are fetched at the next pass, and worked on while that one runs.
        finished = self._running and (self._running[0], self._backend.download(self._running[1]))
        state, costate = shards
        arrays = state.array, costate.array
        sums = self._backend.apply_adjoint(tile_pass, self.values, arrays, state.high_bits)
        self._running = tile_pass, sums
        if finished:
            self._add(*finished)

    def rotate(self, rotations: _core.RotationPass, shards: Sequence[OpenShard]) -> None:
        readout, threads = self._backend.readout, self._backend.threads
        shard, costate = (own.operand for own in shards)
        matrices = rotations.matrices(self.values, threads)
        sums = readout.rotate_adjoint(shard, costate, rotations.pairs, matrices)
        rotations.add_cross_matrices(self.values, sums, self._sums, threads)

    def cross_matrices(self) -> Matrix:
        """Return this rank's share of each variable gate's cross matrix, laid out like `values`."""
        if self._running:
            (tile_pass, sums), self._running = self._running, None
            self._add(tile_pass, self._backend.download(sums))
        return self._sums

    def _add(self, tile_pass: _core.Pass, parts: NDArray[np.float64]) -> None:
        total = parts.sum(axis=1)
        tile_pass.add_cross_matrices(self.values, total, self._sums, self._backend.threads)
