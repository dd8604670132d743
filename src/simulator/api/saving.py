"""The keywords that ask for a checkpoint."""

import contextlib
import math
import os
from typing import NamedTuple

from simulator.engine.checkpoints.checkpoint import DEFAULT_INTERVAL, Checkpoint
from simulator.engine.checkpoints.durations import Duration as Duration
from simulator.engine.checkpoints.durations import parse_duration
from simulator.engine.checkpoints.stopping import StopRequests
from simulator.engine.state.statefile import PathLike as PathLike
from simulator.errors import InputError


class Saving(NamedTuple):
    """A checkpoint as a caller has asked for it. `names` are what errors call the three values."""

    folder: PathLike | None
    every: Duration | None
    time_limit: Duration | None
    names: tuple[str, str, str] = ("checkpoint", "checkpoint_every", "time_limit")

    def opened(self, elapsed: float = 0.0) -> contextlib.AbstractContextManager[Checkpoint | None]:
        """Check them. So many seconds of the time limit have `elapsed` already."""
        folder, every, limit, names = self
        if folder is None:
            if (every, limit) != (None, None):
                given = names[1 if limit is None else 2]
                raise InputError(f"{given} needs a folder to save the work in. Add {names[0]}.")
            return contextlib.nullcontext()
        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
            raise InputError(f"{names[0]} takes the path of a folder, not {folder!r}.")
        interval = DEFAULT_INTERVAL if every is None else parse_duration(every, names[1])
        seconds = math.inf if limit is None else parse_duration(limit, names[2])
        return Checkpoint(folder, interval, StopRequests(seconds, elapsed))
