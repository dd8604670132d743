"""Translating tapes into jobs, once for all tapes that have the same structure and measurements.

A broadcast tape is many rows. So are the tapes of a parameter shift, and those into which a
broadcast tape was split because its batched parameters are being differentiated.
"""

from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.measurements import MeasurementProcess
from pennylane.ops import Conditional
from pennylane.tape import QuantumScript

from simulator.circuit.arrays import Angles
from simulator.circuit.programs import DynamicProgram
from simulator.engine.job import Gradient, Job
from simulator.engine.rows import RowTable
from simulator.engine.sampling import Shots, averaging
from simulator.engine.state.initial import FromAmplitudes
from simulator.pennylane.measure.analytic import AnalyticMeasurer
from simulator.pennylane.measure.measurer import Measurer
from simulator.pennylane.measure.sampled import SampledMeasurer
from simulator.pennylane.translate.cursor import TapeCursor, record
from simulator.pennylane.translate.operations import takes_angles
from simulator.pennylane.translate.pulses import PulseTable
from simulator.pennylane.translate.tapes import BoundTape, loads_state
from simulator.pennylane.translate.wiring import Wire, natural_order


class Row(NamedTuple):
    tape: int
    row: int
    parameters: Angles | list[float]
    amplitudes: NDArray[Any] | None


@dataclass
class TapeGroup:
    """Rows that differ only in their angles and prepared states. The tape is the first one's."""

    bound: BoundTape
    measurements: Sequence[MeasurementProcess]
    measurer: Measurer
    rows: list[Row] = field(default_factory=list)

    def job(
        self,
        trajectories: int | None,
        gradient: Gradient | None = None,
        cotangents: NDArray[np.float64] | None = None,
        fill_shots: bool = False,
    ) -> Job:
        measurer, compiled = self.measurer, self.bound.compiled
        parameters = np.array([row.parameters for row in self.rows])
        vectors = [row.amplitudes for row in self.rows if row.amplitudes is not None]
        return Job(
            self._dynamic_program() if compiled.is_dynamic else compiled.whole.program,
            RowTable(
                parameters if compiled.is_dynamic else compiled.whole.angles(parameters),
                vectors,
                cotangents,
            ),
            measurer.readouts,
            Shots(measurer.shots.total_shots, fill_shots)
            if measurer.shots
            else averaging(trajectories),
            FromAmplitudes(self.bound.prepared_qubits) if vectors else None,
            gradient,
        )

    def _dynamic_program(self) -> DynamicProgram:
        bound, compiled = self.bound, self.bound.compiled
        read = bound.places_read(m.mv for m in self.measurements if m.mv is not None)
        return DynamicProgram(
            len(compiled.wiring),
            compiled.touched,
            may_touch_more=False,
            widest=compiled.widest,
            cursor=lambda parameters: TapeCursor(bound, parameters, read),
            code=lambda: (compiled.signature, [*map(bound.tabulated, bound.conditions)]),
            noise_width=compiled.noise_width,
            scratch=compiled.scratch,
            record=partial(record, bound, read),
            size=sum(segment.program.gates for segment in compiled.segments),
            outcomes=compiled.outcomes,
        )


def is_array(value: Any) -> bool:
    """Test a value for having axes, faster than `numpy.ndim` does."""
    return bool(getattr(value, "ndim", 0))


def batch_size(tape: QuantumScript) -> int | None:
    """Give `tape.batch_size`, which is itself slow to find that a tape of scalars has none."""
    with_arrays = (op for op in tape.operations for value in op.data if is_array(value))
    return tape.batch_size if any(op.batch_size is not None for op in with_arrays) else None


def tape_groups(
    tapes: Sequence[QuantumScript], wires: Sequence[Wire] | None, left_out: Container[int] = ()
) -> list[TapeGroup]:
    """Sort the rows of tapes by their gates and measurements, but for the tapes `left_out`."""
    groups: dict[Hashable, TapeGroup] = {}
    pulses = PulseTable()
    for number, tape in enumerate(tapes):
        if number in left_out:
            continue
        order, row = tuple(natural_order(tape) if wires is None else wires), 0
        for bound, size in _bound_tapes(tape, order, pulses):
            # A dynamic tape's conditions and outcomes are its own.
            own = (number, row) if bound.compiled.is_dynamic else None
            structure = bound.compiled.signature, order, bound.width, bound.prepared_qubits, own
            key = structure, tape.shots, *map(id, tape.measurements)
            if (group := groups.get(key)) is None:
                measurer = (SampledMeasurer if tape.shots else AnalyticMeasurer)(tape, bound)
                group = groups[key] = TapeGroup(bound, tape.measurements, measurer)
            prepared = [None] * size if bound.preparation is None else bound.amplitudes(size)
            for angles, amplitudes in zip(bound.parameters(size), prepared, strict=True):
                group.rows.append(Row(number, row, angles, amplitudes))
                row += 1
    return list(groups.values())


def _bound_tapes(
    tape: QuantumScript, order: tuple[Wire, ...], pulses: PulseTable
) -> Iterator[tuple[BoundTape, int]]:
    """Yield bound tapes with their numbers of rows. A broadcast matrix has one for each row."""
    size, operations = batch_size(tape), tape.operations
    gates = operations[bool(operations) and loads_state(operations[0]) :]
    bases = (op.base if isinstance(op, Conditional) else op for op in gates)
    if size is None or all(op.batch_size is None or takes_angles(op) for op in bases):
        yield BoundTape.of(operations, order, pulses), size or 1
    else:
        for single in qml.transforms.broadcast_expand(QuantumScript(operations))[0]:
            yield BoundTape.of(single.operations, order, pulses), 1
