"""What each back end's passes can hold and what they cost, known without the device."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from simulator import _core
from simulator.backends.cards import H100, OVERLAP, Card, StepCosts

# On an H100, a pass over 25 qubits takes about as long as planning it in a hurry.
_GPU_QUICK_BITS = 25

# In L2, with a tile in each lane of a vector. A smaller state leaves three bits to fill the lanes.
_CPU_TILE_BITS, _CPU_LEAST_TILE_BITS, _CPU_LANE_BITS = 12, 8, 3
# On these shards an op takes less time than planning a step for it. On smaller ones the states of
# a batch fill the lanes better, and on larger ones a batch repays its plan.
_CPU_OP_BY_OP_BITS = range(6, 13)


class SectorModel(NamedTuple):
    """What a pass over a sector can hold, and what its ops cost. See cpp/sector/plan.hpp."""

    largest_class: int
    efficient_class: int
    pass_cost: float
    tile_cost: float
    direct_cost: float


class Traits(NamedTuple):
    """The facts about a back end that planning needs."""

    name: str
    on_gpu: bool
    # `tile_model`, given the card first.
    model_for: Callable[[Card, str, int, bool], _core.TileModel]
    # A gate takes about as long to plan as a pass takes to cover this many bytes.
    bytes_per_planned_gate: int
    # The GPU that the costs are for. All ranks must have the same, or their plans would differ.
    card: Card = H100

    def tile_model(self, precision: str, local_bits: int, adjoint: bool) -> _core.TileModel:
        """Return the tiles and costs of passes on a shard. Equal models are the same object."""
        return self.model_for(self.card, precision, local_bits, adjoint)

    @property
    def sector_model(self) -> SectorModel:
        """The same for a sector, in either precision.

        A GPU's tile of 64 KiB should have 128 bytes of lanes, and a CPU's must fit in L2.
        """
        if self.on_gpu:
            return SectorModel(2048, 512, 1.5, 0.12, 1.3)
        return SectorModel(13000, 6500, 2.5, 0.2, 1.8)


def _for_cpu(card: Card, precision: str, local_bits: int, adjoint: bool) -> _core.TileModel:
    if local_bits in _CPU_OP_BY_OP_BITS and not adjoint:
        return _cpu_model(local_bits, op_by_op=True)
    fitting = max(local_bits - _CPU_LANE_BITS, _CPU_LEAST_TILE_BITS) + adjoint
    return _cpu_model(min(fitting, _CPU_TILE_BITS))


def _for_cuda(card: Card, precision: str, local_bits: int, adjoint: bool) -> _core.TileModel:
    return _cuda_model(precision, card.step_costs(precision))


def _for_custatevec(card: Card, precision: str, local_bits: int, adjoint: bool) -> _core.TileModel:
    return _cuda_model(precision, card.step_costs(precision)) if adjoint else _whole_shard_model()


CPU = Traits("cpu", False, _for_cpu, 1 << 17)
CUDA = Traits("cuda", True, _for_cuda, 1 << 24)
CUSTATEVEC = Traits("custatevec", True, _for_custatevec, 1 << 24)
TRAITS = {traits.name: traits for traits in (CUDA, CPU, CUSTATEVEC)}


@functools.cache
def _cpu_model(tile_bits: int, op_by_op: bool = False) -> _core.TileModel:
    return _core.TileModel(
        tile_bits=tile_bits,
        pinned_bits=0 if op_by_op else 3,
        max_selectors=4,
        # A matrix on 3 or 4 qubits does not fit in the registers, so it costs more than its sums.
        block_cost=(0.11, 0.11, 0.2, 0.55, 1.2),
        phase_cost=0.14,
        permutation_cost=0.08,
        overlap=1,
        quick_bits=18,
        pair_cost=0.5,
        ladder_cost=0.07,
        op_by_op=op_by_op,
    )


@functools.cache
def _cuda_model(precision: str, costs: StepCosts) -> _core.TileModel:
    """Model the CUDA kernel, whose tile is 64 KiB in pieces of 128 bytes."""
    single, half = precision == "single", costs.half_block
    return _core.TileModel(
        tile_bits=12 + single,
        pinned_bits=3 + single,
        max_selectors=4,
        block_cost=(half, half, half, half, costs.full_block),
        phase_cost=costs.phase,
        permutation_cost=costs.permutation,
        overlap=OVERLAP,
        quick_bits=_GPU_QUICK_BITS + single,
        pair_cost=costs.pair,
        ladder_cost=costs.ladder,
        asynchronous=True,
    )


@functools.cache
def _whole_shard_model() -> _core.TileModel:
    return _core.TileModel.whole_shard(_GPU_QUICK_BITS)
