"""What a state needs for a recurrence in some Hamiltonians."""

from collections.abc import Iterable, Sequence

from simulator.circuit.operators.observables import Operator, Product
from simulator.engine.readout.base import Readout
from simulator.engine.readout.exact import Workspace
from simulator.engine.readout.operators import Moments

# The last two terms of the recurrence.
_TERMS = 2


def workspace_for(
    purpose: str, parts: Sequence[Operator], *readouts: Readout, held: Iterable[int] = ()
) -> Workspace:
    """Ask for a state that the parts can be applied to, and that readouts can read meanwhile."""
    users = [*map(Moments, parts), *readouts]
    has_product = any(isinstance(term, Product) for part in parts for term in part.matrices)
    return Workspace(
        purpose=purpose,
        held=frozenset(held).union(*(user.held for user in users)),
        widest=max(user.widest for user in users),
        scratch=_TERMS + max([has_product, *(readout.scratch for readout in readouts)]),
    )
