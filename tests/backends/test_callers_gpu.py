"""On a real GPU: runs inside a program that has a stream and a context of its own."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from simulator.backends.cards import H100
from simulator.backends.gpu_scope import gpu_scope
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from tests.support.backends import require_backend
from tests.support.gate_soup import TOLERANCE, Soup, check_evolution, check_gradient

# Keeps its stream busy until the host sets a flag, or for some seconds at most.
WAIT_FOR_FLAG = """
extern "C" __global__ void wait_for(volatile int* flag) {
  for (const long long end = clock64() + 20000000000LL; !*flag && clock64() < end;) {}
}
"""


@pytest.fixture(params=["cuda", "custatevec"])
def gpu_machine(gpu, request):
    return Machine.open(World.alone(), require_backend(request.param))


def work(machine):
    """Passes, copies, clearing, and matrices that are wide enough to go through cuBLAS."""
    for seed in (0, 4):
        check_evolution(machine, Soup(seed, 13, 60, seed % 3))
        check_gradient(machine, Soup(seed, 13, 30, 2))


def test_results_are_right_under_a_callers_non_blocking_stream(gpu_machine):
    import cupy

    with gpu_scope(), cupy.cuda.Stream(non_blocking=True) as stream:
        work(gpu_machine)
        assert cupy.cuda.get_current_stream() is stream


def test_copies_and_products_do_not_queue_on_the_callers_stream(gpu_machine):
    import cupy

    backend, numbers = gpu_machine.backend, np.arange(16.0).reshape(4, 4) + 0j
    first, second, product = (backend.upload(numbers) for _ in range(3))

    def compute():
        backend.write(second, first)
        backend.clear(first)
        backend.matmul(second, second, product)
        return backend.download(first), backend.download(product)

    # The first call of a kernel loads it, which would wait for the busy stream.
    compute()
    backend.write(first, 2 * numbers)
    with gpu_scope(), cupy.cuda.Stream(non_blocking=True) as stream:
        flag = np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.int32, 1)
        flag[0] = 0
        cupy.RawKernel(WAIT_FOR_FLAG, "wait_for")((1,), (1,), (np.uint64(flag.ctypes.data),))
        try:
            cleared, squared = compute()
            assert not stream.done
        finally:
            flag[0] = 1
            stream.synchronize()
    assert not cleared.any()
    assert np.array_equal(squared, 4 * numbers @ numbers)


def test_stacks_of_matrices_multiply_in_either_precision(gpu, precision):
    backend, rng = Machine.open(World.alone(), "cuda", precision).backend, np.random.default_rng(0)
    left, right = (
        (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(backend.dtype)
        for shape in [(3, 6, 5), (3, 5, 7)]
    )
    product = backend.matmul(backend.upload(left)[:, 2:4], backend.upload(right))
    assert np.abs(backend.download(product) - left[:, 2:4] @ right).max() < TOLERANCE[precision]


def test_a_thread_that_had_no_context_is_left_with_none(gpu_machine):
    def context_after_work():
        work(gpu_machine)
        context = ctypes.c_void_p()
        assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(context_after_work).result() is None


def test_an_h100_reports_the_rates_that_its_costs_assume(gpu_machine, precision):
    if not any(name in gpu_machine.gpu.name for name in ("H100", "H200")):
        pytest.skip("this needs an H100 or an H200")
    card = gpu_machine.gpu.card
    assert card.step_costs(precision) == H100.step_costs(precision)
    assert card.fp32_per_byte == pytest.approx(H100.fp32_per_byte, rel=0.4)
