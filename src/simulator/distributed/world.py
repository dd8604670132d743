"""The ranks that share a state, and their collective and point-to-point operations."""

import atexit
import contextlib
import functools
import itertools
import math
import operator
import os
import pickle
import secrets
import socket
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from simulator.distributed.calls import PARTING_SECONDS, CallQueue, portable
from simulator.distributed.failure import guard_job
from simulator.distributed.launch import Launch, running_mpi
from simulator.distributed.mpi.startup import start_mpi
from simulator.distributed.waiting import wait_until
from simulator.errors import InputError, SimulatorError

T = TypeVar("T")

# Large collectives go in pieces: counts are 32-bit, and MPI allocates temporaries as large.
_PIECE_BYTES = 16 << 20
_NOTE_TAG, _FAREWELL_TAG, _NOTICE_TAG, _ALARM_TAG, _FAILED_TAG = 1001, 1002, 1003, 1004, 1006
# How often a rank that is kept waiting checks that the others are still there.
_SUSPICION_SECONDS = 1.0


class World:
    """The ranks that make calls together.

    The methods from `split` to `agree_seed` are collective, and give all ranks the same. Threads
    must talk only inside `calls.call()`, which lets in one at a time.
    """

    def __init__(self, comm: Any = None) -> None:
        """Take ownership of a communicator. Callers use `of` or `alone`."""
        self._comm = comm
        self._collectives = 0
        self._neighbour_left_after: int | None = None
        self.rank: int = comm.rank if comm else 0
        self.size: int = comm.size if comm else 1
        self.host = socket.gethostname()
        # For each rank, the lowest rank on its node.
        self.nodes: list[int] = self.gather_all(self._node_leader())
        self.node_ranks = [r for r, node in enumerate(self.nodes) if node == self.nodes[self.rank]]
        self.ranks_per_node = consecutive_ranks_per_node(self.nodes)
        self._pid = os.getpid()
        launch = running_mpi().COMM_WORLD if comm else self
        self._members: list[int] = self.gather_all(launch.rank)
        self._is_whole_launch: bool = self.size == launch.size
        self.calls = CallQueue(self.rank, self.size, self.gather_all)
        # These are called now and then during a long wait, and may end it by raising.
        self.watchers: list[Callable[[], None]] = []
        self._cache: dict[Hashable, object] = {}
        # Called when the communicator is freed.
        self.on_free: list[Callable[[], object]] = []

    def __reduce__(self) -> tuple[Callable[..., "World"], tuple[Any, ...]]:
        """Pickle by membership: this rank alone, all ranks of the loading launch, or a subset."""
        if self.size == 1 or self.is_inherited:
            return World.alone, ()
        return (World.of, ()) if self._is_whole_launch else (_rejoin, (self._members,))

    def __deepcopy__(self, memo: object) -> "World":
        return self

    @property
    def is_inherited(self) -> bool:
        """Whether this process is a fork of one of the ranks, and so cannot talk to them."""
        return self.size > 1 and self._pid != os.getpid()

    @staticmethod
    def alone() -> "World":
        """Return the world of this rank only. Does not start MPI."""
        return _ALONE

    @staticmethod
    def of(comm: Any = None) -> "World":
        """Return the world of an mpi4py communicator, or by default of the whole launch."""
        if comm is None:
            launch = Launch.detect()
            if launch.size == 1 and not running_mpi():
                return World.alone()
            guard_job()
            mpi = start_mpi()
            comm = mpi.COMM_WORLD
            if comm.size == 1:
                name, version = mpi.get_vendor()
                launch.require_size(1, f"{name} {'.'.join(map(str, version))}")
        mpi = start_mpi() if hasattr(comm, "Idup") else None
        if not (mpi and isinstance(comm, mpi.Intracomm) and comm):
            raise InputError(
                f"comm must be an mpi4py intracommunicator that this rank is in, not {comm!r}."
            )
        if comm.size == 1:
            return World.alone()
        # Threads may arrive together. One that waits for other ranks here holds up no other comm.
        with _joining_lock:
            key, lock = _world_key(), _joining.setdefault(comm.handle, threading.Lock())
        with lock:
            world: World | None = comm.Get_attr(key)
            if world is None:
                guard_job()
                # On a duplicate, the caller's own messages cannot be mistaken for ours.
                duplicate, request = comm.Idup()
                wait_until(request.Test)
                world = World(duplicate)
                comm.Set_attr(key, world)
                _joined.append(world)
        return world

    @property
    def comm(self) -> Any:
        return start_mpi().COMM_SELF if self._comm is None else self._comm

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return `make()`, cached under this key until the communicator is freed."""
        if key not in self._cache:
            self._cache[key] = make()
        return cast(T, self._cache[key])

    def split(self, color: int, key: int) -> "World":
        """Return the world of the ranks of one `color`, in the order of their keys.

        It is freed with this one.
        """
        part = World(self._comm.Split(color, key))
        self.on_free.append(part._free)
        return part

    def barrier(self) -> None:
        if self.size > 1:
            self._finish(self._comm.Ibarrier())

    def sum(self, array: NDArray[Any]) -> NDArray[Any]:
        """Sum an array elementwise over the ranks. The result may share memory with `array`."""
        if self.size == 1:
            return array
        total = np.array(array, order="C")
        for piece in _pieces(total.reshape(-1)):
            self._finish(self._comm.Iallreduce(running_mpi().IN_PLACE, piece))
        return total

    def broadcast(self, value: T, root: int = 0) -> T:
        if self.size == 1:
            return value
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL) if self.rank == root else b""
        length = np.array([len(data)], np.int64)
        self._finish(self._comm.Ibcast(length, root))
        buffer = np.frombuffer(data, np.uint8) if data else np.empty(length[0], np.uint8)
        for piece in _pieces(buffer):
            self._finish(self._comm.Ibcast(piece, root))
        return value if self.rank == root else pickle.loads(buffer.data)

    def gather_all(self, value: T) -> list[T]:
        """Return every rank's value, in rank order. Together they must take less than 2 GiB."""
        if self.size == 1:
            return [value]
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        lengths = np.empty(self.size, np.int64)
        self._finish(self._comm.Iallgather(np.array([len(data)], np.int64), lengths))
        buffer = np.empty(lengths.sum(), np.uint8)
        self._finish(self._comm.Iallgatherv(data, (buffer, lengths.tolist())))
        return [pickle.loads(piece.data) for piece in np.split(buffer, lengths.cumsum()[:-1])]

    @contextlib.contextmanager
    def agreed(self) -> Iterator[None]:
        """Raise on all ranks if the block raises on any, with the lowest such rank's exception.

        The block itself must not communicate, since a rank that fails leaves it early.
        """
        try:
            yield
        except Exception as error:
            self._share_failure(error)
            raise
        self._share_failure(None)

    def agree_seed(self, seed: int | None) -> int:
        """Return rank 0's seed, or a fresh one if it has none."""
        # 53 bits survive a JSON reader that has only doubles.
        agreed = self.broadcast(secrets.randbits(53) if seed is None else seed)
        if not isinstance(agreed, int | np.integer) or agreed < 0:
            raise InputError(
                f"the seed must be a whole number that is not negative, not {agreed!r}."
            )
        return operator.index(agreed)

    def handshake(self, partners: Sequence[int], note: bytes = b"") -> list[bytearray]:
        """Send a note to each partner, and wait for one of the same length from each."""
        notes, have_arrived = self._trade_notes(partners, note, _NOTE_TAG)
        self.wait(have_arrived)
        return notes

    def notify(self, partners: Sequence[int]) -> Callable[[], bool]:
        """Send each partner a notice, and return a test of whether each has sent one too."""
        return self._trade_notes(partners, b"", _NOTICE_TAG)[1]

    def all_have_failed(self, patience: float) -> bool:
        """Tell whether all other ranks call this too within so many seconds, as after one error."""
        others = [rank for rank in range(self.size) if rank != self.rank]
        return not others or wait_until(self._trade_notes(others, b"", _FAILED_TAG)[1], patience)

    def wait(self, done: Callable[[], object]) -> None:
        """Poll until `done()` is true, unless a rank that is needed for that has exited."""
        while not wait_until(done, _SUSPICION_SECONDS):
            left_after = self._neighbour_left_after
            if left_after is not None and left_after <= self._collectives:
                raise SimulatorError(
                    f"rank {(self.rank - 1) % self.size} has exited while rank {self.rank} waits "
                    "for it. All ranks must make the same simulator calls, in the same order."
                )
            self._hear_farewell()
            for watcher in self.watchers:
                watcher()

    def raise_alarm(self) -> None:
        """Tell all other ranks that this one has given up an exchange. Does not wait for them."""
        for rank in set(range(self.size)) - {self.rank}:
            self._comm.Isend(b"", rank, _ALARM_TAG).Free()

    def hear_alarm(self) -> int | None:
        """Take one alarm, if any has come, and return the rank that raised it."""
        status = running_mpi().Status()
        if not self._comm.Iprobe(running_mpi().ANY_SOURCE, _ALARM_TAG, status):
            return None
        self._comm.Recv(bytearray(), status.source, _ALARM_TAG)
        return int(status.source)

    def _trade_notes(
        self, partners: Sequence[int], note: bytes, tag: int
    ) -> tuple[list[bytearray], Callable[[], bool]]:
        notes = [bytearray(len(note)) for _ in partners]
        pairs = zip(notes, partners, strict=True)
        requests = [self._comm.Irecv(buffer, partner, tag) for buffer, partner in pairs]
        requests += [self._comm.Isend(note, partner, tag) for partner in partners]
        return notes, functools.partial(running_mpi().Request.Testall, requests)

    def _free(self) -> None:
        self.calls.close()
        while self.on_free:
            self.on_free.pop()()
        self._cache.clear()
        self.watchers.clear()
        self._comm.Free()

    def _finish(self, request: Any) -> None:
        self.wait(request.Test)
        self._collectives += 1

    def _share_failure(self, error: Exception | None) -> None:
        """Raise the first failure, unless it is this rank's own."""
        if self.size > 1 and self.sum(np.array([error is not None], np.int64))[0]:
            root = self.gather_all(error is not None).index(True)
            first = self.broadcast(portable(error), root)
            if first is not None and self.rank != root:
                raise first from None

    def _node_leader(self) -> int:
        if self.size == 1:
            return 0
        node = self._comm.Split_type(running_mpi().COMM_TYPE_SHARED, key=self.rank)
        leader = np.array([self.rank])
        self.wait(node.Ibcast(leader).Test)
        node.Free()
        return int(leader[0])

    def _say_farewell(self) -> Any:
        """Tell the next rank in the ring how many collectives this one has taken part in.

        `sys.exit` passes no exception hook. But if some ranks leave and others wait, then one that
        waits comes next after one that has left, and finds that it waits for more than that.
        """
        return self._comm.isend(self._collectives, (self.rank + 1) % self.size, _FAREWELL_TAG)

    def _hear_farewell(self) -> bool:
        neighbour = (self.rank - 1) % self.size
        if self._neighbour_left_after is None and self._comm.Iprobe(neighbour, _FAREWELL_TAG):
            self._neighbour_left_after = self._comm.recv(None, neighbour, _FAREWELL_TAG)
        return self._neighbour_left_after is not None


