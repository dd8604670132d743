"""The planner and the CPU kernels. The classes are described in cpp/plan/."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from simulator.backends.base import Bit
from simulator.backends.movement import Selection
from simulator.backends.tiled import Buffers
from simulator.circuit.gate_table import Matrix

MAX_QUBITS: int
CROSS_REALS: int

class TileModel:
    tile_bits: int
    def __init__(
        self,
        *,
        tile_bits: int,
        pinned_bits: int,
        max_selectors: int,
        max_tile_bits_per_block: int,
        block_cost: Sequence[float],
        phase_cost: float,
        permutation_cost: float,
        overlap: float,
        quick_bits: int,
    ) -> None: ...
    @staticmethod
    def whole_shard(quick_bits: int, /) -> TileModel: ...
    def with_quick_bits(self, bits: int, /) -> TileModel: ...

class Pass:
    tile: int
    live: int
    cost: float
    progress: float
    gates: list[tuple[list[int], int, int, bool, int]]
    # Each step's kind, and the number of bits that its matrix mixes.
    steps: list[tuple[str, int]]
    gradient_steps: int
    def add_cross_matrices(
        self, values: Matrix, cross_matrices: NDArray[np.float64], out: Matrix
    ) -> None: ...

class Exchange:
    swaps: list[tuple[Bit, Bit]]

class Split:
    swaps: list[tuple[Bit, Bit]]
    dead: int

class Fill:
    dead: int

class WideGate:
    targets: list[Bit]
    control_mask: int
    control_value: int
    offset: int

class Planner:
    def __init__(
        self,
        records: NDArray[np.int64],
        operands: NDArray[np.int32],
        generic: Matrix,
        model: TileModel,
        *,
        positions: Sequence[Bit],
        local_bits: int,
        near_bits: int,
        blank: bool,
        adjoint: bool,
    ) -> None: ...
    def next(self) -> Pass | Exchange | Split | Fill | WideGate | None: ...
    def exit_positions(self) -> list[int]: ...

def instruction_sets() -> list[str]: ...
def run_pass(
    tile_pass: Pass, values: Matrix, buffers: Buffers, threads: int, instruction_set: str, /
) -> None: ...
def copy_amplitudes(
    target: Selection, source: Selection, count: int, item_bytes: int, threads: int, /
) -> None: ...
def zero_where_any(
    address: int, count: int, dead_mask: int, item_bytes: int, threads: int, /
) -> None: ...
def bound_cores() -> list[int]: ...

# Used only through simulator.backends.readout, which gives its calls their types.
readout: ModuleType
