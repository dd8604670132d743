"""Checks the encoders through the interpreter, and prints the features that passes used."""

import itertools
import json
import sys

import numpy as np
import stand_in_driver as driver

from simulator import _cuda
from simulator.backends.cuda import CudaBackend
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.sequence import GateSequence
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from tests.support.gate_soup import (
    FLAVOURS,
    Soup,
    check_evolution,
    check_gradient,
    searched_gpu_tiles,
)

PRECISION = sys.argv[1]
HARDEST = searched_gpu_tiles(PRECISION)


class Searching(CudaBackend):
    """Plans as for a large state, with all the selectors that the kernel can take."""

    def model(self, local_bits, adjoint=False):
        return HARDEST


def check_random_circuits(usual, searching):
    for seed in range(len(FLAVOURS)):
        check_evolution(searching, Soup(seed, HARDEST.tile_bits + 2 + (seed < 2), 50))
        check_gradient(searching, Soup(seed, HARDEST.tile_bits + 1, 20, 1 + seed % 2))
        check_evolution(usual, Soup(seed, 2 * seed + 1, 20, 3))
        check_gradient(usual, Soup(seed, 9 - 2 * seed, 12, 2))


def check_phases_between_all_qubits(machine):
    """No choice of axes keeps all these terms out of the loop, and no one tile holds a layer."""
    soup = Soup(0, HARDEST.tile_bits + 1, 0, batch=1)
    soup.gates = GateSequence(
        [
            Gate(name, qubits, (Symbol(),))
            for name, width in [("rx", 1), ("rzz", 2), ("rx", 1), ("rzz", 2), ("rx", 1)]
            for qubits in itertools.combinations(range(soup.qubits), width)
        ]
    )
    soup.angles = soup.rng.uniform(-4, 4, (soup.batch, len(soup.gates.symbols)))
    check_evolution(machine, soup)


def check_transpositions(backend):
    """Shard s's amplitude with the value v under the traded bits goes to shard v, with s there."""
    rng, bits = np.random.default_rng(0), 10
    index = np.arange(1 << bits)
    for width, part_bits in itertools.product(range(1, _cuda.MAX_TRANSPOSED_BITS + 1), (0, 2)):
        chosen = rng.permutation(bits).tolist()
        traded = sorted(chosen[:width])
        mask = sum(1 << bit for bit in chosen[width : width + part_bits])
        value = mask & int(rng.integers(1 << bits))
        start = np.arange(1 << width + bits).reshape(1 << width, -1).astype(backend.dtype)
        shards = backend.upload(start)
        addresses = [backend.address(shard) for shard in shards]
        traded_mask = sum(1 << bit for bit in traded)
        for member in range(len(start)):
            part = (mask, value, 1 << bits - part_bits)
            _cuda.transpose_shards(addresses, member, traded_mask, *part, start.itemsize, 0)
        owner = sum((index >> bit & 1) << place for place, bit in enumerate(traded))
        for number, shard in enumerate(backend.download(shards)):
            own = sum((number >> place & 1) << bit for place, bit in enumerate(traded))
            moved = start[owner, index & ~traded_mask | own]
            assert np.array_equal(shard, np.where(index & mask == value, moved, start[number]))


usual, searching = (
    Machine.open(World.alone(), kind(PRECISION)) for kind in (CudaBackend, Searching)
)
check_random_circuits(usual, searching)
check_phases_between_all_qubits(searching)
check_transpositions(usual.backend)
print(json.dumps(sorted(driver.take_features())))
