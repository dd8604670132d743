"""Ranks that share a GPU use it one after another.

The driver would otherwise switch between their kernels every few milliseconds, and each switch
saves and restores the shared memory and registers of the whole card.
"""

from collections.abc import Callable, Sequence

from simulator.distributed.world import World


class TimeSlice:
    """This rank's time on a shared GPU.

    `queue` has the ranks that share it, this one among them. All must begin and end alike.
    """

    def __init__(self, world: World, queue: Sequence[int], finish_work: Callable[[], None]) -> None:
        place = queue.index(world.rank)
        self._world = world
        self._before, self._after = queue[:place][-1:], queue[place + 1 :][:1]
        self._finish_work = finish_work
        self._begun = False

    def begin(self) -> None:
        """Wait for this rank's slice, unless it is under way."""
        if self._before and not self._begun:
            self._world.handshake(self._before)
        self._begun = True

    def end(self) -> None:
        if self._after and self._begun:
            self._finish_work()
            self._world.handshake(self._after)
        self._begun = False
