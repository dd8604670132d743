"""Finding the sector that one row of a static program keeps to, or what prevents one.

The sets come from the qubits that trade ones, in the gates and in the operators to be applied. A
gradient is exact in the sector if the gates' derivatives keep to it, or if the observable does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulator import _core
from simulator.circuit.arrays import Places
from simulator.circuit.events import Apply, Evolve
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.representations.base import Applied
from simulator.engine.representations.sector.operators import moves_of
from simulator.engine.representations.sector.ops import (
    FLIP,
    Listed,
    find_ops,
    mixes,
)
from simulator.engine.state.sector.sector import Moves, Sector


class NoSector(Exception):
    """There is no sector to run in. The text completes a sentence after "because"."""

    def __init__(self, reason: str, gate: int | None = None) -> None:
        """`gate` is the place in the program of the one that it names."""
        super().__init__(reason)
        self.gate = gate


class Derivatives(NamedTuple):
    """The columns of the symbols whose derivatives are wanted, and the operators behind those."""

    symbols: Places
    observables: Sequence[PauliSum]


class Stretch(NamedTuple):
    """A step, its ops if it is gates, and the columns of its wanted symbols."""

    step: Apply | Evolve
    ops: _core.SectorOps | None
    symbols: Places


class Course(NamedTuple):
    """Some steps, the sector that they start in, and the most wires that one of their ops flips.

    Later the sets may have other qubits, since SWAPs are relabellings.
    """

    stretches: list[Stretch]
    sector: Sector
    widest: int


def find_course(
    steps: Sequence[Apply | Evolve],
    held: tuple[int, ...],
    start: Sector | None,
    applied: Sequence[Applied],
    derivatives: Derivatives | None,
) -> Course:
    """Follow one row's steps from a sector, or from |0...0>. Raises `NoSector`."""
    search = _Search(held, start and start.holding(held), derivatives)
    for step in steps:
        search.add(step)
    for name, paulis, allowed in applied:
        search.add_operator(paulis, allowed, name)
    return search.course()


class _Search:
    """Collects moves, with each wire named as at the start."""

    def __init__(
        self, held: tuple[int, ...], start: Sector | None, derivatives: Derivatives | None
    ) -> None:
        self._held, self._derivatives, self._is_blank = held, derivatives, start is None
        self._state, self._moves = (start.example, [start.moves]) if start else (0, [])
        self._first_wires = list(range(len(held)))
        self._stretches: list[Stretch] = []
        # The moves that only derivatives make, and the gate of one that changes the total.
        self._tangents: list[Moves] = []
        self._leak: str | None = None
        self._widest = self._symbols = self._gates = 0

    def add(self, step: Apply | Evolve) -> None:
        first, self._symbols = self._symbols, self._symbols + len(step.operation.symbols)
        wanted = self._derivatives.symbols if self._derivatives else np.zeros(0, np.intp)
        wanted = wanted[(first <= wanted) & (wanted < self._symbols)]
        ops = None
        if isinstance(step, Apply):
            ops = self._add_gates(step, wanted - first)
        else:
            self._add_evolution(step)
        self._stretches.append(Stretch(step, ops, wanted))
        self._is_blank, self._gates = False, self._gates + len(step.operation)

    def add_operator(self, paulis: PauliSum, allowed: float, name: str) -> None:
        if (moves := self._conserving_moves(paulis, allowed)) is None:
            raise NoSector(f"{name} changes the number of ones")
        self._moves.append(moves)

    def course(self) -> Course:
        """Choose the sector.

        A gradient in it is exact if the derivatives of the state stay in it, or the co-state does.
        """
        choices = [] if self._leak else [self._tangents]
        if self._derivatives and (self._leak or any(len(own.gained) for own in self._tangents)):
            images = [self._conserving_moves(own, 0) for own in self._derivatives.observables]
            if all(own is not None for own in images):
                choices.append([own for own in images if own is not None])
        if not choices:
            raise NoSector(
                f"both the observable and the derivative of {self._leak} change the number of ones"
            )
        joined = (Moves.joined([*self._moves, *more]) for more in choices)
        sectors = (Sector.reached(self._held, self._state, moves) for moves in joined)
        return Course(self._stretches, min(sectors, key=lambda own: own.size), self._widest)

    def _add_gates(self, step: Apply, symbols: Places) -> _core.SectorOps:
        gates = step.operation
        assert step.angles is not None
        found = find_ops(gates, step.angles, symbols, self._held, self._is_blank)
        if found.obstacle is not None:
            name, place = self._name(gates, found.obstacle), self._gates + found.obstacle
            raise NoSector(f"{name} changes the number of ones", place)
        if found.leak is not None:
            self._leak = self._leak or self._name(gates, found.leak)
        ops = Listed(found.masks, found.matrices)
        is_real, flips = mixes(ops), ops.masks[:, FLIP]
        self._moves.append(ops.take(is_real).moves.relabelled(self._first_wires))
        self._tangents.append(ops.take(~is_real & (flips != 0)).moves.relabelled(self._first_wires))
        self._widest = max(self._widest, int(np.bitwise_count(flips).max(initial=0)))
        self._state |= found.ones
        earlier = np.argsort(found.qubits[: len(self._held)]).tolist()
        self._first_wires = [self._first_wires[wire] for wire in earlier]
        return found

    def _add_evolution(self, step: Evolve) -> None:
        evolution, name = step.operation, f"the evolution at gate {self._gates + 1:,}"
        if evolution.controls or evolution.open_controls or not evolution.is_unitary:
            raise NoSector(f"{name} has controls, or is not unitary")
        for part in evolution.hamiltonian.combination.words:
            self.add_operator(part, 0, name)

    def _conserving_moves(self, paulis: PauliSum, allowed: float) -> Moves | None:
        moves = moves_of(paulis, self._held, allowed)
        if moves is None or moves.change((1 << len(self._held)) - 1).any():
            return None
        return moves.relabelled(self._first_wires)

    def _name(self, gates: GateSequence, place: int) -> str:
        return gate_name(gates, place, self._gates)


def gate_name(gates: GateSequence, place: int, before: int) -> str:
    """Name a gate for a message, if so many come before its sequence."""
    gate = gates.gates[place]
    qubits = ", ".join(map(str, gate.operands))
    where = f" on qubit{'s' * (len(gate.operands) > 1)} {qubits}" * bool(qubits)
    return f"gate {before + place + 1:,} ({gate.name}{where})"
