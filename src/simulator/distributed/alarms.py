"""Telling ranks that are at other work to give it up."""

from enum import IntEnum

import numpy as np

from simulator.distributed.launch import running_mpi
from simulator.distributed.world import World

_TAG = 1005


class Alarm(IntEnum):
    """A reason to give up. A higher one overrides a lower."""

    NONE, SIGNAL, FAILURE = range(3)


class Alarms:
    """The alarms of a world, from when it is made until `settle`, which alone is collective."""

    def __init__(self, world: World) -> None:
        self._world, self._highest = world, Alarm.NONE
        self._sent = self._received = 0

    def sound(self, alarm: Alarm) -> None:
        """Tell all other ranks, unless they have been told. Does not wait for them."""
        if alarm > self.heard():
            self._highest, self._sent = alarm, self._sent + 1
            for rank in set(range(self._world.size)) - {self._world.rank}:
                self._world.comm.Isend(_MESSAGES[alarm], rank, _TAG).Free()

    def heard(self) -> Alarm:
        """Return the highest alarm that has come so far."""
        anyone, message = running_mpi().ANY_SOURCE, bytearray(1)
        while self._world.comm.Iprobe(anyone, _TAG):
            self._world.comm.Recv(message, anyone, _TAG)
            self._highest = max(self._highest, Alarm(message[0]))
            self._received += 1
        return self._highest

    def settle(self) -> None:
        """Take the alarms that are still under way, so that none reaches a later call."""
        due = int(self._world.sum(np.array([self._sent], np.int64))[0]) - self._sent
        self._world.wait(lambda: self.heard() >= 0 and self._received == due)


# They outlive their requests, which nobody waits for.
_MESSAGES = [bytes([alarm]) for alarm in Alarm]
