"""Every transport moves every amplitude to its place. An amplitude's value says where it began."""

import warnings

import numpy as np
import pytest

from simulator.backends.base import Part
from simulator.distributed.links import ipc_probe, race
from simulator.distributed.links.transport import partners_in_rounds
from simulator.distributed.world import World
from simulator.engine.state.sharded import ShardedState

from .setups import Setup, obstacle
from .states import some_qubits

pytestmark = pytest.mark.usefixtures("several_ranks")

# The peer transport leaves smaller shards than this to MPI.
MAPPED_BITS = 18


class Labelled:
    """A state whose amplitudes are their row and place, plus i times their rank and a stamp."""

    def __init__(self, machine, local_bits, batch=1, stamp=0):
        rank_bits = machine.world.size.bit_length() - 1
        self.state = ShardedState(machine, local_bits + rank_bits, batch)
        self.backend, self.stamp = machine.backend, stamp
        self.index = self.state.high_bits + np.arange(1 << local_bits)
        if (shard := self.state.overwrite()) is not None:
            self.backend.write(shard, self.labels(self.index))

    def labels(self, index):
        bits, rows = self.state.local_bits, np.arange(self.state.batch)[:, None]
        places = rows << bits | index & (1 << bits) - 1
        return (places + 1j * ((index >> bits) + self.stamp)).astype(self.backend.dtype)

    def assert_in_place(self):
        origin = self.index.copy()
        for qubit, bit in enumerate(self.state.qubit_map.positions):
            if bit != qubit:
                origin ^= ((self.index >> bit ^ self.index >> qubit) & 1) << qubit
        wrong = 0
        if self.state.active:
            wrong = np.count_nonzero(self.backend.download(self.state.shard) != self.labels(origin))
        assert self.state.machine.world.sum(np.array([wrong]))[0] == 0

    def swaps(self, local_bits):
        """The local bits, each with a rank bit, for as long as there are any."""
        high = reversed(range(self.state.local_bits, self.state.qubits))
        return list(zip(local_bits, high, strict=False))


def assert_parts_are_swapped(machine, length, seed):
    """Swap parts of random lengths, among them a whole row and from three ranks on an empty one."""
    backend, rank, size = machine.backend, machine.world.rank, machine.world.size
    counts = np.triu(np.random.default_rng(seed).integers(length + 1, size=(size, size)), 1)
    counts[0, -1], counts[0, 1] = 0, length
    counts = (counts + counts.T)[rank]
    places, rows = np.arange(length), np.arange(size)[:, None]
    before = (places + 1j * (rank * size + rows)).astype(backend.dtype)
    expected = np.where(places < counts[:, None], places + 1j * (rows * size + rank), before)
    buffer, counts[rank] = backend.upload(before), length
    machine.transport.swap_parts(buffer, counts.tolist())
    wrong = np.count_nonzero(backend.download(buffer) != expected)
    machine.transport.unmap()
    assert machine.world.sum(np.array([wrong]))[0] == 0


@pytest.mark.parametrize("length", [1, 77, (1 << MAPPED_BITS - 1) + 3])
def test_parts_of_any_lengths_are_swapped_among_all_ranks(route, length):
    assert_parts_are_swapped(route.open(), length, seed=length)


@pytest.mark.parametrize("length", [5, (1 << MAPPED_BITS) + 1])
def test_every_two_ranks_swap_whole_arrays(route, world, length):
    machine, wrong = route.open(), 0
    for partner in partners_in_rounds(world.rank, world.size):
        if partner is not None:
            labels = np.arange(2 * length).reshape(2, -1) + 1j * world.rank
            rows = machine.backend.upload(labels.astype(machine.backend.dtype))
            machine.transport.swap_with(partner, rows[1])
            labels.imag[1] = partner
            wrong += np.count_nonzero(machine.backend.download(rows) != labels)
    machine.transport.unmap()
    assert world.sum(np.array([wrong]))[0] == 0


@pytest.mark.parametrize(("local_bits", "batch"), [(4, 1), (9, 3), (MAPPED_BITS, 1)])
def test_low_high_and_scattered_bits_are_traded(route, rng, local_bits, batch):
    labelled = Labelled(route.open(), local_bits, batch)
    bits = range(local_bits)
    for chosen in ([0], [bits[-1]], bits, bits[::-1], [3, 1], some_qubits(rng, local_bits, 4)):
        labelled.state.exchange(labelled.swaps(chosen))
        labelled.assert_in_place()


def test_a_batch_of_large_shards_is_traded_a_part_at_a_time(route):
    labelled = Labelled(route.open(), MAPPED_BITS - 1, batch=3)
    for chosen, mask in (([1, 9, 0], 0b11 << 15), ([16, 7, 8], 0b10100)):
        swaps = labelled.swaps(chosen)
        for value in (0, mask & -mask, mask & mask - 1, mask):
            labelled.state.send(swaps, Part(mask, value))
        labelled.state.record_move(labelled.state.qubit_map.swapped(swaps))
        labelled.assert_in_place()


