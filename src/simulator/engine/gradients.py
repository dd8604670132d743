"""The derivatives of a batch's readouts, from backward sweeps of a state and its co-state.

A sweep gives the derivatives of one real number for each row. The state is computed anew for each
sweep, so memory does not grow with the number of observables.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import cast

import numpy as np

from simulator.circuit.arrays import Angles, Matrix, Reals
from simulator.circuit.events import Apply, Evolve
from simulator.circuit.programs import StaticProgram
from simulator.engine.job import Gradient
from simulator.engine.readout.base import AdjointSweep, DifferentiableReadout
from simulator.engine.representations.terms import Term
from simulator.engine.schedule import Batch
from simulator.engine.state.initial import InitialState

# `ShardedRepresentation.backpropagate` without its first argument.
Backpropagate = Callable[
    [Sequence[Apply | Evolve], int, Sequence[Term], InitialState | None],
    tuple[Angles, Matrix | None],
]


def differentiate(
    batch: Batch, gradient: Gradient, backpropagate: Backpropagate
) -> tuple[Reals, Matrix | None]:
    """Differentiate by the cone's symbols, and if asked by the initial amplitudes. Collective."""
    cone, angles, sums = batch.choice.cone, batch.rows.parameters, batch.job.sums
    steps, first = cast(StaticProgram, cone.program).steps(angles), gradient.first_symbol
    first = first if cone.columns is None else int(cone.columns.searchsorted(first))
    by_symbol, by_amplitude = np.zeros((sums, *angles.shape)), None
    if initial := batch.initial if gradient.by_amplitudes else None:
        by_amplitude = np.zeros((sums, batch.size, 1 << len(initial.held)), np.complex128)
    elif first >= angles.shape[1]:
        return by_symbol, None
    for number, cotangents in enumerate(_cotangents(batch)):
        for terms, scales in _sweeps(batch, cotangents):
            found, more = backpropagate(steps, first, terms, initial)
            by_symbol[number] += found * scales
            if by_amplitude is not None and more is not None:
                by_amplitude[number] += more * scales
    return by_symbol, by_amplitude


def _cotangents(batch: Batch) -> Iterator[dict[int, Reals]]:
    """Yield for each sum the weights (rows or 1, size) of the readouts that are in it."""
    if (cotangents := batch.rows.cotangents) is None:
        for place, size in enumerate(batch.job.sizes):
            yield from ({place: np.eye(1, size, result)} for result in range(size))
    else:
        ends = [0, *accumulate(batch.job.sizes)]
        for weights in cotangents.swapaxes(0, 1):
            yield {n: weights[:, ends[n] : ends[n + 1]] for n in range(len(ends) - 1)}


def _sweeps(batch: Batch, cotangents: dict[int, Reals]) -> list[AdjointSweep]:
    """List the sweeps for one sum. Pauli terms and probabilities add up to one co-state."""
    shared, sweeps, readouts = list[Term](), list[AdjointSweep](), batch.choice.cone.readouts
    for place, cotangent in cotangents.items():
        if place in readouts and cotangent.any():
            terms, own = cast(DifferentiableReadout, readouts[place]).costate_terms(cotangent)
            shared += terms
            sweeps += own
    return [*sweeps, AdjointSweep(shared, np.ones((1, 1)))] if shared else sweeps
