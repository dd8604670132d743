"""Does the job that its argument names, and then does it again in a forked child."""

import multiprocessing
import sys

import numpy as np

import simulator
from simulator import _core
from simulator.backends.cpu import CpuBackend
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from tests.support.gate_soup import Soup, check_evolution, check_gradient


def two_threads():
    """A machine that opens teams even on one core."""
    return Machine.open(World.alone(), CpuBackend("double", 2))


def run():
    result = simulator.run(simulator.loads("qubit[18] q; x q;"), shots=10, backend="cpu")
    assert result.counts == {"1" * 18: 10}
    assert abs(result.state.expval("Z0") + 1) < 1e-12


def copy():
    source, target = np.arange(1 << 16, dtype=complex), np.zeros(1 << 16, complex)
    selections = [(array.ctypes.data, 0, 0, 0) for array in (target, source)]
    _core.copy_amplitudes(*selections, len(source), source.itemsize, 2)
    assert np.array_equal(target, source)


def batch():
    check_evolution(two_threads(), Soup(0, 13, 20, batch=8))


def gradient():
    check_gradient(two_threads(), Soup(0, 10, 20, batch=40))


job = globals()[sys.argv[1]]
job()
with multiprocessing.get_context("fork").Pool(1) as pool:
    # The limit only turns a hang into a failure.
    pool.apply_async(job).get(timeout=60)
