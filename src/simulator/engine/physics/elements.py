"""Operators between two states, and a state's image under one. They need not be Hermitian."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np

from simulator.circuit.arrays import Matrix
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.readout.operators import Expectations, Moments
from simulator.engine.readout.widening import widened
from simulator.engine.representations.pure import Needs, PureState


def overlap(bra: PureState, ket: PureState) -> complex:
    """Return <bra|ket>. Collective."""
    with bra.beside(ket, Needs()) as (left, right):
        return left.inner(right)


def matrix_elements(bra: PureState, operators: Sequence[Operator], ket: PureState) -> Matrix:
    """Return <bra|operator|ket> for each operator, from passes that they share. Collective."""
    terms, values = Expectations.of(operators), np.zeros(len(operators), np.complex128)
    needs = Needs(terms.paulis.flipped, terms.held, terms.widest, terms.scratch)
    with bra.beside(ket, needs) as (left, right), ExitStack() as stack:
        image = stack.enter_context(closing(right.empty_like())) if terms.matrices else right
        words = left.word_elements(terms.paulis, right)
        np.add.at(values, terms.owners, words * terms.paulis.coefficients)
        for owner, term in terms.matrices:
            image.write_image(Operator(PauliSum((), (), ()), (term,)), right)
            values[owner] += left.inner(image)
    return values


def image_of(operator: Operator, state: PureState) -> PureState:
    """Return a new state, the operator times this one. Collective."""
    with widened(state, Moments(operator)) as source, ExitStack() as on_failure:
        image = on_failure.enter_context(closing(source.empty_like()))
        image.write_image(operator, source)
        on_failure.pop_all()
    return image
