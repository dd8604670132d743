"""Matching each collective call with the same call on the other ranks, one call at a time.

A call is prepared without communication, and then announces what it is. The ranks compare what
their threads have announced, and all let in the same call. So threads may arrive in any order, and
ranks that were asked different things find that out before they wait for each other.
"""

import contextlib
import itertools
import math
import os
import pickle
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from simulator.errors import InputError, SimulatorError

# What a call is, as values that can be compared between ranks. Errors name a part by its key.
Digest = Mapping[str, Hashable]

# How long calls from worker threads wait for their counterparts, once every rank has a call.
_PATIENCE_SECONDS = 10.0
_POLL_SECONDS = 1e-3
# How long a rank that has failed, or is exiting, waits for the others, which may never come.
PARTING_SECONDS = 0.5


class DifferentCalls(InputError):
    """Ranks 0 and `rank` made calls that differ in `what`."""

    def __init__(self, rank: int, what: str) -> None:
        super().__init__(rank, what)
        self.rank, self.what = rank, what

    def __str__(self) -> str:
        return (
            f"ranks 0 and {self.rank} were given different {self.what}, but they work on one job "
            "together. Give all the same, seeding any random numbers, an optimiser's too, or pass "
            "comm=MPI.COMM_SELF for a run on each rank."
        )


class _Announcement(NamedTuple):
    """A waiting call, as the other ranks see it.

    `label` tells apart calls with one digest. Ranks may differ in it, as they may in their seeds.
    """

    digest: Digest
    label: Hashable
    failure: Exception | None
    on_main_thread: bool
    # It has waited so long that a counterpart is no longer expected.
    overdue: bool = False


class Call:
    """One collective call, in one thread."""

    def __init__(self, queue: "CallQueue") -> None:
        self._queue = queue
        self.announcement: _Announcement | None = None
        # The calls that it was matched with, by rank, once it has been let in.
        self.counterparts: list[_Announcement] = []
        # How many calls were let in before it, which is the same on every rank.
        self.number = 0

    def begin(self, digest: Callable[[], Digest], label: Hashable = None) -> None:
        """Wait until all ranks are in this call. Only then may it communicate.

        Raises `DifferentCalls`, or the exception with which another rank's call has failed.
        """
        self._enter(digest() if self._queue.size > 1 else {}, label, None)

    def _enter(self, digest: Digest, label: Hashable, failure: Exception | None) -> None:
        on_main_thread = threading.current_thread() is threading.main_thread()
        self.announcement = _Announcement(
            digest, label, failure and portable(failure), on_main_thread
        )
        self._queue.wait_for(self)
        for rank, theirs in enumerate(self.counterparts):
            if theirs.failure is not None:
                if rank == self._queue.rank:
                    return
                raise theirs.failure from None
        lead = self.counterparts[0].digest
        for rank, theirs in enumerate(self.counterparts):
            for what in [*lead, *theirs.digest]:
                if theirs.digest.get(what) != lead.get(what):
                    raise DifferentCalls(rank, what)


class CallQueue:
    """The calls that this process's threads make on one set of ranks."""

    def __init__(self, rank: int, size: int, gather_all: Callable[[Any], list[Any]]) -> None:
        self.rank, self.size = rank, size
        self._gather_all = gather_all
        self._numbers = itertools.count()
        self._changed = threading.Condition()
        self._waiting: list[Call] = []
        self._running: Call | None = None
        # Collective clean-ups that end each call. They take the seconds that they may wait.
        self.endings: list[Callable[[float], None]] = []
        self._is_closed = False
        _queues.add(self)

    @contextlib.contextmanager
    def call(self) -> Iterator[Call]:
        """Make a call. What the block raises before `Call.begin` is raised on every rank."""
        if self._is_closed:
            raise InputError(
                "the communicator that this was made with has been freed. Free it only when its "
                "states and devices are no longer needed."
            )
        call = Call(self)
        try:
            yield call
        except Exception as error:
            if call.announcement is None and self.size > 1:
                call._enter({"errors": repr(error)}, None, error)
            elif call.counterparts:
                # A broken GPU would fail here too, and hide the first error.
                with contextlib.suppress(Exception):
                    self.run_endings(PARTING_SECONDS)
            raise
        else:
            if call.counterparts:
                self.run_endings()
        finally:
            with self._changed:
                if call in self._waiting:
                    self._waiting.remove(call)
                if self._running is call:
                    self._running = None
                    self._changed.notify_all()

    def run_endings(self, patience: float = math.inf) -> None:
        for ending in self.endings:
            ending(patience)

    def close(self) -> None:
        """Refuse all further calls. Collective."""
        self.run_endings()
        self.endings, self._is_closed = [], True

    def wait_for(self, call: Call) -> None:
        """Block until the call is matched. Meanwhile this thread may match other threads' calls."""
        with self._changed:
            self._waiting.append(call)
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._running in (None, call))
                if call.counterparts:
                    return
                self._running = call
            chosen, counterparts = self._match()
            with self._changed:
                self._waiting.remove(chosen)
                self._running, chosen.counterparts = chosen, counterparts
                chosen.number = next(self._numbers)
                self._changed.notify_all()

    def _match(self) -> tuple[Call, list[_Announcement]]:
        """Agree with the other ranks on the next call. Collective."""
        deadline = None
        while True:
            with self._changed:
                waiting = list(self._waiting)
            overdue = deadline is not None and time.monotonic() > deadline
            own = [c.announcement._replace(overdue=overdue) for c in waiting if c.announcement]
            everyone: list[list[_Announcement]] = self._gather_all(own)
            if places := _choose(everyone):
                chosen = [theirs[place] for theirs, place in zip(everyone, places, strict=True)]
                return waiting[places[self.rank]], chosen
            deadline = deadline or time.monotonic() + _PATIENCE_SECONDS
            time.sleep(_POLL_SECONDS)

    def isolate(self) -> None:
        """Forget the other threads and ranks, which a forked child does not have."""
        self.rank, self.size, self._gather_all = 0, 1, lambda own: [own]
        self._changed, self._waiting, self._running = threading.Condition(), [], None
        self.endings = []


def _choose(everyone: Sequence[Sequence[_Announcement]]) -> list[int] | None:
    """Return the index of each rank's next call, or None if they are to wait for more calls."""
    if places := _common([[(c.digest, c.label) for c in calls] for calls in everyone]):
        return places
    # Main threads make their calls in the order of the program, so theirs belong together.
    mains = _common([[c.on_main_thread or object() for c in calls] for calls in everyone])
    if mains and all(len(calls) == 1 for calls in everyone):
        return mains
    if not any(call.overdue for calls in everyone for call in calls):
        return None
    alike = _common([[call.digest for call in calls] for calls in everyone])
    return alike or mains or [0] * len(everyone)


def _common(lists: Sequence[list[Any]]) -> list[int] | None:
    """Find the first item that is in all the lists, and return its index in each."""
    for item in lists[0]:
        if all(item in other for other in lists):
            return [other.index(item) for other in lists]
    return None


def portable(error: Exception | None) -> Exception | None:
    """Return the exception, or a `SimulatorError` with its message if it cannot be pickled."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return SimulatorError(f"{type(error).__name__}: {error}")
    return error


_queues = weakref.WeakSet[CallQueue]()


def _isolate_queues() -> None:
    for queue in _queues:
        queue.isolate()


os.register_at_fork(after_in_child=_isolate_queues)
