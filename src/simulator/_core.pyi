"""The planner and the CPU kernels. The classes are described in cpp/plan/."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simulator.backends.base import Bit, Buffers, DeviceArray, Selection
from simulator.backends.readout import AmplitudeSlice, Masks, Sparse
from simulator.circuit.arrays import Matrix

MAX_QUBITS: int
CROSS_REALS: int
PAIR_TILE_BITS: int

class TileModel:
    asynchronous: bool
    tile_bits: int
    def __init__(
        self,
        *,
        tile_bits: int,
        pinned_bits: int,
        max_selectors: int,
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
        allowance: tuple[float, float] = ...,
    ) -> None: ...
    @property
    def gates(self) -> int: ...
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

class SectorOps:
    """Gates as ops that keep the number of ones, as cpp/sector/find/find.hpp describes them."""

    obstacle: int | None
    ones: int
    phase: complex
    qubits: list[int]
    # A row for each op: its flip, mask, value and sign, and its matrix.
    masks: NDArray[np.uint64]
    matrices: Matrix
    # A row for each generator: the numbers of its op and its derivative, and its matrix.
    generator_places: NDArray[np.int64]
    generators: Matrix
    leak: int | None

def find_sector_ops(
    records: NDArray[np.int64],
    operands: NDArray[np.int32],
    values: Matrix,
    derivative_gates: NDArray[np.int64],
    derivative_values: Matrix,
    start: bool,
) -> SectorOps: ...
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
def map_bits(masks: Masks, columns: Sequence[int], /) -> Masks:
    """Multiply each mask by a matrix over GF(2): XOR the columns of its set bits."""

_Reals: TypeAlias = NDArray[np.float64]
_Form: TypeAlias = Literal["native", "wide", "wide_conjugate"]

class Shard:
    rows: int

class PauliPass: ...

class ReadoutKernels:
    """One back end's kernels and their buffers, as cpp/readout/readout.hpp describes them."""

    def __init__(
        self, dtype: np.dtype[Any], address: Callable[[DeviceArray], int], *settings: int | str
    ) -> None: ...
    def shard(self, array: DeviceArray, high_bits: int, /) -> Shard: ...
    def read(
        self, shard: Shard, region: AmplitudeSlice, /, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """Read a slice into a table, with zeros where it has no amplitude. `out` is contiguous."""
    def write(self, shard: Shard, region: AmplitudeSlice, table: NDArray[Any], /) -> None:
        """Set a slice's amplitudes. A table of one row serves the whole batch."""
    def pack(
        self, shard: Shard, region: AmplitudeSlice, table: DeviceArray, /, form: _Form = "native"
    ) -> None:
        """Copy a slice's table into device memory. The wide forms are always complex128."""
    def unpack(self, shard: Shard, region: AmplitudeSlice, table: DeviceArray, /) -> None: ...
    def pick(self, shard: Shard, indices: Masks, /) -> NDArray[Any]: ...
    def copy_rows(
        self, source: Shard, target: Shard, rows: NDArray[np.intp], places: NDArray[np.intp], /
    ) -> None: ...
    def reflect(self, shard: Shard, columns: Sequence[int], /, offset: int = 0) -> None: ...
    def sum_probabilities(self, shard: Shard, region: AmplitudeSlice, /) -> _Reals: ...
    def sum_overlaps(
        self, bra: Shard, ket: Shard, region: AmplitudeSlice, /, flip: int = 0
    ) -> Matrix: ...
    def squared_norms(self, shard: Shard, /) -> _Reals:
        """Return each row's squared norm. Any calls of `draw` must follow this directly."""
    def draw(
        self,
        shard: Shard,
        shares: _Reals,
        columns: Sequence[int],
        stream: tuple[int, int],
        shots: int | Masks,
        /,
    ) -> Masks:
        """Sample indices of the whole state, mapped by `columns`. Other shards' shots are zero.

        `shares` holds every shard's probability, as (batch, shards). `stream` is a seed and how
        many of its numbers are used up. `shots` is a number for every row, or else lists the row of
        each shot.
        """
    def scale(
        self, source: Shard, target: Shard, region: AmplitudeSlice, by: NDArray[Any], adds: bool, /
    ) -> None: ...
    def inner(self, bra: Shard, ket: Shard, /) -> Matrix: ...
    def combine(self, source: Shard, a: float, target: Shard, b: float, /) -> _Reals: ...
    def randomize(self, shard: Shard, seed: int, /) -> None: ...
    def add_sparse(
        self, source: Shard, target: Shard, bits: Sequence[int], rows: Sparse, /
    ) -> None: ...
    def plan_paulis(
        self, x: Masks, z: Masks, i_powers: NDArray[np.uint8], local_bits: int, use: str, /
    ) -> list[PauliPass]: ...
    def sum_paulis(self, bra: Shard, ket: Shard, words: PauliPass, values: _Reals, /) -> None: ...
    def apply_paulis(
        self, source: Shard, target: Shard, words: PauliPass, weights: _Reals, adds: bool, /
    ) -> None: ...
    def rotate(self, shard: Shard, pairs: PairPass, matrices: Matrix, /) -> None: ...
    def rotate_adjoint(
        self, shard: Shard, costate: Shard, pairs: PairPass, matrices: Matrix, /
    ) -> Matrix: ...
    def sum_energy(self, shard: Shard, plan: HamiltonianPlan, /) -> _Reals: ...

_Listed: TypeAlias = tuple[Masks, Matrix]
_Shape: TypeAlias = tuple[int, int, int, int, int]
_SectorShard: TypeAlias = tuple[int, Space, int]

class Dealing:
    wires: int
    working_ranks: int
    largest_shard: int
    def __init__(self, shape: _Shape, ranks: int, undealt: int, /) -> None: ...

class Space:
    def __init__(self, shape: _Shape, dealing: Dealing, rank: int, /) -> None: ...
    def blocks(self) -> list[tuple[int, NDArray[np.uint32], NDArray[np.uint32]]]: ...
    def locate(self, rows: NDArray[np.uint32], /) -> NDArray[np.int64]:
        """Return the rows' owners, their places in those ranks' shards, and their lengths."""

def simplify_sector_ops(ops: _Listed, sets: Sequence[int], /) -> _Listed: ...
def plan_sector(
    ops: _Listed,
    shape: _Shape,
    dealt_wires: int,
    is_blank: bool,
    is_adjoint: bool,
    model: tuple[int, int, float, float, float],
    /,
) -> list[tuple[Any, int, NDArray[np.intp], float]]: ...
def sector_terms(
    x: Masks, z: Masks, i_powers: NDArray[np.uint8], weights: Matrix, /
) -> _Listed: ...

class SectorKernels:
    """One back end's kernels for sectors, as cpp/sector/kernels.hpp describes them."""

    def __init__(self, single: bool, *settings: int | str) -> None: ...
    def start(self, shard: _SectorShard, code: int, ops: _Listed, /) -> None: ...
    def apply_phases(self, shard: _SectorShard, ops: _Listed, /) -> None: ...
    def apply(self, shard: _SectorShard, window: int, ops: _Listed, /) -> None: ...
    def apply_adjoint(
        self, shard: _SectorShard, costate: int, window: int, ops: _Listed, /
    ) -> Matrix: ...
    def add_image(
        self, source: _SectorShard, target: _SectorShard, terms: _Listed, keep: bool, /
    ) -> None: ...
    def matrix_element(
        self, bra: _SectorShard, terms: _Listed, ket: _SectorShard, /
    ) -> complex: ...
    def add_scaled(
        self, source: _SectorShard, target: _SectorShard, rows: Masks, columns: Masks, by: _Reals, /
    ) -> None: ...
    def sum_probabilities(
        self,
        shard: _SectorShard,
        block: int,
        first_row: int,
        rows: int,
        columns: NDArray[np.intp],
        starts: NDArray[np.intp],
        /,
    ) -> _Reals: ...
    def gather(self, source: _SectorShard, rows: Masks, columns: Masks, matrix: int, /) -> None: ...
    def copy_runs(
        self, own: int, other: int, runs: NDArray[np.int64], way: Literal["out", "in", "swap"], /
    ) -> None: ...

# Recipes, operands, parameters and symbols.
_GateRun = tuple[Sequence[int], Sequence[int], Sequence[float], Sequence[int]]
# A qubit, its x and its z for each letter.
_Word = Sequence[tuple[int, bool, bool]]

class FrameCircuit:
    """A circuit for a Clifford frame, as cpp/frame/circuit.hpp describes it."""

    outputs: list[list[int]]
    operations: int
    rotations: int
    variables: int
    def add_recipe(
        self, operands: int, parameters: int, steps: Sequence[tuple[str, int, int, float, int]], /
    ) -> int: ...
    def add_channel(
        self, qubits: int, chance: float, words: Sequence[int], chances: Sequence[float], /
    ) -> int: ...
    def add_gates(self, run: _GateRun, /) -> None: ...
    def add_conditional(self, run: _GateRun, condition: Sequence[int], /) -> bool: ...
    def add_feedback(self, word: _Word, condition: Sequence[int], /) -> None: ...
    def add_measurement(self, qubit: int, /) -> int: ...
    def add_product(self, left: Sequence[int], right: Sequence[int], /) -> int: ...
    def add_check(self, rejects: Sequence[int], /) -> None: ...
    def add_observable(self, word: _Word, /) -> None: ...
    def simplify(self) -> None: ...
    def propagate(
        self, most_work: float, most_bytes: float, /
    ) -> tuple[list[float], int, float] | None:
        """Return the observables' values, the most terms and the work, or None past a limit."""

class FrameReduction:
    def __init__(self, circuit: FrameCircuit, /) -> None: ...
    def narrowest_plan(self, most_work: float, /) -> FramePlan: ...
    def plan_in_order(self) -> FramePlan: ...

class FramePlan:
    """The steps of a shot, as cpp/frame/plan.hpp describes them.

    `draws` is the number of errors and of coins that are 1 in an average shot.
    """

    qubits: int
    cost: float
    output_words: int
    rotation_errors: float
    rotation_coins: int
    measures_last: bool
    readout_gates: int
    draws: float
    nbytes: int
    def __len__(self) -> int: ...
    def steps(self) -> list[tuple[str, int, int, int, int, int, float, list[tuple[int, int]]]]: ...

class FramePasses:
    row_words: int
    rejected_word: int
    needs_state: bool
    swept: float
    transferred: float
    ops: int
    count: int
    def __init__(
        self, plan: FramePlan, tile_bits: int = 0, pinned_bits: int = 0, leaves_state: bool = False
    ) -> None: ...

class FrameKernels:
    def __init__(self, single: bool, *settings: int | str) -> None: ...
    def run(
        self, passes: FramePasses, seed: int, first_shot: int, shots: int, states: int, /
    ) -> Masks:
        """Take shots, and return a row of bits for each."""

def parities(
    words: Masks, ends: NDArray[np.int64], bits: NDArray[np.int64], constants: NDArray[np.int64], /
) -> Masks: ...
def unpacked_parities(
    words: Masks, ends: NDArray[np.int64], bits: NDArray[np.int64], constants: NDArray[np.int64], /
) -> NDArray[np.bool_]: ...
