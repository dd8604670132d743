"""The state after each moment, from jobs that each run some moments and go on from the last."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import cirq
import numpy as np
from numpy.typing import NDArray

from simulator.api.run import Row
from simulator.cirq.programs import Program, Sweep, sweep_of
from simulator.cirq.results import LazyState, Step
from simulator.engine.readout.exact import Amplitudes
from simulator.frontends.cirq.operations import SnapshotPoint, compile_circuit

OneShot = Callable[[Sweep, NDArray[Any] | None, Amplitudes], list[Row]]

# Enough to spread the cost of a job, while a caller who stops early wastes little.
_MOST_MOMENTS = 128


def moment_steps(program: Program, one_shot: OneShot, most_amplitudes: int) -> Iterator[Step]:
    """Yield a step for each moment. A job gives so many amplitudes in all, or one state."""
    size, moments = 1 << len(program.qubits), iter(program.moments() or [()])
    count = min(max(1, most_amplitudes // size), _MOST_MOMENTS)
    start, flips, log, norm = program.amplitudes, program.flips, program.new_log(), 1.0
    while chunk := [*islice(moments, count)]:
        operations = list(flips)
        for index, moment in enumerate(chunk):
            operations += *cirq.flatten_to_ops(moment), SnapshotPoint(0, index)
        sweep = sweep_of(compile_circuit(operations, program.numbers, log), [cirq.ParamResolver()])
        ((result, (snapshots,)),) = one_shot(sweep, start, Amplitudes())
        vectors = [saved.value[:size] for saved in snapshots]
        # Matrices that are only nearly unitary move the norm, but a job starts from the norm 1.
        for vector in () if sweep.records or norm == 1 else vectors:
            vector *= norm
        norm = _norm(vectors[-1])
        start, flips = vectors[-1] / norm, []
        by_step = defaultdict(list)
        for record in chain(*sweep.records.values()):
            by_step[record.snapshots].append(record)
        prng = np.random.RandomState(result.stats.seed)
        for index, vector in enumerate(vectors):
            for record in by_step[index]:
                record.log(result.samples[0], log)
            yield Step(LazyState(vector, program.qubits, log), prng)


def _norm(vector: NDArray[Any]) -> float:
    """Sum in double precision whatever the vector's, and without a copy of it."""
    parts = vector.real, vector.imag
    return math.sqrt(sum(np.einsum("i,i", part, part, dtype=np.float64) for part in parts))
