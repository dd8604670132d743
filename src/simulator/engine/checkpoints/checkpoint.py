"""One command's or one call's use of a checkpoint."""

import contextlib
import os
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, Self

from simulator.backends.base import PRECISIONS
from simulator.distributed.world import World
from simulator.engine.checkpoints.folder import HEADER, Folder, token
from simulator.engine.checkpoints.forms import FlatView
from simulator.engine.checkpoints.identity import Identity, first_difference
from simulator.engine.checkpoints.results import ResultLog, read_logs
from simulator.engine.checkpoints.states import Place, Saved, StateStore, index_of, read_states
from simulator.engine.checkpoints.stopping import StopRequests
from simulator.engine.machine.machine import Machine
from simulator.engine.pieces import Piece, Portion
from simulator.engine.state.bookmark import Marked
from simulator.errors import InputError, Interrupted, MachineError
from simulator.stopwatch import Phase

DEFAULT_INTERVAL = 30 * 60.0
# The bytes that a node is taken to write in a second, until a save has been timed.
_ASSUMED_SPEED = 5e8


class Stopped(Exception):
    """Some ranks have agreed to stop, and have saved the states that they could."""


class Checkpoint:
    """The folder of a job, which is one call or several in turn. It is a context manager.

    Attributes:
        interval: The most seconds for which work goes unsaved, where it can be saved at all.
        has_progressed: This rank's group has finished or saved something since the job began.
    """

    def __init__(
        self, path: str | os.PathLike[str], interval: float, requests: StopRequests
    ) -> None:
        self.interval, self.requests, self.has_progressed = interval, requests, False
        self._folder = Folder(path)
        self._log, self.states = ResultLog(self._folder, interval), StateStore(self._folder, (), ())
        self._pieces = defaultdict[str, list[Piece]](list)
        self._header: dict[str, Any] = {}
        self._calls = 0
        # The portions whose saved states are spent once the log is committed.
        self._finished: list[tuple[str, Portion]] = []
        self._speed: float | None = None
        self._has_warned = False

    def __enter__(self) -> Self:
        self.requests.listen()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            # After an error or Ctrl-C, the rows that did finish are still worth keeping.
            with contextlib.suppress(OSError):
                self._log.commit()
        finally:
            self._folder.release()
            self.requests.stop_listening()

    def begin(self, machine: Machine, identity: Identity, seed: int | None) -> tuple[str, int]:
        """Open it for the job's next call, and return a name for that and its seed. Collective."""
        world = machine.world
        if not self._calls:
            self._open(machine, seed)
        header, calls = self._header, self._header["calls"]
        if self._calls < len(calls):
            what = first_difference(identity, calls[self._calls])
            if what or world.broadcast(seed) not in (None, header["seed"]):
                raise InputError(
                    f"the checkpoint {self._folder.name} is of another job: the two have different "
                    f"{what or 'seeds'}. Run the job that made it, or name another folder."
                )
        else:
            calls.append(identity)
            with world.agreed():
                if world.rank == 0:
                    self._folder.write_header(header)
        if not self._calls:
            self._join(world)
        self._calls += 1
        self.requests.restart_gap()
        return str(self._calls), header["seed"]

    def pieces_of(self, job: str) -> list[Piece]:
        """Return those that earlier runs finished."""
        return self._pieces.get(job, [])

    def add(self, job: str, piece: Piece, world: World) -> None:
        """Keep a piece that all ranks of a world have. Not collective."""
        self.has_progressed = True
        if world.rank == 0:
            with Phase.CHECKPOINT:
                self._log.add(job, piece)
            # The state before the end is all there is, until the final one has been saved.
            self._finished += [(job, piece.portion)] * (not piece.has_state)
            self.commit_if_due()

    def commit_if_due(self) -> None:
        if self._log.is_due:
            with self._tolerating_faults(True):
                self._commit()

    def saving_seconds(self, nbytes: int) -> float:
        """Estimate the time that it takes a node to save so much."""
        return nbytes / (self._speed or _ASSUMED_SPEED)

    def save(
        self,
        job: str,
        portion: Portion | None,
        place: Place,
        states: Sequence[Marked],
        is_needed: bool,
    ) -> None:
        """Save some states. A fault raises if the save `is_needed`. Collective."""
        machine, nbytes = states[0].machine, node_bytes(states)
        machine.backend.synchronize()
        started = time.monotonic()
        with Phase.CHECKPOINT, self._tolerating_faults(machine.world.rank == 0, is_needed):
            with machine.world.agreed():
                self._commit()
            self.states.save(job, portion, place, states)
            self._speed, self.has_progressed = nbytes / (time.monotonic() - started), True
            if portion is None and machine.world.rank == 0:
                self.states.drop(job, None)
        self.requests.restart_gap()

    def saved(self, job: str, portion: Portion | None) -> Saved | None:
        return self.states.saved.get(index_of(job, portion)) if self.states.saved else None

    def finish(self, world: World) -> None:
        """Commit the last pieces of a call, and stop if a signal has come meanwhile. Collective."""
        with self._tolerating_faults(True):
            self._commit()
        if any(world.gather_all(self.requests.signal)):
            self.stop(world)
        if world.rank == 0:
            self.states.drop_leftovers()

    def stop(self, world: World) -> NoReturn:
        """Commit what waits, and raise `Interrupted` on all ranks. Collective."""
        with world.agreed():
            self._commit()
        signals, progress = zip(
            *world.gather_all((self.requests.signal, self.has_progressed)), strict=True
        )
        cause = next((f"on {own}" for own in signals if own), "before its time limit")
        kept = "its work is" if any(progress) else "it had nothing new to save. Its earlier work is"
        raise Interrupted(
            f"the job stopped {cause}, and {kept} in the checkpoint {self._folder.name}. Run it "
            "again to go on."
        )

    def stale(self) -> InputError:
        return InputError(
            f"the checkpoint {self._folder.name} was saved at a place that this run does not pass. "
            "Go on with the release and the options that made it, or name another folder."
        )

    def _open(self, machine: Machine, seed: int | None) -> None:
        world, folder = machine.world, self._folder
        found: Any = None
        fresh: dict[str, Any] = {"id": token(), "seed": world.agree_seed(seed), "calls": []}
        with world.agreed():
            if world.rank == 0:
                folder.claim()
                header = folder.read_header() or fresh
                dtype = PRECISIONS[
                    header["calls"][0]["precisions"] if header["calls"] else "double"
                ]
                found = header, [*read_logs(folder)], read_states(folder, dtype.itemsize)
        self._header, pieces, states = world.broadcast(found)
        self.states = StateStore(folder, *states)
        for job, piece in pieces:
            self._pieces[job].append(piece)

    def _join(self, world: World) -> None:
        with world.agreed():
            if world.rank:
                is_there = (self._folder.path / HEADER).exists()
                if not is_there or (self._folder.read_header() or {})["id"] != self._header["id"]:
                    raise InputError(
                        f"rank {world.rank} on {world.host} does not see the checkpoint "
                        f"{self._folder.name} that rank 0 does. Name a folder that all nodes share."
                    )
                self._folder.join()

    def _commit(self) -> None:
        with Phase.CHECKPOINT, self._folder.reporting("write"):
            self._log.commit()
            for job, portion in self._finished:
                self.states.drop(job, portion)
            self._finished.clear()

    @contextlib.contextmanager
    def _tolerating_faults(self, speaks: bool, is_needed: bool = False) -> Iterator[None]:
        """Let a job go on if its disk is full, since it may yet finish."""
        try:
            yield
        except (MachineError, InputError) as error:
            if is_needed:
                raise type(error)(f"{error} It is as the last save left it.") from None
            if speaks and not self._has_warned:
                warnings.warn(f"{error} The job goes on without that save.", RuntimeWarning, 3)
            self._has_warned = True


def node_bytes(states: Sequence[Marked]) -> int:
    """Estimate what a node writes if each of its ranks saves such states."""
    machine = states[0].machine
    own = sum(FlatView.of(state).amplitudes for state in states)
    return own * machine.backend.dtype.itemsize * machine.node_size
