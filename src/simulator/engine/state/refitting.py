"""Bringing two states into shards that are alike, though they hold different qubits."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from simulator.backends.base import Bit
from simulator.engine.state.rearranging import align
from simulator.engine.state.sharded import ShardedState, rank_bits_for
from simulator.engine.state.transfer import gather, scatter


@contextmanager
def side_by_side(
    states: tuple[ShardedState, ShardedState], held: frozenset[int], widest: int, scratch: int
) -> Iterator[tuple[ShardedState, ShardedState]]:
    """Yield the parts of two states in which all qubits but `held`, or more, are 0.

    A state is copied unless its shards will do, and have room beside them for `scratch` more.
    Collective.
    """
    distinct = [*dict.fromkeys(states)]
    paged = max(states, key=lambda own: own.host_bits)
    rank_bits = rank_bits_for(len(held), paged.machine.world.size, widest)
    if paged.host_bits and not paged.machine.fits(len(held), rank_bits, 1, 2 + scratch):
        # Its pages have filled the device, so that only states as large as it can use its slots.
        held = held.union(paged.held)
    suiting = [own for own in distinct if held == set(own.held) and widest <= own.local_bits]
    # A paged state has room for a copy like it.
    model = max(suiting, key=lambda own: own.host_bits, default=None)
    fitted = {
        own: own
        for own in suiting
        if model and (own.rank_bits, own.host_bits) == (model.rank_bits, model.host_bits)
    }
    with ExitStack() as stack:
        if model is None or model.should_spill_for(len(distinct) - len(fitted) + scratch):
            machine = max((own.machine for own in states), key=lambda own: own.may_spill)
            copies = len(distinct) + scratch
            model = ShardedState(machine, states[0].qubits, 1, widest, held, copies)
            fitted = {states[0]: stack.enter_context(closing(model))}
        for own in distinct:
            fitted[own] = fitted.get(own) or stack.enter_context(closing(model.empty_like()))
        for source, target in fitted.items():
            if target is not source:
                _copy_common(source, target)
        yield fitted[states[0]], fitted[states[1]]


def _copy_common(source: ShardedState, target: ShardedState) -> None:
    """Set the target to the part of the source in which the qubits that it lacks are 0."""
    kept = [qubit for qubit in source.held if qubit in target.qubit_map]
    if source.rank_bits != target.rank_bits or len(kept) <= source.rank_bits:
        # One of them is too small to be split over all ranks, and so is what they have in common.
        return scatter(target, gather(source, kept), kept)
    dropped = set(source.qubit_map.bits(set(source.held).difference(kept)))
    top = set(range(source.own_bits - len(dropped), source.own_bits))
    swaps = zip(sorted(dropped - top), sorted(top - dropped), strict=True)
    align(source, source.qubit_map.swapped([(low, Bit(high)) for low, high in swaps]))
    target.assign(source)
