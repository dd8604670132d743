"""GPUs, their links and their faults, made of shared memory for the real exchange code to run on.

Only `Driver` and the back end are replaced. Streams put their work off until it is waited for, or
do it at once, and ranks dawdle, all by seeded chance. What CUDA, NCCL or MPI forbids is an error.
"""

import contextlib
import ctypes
import mmap
import os
import struct
import time
import types
import weakref
from collections import Counter
from typing import NamedTuple
from unittest import mock

import numpy as np
from mpi4py import MPI

from simulator.distributed.links import choice, mpi, peer, race, transport
from simulator.distributed.mpi.binding import load_binding
from simulator.distributed.mpi.cuda_aware import Awareness
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from tests.support.gate_soup import ShapedCpu, small_tiles

SMALLEST_MAPPED_BYTES = 2048
STALL_SECONDS = 1.0
RANK = MPI.COMM_WORLD.rank
# An allocation's file begins with a count for each rank of the mappings that it has open.
HEADER = mmap.ALLOCATIONGRANULARITY
HANDLE = struct.Struct("<3q40x")

# What this rank has done, and the rules that it has broken where nothing could be raised.
events, violations = Counter(), []
allocations, device_buffers = {}, []


class Cluster(NamedTuple):
    """`faults` has "open", "read" or "write" for a rank and the one whose memory it maps.

    `aware` is each rank's verdict on its MPI, or one for all. `nccl` is "works", "absent", "fails",
    "hangs", "stalls" in a call, "crawls" or "garbles", and only the last rank has the fault.
    """

    nodes: list
    faults: dict = {}  # noqa: RUF012
    aware: tuple = ("no",)
    nccl: str = "works"
    most_peers: int = 8
    unmappable: str | None = None
    shares_gpus: bool = False
    seed: int = 0

    @contextlib.contextmanager
    def world(self):
        """A world on this cluster, for as long as its communicator lasts."""
        comm, rng = MPI.COMM_WORLD.Dup(), np.random.default_rng([self.seed, RANK])
        # Not freed, since an aborted NCCL leaves messages on it.
        network = MPI.COMM_WORLD.Dup()
        awareness = Awareness(self.aware[RANK % len(self.aware)], f"rank {RANK}'s word", "Mend it.")
        with (
            mock.patch.object(World, "_node_leader", lambda _: self.nodes.index(self.nodes[RANK])),
            mock.patch.object(transport, "Driver", lambda _: Driver(self, rng, network)),
            mock.patch.object(choice, "cuda_awareness", lambda: awareness),
            mock.patch.object(mpi, "load_binding", lambda: types.SimpleNamespace(start=self._send)),
            mock.patch.object(peer, "SMALLEST_SHARD_BYTES", SMALLEST_MAPPED_BYTES),
            mock.patch.multiple(race, _MESSAGE_BYTES=256, perf_counter=lambda: events["clock"]),
        ):
            yield World.of(comm)
            comm.Free()

    def machine(self, world, wanted="auto", precision="double"):
        backend = Gpu(precision, np.random.default_rng([self.seed, RANK, 1]))
        backend.unmappable = self.unmappable
        return Machine(world, backend, wanted, None, "it is simulated")

    def _send(self, comm, partner, outgoing, *rest):
        on_device = any(outgoing in buffers for buffers in device_buffers)
        events["cuda-mpi" if on_device else "staged", partner] += 1
        events["clock"] += 10
        assert not on_device or "no" not in self.aware, "this MPI crashes on GPU memory"
        return load_binding().start(comm, partner, outgoing, *rest)


def dawdle(rng):
    if rng.random() < 0.05:
        time.sleep(rng.exponential(2e-3))


def memory_at(address, count, item_bytes=1):
    return np.frombuffer(
        (ctypes.c_char * (count * item_bytes)).from_address(address), f"V{item_bytes}"
    )


def address_of(buffer):
    return np.frombuffer(buffer, np.uint8).ctypes.data


def indices(mask, value, first, count):
    """Those from the `first` on that have `value` under `mask`."""
    found = np.arange(first, first + count)
    for bit in range(mask.bit_length()):
        if mask >> bit & 1:
            found = found >> bit << bit + 1 | found & (1 << bit) - 1
    return found | value


class Stream:
    def __init__(self, rng):
        self._rng, self._queue = rng, []

    def queue(self, work, *arguments):
        self._queue.append((work, arguments))

    def put(self, work, *arguments):
        self.queue(work, *arguments)
        if self._rng.random() < 0.3:
            self.wait()

    def wait(self):
        while self._queue:
            dawdle(self._rng)
            work, arguments = self._queue.pop(0)
            work(*arguments)


