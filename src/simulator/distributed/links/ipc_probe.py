"""Finding the pairs of ranks on a node that cannot work in each other's GPU memory."""

import contextlib
from collections.abc import Iterator

import numpy as np

from simulator.backends.base import Backend, Selection
from simulator.distributed.links.driver import Driver
from simulator.distributed.links.matrix import Pair, pair_of
from simulator.distributed.links.peer import SMALLEST_SHARD_BYTES
from simulator.distributed.world import World

_STAMP = np.dtype(np.int64)


def find_obstacles(world: World, backend: Backend, driver: Driver) -> dict[Pair, str]:
    """Try IPC inside each node. Returns the pairs for which it fails either way, and why.

    A rank fills two slots for each neighbour with its own stamp. It swaps the second with the
    neighbour's first, so reading and writing each leave a stamp to check. Collective.
    """
    places = {rank: 2 * place for place, rank in enumerate(world.node_ranks)}
    # A GPU may have as few as 8 peers. Nearest first, both ranks of a pair map each other.
    others = sorted(set(places) - {world.rank}, key=world.rank.__xor__)
    failures: dict[int, str] = {}

    @contextlib.contextmanager
    def trying(*ranks: int) -> Iterator[None]:
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            for rank in ranks:
                failures.setdefault(rank, str(error))

    handle = None
    with trying(*others):
        probe = backend.upload(np.full(SMALLEST_SHARD_BYTES // 8, world.rank + 1, _STAMP))
        backend.synchronize()
        handle = driver.export(backend.address(probe)) if others else None
    handles = world.gather_all(handle)

    # The mappings are open all at once, as they are in an exchange.
    mappings: dict[int, int] = {}
    for rank in others:
        if handle and (theirs := handles[rank]):
            with trying(rank):
                mappings[rank] = driver.map(theirs)
    with trying(*mappings):
        for rank, address in mappings.items():
            ours = Selection(backend.address(probe), first=places[rank] + 1)
            driver.swap(ours, Selection(address, first=places[world.rank]), 1, _STAMP.itemsize)
        driver.synchronize()
    for rank, address in mappings.items():
        with trying(rank):
            driver.unmap(address)
    # After this no rank has the probe mapped, and all stamps have arrived.
    obstacles = _gather(world, failures)

    if untested := [rank for rank in others if pair_of(world.rank, rank) not in obstacles]:
        stamps = backend.download(probe[: 2 * len(places)])
        for rank in untested:
            if stamps[places[rank]] != rank + 1:
                failures[rank] = "what is written to mapped memory does not arrive"
            if stamps[places[rank] + 1] != rank + 1:
                failures[rank] = "mapped memory reads wrongly"
    return _gather(world, failures)


def _gather(world: World, failures: dict[int, str]) -> dict[Pair, str]:
    reports = enumerate(world.gather_all(failures))
    return {pair_of(rank, other): why for rank, found in reports for other, why in found.items()}
