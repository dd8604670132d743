"""Gradients on a density matrix, by carrying the observable backwards through adjoint channels.

A channel cannot be undone, so the matrix after each layer of variable gates comes from checkpoints.
They are placed binomially (Griewank and Walther, ACM TOMS 26, 19), so with room for about the
square root of the number of layers, no gate runs more than twice.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import count
from typing import NamedTuple, cast

import numpy as np

from simulator.caches import cached
from simulator.circuit.arrays import Angles, Matrix, Places
from simulator.circuit.events import Apply, Evolve
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import FLAGS, VARIABLE, bytes_of
from simulator.engine.plans.adjoint import backpropagate
from simulator.engine.plans.evolve import evolve, run_gates
from simulator.engine.representations.dense.adjoint import time_derivative
from simulator.engine.representations.density.doubling import both_sides, column_gates, doubled
from simulator.engine.representations.sharded import Rerun, Restart, ShardedRepresentation
from simulator.engine.representations.terms import Term, write_image
from simulator.engine.state.initial import FromAmplitudes, InitialState
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather

# Up to this many bytes of checkpoints, every layer has its own.
_SMALL_BYTES = 1 << 28
_BOTH_FROM_ZERO = np.array([[1, 0], [1, 0]], np.complex128)


class _Layer(NamedTuple):
    """Part of a program, with the columns of its symbols. One that has any is unitary."""

    step: Apply | Evolve
    columns: Places


def sweep(
    kind: Callable[[ShardedState], ShardedRepresentation],
    rerun: Rerun,
    steps: Sequence[Apply | Evolve],
    first: int,
    observable: Sequence[Term],
    initial: InitialState | None,
) -> tuple[Angles, Matrix | None]:
    """Do `ShardedRepresentation.backpropagate` for density matrices."""
    layers = [*_layers(steps)]
    wanted = [n for n, layer in enumerate(layers) if (layer.columns >= first).any()]
    storage, restart = rerun.first()
    with ExitStack() as stack:
        stack.enter_context(closing(storage))
        costate = kind(stack.enter_context(closing(storage.empty_like())))
        _write_identity(kind(storage))
        write_image(observable, storage, costate.storage)
        matrices = _Checkpoints(kind, storage, restart, layers, wanted)
        stack.callback(matrices.close)
        gradients = np.zeros((storage.batch, sum(len(layer.columns) for layer in layers)))
        for number in reversed(range(0 if initial else wanted[0], len(layers))):
            step, columns = layers[number]
            state = matrices.take_last() if number in wanted else None
            gradients[:, columns] = _undo(state, costate, step)
        return gradients, _by_amplitudes(
            costate, cast(FromAmplitudes, initial)
        ) if initial else None


def _layers(steps: Sequence[Apply | Evolve]) -> Iterator[_Layer]:
    first = 0
    for step in steps:
        if isinstance(step, Evolve):
            yield _Layer(step, first + np.arange(len(step.operation.symbols)))
        else:
            for gates, columns in _sorted_into_layers(step.operation):
                angles = None if step.angles is None else step.angles[:, columns]
                yield _Layer(Apply(gates, angles), first + columns)
        first += len(step.operation.symbols)


@cached(lambda _, gates: 4 * bytes_of(gates), oversized=1)
def _sorted_into_layers(gates: GateSequence) -> list[tuple[GateSequence, Places]]:
    """Put variable gates in the odd layers and those that cannot be undone in the even ones."""
    layers: dict[int, list[int]] = {}
    of_qubit: dict[int, int] = {}
    is_variable = (gates.records[:, FLAGS] & VARIABLE).tolist()
    for place, gate in enumerate(gates.gates):
        layer = max((of_qubit.get(qubit, 0) for qubit in gate.operands), default=0)
        if is_variable[place]:
            layer |= 1
        elif gate.channel or not gates.is_exactly_unitary(place):
            layer += layer % 2
        of_qubit.update(dict.fromkeys(gate.operands, layer))
        layers.setdefault(layer, []).append(place)
    return [gates.subsequence(layers[layer]) for layer in sorted(layers)]


def _write_identity(matrix: ShardedRepresentation) -> None:
    copies = [Gate("matrix", (qubit,), table=_BOTH_FROM_ZERO) for qubit in matrix.held]
    matrix.storage.reset()
    evolve(
        matrix.storage, GateSequence(copies + [Gate("cx", matrix.stored([q])) for q in matrix.held])
    )


def _undo(
    state: ShardedState | None, costate: ShardedRepresentation, step: Apply | Evolve
) -> Angles:
    """Carry the observable back through a layer, and use up the matrix after it, if given.

    The derivatives of the column side are the conjugates of those of the row side, on which the
    matrix is like a state vector.
    """
    found = np.zeros((1, len(step.operation.symbols)))
    if isinstance(step, Evolve):
        if state:
            found = time_derivative(state, costate.storage, step.operation)[:, None]
        costate.evolve(step.operation.inverse, step.times)
        return found
    assert step.angles is not None
    inverse, angles = step.operation.inverse, step.angles[:, step.operation.inverse_order]
    if state:
        found = backpropagate(state, costate.storage, step.operation, step.angles)
        run_gates(
            costate.storage, column_gates(inverse, costate.qubits), inverse.values(angles).conj()
        )
    else:
        adjoint = doubled(inverse, costate.qubits)
        costate.apply(adjoint, adjoint.values(angles))
    return found


def _by_amplitudes(costate: ShardedRepresentation, initial: FromAmplitudes) -> Matrix:
    size = 1 << len(initial.held)
    entries = gather(costate.storage, both_sides(initial.held, costate.qubits))
    vectors = np.array(initial.vectors)[:, None]
    return np.asarray(2 * (vectors @ entries.reshape(-1, size, size))[:, 0])


class _Checkpoints:
    """The matrices after the `wanted` layers, which are taken from the last to the first."""

    def __init__(
        self,
        kind: Callable[[ShardedState], ShardedRepresentation],
        storage: ShardedState,
        restart: Restart,
        layers: Sequence[_Layer],
        wanted: Sequence[int],
    ) -> None:
        self._matrix, self._restart, self._layers = kind(storage), restart, layers
        self._ends = [0, *(number + 1 for number in wanted)]
        # Each with the number of wanted layers that lead to it.
        self._kept: list[tuple[int, ShardedState]] = []
        scratch = max((layer.step.operation.scratch for layer in layers), default=0)
        room = max(math.isqrt(2 * len(wanted)), _SMALL_BYTES // storage.shard_bytes)
        room = 0 if storage.spill else max(0, min(room, len(wanted) - 1))
        shape = storage.bits, storage.rank_bits, storage.batch
        while room and not storage.machine.fits(*shape, room + scratch, is_needed=False):
            room = room * 3 // 4
        self._free = [storage.empty_like() for _ in range(room)]

    def take_last(self) -> ShardedState:
        """Return the last that has not been taken. It is valid until the next call."""
        storage, target = self._matrix.storage, len(self._ends) - 1
        if self._kept:
            place, checkpoint = self._kept[-1]
            storage.assign(checkpoint)
            if place == target:
                self._free.append(self._kept.pop()[1])
        else:
            place = 0
            storage.reset()
            self._restart(storage)
        while place < target:
            stop = place + _stride(target - place, len(self._free))
            for step, _ in self._layers[self._ends[place] : self._ends[stop]]:
                if isinstance(step, Evolve):
                    self._matrix.evolve(step.operation, step.times)
                else:
                    self._matrix.run(step.operation, step.angles)
            if (place := stop) < target:
                self._kept.append((place, self._free.pop()))
                self._kept[-1][1].assign(storage)
        self._ends.pop()
        return storage

    def close(self) -> None:
        for storage in (*self._free, *(own for _, own in self._kept)):
            storage.close()


def _stride(layers: int, free: int) -> int:
    """Return how many of some layers to run before taking one of the free checkpoints."""
    if not free:
        return layers
    repeats = next(r for r in count(1) if math.comb(free + 1 + r, r) > layers)
    return max(1, layers + 1 - math.comb(free + repeats, repeats))
