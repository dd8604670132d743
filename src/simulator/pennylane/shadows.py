"""Classical shadows: every shot is measured in its own random Pauli basis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.gate import Gate, Symbol
from simulator.circuit.sequence import GateSequence
from simulator.engine.plans.evolve import evolve
from simulator.engine.readout.sampling import sample
from simulator.engine.state.sharded import ShardedState

# The angles of the gate "r" that turn X, Y and Z into Z. As angles, all bases share one plan.
_TURNS = np.array([[-np.pi / 2, np.pi / 2], [np.pi / 2, 0], [0, 0]])
_Z = 2


def draw_shadow(
    state: ShardedState, qubits: Sequence[int], recipes: NDArray[Any], rng: np.random.Generator
) -> NDArray[np.int8]:
    """Bits and recipes, (batch, shots, 2, qubits). Shots with one recipe share a rotation."""
    angles = (Symbol(), Symbol())
    change = GateSequence(
        Gate("r", (qubit,), angles, inverse=back) for back in (True, False) for qubit in qubits
    )
    distinct, owners = np.unique(recipes, axis=0, return_inverse=True)
    shots_by_recipe = np.split(np.argsort(owners), np.cumsum(np.bincount(owners))[:-1])
    shadow = np.empty((state.batch, len(recipes), 2, len(qubits)), np.int8)
    shadow[:, :, 1] = recipes
    basis = computational = np.full(len(qubits), _Z)
    for recipe, shots in zip(distinct, shots_by_recipe, strict=True):
        evolve(state, change, _TURNS[[basis, recipe]].reshape(1, -1))
        basis = recipe
        indices = sample(state, len(shots), rng)
        shadow[:, :, 0][:, shots] = indices[..., None] >> np.array(qubits, np.uint64) & 1
    evolve(state, change, _TURNS[[basis, computational]].reshape(1, -1))
    return shadow
