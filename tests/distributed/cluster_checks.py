"""Checks of the links on simulated clusters. They take no back end."""

import contextlib
import gc
import itertools
import time
import weakref
from unittest import mock

import numpy as np
import pytest
from mpi4py import MPI

from simulator import InputError, MachineError
from simulator.backends.base import Part
from simulator.distributed import world as world_module
from simulator.distributed.links import nccl
from simulator.distributed.links.buffered import BufferedLink
from simulator.distributed.links.matrix import LinkMatrix
from simulator.distributed.links.transport import partners_in_rounds
from simulator.distributed.waiting import wait_until
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.plans import executor
from simulator.engine.state.sharded import ShardedState
from tests.distributed.simulated_cluster import (
    RANK,
    Cluster,
    Driver,
    allocations,
    events,
    violations,
)
from tests.support.gate_soup import Soup, check_evolution, check_gradient

SIZE = MPI.COMM_WORLD.size
RANK_BITS = SIZE.bit_length() - 1
ONE_NODE, TWO_NODES = [0] * SIZE, [2 * rank // SIZE for rank in range(SIZE)]
LOCAL_BITS = 10


def random_cluster(seed):
    rng = np.random.default_rng([seed, SIZE])
    # Nodes of uneven sizes, and at times with the ranks dealt out to them in turn.
    nodes = rng.integers(rng.choice([1, 1, 2, 2, 3]), size=SIZE)
    pairs = itertools.permutations(range(SIZE), 2)
    rate = rng.choice([0, 0, 0.05, 0.2])
    return Cluster(
        (nodes if rng.random() < 0.3 else np.sort(nodes)).tolist(),
        {pair: rng.choice(["open", "read", "write"]) for pair in pairs if rng.random() < rate},
        [("yes",), ("yes",), ("no",), ("yes", "unknown")][rng.integers(4)],
        rng.choice(["works", "works", "works", "absent", "garbles"]),
        seed=seed,
    )


def expected_link(cluster, one, other):
    def is_near(a, b):
        return cluster.nodes[a] == cluster.nodes[b]

    if is_near(one, other):
        return "staged" if {(one, other), (other, one)} & set(cluster.faults) else "peer"
    if cluster.aware == ("yes",) and not any(is_near(*pair) for pair in cluster.faults):
        return "cuda-mpi"
    return "nccl" if cluster.nccl == "works" else "staged"


def misplaced(machine, swaps, mask=0, rows=1):
    """Exchange a view at an offset, a part at a time. How many amplitudes are wrong, in all?"""
    index = RANK << LOCAL_BITS | np.arange(1 << LOCAL_BITS)
    row = 1j * np.arange(rows)[:, None]
    shard = machine.backend.empty((rows + 1, 1 << LOCAL_BITS))[1:]
    shard[:] = index + row
    for value in range(mask + 1):
        if not value & ~mask:
            machine.transport.exchange(shard, swaps, Part(mask, value))
    for low, rank_bit in swaps:
        differs = (index >> low ^ index >> LOCAL_BITS + rank_bit) & 1
        index ^= differs << low | differs << LOCAL_BITS + rank_bit
    return sum(machine.world.gather_all(np.count_nonzero(shard != index + row)))


def try_exchanges(machine, rng):
    """Trade all rank bits with the lowest local ones, and then any with any."""
    assert not misplaced(machine, [(bit, bit) for bit in range(RANK_BITS)])
    for _ in range(3):
        bits = rng.permutation(LOCAL_BITS).tolist()
        rank_bits = rng.permutation(RANK_BITS)[: rng.integers(RANK_BITS) + 1].tolist()
        mask = sum(1 << bit for bit in bits[LOCAL_BITS - rng.integers(3) :])
        swaps = list(zip(bits, rank_bits, strict=False))
        assert not misplaced(machine, swaps, mask, rows=rng.integers(1, 4))


def check_random_clusters_choose_their_links_and_give_the_right_state():
    names, parts, transposes = set(), 0, 0
    for seed in range(64 // SIZE):
        cluster, rng = random_cluster(seed), np.random.default_rng(seed)
        with (
            cluster.world() as world,
            mock.patch.multiple(executor, _LEAST_OVERLAPPED_BITS=0, _LOWEST_PART_BIT=0),
        ):
            machine = cluster.machine(world, precision=("double", "single")[seed % 3 == 2])
            for link in machine.transport.links.values():
                link.step_bytes = 1 << int(rng.integers(10, 14))
            events.clear()
            try_exchanges(machine, rng)
            used = {key for key in events if isinstance(key, tuple)}
            others = set(range(SIZE)) - {RANK}
            assert used == {(expected_link(cluster, RANK, other), other) for other in others}, seed
            links = {expected_link(cluster, *p) for p in itertools.combinations(range(SIZE), 2)}
            assert set(machine.transport.name.split("+")) == links
            names |= links
            transport = machine.transport
            with mock.patch.object(transport, "all_to_all", wraps=transport.all_to_all) as spy:
                check_evolution(machine, Soup(seed, LOCAL_BITS + RANK_BITS, 25, seed % 3))
            parts += sum(call.args[2].mask > 0 for call in spy.call_args_list)
            # These shards are too small to be mapped.
            if seed % 4 == 0:
                check_gradient(machine, Soup(seed, 6 + RANK_BITS, 20, 1))
            if any(cluster.nodes[a] == cluster.nodes[b] for a, b in cluster.faults):
                assert not any(key[0] == "cuda-mpi" for key in events)
            transposes += events["transpose"]
    assert names == {"peer", "cuda-mpi", "nccl", "staged"}
    assert parts and transposes


def misplaced_parts(machine, counts, length):
    """Swap parts of a view at an offset. How many amplitudes are wrong, in all?"""
    places, rows = np.arange(length), np.arange(SIZE)[:, None]
    buffer = machine.backend.empty((SIZE + 1, length))[1:]
    buffer[:] = places + 1j * (RANK * SIZE + rows)
    expected = np.where(places < counts[:, None], places + 1j * (rows * SIZE + RANK), buffer)
    machine.transport.swap_parts(buffer, counts.tolist())
    return sum(machine.world.gather_all(np.count_nonzero(buffer != expected)))


def check_runs_are_swapped_between_all_pairs_over_their_own_links():
    names, others = set(), set(range(SIZE)) - {RANK}
    for seed in range(16):
        cluster, rng = random_cluster(seed), np.random.default_rng(seed)
        with cluster.world() as world:
            events.clear()
            machine = cluster.machine(world, precision=("double", "single")[seed % 3 == 2])
            links = {(expected_link(cluster, RANK, other), other) for other in others}
            # Both have tried each pair before any state takes the memory.
            assert all(events[key] for key in links if key[0] in ("peer", "nccl"))
            for link in machine.transport.links.values():
                link.step_bytes = 1 << int(rng.integers(9, 13))
            events.clear()
            assert not misplaced_parts(machine, np.zeros(SIZE, int), 333) and not events
            assert not misplaced_parts(machine, np.full(SIZE, 333), 333)
            assert {key for key in events if isinstance(key, tuple)} == links, seed
            for length in (1, 7, 1001):
                counts = rng.integers(-length // 2, length + 1, size=(SIZE, SIZE)).clip(0)
                assert not misplaced_parts(machine, np.minimum(counts, counts.T)[RANK], length)
            for partner in partners_in_rounds(RANK, SIZE):
                if partner is not None:
                    array = machine.backend.empty((3, 111))
                    array[:] = np.arange(111) + 1j * RANK
                    machine.transport.swap_with(partner, array)
                    assert (array == np.arange(111) + 1j * partner).all()
            machine.transport.unmap()
            names.update(machine.transport.name.split("+"))
    assert names == {"peer", "cuda-mpi", "nccl", "staged"}


def check_the_nccl_transport_connects_all_pairs():
    cluster = Cluster(TWO_NODES)
    with cluster.world() as world:
        events.clear()
        machine = cluster.machine(world, "nccl")
        assert all(events["nccl", other] for other in range(SIZE) if other != RANK)
        assert not misplaced_parts(machine, np.full(SIZE, 300), 333)
        with pytest.raises(ValueError, match="cannot swap"):
            misplaced_parts(machine, np.full(SIZE, 334), 333)


def check_ranks_that_judge_a_group_by_their_own_links_are_caught():
    """Ranks 0 and 3 would transpose all the shards, while 1 and 2 swap in pairs."""
    cluster, swaps = Cluster(ONE_NODE, {(1, 2): "open"}), [(0, 0), (1, 1)]

    def own_view(matrix, group):
        return all(matrix.link(RANK, other) == "peer" for other in group if other != RANK)

    with cluster.world() as world:
        machine = cluster.machine(world)
        assert machine.transport.name == "peer+staged"
        assert not misplaced(machine, swaps)
        with mock.patch.object(LinkMatrix, "is_all_mapped", own_view):
            assert misplaced(machine, swaps)


def check_a_gpu_with_few_peers_keeps_the_nearest():
    cluster = Cluster(ONE_NODE, aware=("yes",), most_peers=SIZE // 2 - 1)
    with cluster.world() as world:
        machine = cluster.machine(world)
        for one, other in itertools.permutations(range(SIZE), 2):
            is_near = TWO_NODES[one] == TWO_NODES[other]
            assert machine.transport.matrix.link(one, other) == ("peer" if is_near else "staged")
        assert "cudaErrorTooManyPeers" in machine.transport.caution
        try_exchanges(machine, np.random.default_rng(0))


def check_each_transport_works_or_says_why_not():
    lost = {(2, 1): "write"}
    for cluster, wanted, name, caution in [
        (Cluster(ONE_NODE), "peer", "peer", None),
        (Cluster(TWO_NODES), "nccl", "nccl", None),
        (Cluster(TWO_NODES, aware=("yes",)), "staged", "staged", None),
        (Cluster(ONE_NODE, aware=("yes",)), "cuda-mpi", "cuda-mpi", None),
        (Cluster(ONE_NODE, aware=("yes", "unknown")), "cuda-mpi", "cuda-mpi", "not known to be"),
        (Cluster(ONE_NODE, lost, ("yes",)), "cuda-mpi", "cuda-mpi", "MPI may try the same"),
        (Cluster(ONE_NODE, lost, ("yes",)), "auto", "peer+staged", "--gpu-bind=none"),
        (Cluster(ONE_NODE, aware=("yes",), unmappable="no"), "auto", "cuda-mpi", None),
        (Cluster(TWO_NODES, aware=("yes", "no")), "auto", "peer+nccl", None),
        (Cluster(TWO_NODES, shares_gpus=True), "auto", "peer+staged", None),
        (Cluster(TWO_NODES, nccl="garbles"), "auto", "peer+staged", "arrived changed"),
        (Cluster(TWO_NODES, nccl="crawls"), "nccl", "nccl", None),
        (Cluster([0] * (SIZE - 1) + [1], nccl="crawls"), "auto", "peer+staged", "10.0 times as"),
    ]:
        with cluster.world() as world:
            machine = cluster.machine(world, wanted)
            assert machine.transport.name == name
            assert (
                caution in machine.transport.caution if caution else not machine.transport.caution
            )
            try_exchanges(machine, np.random.default_rng(1))
    for cluster, wanted, reason in [
        (Cluster(TWO_NODES), "peer", f"ranks 0 and {SIZE // 2}: they are on different nodes"),
        (Cluster(ONE_NODE, lost), "peer", "ranks 1 and 2: what is written .* does not arrive"),
        (Cluster(ONE_NODE, {(3, 0): "read"}), "peer", "ranks 0 and 3: mapped memory reads wrongly"),
        (Cluster(ONE_NODE, unmappable="it is another's"), "peer", "it is another's"),
        (Cluster(ONE_NODE, aware=("yes", "no")), "cuda-mpi", "crash on GPU memory: rank 1's word"),
        (Cluster(ONE_NODE, nccl="absent"), "nccl", f"not installed for rank {SIZE - 1}. Run `pip"),
        (Cluster(ONE_NODE, shares_gpus=True), "nccl", "ranks 0 and 1 share a GPU"),
    ]:
        with cluster.world() as world, pytest.raises(MachineError, match=reason):
            cluster.machine(world, wanted)


def check_auto_does_without_an_nccl_that_fails_or_hangs_on_one_rank():
    for fault in ("fails", "hangs"):
        cluster = Cluster(TWO_NODES, nccl=fault)
        with (
            cluster.world() as world,
            mock.patch.multiple(nccl, _START_SECONDS=0.3, _SECONDS_PER_RANK=0),
        ):
            machine = cluster.machine(world)
            assert machine.transport.name == "peer+staged"
            assert "NCCL did not start" in machine.transport.caution
            try_exchanges(machine, np.random.default_rng(2))
            with pytest.raises(MachineError, match="NCCL_SOCKET_IFNAME"):
                cluster.machine(world, "nccl")


def check_nccl_is_aborted_only_once_its_call_has_returned():
    cluster, before = Cluster(TWO_NODES, nccl="stalls"), events["communicators"]
    with (
        cluster.world() as world,
        mock.patch.multiple(nccl, _START_SECONDS=0.3, _SECONDS_PER_RANK=0),
    ):
        assert "NCCL did not start" in cluster.machine(world).transport.caution
        assert wait_until(lambda: events["communicators"] == before, 20)
        assert not violations


def check_all_ranks_abort_nccl_when_one_gives_up_an_exchange():
    cluster, before = Cluster(TWO_NODES), events["communicators"]
    with cluster.world() as world:
        machine = cluster.machine(world, "nccl")
        shard = machine.backend.empty((1, 64))
        if RANK == 0:
            with (
                mock.patch.object(BufferedLink, "start", side_effect=KeyboardInterrupt),
                pytest.raises(KeyboardInterrupt),
            ):
                machine.transport.all_to_all(shard, {0: 0, 1: 1})
        else:
            # Rank 1 is its partner. The others have no part in the exchange, and wait elsewhere.
            world.handshake([0] * (RANK == 1))
            with pytest.raises(MachineError, match="rank 0 gave up"):
                world.wait(lambda: False)
        assert events["communicators"] == before
        with pytest.raises(MachineError, match="NCCL was shut down"):
            machine.transport.exchange(shard, [(0, 0)])


def exchanged_state(machine):
    state = ShardedState(machine, LOCAL_BITS + RANK_BITS)
    state.exchange([(bit, LOCAL_BITS + bit) for bit in range(RANK_BITS)])
    return state


def check_a_dropped_state_is_freed_but_never_while_it_is_mapped():
    cluster, unmap = Cluster(ONE_NODE), Driver.unmap

    def slow_unmap(*arguments):
        time.sleep(0.02 * (RANK == 1))
        unmap(*arguments)

    with cluster.world() as world, mock.patch.object(Driver, "unmap", slow_unmap):
        machine = cluster.machine(world)
        with world.calls.call() as call:
            call.begin(dict)
            for _ in range(3):
                exchanged_state(machine)
                assert len(allocations) == 1
            state = exchanged_state(machine)
        state.close()
        assert not allocations and not Driver.mappings

        # A rank that alone has an error at the end of a call leaves the others nothing to wait for.
        with contextlib.suppress(KeyError), world.calls.call() as call:
            call.begin(dict)
            exchanged_state(machine)
            if RANK:
                raise KeyError
        machine.transport.unmap()
        assert not allocations and not violations

        # The guard itself: a rank that does not wait for its partners is caught.
        with mock.patch.object(World, "notify", lambda *_: lambda: True):
            exchanged_state(machine)
            machine.transport.unmap()
        assert any(world.gather_all(bool(violations)))
        violations.clear()


def check_a_freed_communicator_leaves_nothing_behind():
    cluster, before = Cluster(TWO_NODES, {(0, 1): "open"}), events["communicators"]
    locks = len(world_module._joining)
    with cluster.world() as world:
        machines = [cluster.machine(world), cluster.machine(world), Machine.open(world, "cpu")]
        state = exchanged_state(machines[0])
        assert events["communicators"] == before + 1
    with pytest.raises(InputError, match="has been freed"), world.calls.call():
        pass
    remains = [weakref.ref(thing) for thing in (world, *machines)]
    del world, machines, state
    gc.collect()
    assert [reference() for reference in remains] == [None] * 4
    assert (events["communicators"], len(world_module._joining)) == (before, locks)
    assert not allocations
