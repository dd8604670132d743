"""The copies of a visit are ordered against each other and against kernels, and no more than that.

A race on a GPU may not show in results, so these streams keep vector clocks and look for one.
"""

import collections

import numpy as np
import pytest

from simulator.backends.cpu import CpuBackend
from simulator.distributed.world import World
from simulator.engine.machine.limits import Limits
from simulator.engine.machine.machine import Machine
from simulator.engine.state.paged import paging
from simulator.engine.state.sharded import ShardedState, open_shards

QUBITS, SHARD_BITS = 10, 7
UP, KERNELS, DOWN = range(3)


class ClockedStream:
    """Its clock has, for each stream, how much of that one's work is known to come before."""

    def __init__(self, number, accesses):
        self.number, self.clock, self.accesses = number, np.zeros(3, int), accesses
        self.copies = []

    def touch(self, page, writes):
        self.clock[self.number] += 1
        for stream, time, wrote in self.accesses[page]:
            assert self.clock[stream] >= time or not (wrote or writes), "a race"
        self.accesses[page].append((self.number, self.clock[self.number], writes))

    def copy(self, targets, sources, page_bytes):
        for target, source in zip(targets, sources, strict=True):
            self.touch(source, writes=False)
            self.touch(target, writes=True)
            self.copies.append(self.mark())

    def mark(self):
        return self.clock.copy()

    def wait_for(self, event):
        self.clock = np.maximum(self.clock, event)


class Clocked(CpuBackend):
    def page_streams(self):
        accesses = collections.defaultdict(list)
        self.streams = [ClockedStream(number, accesses) for number in (UP, KERNELS, DOWN)]
        return self.streams


@pytest.fixture
def spilled(monkeypatch):
    """Gives a dense state of eight shards, whose slots travel in parts."""
    monkeypatch.setattr(paging, "_LEAST_PART_BYTES", 1)

    def make(copies):
        limits = Limits(True, (2 * copies + 1) * 16 << SHARD_BITS)
        machine = Machine.open(World.alone(), Clocked("double", 1)).limited(limits)
        state = ShardedState(machine, QUBITS, copies=copies)
        assert state.local_bits == SHARD_BITS
        state.overwrite()
        run_kernels([state], [True])
        return state

    return make


def run_kernels(states, writes):
    """Touch every page of each open shard, and return the kernels' clock after each turn."""
    backend, size, clocks = states[0].machine.backend, states[0].spill.page_bytes, []
    for shards in open_shards(states, writes):
        for shard, is_written in zip(shards, writes, strict=True):
            start = backend.address(shard.array)
            for page in range(start, start + shard.array.nbytes, size):
                backend.streams[KERNELS].touch(page, is_written)
        clocks.append(backend.streams[KERNELS].mark())
    return clocks


@pytest.mark.parametrize("copies", [1, 2])
def test_no_page_is_used_by_two_streams_at_once(spilled, copies):
    state = spilled(copies)
    twin = state.empty_like()
    twin.overwrite()
    for writes in ([True], [False], [False, True], [True, True], [False, False], [True]):
        run_kernels([state, twin][: len(writes)], writes)
        for own in (state, twin):
            own.store.pages.table.swap([(6, 7), (4, 9)])
    up, kernels, down = state.machine.backend.streams
    assert (kernels.clock >= np.maximum(up.clock, down.clock)).all(), "all copies are waited for"


def test_a_shard_comes_up_while_one_is_worked_on_and_one_goes_down(spilled):
    state = spilled(1)
    up, _, down = state.machine.backend.streams
    up.copies.clear()
    down.copies.clear()
    worked = run_kernels([state], [True])
    raised, lowered = (np.reshape(stream.copies, (8, 16, 3)) for stream in (up, down))
    for shard in range(1, 7):
        assert raised[shard + 1, -1, KERNELS] < worked[shard][KERNELS]
        assert worked[shard][UP] < raised[shard + 1, 0, UP]
        assert worked[shard][DOWN] < lowered[shard - 1, 0, DOWN]
        assert raised[shard + 1, 0, DOWN] < lowered[shard - 1, 1, DOWN]
