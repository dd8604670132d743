"""The adjoint method's backward walk, through gates that may include evolutions."""

from contextlib import closing

import numpy as np

from simulator.circuit.arrays import Angles
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.plans.adjoint import backpropagate
from simulator.engine.plans.evolution import apply_evolution, apply_generator, times_of
from simulator.engine.readout.expectation import inner
from simulator.engine.state.sharded import ShardedState


def walk_back(
    state: ShardedState, costate: ShardedState, gates: GateSequence, angles: Angles, to_start: bool
) -> Angles:
    """Find 2 Re <costate| d state / d angle> by undoing unitary gates, as (batch, symbols).

    Only with `to_start` is an evolution undone that comes first. Collective.
    """
    gradients = np.empty((state.batch, len(gates.symbols)))
    for number, (stretch, columns) in reversed(list(enumerate(gates.stretches()))):
        own = angles[:, columns]
        if (gate := stretch.evolution) is None:
            gradients[:, columns] = backpropagate(state, costate, stretch, own)
            continue
        if stretch.symbols:
            gradients[:, columns] = _by_time(state, costate, gate)[:, None]
        if number or to_start:
            apply_evolution(state, gate.inverted(), times_of(gate, own))
            apply_evolution(costate, gate.inverted(), times_of(gate, own))
    return gradients


def _by_time(state: ShardedState, costate: ShardedState, gate: Gate) -> Angles:
    """The derivative by the time of an evolution exp(-i t G) that has just made `state`."""
    with closing(state.empty_like()) as image:
        apply_generator(state, image, gate)
        return 2 * inner(costate, image).imag
