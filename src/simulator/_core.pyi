"""The planner and the CPU kernels. The classes are described in cpp/plan/."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from simulator.backends.base import Bit, Buffers, Selection
from simulator.circuit.arrays import Matrix

MAX_QUBITS: int
CROSS_REALS: int
PAIR_TILE_BITS: int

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
        pair_cost: float = 0,
        ladder_cost: float = 0,
        op_by_op: bool = False,
        asynchronous: bool = False,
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
        self, values: Matrix, cross_matrices: NDArray[np.float64], out: Matrix, threads: int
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

class PairPass:
    entries: int

class RotationPass:
    pairs: PairPass
    cost: float
    progress: float
    steps: int
    def matrices(self, values: Matrix, threads: int) -> Matrix: ...
    def add_cross_matrices(
        self, values: Matrix, sums: Matrix, out: Matrix, threads: int
    ) -> None: ...

class HamiltonianPlan:
    def __init__(
        self,
        x: NDArray[np.uint64],
        z: NDArray[np.uint64],
        i_powers: NDArray[np.uint8],
        coefficients: NDArray[np.float64],
        shard_bits: int,
        pinned_bits: int,
        /,
    ) -> None: ...
    def __len__(self) -> int: ...

class Planner:
    def __init__(
        self,
        records: NDArray[np.int64],
        operands: NDArray[np.int32],
        constants: Matrix,
        patterns: NDArray[np.int8],
        model: TileModel,
        *,
        positions: Sequence[Bit],
        local_bits: int,
        near_bits: int,
        blank: bool,
        adjoint: bool,
        spilled: bool = False,
    ) -> None: ...
    def next(self) -> Pass | Exchange | Split | Fill | WideGate | RotationPass | None: ...
    def exit_positions(self) -> list[int]: ...

def skippable_patterns(
    records: NDArray[np.int64], constants: Matrix, patterns: NDArray[np.int8], /
) -> NDArray[np.int8]: ...

class FramedGates:
    def __init__(
        self,
        records: NDArray[np.int64],
        operands: NDArray[np.int32],
        constants: Matrix,
        patterns: NDArray[np.int8],
        channels: Sequence[tuple[Matrix, Sequence[int], bool]],
        keeps_frame: bool,
        /,
    ) -> None: ...
    def layout(self) -> tuple[NDArray[np.int64], NDArray[np.int32], Matrix, NDArray[np.int8]]: ...
    def fill(
        self,
        given: Matrix,
        sites: NDArray[np.int32],
        choices: NDArray[np.uint64],
        threads: int,
        /,
    ) -> tuple[Matrix, NDArray[np.uint64]]: ...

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

class _Readout:
    """The submodule `readout`, which both extensions have. See cpp/readout/readout.hpp."""

    class Shard:
        rows: int
        def __init__(self, address: int, rows: int, bits: int, high_bits: int, /) -> None: ...

    class AmplitudeSlice:
        def __init__(self, free: int, base: int, bits: Sequence[int], /) -> None: ...

    class Table:
        def __init__(self, address: int, on_host: bool, shared: bool, /) -> None: ...

    class Form:
        native: _Readout.Form
        wide: _Readout.Form
        wide_conjugate: _Readout.Form

    class PauliPass: ...

    class Readout:
        def read(
            self, shard: _Shard, slice: _Slice, to: _Table, form: _Readout.Form, /
        ) -> None: ...
        def write(self, shard: _Shard, slice: _Slice, table: _Table, /) -> None: ...
        def pick(self, shard: _Shard, indices: _Masks, to: _Table, /) -> None: ...
        def copy_rows(
            self, source: _Shard, target: _Shard, rows: _Masks, to: _Masks, /
        ) -> None: ...
        def reflect(self, shard: _Shard, columns: Sequence[int], offset: int, /) -> None: ...
        def sum_probabilities(self, shard: _Shard, slice: _Slice, /) -> _Reals: ...
        def sum_overlaps(self, bra: _Shard, ket: _Shard, flip: int, slice: _Slice, /) -> Matrix: ...
        def squared_norms(self, shard: _Shard, /) -> _Reals: ...
        def draw(
            self,
            shard: _Shard,
            shares: _Reals,
            columns: Sequence[int],
            seed: int,
            first: int,
            rows: _Masks,
            shots: int,
            /,
        ) -> _Masks: ...
        def scale(
            self, source: _Shard, target: _Shard, slice: _Slice, by: _Table, accumulate: bool, /
        ) -> None: ...
        def add_sparse(
            self,
            source: _Shard,
            target: _Shard,
            bits: Sequence[int],
            first: int,
            starts: NDArray[np.int64],
            columns: NDArray[np.int64],
            values: Matrix,
            /,
        ) -> None: ...
        def plan_paulis(
            self, x: _Masks, z: _Masks, i_powers: NDArray[np.uint8], bits: int, measuring: bool, /
        ) -> list[_Readout.PauliPass]: ...
        def sum_paulis(self, shard: _Shard, words: _Readout.PauliPass, to: _Reals, /) -> None: ...
        def rotate(self, shard: _Shard, pairs: PairPass, matrices: _Readout.Table, /) -> None: ...
        def rotate_adjoint(
            self, shard: _Shard, costate: _Shard, pairs: PairPass, matrices: _Readout.Table, /
        ) -> Matrix: ...
        def sum_energy(self, shard: _Shard, plan: HamiltonianPlan, /) -> _Reals: ...
        def apply_paulis(
            self,
            source: _Shard,
            target: _Shard,
            words: _Readout.PauliPass,
            weights: _Reals,
            accumulate: bool,
            /,
        ) -> None: ...

    @staticmethod
    def map_bits(masks: _Masks, columns: Sequence[int], /) -> _Masks: ...

_Shard: TypeAlias = _Readout.Shard
_Slice: TypeAlias = _Readout.AmplitudeSlice
_Table: TypeAlias = _Readout.Table
_Masks: TypeAlias = NDArray[np.uint64]
_Reals: TypeAlias = NDArray[np.float64]

class readout(_Readout):
    @staticmethod
    def open(single: bool, threads: int, /) -> _Readout.Readout: ...
