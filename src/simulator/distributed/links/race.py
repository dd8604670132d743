"""Timing a link between two nodes, since one that connects need not be the faster."""

from time import perf_counter

from simulator.backends.base import WHOLE, Backend
from simulator.distributed.links.base import AllToAll, Link
from simulator.distributed.world import World

# Enough to hide a network's latency, and a tenth of a second over the slowest sockets.
_MESSAGE_BYTES = 16 << 20
# The first trade opens connections and registers buffers, and is not counted.
_TRADES = 3


def seconds_between_nodes(world: World, backend: Backend, link: Link) -> float:
    """Time a message between pairs of ranks on the first two nodes. Collective."""
    first, second, *_ = (
        [rank for rank, own in enumerate(world.nodes) if own == node]
        for node in dict.fromkeys(world.nodes)
    )
    pairs = [pair for pair in zip(first, second, strict=False) if world.rank in pair]
    with world.agreed():
        shard = backend.empty((1, 2 * _MESSAGE_BYTES // backend.dtype.itemsize))
    times = [0.0]
    for pair in pairs:
        side, times = pair.index(world.rank), []
        group = {pair[side]: side, pair[1 - side]: 1 - side}
        exchange = AllToAll(shard, backend.address(shard), group, WHOLE, is_all_mapped=False)
        for _ in range(_TRADES):
            started = perf_counter()
            link.start(exchange, [pair[1 - side]])
            link.finish([pair[1 - side]])
            times.append(perf_counter() - started)
    return max(world.gather_all(min(times[1:], default=0.0)))