def test_messages_forced_into_tiny_chunks_arrive_whole(route, monkeypatch):
    machine = route.open()
    for name, link in machine.transport.links.items():
        if name != "peer":
            monkeypatch.setattr(link, "step_bytes", 640)
    labelled = Labelled(machine, 7, batch=3)
    labelled.state.exchange(labelled.swaps([5, 0, 2, 6]))
    labelled.assert_in_place()
    assert_parts_are_swapped(machine, 301, seed=0)


def test_an_exchange_waits_for_the_work_that_is_queued(route):
    machine = route.open()
    if not machine.backend.on_gpu:
        pytest.skip("only a GPU queues its work.")
    backend, labelled = machine.backend, Labelled(machine, MAPPED_BITS)
    source, ballast = labelled.state.empty_like(), backend.empty((1, 1 << 23))
    source.assign(labelled.state)
    if source.active:
        backend.clear(labelled.state.shard)
        # Only one rank is late, so that its partners would also be caught reading too soon.
        for _ in range(500 * (machine.world.rank == 1)):
            backend.clear(ballast)
    labelled.state.assign(source)
    labelled.state.exchange(labelled.swaps(range(8, MAPPED_BITS)))
    labelled.assert_in_place()


def test_a_new_state_at_a_freed_address_is_not_mistaken_for_the_old_one(route, world):
    machine, kept = route.open(), []
    for stamp in range(4):
        labelled = Labelled(machine, MAPPED_BITS + stamp // 3, stamp=100 * stamp)
        labelled.state.exchange(labelled.swaps(range(4, MAPPED_BITS)))
        labelled.assert_in_place()
        # One rank holds on to its shard while the others free theirs.
        kept.append(labelled if world.rank == 0 else None)
        del labelled


def test_closing_a_state_gives_its_memory_back_though_other_ranks_had_mapped_it(route, world):
    machine, rounds = route.open(), 6
    if "peer" not in machine.transport.name:
        pytest.skip("only the peer transport maps memory.")

    def free_after(states):
        for _ in range(states):
            state = ShardedState(machine, 22 + world.size.bit_length())
            state.exchange([(10, state.qubits - 1)])
            state.close()
        world.barrier()
        return min(world.gather_all(machine.backend.free_bytes())), state.shard_bytes

    (before, shard_bytes), (after, _) = free_after(1), free_after(rounds)
    assert before - after < rounds // 2 * shard_bytes


def test_a_view_into_a_larger_array_is_traded(route, world, rank_bits):
    machine, size = route.open(), 1 << MAPPED_BITS
    if world.rank >> rank_bits:
        return
    rows = machine.backend.upload(np.full((2, size), world.rank, machine.backend.dtype))
    machine.transport.exchange(rows[1:], [(MAPPED_BITS - 1, 0)])
    expected = [np.full(size, world.rank), np.repeat([world.rank & ~1, world.rank | 1], size // 2)]
    assert np.array_equal(machine.backend.download(rows), expected)


@pytest.mark.parametrize("layout", ["two nodes", "a pair without IPC"])
def test_links_of_different_kinds_share_an_exchange(layout, world, monkeypatch):
    """The ranks are told of a worse machine than they have, which mixes the links on any."""
    if world.size < 4 or obstacle("cuda", "peer"):
        pytest.skip("this needs four ranks that can use the peer transport.")
    if layout == "two nodes":
        monkeypatch.setattr(World, "_node_leader", lambda own: own.rank & ~1)
        # The links are timed, but the race ends in a tie, which NCCL wins.
        timed = race.seconds_between_nodes
        monkeypatch.setattr(race, "seconds_between_nodes", lambda *given: timed(*given) > 0)
        usable = [name for name in ("cuda-mpi", "nccl", "staged") if not obstacle("cuda", name)]
    else:
        monkeypatch.setattr(ipc_probe, "find_obstacles", lambda *_: {(1, 2): "it is a test"})
        usable = ["staged"]
    comm = world.comm.Dup()
    with warnings.catch_warnings(action="ignore"):
        machine = Setup("cuda", "double", "auto").open(comm)
    assert machine.transport.name == f"peer+{usable[0]}"
    labelled = Labelled(machine, MAPPED_BITS)
    for chosen in (range(MAPPED_BITS), range(MAPPED_BITS)[::-1], [5, 0, 9]):
        labelled.state.exchange(labelled.swaps(chosen))
        labelled.assert_in_place()
    assert_parts_are_swapped(machine, 1 << MAPPED_BITS - 1, seed=0)
    comm.Free()