def _rejoin(members: list[int]) -> World:
    """Find the world of these ranks of the launch. A process that is no rank works alone."""
    if not running_mpi() and Launch.detect().size == 1:
        return World.alone()
    for world in _joined:
        if world._members == members:
            return world
    raise InputError(
        f"this was pickled with a communicator of the ranks {members}, which is not in use here. "
        "Make a device with that communicator first."
    )


def consecutive_ranks_per_node(nodes: Sequence[int]) -> int:
    """Return the largest size of equal blocks of ranks such that no block spans two nodes."""
    runs = [len(list(run)) for _, run in itertools.groupby(nodes)]
    return math.gcd(*runs[:-1]) or runs[0]


def _pieces(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    step = _PIECE_BYTES // array.itemsize
    return (array[start : start + step] for start in range(0, len(array), step))


_ALONE = World()
_joined: list[World] = []
_joining: dict[int, threading.Lock] = {}
_joining_lock = threading.Lock()


@functools.cache
def _world_key() -> int:
    """Create the MPI attribute key that holds a communicator's World, and frees it with it."""

    def release(comm: Any, _key: int, world: World) -> None:
        _joined.remove(world)
        _joining.pop(comm.handle, None)
        world._free()

    key: int = running_mpi().Comm.Create_keyval(delete_fn=release)
    return key


@atexit.register
def _leave() -> None:
    mpi = running_mpi()
    if not mpi:
        return
    # A rank that is still at work reports the Ctrl-C.
    with contextlib.suppress(KeyboardInterrupt):
        for world in _joined:
            # An error here would keep the other ranks waiting for the farewell.
            with contextlib.suppress(Exception):
                world.calls.run_endings(PARTING_SECONDS)
        requests = [world._say_farewell() for world in _joined]
        for world in _joined:
            wait_until(world._hear_farewell)
        wait_until(lambda: mpi.Request.Testall(requests))