class Gpu(ShapedCpu):
    """A back end whose larger arrays other ranks can map."""

    on_gpu = True

    def __init__(self, precision, rng):
        super().__init__(precision, small_tiles(6, quick_bits=11))
        self.threads, self._rng = 1, rng

    def empty(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        size = int(np.prod(shape)) * dtype.itemsize
        if size < SMALLEST_MAPPED_BYTES:
            return super().empty(shape, dtype)
        file = os.memfd_create("allocation")
        os.ftruncate(file, HEADER + size)
        memory = mmap.mmap(file, size, offset=HEADER)
        allocations[address_of(memory)] = file, size
        weakref.finalize(memory, free, address_of(memory))
        return np.ndarray(shape, dtype, memory)

    def apply(self, *arguments):
        dawdle(self._rng)
        super().apply(*arguments)

    def copy_stream(self):
        stream = Stream(self._rng)
        return types.SimpleNamespace(
            copy=lambda *arguments: stream.put(self.copy_amplitudes, *arguments), wait=stream.wait
        )


def free(address):
    file, _ = allocations.pop(address)
    if any(os.pread(file, HEADER, 0)):
        violations.append("memory was freed while another rank had it mapped")
    os.close(file)


class Driver:
    transpose_tile_bits, max_transposed_bits = 4, 4
    # By its address: the owner, the header, and the memory.
    mappings = {}  # noqa: RUF012

    def __init__(self, cluster, rng, comm):
        self._cluster, self._comm = cluster, comm
        self.stream = Stream(rng)
        self.synchronize = self.stream.wait

    def gpu_uuid(self):
        return f"GPU-{RANK >> self._cluster.shares_gpus}"

    def allocate(self, size, pinned):
        memory = mmap.mmap(-1, size)
        if not pinned:
            device_buffers.append(range(address_of(memory), address_of(memory) + size))
        return address_of(memory), memory

    def allocation_of(self, array):
        return max(start for start in [*allocations] if start <= array.ctypes.data)

    def export(self, allocation):
        return HANDLE.pack(RANK, os.getpid(), allocations[allocation][0])

    def map(self, handle):
        owner, process, number = HANDLE.unpack(handle)
        assert self._cluster.nodes[owner] == self._cluster.nodes[RANK]
        fault = self._cluster.faults.get((RANK, owner))
        if fault == "open":
            raise RuntimeError("cudaErrorInvalidValue")
        if len({owner, *(known[0] for known in self.mappings.values())}) > self._cluster.most_peers:
            raise RuntimeError("cudaErrorTooManyPeers")
        with open(f"/proc/{process}/fd/{number}", "r+b") as file:
            header = mmap.mmap(file.fileno(), HEADER)
            access = mmap.ACCESS_COPY if fault == "write" else mmap.ACCESS_WRITE
            memory = mmap.mmap(file.fileno(), 0, access=access, offset=HEADER)
        header[RANK] += 1
        self.mappings[address_of(memory)] = owner, header, memory
        return address_of(memory)

    def unmap(self, address):
        dawdle(self.stream._rng)
        _, header, _ = self.mappings.pop(address)
        header[RANK] -= 1

    def swap(self, one, other, count, item_bytes):
        owner = self._owner(other.address)
        events["peer", owner] += 1

        def work():
            here, there = indices(*one[1:], count), indices(*other[1:], count)
            ours = memory_at(one.address, here.max(initial=0) + 1, item_bytes)
            theirs = memory_at(other.address, there.max(initial=0) + 1, item_bytes)
            ours[here], theirs[there] = theirs[there], ours[here]
            if self._cluster.faults.get((RANK, owner)) == "read":
                ours[here] = bytes(item_bytes)

        self.stream.put(work)

    def transpose(self, shards, place, traded, within, count, item):
        events["transpose"] += 1
        events.update(("peer", self._owner(other)) for other in shards if other != shards[place])

        def work():
            share = count // len(shards) ** 2
            columns = indices(traded | within.mask, within.value, place * share, share)
            values = [value for value in range(traded + 1) if not value & ~traded]
            spots = np.add.outer(values, columns)
            views = [memory_at(address, spots.max() + 1, item) for address in shards]
            blocks = np.array([view[spots] for view in views]).swapaxes(0, 1)
            for view, block in zip(views, blocks, strict=True):
                view[spots] = block

        self.stream.put(work)

    def is_idle(self):
        return self.stream._rng.random() < 0.5

    def nccl(self):
        fault = self._cluster.nccl if self._comm.size - 1 == RANK else "works"
        return None if fault == "absent" else Nccl(self._comm, fault)

    def _owner(self, address):
        return self.mappings[max(start for start in self.mappings if start <= address)][0]


class Nccl:
    """CuPy's module and its communicator in one. A group's messages go together, on its stream."""

    NCCL_UINT8 = 1

    def __init__(self, comm, fault):
        self._comm, self._fault, self._group = comm, fault, None

    def get_unique_id(self):
        return b"unique"

    def NcclCommunicator(self, size, name, rank):
        assert (size, name, rank) == (self._comm.size, b"unique", RANK)
        if self._fault == "fails":
            raise RuntimeError("NCCL_ERROR_SYSTEM_ERROR")
        if self._fault == "hangs":
            time.sleep(1000)
        events["communicators"] += 1
        self._is_open = True
        return self

    def groupStart(self):
        self._group = []

    def send(self, address, size, kind, partner, stream):
        events["nccl", partner] += 1
        events["clock"] += 100 if self._fault == "crawls" else 1
        data = memory_at(address, size).view(np.uint8)
        self._group.append(lambda: self._comm.Isend(data, partner))
        self._stream = stream

    def recv(self, address, size, kind, partner, stream):
        data = memory_at(address, size).view(np.uint8)
        target = data.copy() if self._fault == "garbles" else data
        self._group.append(lambda: self._comm.Irecv(target, partner))

    def groupEnd(self):
        if self._fault == "stalls":
            time.sleep(STALL_SECONDS)
        group, self._group = self._group, None
        if group:
            self._stream.queue(self._run, group)

    def check_async_error(self):
        assert self._is_open

    def abort(self):
        if self._group is not None:
            violations.append("NCCL was aborted while a thread was inside a call")
        events["communicators"] -= self._is_open
        self._is_open = False

    destroy = abort

    def _run(self, group):
        requests = [start() for start in group]
        while self._is_open and not MPI.Request.Testall(requests):
            time.sleep(1e-4)
