"""The adjoint method's backward sweep, through gates and evolutions."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Apply, Evolve
from simulator.circuit.operators.evolution import Evolution
from simulator.engine.plans.adjoint import backpropagate
from simulator.engine.representations.dense.evolution import apply_evolution, apply_generator
from simulator.engine.representations.dense.expectation import inner
from simulator.engine.state.sharded import ShardedState


def undo(
    state: ShardedState, costate: ShardedState, steps: Sequence[Apply | Evolve], first: int | None
) -> Angles:
    """Undo unitary steps, and return 2 Re <costate| d state / d angle>, as (rows, symbols).

    It stops at the `first` symbol that is wanted, or with None at the start. Collective.
    """
    end = sum(len(step.operation.symbols) for step in steps)
    gradients = np.zeros((state.batch, end))
    for step in reversed(steps):
        start, angles = end - len(step.operation.symbols), step.angles
        is_last = first is not None and start <= first < end
        if isinstance(step, Apply):
            gates = step.operation.tail(first - start) if first and is_last else step.operation
            assert angles is not None
            own = angles[:, angles.shape[1] - len(gates.symbols) :]
            gradients[:, end - len(gates.symbols) : end] = backpropagate(state, costate, gates, own)
        else:
            if start < end:
                gradients[:, start] = time_derivative(state, costate, step.operation)
            for side in () if is_last else (state, costate):
                apply_evolution(side, step.operation.inverse, step.times)
        if is_last:
            break
        end = start
    return gradients


def time_derivative(state: ShardedState, costate: ShardedState, evolution: Evolution) -> Angles:
    """Differentiate by the time of an evolution that has just made `state`."""
    with closing(state.empty_like()) as image:
        apply_generator(state, image, evolution)
        return 2 * inner(costate, image).imag
