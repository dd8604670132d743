"""Gradients by the adjoint method: one walk backwards, with state and co-state in one tile."""

import numpy as np

from simulator import _core
from simulator.backends.base import DeviceArray
from simulator.circuit.gate_table import Angles, Matrix
from simulator.circuit.sequence import GateSequence
from simulator.engine.plans.evolve import run_action
from simulator.engine.plans.planning import Plan, Start, planned
from simulator.engine.state.rearranging import align
from simulator.engine.state.sharded import ShardedState


def backpropagate(
    state: ShardedState, costate: ShardedState, gates: GateSequence, angles: Angles
) -> Angles:
    """2 Re <costate| d state / d angle>, as (batch, symbols), where `gates` have just made `state`.

    Collective. The two states have at least one qubit, and both are undone.
    """
    align(costate, state.positions)
    inverse, inverse_angles = gates.inverse, angles[:, gates.inverse_order]
    state.materialize()
    costate.materialize()
    with planned(inverse, Start.of(state, adjoint=True)) as plan:
        cross_matrices = _walk(plan, inverse.values(inverse_angles), state, costate)
        state.positions, costate.positions = plan.exit_positions(), plan.exit_positions()
    # U^dagger U = 1, so the slope of a gate's inverse is the gate's own with the sign turned.
    gradients = np.empty((state.batch, len(gates.symbols)))
    gradients[:, gates.inverse_order] = -inverse.contract_generators(inverse_angles, cross_matrices)
    return state.machine.world.sum(gradients)


def _walk(plan: Plan, values: Matrix, state: ShardedState, costate: ShardedState) -> Matrix:
    """This rank's share of each variable gate's cross matrix, in that gate's place in `values`."""
    backend = state.machine.backend
    cross_matrices = np.zeros((state.batch, values.shape[1]), np.complex128)
    # A pass's sums are fetched at the next pass, and carried through its blocks while that runs.
    running: tuple[_core.Pass, DeviceArray] | None = None
    for action in plan:
        if not isinstance(action, _core.Pass):
            run_action(state, action, values)
            run_action(costate, action, values)
            continue
        state.work.passes += 1
        if state.active:
            finished = running and (running[0], backend.download(running[1]))
            shards = state.shard, costate.shard
            running = action, backend.apply_adjoint(action, values, shards, state.high_bits)
            if finished:
                finished[0].add_cross_matrices(values, finished[1].sum(axis=1), cross_matrices)
    if running:
        running[0].add_cross_matrices(
            values, backend.download(running[1]).sum(axis=1), cross_matrices
        )
    return cross_matrices
