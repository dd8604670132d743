"""Choosing a back end and a transport, and moving amplitudes inside a shard."""

import numpy as np
import pytest

from simulator import InputError, MachineError
from simulator.distributed import placement
from simulator.distributed.links.transport import exchange_group
from simulator.distributed.world import World
from simulator.engine.machine import machine as machine_module
from simulator.engine.machine.machine import Machine


@pytest.fixture
def unusable_gpu(monkeypatch):
    """A world of its own, which has not yet chosen, on a node whose GPU cannot be used."""

    def refuse(world):
        raise MachineError("the driver is too old")

    monkeypatch.setattr(placement, "own_gpu", refuse)
    monkeypatch.setattr(machine_module, "installed_gpus", lambda: 1)
    return World()


def test_auto_says_why_it_leaves_a_gpu_unused(unusable_gpu):
    with pytest.warns(RuntimeWarning, match="running on the CPU, because .*the driver is too old"):
        machine = Machine.open(unusable_gpu)
    assert machine.backend.name == "cpu"
    assert "the driver is too old" in machine.backend_reason


def test_auto_takes_the_cpu_quietly_where_there_is_no_gpu(unusable_gpu, monkeypatch, recwarn):
    monkeypatch.setattr(machine_module, "installed_gpus", lambda: 0)
    assert Machine.open(unusable_gpu).backend_reason == "no GPU was found"
    assert not recwarn


@pytest.mark.parametrize("wish", [{"backend": "cuda"}, {"transport": "peer"}])
def test_asking_for_a_gpu_never_falls_back(unusable_gpu, wish):
    with pytest.raises(MachineError, match="the cuda back end cannot run: the driver is too old"):
        Machine.open(unusable_gpu, **wish)


@pytest.mark.parametrize("name", ["peer", "cuda-mpi", "nccl"])
def test_a_gpu_transport_is_refused_on_the_cpu(name):
    with pytest.raises(MachineError, match=f"the {name} transport moves GPU memory"):
        Machine.open(World.alone(), "cpu", transport=name)


@pytest.mark.parametrize("option", ["backend", "precision", "transport"])
def test_an_unknown_choice_lists_the_known_ones(option):
    with pytest.raises(InputError, match=r"there is no .* 'fast'\. Choose from \w+, "):
        Machine.open(World.alone(), **{option: "fast"})


def test_partners_list_each_other_in_the_same_round():
    swaps = [(7, 3), (0, 0), (4, 1)]
    rounds = [list(exchange_group(rank, swaps)) for rank in range(16)]
    for rank, partners in enumerate(rounds):
        assert sorted(partners) == [other for other in range(16) if not (other ^ rank) & 4]
        assert [rounds[partner][place] for place, partner in enumerate(partners)] == [rank] * 8


@pytest.fixture(params=[5, 17])
def numbered(request, machine):
    """Three rows of different amplitudes, on the device and on the host, and their indices."""
    host = np.arange(1, 1 + (3 << request.param)).reshape(3, -1).astype(machine.backend.dtype)
    return machine.backend.upload(host), host.copy(), np.arange(1 << request.param)


@pytest.mark.parametrize(("mask", "source", "target"), [(1, 1, 0), (0b10010, 2, 16), (16, 0, 16)])
def test_a_part_is_copied_over_another_in_every_row(machine, numbered, mask, source, target):
    shard, expected, index = numbered
    machine.backend.copy_part(shard, mask, source, target)
    expected[:, index & mask == target] = expected[:, index & mask == source]
    assert np.array_equal(machine.backend.download(shard), expected)


@pytest.mark.parametrize("dead", [0, 0b101, 1 << 16, 1 << 17 | 2])
def test_amplitudes_with_a_dead_bit_are_cleared_in_every_row(machine, numbered, dead):
    shard, expected, index = numbered
    machine.backend.zero_where_any(shard, dead)
    assert np.array_equal(machine.backend.download(shard), expected * (index & dead == 0))
