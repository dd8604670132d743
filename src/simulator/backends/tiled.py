"""The base class of the back ends that run passes with our tile kernels."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from simulator import _core
from simulator.backends.base import WHOLE, Backend, DeviceArray, Part
from simulator.circuit.arrays import Matrix


class Buffers(NamedTuple):
    """The operands of a pass, as in cpp/plan/emit/operands.hpp. Arrays are given by address."""

    state: int
    batch: int
    single: bool
    high_bits: int
    part_mask: int = 0
    part_value: int = 0
    costate: int = 0
    cross_matrices: int = 0
    replicas: int = 0


class TiledBackend(Backend):
    @abstractmethod
    def _launch(self, tile_pass: _core.Pass, values: Matrix, buffers: Buffers) -> None: ...

    @abstractmethod
    def _replicas(self, shard: DeviceArray) -> int:
        """Return how many partial sums each state's cross matrices are kept in."""

    def apply(
        self,
        tile_pass: _core.Pass,
        values: Matrix,
        shard: DeviceArray,
        high_bits: int,
        within: Part = WHOLE,
    ) -> None:
        self._launch(tile_pass, values, self._buffers(shard, high_bits, within))

    def apply_adjoint(
        self,
        tile_pass: _core.Pass,
        values: Matrix,
        shards: tuple[DeviceArray, DeviceArray],
        high_bits: int,
    ) -> DeviceArray:
        state, costate = shards
        replicas = self._replicas(state)
        reals = tile_pass.gradient_steps * _core.CROSS_REALS
        cross_matrices = self.empty((len(state), replicas, reals), np.float64)
        self.clear(cross_matrices)
        buffers = self._buffers(state, high_bits, WHOLE)._replace(
            costate=self.address(costate),
            cross_matrices=self.address(cross_matrices),
            replicas=replicas,
        )
        self._launch(tile_pass, values, buffers)
        return cross_matrices

    def _buffers(self, shard: DeviceArray, high_bits: int, within: Part) -> Buffers:
        single = self.precision == "single"
        return Buffers(self.address(shard), len(shard), single, high_bits, *within)
