"""The steps of a frame's plan as gates on its slots, for the dense engine to run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.circuit.arrays import Angles
from simulator.circuit.gates.gate import Angle, Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.wide_gates import pauli_rotation
from simulator.circuit.masks import members
from simulator.circuit.parities import Words


class FrameStep(NamedTuple):
    """A step as cpp/frame/plan.hpp has it. Its `effect` lists words of a row, and their flips."""

    kind: str
    x: int
    z: int
    slot: int
    bit: int
    number: int
    angle: float
    effect: Sequence[tuple[int, int]]


def steps_of(plan: _core.FramePlan) -> list[FrameStep]:
    return [*map(FrameStep._make, plan.steps())]


def bits_at(rows: Words, places: Sequence[int]) -> NDArray[np.bool_]:
    """Return some bits of each row, (rows, places)."""
    words, shifts = np.divmod(np.array(places, np.uint64), np.uint64(64))
    return np.asarray(rows[:, words] >> shifts & np.uint64(1), bool)


def signs_at(rows: Words, steps: Sequence[FrameStep]) -> Angles:
    return np.where(bits_at(rows, [step.bit for step in steps]), -1.0, 1.0)


def gates_of(steps: Sequence[FrameStep]) -> GateSequence:
    """Write rotations, each with a symbol, and turn each measurement's axis into its slot's Z."""
    return GateSequence(gate for step in steps for gate in _gates(step))


def _gates(step: FrameStep) -> Iterator[Gate]:
    kind, x, z, slot, *_ = step
    if kind == "rotation":
        yield from [Gate("h", (slot,))] * (slot >= 0 and not x)
        qubits = tuple(members(x | z))
        word = "".join("IXZY"[(x >> q & 1) + 2 * (z >> q & 1)] for q in qubits)
        yield from pauli_rotation(qubits, Angle(0), word).gates()
    elif kind == "measurement" and x:
        yield from (Gate("cx", (slot, other)) for other in members(x & ~(1 << slot)))
        yield from (Gate("cz", (slot, other)) for other in members(z & ~(1 << slot)))
        yield from [Gate("sdg", (slot,))] * ((x & z).bit_count() % 2)
        yield Gate("h", (slot,))
    elif kind == "measurement":
        yield from (Gate("cx", (other, slot)) for other in members(z & ~(1 << slot)))
