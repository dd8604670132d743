"""Shots that depend only on their own row's seed, whichever rows run beside it.

The engine's shots depend on a row's place in its batch, and on the order of the qubits in its
state. So the engine is asked for each row's distribution, and the shots are drawn here.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from simulator.api.request import BoundCircuit, Query
from simulator.api.result import Result
from simulator.api.run import Row, Sweep
from simulator.api.stats import stats_of
from simulator.circuit.arrays import Reals
from simulator.circuit.programs import Program, StaticProgram
from simulator.engine.execute import Execution
from simulator.engine.job import Job
from simulator.engine.paths.records import PathRecords
from simulator.engine.readout.base import Readout, SampledBits
from simulator.engine.readout.exact import Probabilities
from simulator.engine.readout.outcomes import Indices, Outcomes
from simulator.engine.representations.dense.sampling import require_norms
from simulator.engine.rows import RowTable

# Beyond these, drawing a row's shots here takes longer than a job of its own would.
MOST_QUBITS, _MOST_SHOTS = 16, 1 << 15
# Under noise, the density matrix of so many qubits costs less than a job of its own. A larger one
# has to cost less than the shots' trajectories, where an entry counts as so many amplitudes.
_FEW_NOISY_QUBITS, _ENTRY_COST = 6, 4


def has_cheap_distribution(bound: BoundCircuit, shots: int) -> bool:
    """Tell whether exact distributions cost a circuit about as little as so many shots."""
    most = MOST_QUBITS
    if bound.is_noisy:
        most = max(_FEW_NOISY_QUBITS, min(most // 2, (shots // _ENTRY_COST).bit_length() - 1))
    return shots <= _MOST_SHOTS and all(
        isinstance(own.program, StaticProgram)
        and len(own.program.touched.union(_measured(own.program))) <= most
        for own in bound.groups
    )


def seeded_shots_query(
    bound: BoundCircuit, shots: int, readouts: Sequence[Readout], seeds: Sequence[int] | None
) -> Query[Sweep]:
    """Ask for the shots of a static circuit. Each row has a seed, or the only one the call's."""

    def job_of(program: Program, rows: RowTable) -> Job:
        return Job(program, rows, [*readouts, Probabilities(_measured(program))])

    def read(execution: Execution, _: int) -> Sweep:
        stats, sizes = stats_of(bound, execution, shots), [size for _, size in bound.registers]
        rows: dict[int, Row] = {}
        for group, found in zip(bound.groups, execution.results, strict=True):
            finish, qubits = cast(StaticProgram, group.program).finish, _measured(group.program)
            bits = np.packbits(np.array([finish.bits], np.uint8), 1, bitorder="little")
            path = PathRecords(finish, bits, np.array([shots]))
            for row, *values, chances in zip(group.rows, *found.values, strict=True):
                seed = seeds[row] if seeds else execution.seed
                drawn = SampledBits(_drawn(chances, shots, seed), qubits)
                outcomes = Outcomes(sizes, [path], drawn, (seed, 0, 1))
                rows[row] = Row(Result(outcomes, replace(stats, seed=seed), None, False), values)
        return Sweep([rows[row] for row in range(len(rows))], stats)

    return Query(bound, job_of, read, shots)


def _measured(program: Program) -> tuple[int, ...]:
    return tuple(sorted({*cast(StaticProgram, program).finish.measured.values()}))


def _drawn(chances: Reals, shots: int, seed: int) -> Indices:
    """Invert the cumulative distribution, so that rounding errors in it hardly ever move a shot."""
    ends = np.cumsum(chances.clip(0), dtype=float)
    require_norms(ends[-1:])
    points = np.random.default_rng(seed).random(shots) * ends[-1]
    return np.asarray(ends[:-1].searchsorted(points, "right"), np.uint64)
