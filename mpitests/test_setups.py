"""Which back ends and transports the ranks can use, and where each rank runs."""

import ctypes

import pytest

from .setups import GPU_TRANSPORTS, ROUTES, Setup, obstacle


@pytest.mark.parametrize(("backend", "transport"), ROUTES)
def test_the_ranks_can_use(backend, transport, request, world):
    if reason := obstacle(backend, transport):
        required = ["cpu", "cuda"] if request.config.getoption("require_gpu") else ["cpu"]
        if backend in required and transport == "auto":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    machine = Setup(backend, "double", transport).open()
    assert machine.backend.name == backend
    if world.size > 1:
        allowed = GPU_TRANSPORTS if transport == "auto" else [transport]
        assert set(machine.transport.name.split("+")) <= set(allowed)


@pytest.fixture
def gpu_machine():
    if reason := obstacle("cuda", "auto"):
        pytest.skip(reason)
    return Setup("cuda", "double", "auto").open()


def test_the_automatic_back_end_is_the_gpu_exactly_when_it_works():
    expected = "cpu" if obstacle("cuda", "auto") else "cuda"
    assert Setup("auto", "double", "auto").open().backend.name == expected


def test_the_automatic_transport_is_peer_whenever_that_works(several_ranks, gpu_machine):
    assert (gpu_machine.transport.name == "peer") == (not obstacle("cuda", "peer"))
    for name in ("cuda-mpi", "nccl"):
        assert not (obstacle("cuda", name) and name in gpu_machine.transport.name)


def test_ranks_share_a_gpu_only_when_they_see_no_unused_one(gpu_machine, world):
    from simulator.backends.choice import visible_gpus

    everyone = world.gather_all(gpu_machine.gpu.uuid)
    used = [everyone[rank] for rank in world.node_ranks]
    visible = {gpu.uuid for gpu in visible_gpus()}
    assert used.count(gpu_machine.gpu.uuid) == 1 or visible <= set(used)


def test_a_rank_has_a_context_on_its_own_gpu_and_no_other(gpu_machine):
    driver = ctypes.CDLL("libcuda.so.1")
    count, flags, active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
    assert driver.cuDeviceGetCount(ctypes.byref(count)) == 0
    for device in range(count.value):
        assert not driver.cuDevicePrimaryCtxGetState(device, *map(ctypes.byref, (flags, active)))
        assert bool(active.value) == (device == gpu_machine.gpu.device)
