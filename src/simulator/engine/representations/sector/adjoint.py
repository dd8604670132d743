"""The adjoint method in a sector."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Evolve
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.representations.sector.course import Course
from simulator.engine.representations.sector.operators import apply_diagonal, apply_paulis
from simulator.engine.representations.sector.passes import undo_ops
from simulator.engine.representations.sector.vector import SectorVector
from simulator.engine.representations.terms import Diagonal, Term, WeightedWords


def backpropagate(state: SectorVector, course: Course, observable: Sequence[Term]) -> Angles:
    """Use up the state after a course, and return the derivatives of an observable's value.

    They are (1, symbols), with zero for those that are not wanted. Collective.
    """
    stretches = course.stretches
    gradients = np.zeros((1, sum(len(own.step.operation.symbols) for own in stretches)))
    first = next((n for n, own in enumerate(stretches) if len(own.symbols)), len(stretches))
    with closing(state.empty_like()) as costate:
        _write_image(observable, state, costate)
        for number, (step, ops, symbols) in reversed([*enumerate(stretches)][first:]):
            is_last = number == first
            if ops is not None:
                own = state.storage, costate.storage
                gradients[0, symbols] = undo_ops(*own, ops, len(symbols), is_last)
            elif isinstance(step, Evolve):
                if len(symbols):
                    generator = step.operation.hamiltonian.paulis
                    gradients[0, symbols] = 2 * costate.sum_elements([generator], state).imag
                for side in () if is_last else (state, costate):
                    side.evolve(step.operation.inverse, step.times)
    return gradients


def _write_image(observable: Sequence[Term], state: SectorVector, costate: SectorVector) -> None:
    costate.storage.clear()
    for term in observable:
        if isinstance(term, Diagonal):
            apply_diagonal(state.storage, costate.storage, term.entries[0], term.qubits)
        else:
            assert isinstance(term, WeightedWords)
            paulis, weights = term
            if weights is not None:
                paulis = PauliSum(paulis.x, paulis.z, weights[0])
            apply_paulis(state.storage, costate.storage, paulis, keep=True)
