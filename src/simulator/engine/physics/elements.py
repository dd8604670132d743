"""Operators between two states. They need not be Hermitian."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from simulator.circuit.arrays import Matrix
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.readout.operators import Expectations
from simulator.engine.representations.base import Needs
from simulator.engine.representations.pure import PureState


def overlap(bra: PureState, ket: PureState) -> complex:
    """Return <bra|ket>. Collective."""
    with bra.beside(ket, Needs()) as (left, right):
        return left.inner(right)


def matrix_elements(bra: PureState, operators: Sequence[Operator], ket: PureState) -> Matrix:
    """Return <bra|operator|ket> for each operator, from passes that they share. Collective."""
    terms = Expectations.of(operators)
    with (
        bra.beside(ket, terms.needs._replace(flipped=terms.paulis.flipped)) as (left, right),
        ExitStack() as stack,
    ):
        image = stack.enter_context(closing(right.empty_like())) if terms.matrices else right
        values = left.sum_elements([operator.paulis for operator in operators], right)
        for owner, term in terms.matrices:
            image.write_image(Operator(PauliSum((), (), ()), (term,)), right)
            values[owner] += left.inner(image)
    return values
