"""How the ranks that share a state agree to save it, to stop, or to give up."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from simulator.distributed.alarms import Alarm, Alarms
from simulator.engine.checkpoints.checkpoint import Checkpoint, Stopped
from simulator.engine.machine.machine import Machine
from simulator.engine.state.bookmark import NO_BOOKMARK


class Abandoned(Exception):
    """Another group has failed, and its error will be raised."""


class Verdict(NamedTuple):
    stops: bool
    saves: bool


class Supervisor:
    """Watches over one group's machine, or the whole. `alarms` join it to other groups.

    Attributes:
        bookmark: That of the run in hand.
    """

    def __init__(
        self, machine: Machine, checkpoint: Checkpoint | None, alarms: Alarms | None = None
    ) -> None:
        self._machine, self._checkpoint, self._alarms = machine, checkpoint, alarms
        self.bookmark = NO_BOOKMARK

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Answer the machine's polls meanwhile."""
        usual = self._machine.poll
        if self._checkpoint or self._alarms:
            self._machine.poll = self.poll
        try:
            yield
        finally:
            self._machine.poll = usual

    def poll(self) -> None:
        """Raise if the group is to end here, where no state can be saved. Collective.

        It does not stop if it will come to a place where one can. Nor does it at the time limit
        before it has done anything, since then it would never get further.
        """
        may_time_out = bool(self._checkpoint and self._checkpoint.has_progressed)
        if self.meet(0.0, may_time_out).stops and not self.bookmark.is_live:
            raise Stopped

    def meet(self, saving_seconds: float, may_time_out: bool, is_due: bool = False) -> Verdict:
        """Agree on what any of the group's ranks wants. Collective."""
        self.pass_on_signal()
        heard, stops = self._alarms.heard() if self._alarms else Alarm.NONE, False
        if checkpoint := self._checkpoint:
            checkpoint.commit_if_due()
            is_late = checkpoint.requests.is_out_of_time(saving_seconds)
            stops = bool(checkpoint.requests.signal or heard) or (is_late and may_time_out)
        wishes = np.array([heard is Alarm.FAILURE, stops, stops or is_due], np.int64)
        has_failed, *verdict = map(bool, self._machine.world.sum(wishes))
        if has_failed:
            raise Abandoned
        return Verdict(*verdict)

    def pass_on_signal(self) -> None:
        """Tell the other groups of one that has come to this rank. Not collective."""
        if self._alarms and self._checkpoint and self._checkpoint.requests.signal:
            self._alarms.sound(Alarm.SIGNAL)
