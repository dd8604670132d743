"""The derivatives of a batch's readouts, from backward walks of a state and its co-state.

A walk gives the derivatives of one real number for each row. The final state is computed anew for
each walk, so there are two states, whatever the number of observables. An evolution adds its own.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import cast

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.programs import StaticProgram
from simulator.engine.evolution_gradients import walk_back
from simulator.engine.job import Gradient
from simulator.engine.readout.base import Accumulator, AdjointSweep, DifferentiableReadout, Reals
from simulator.engine.schedule import Batch
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather


def differentiate(
    batch: Batch, gradient: Gradient, final_state: Callable[[], ShardedState]
) -> tuple[Reals, NDArray[np.complex128] | None]:
    """The derivatives by the symbols of the batch's cone, and by the initial amplitudes if asked.

    `final_state` gives a state that may be used up. Collective.
    """
    program, columns = cast(StaticProgram, batch.cone.program), batch.cone.columns
    gates, initial = program.gates, batch.job.initial
    sums = gradient.count_sums(batch.job.readouts)
    by_symbol = np.zeros((sums, batch.size, len(gates.symbols)))
    by_amplitude = None
    first = int(
        gradient.first_symbol if columns is None else columns.searchsorted(gradient.first_symbol)
    )
    if gradient.by_amplitudes and initial:
        by_amplitude = np.zeros((sums, batch.size, 1 << len(initial.held)), np.complex128)
    elif first >= len(gates.symbols):
        return by_symbol, None
    else:
        gates = gates.tail(first)
    undone = slice(by_symbol.shape[2] - len(gates.symbols), None)
    angles = program.angles[batch.rows, undone]
    for number, cotangents in enumerate(_cotangents(batch, gradient)):
        for walk in _walks(batch, cotangents):
            with closing(final_state()) as state, closing(state.empty_like()) as costate:
                walk.write(state, costate)
                found = walk_back(state, costate, gates, angles, to_start=by_amplitude is not None)
                by_symbol[number, :, undone] += found * walk.scales
                if by_amplitude is not None and initial:
                    by_amplitude[number] += 2 * gather(costate, initial.held) * walk.scales
    return by_symbol, by_amplitude


def _sizes(batch: Batch) -> list[int]:
    return [cast(DifferentiableReadout, readout).size for readout in batch.job.readouts]


def _cotangents(batch: Batch, gradient: Gradient) -> Iterator[dict[int, Reals]]:
    """For each sum, the weights (rows or 1, size) of the readouts that are in it."""
    if gradient.cotangents is None:
        for place, size in enumerate(_sizes(batch)):
            yield from ({place: np.eye(1, size, result)} for result in range(size))
    else:
        for weights in zip(*gradient.cotangents, strict=True):
            yield {place: own[batch.rows] for place, own in enumerate(weights)}


def _walks(batch: Batch, cotangents: dict[int, Reals]) -> list[AdjointSweep]:
    """The walks for one sum. Pauli terms and probabilities add up to one co-state."""
    shared: list[Accumulator] = []
    walks: list[AdjointSweep] = []
    for place, cotangent in cotangents.items():
        if place in batch.cone.readouts and cotangent.any():
            readout = cast(DifferentiableReadout, batch.cone.readouts[place])
            terms, own_walks = readout.costate_terms(cotangent)
            shared += terms
            walks += own_walks

    def write(state: ShardedState, costate: ShardedState) -> None:
        for place, term in enumerate(shared):
            term(state, costate, accumulate=place > 0)

    return [*walks, AdjointSweep(write, np.ones((1, 1)))] if shared else walks
