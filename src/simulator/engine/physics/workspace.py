"""What a state needs for a recurrence in some Hamiltonians."""

from simulator.circuit.masks import members
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.observables import Product
from simulator.engine.readout.base import Readout
from simulator.engine.readout.exact import Workspace
from simulator.engine.readout.operators import Moments
from simulator.engine.representations.base import Applied

# The last two terms of the recurrence.
_TERMS = 2


def workspace_for(
    purpose: str,
    parts: Combination,
    allowed: float,
    *readouts: Readout,
    is_random: bool = False,
) -> Workspace:
    """Ask for a state that the parts can be applied to, and that readouts can read meanwhile.

    Of each part, terms with a norm up to `allowed` are too small to change the result.
    """
    users = [*map(Moments, parts.parts), *readouts]
    has_product = any(isinstance(term, Product) for _, term in parts.matrices)
    held = members(parts.paulis.support) if is_random else ()
    obstacles = ["a random start" * is_random, *(user.needs_dense for user in users)]
    return Workspace(
        purpose=purpose,
        held=frozenset(held).union(*(user.held for user in users)),
        widest=max(user.widest for user in users),
        scratch=_TERMS + max([has_product, *(readout.scratch for readout in readouts)]),
        needs_dense=next(filter(None, obstacles), None),
        applied=tuple(Applied("the Hamiltonian", words, allowed) for words in parts.words),
    )
