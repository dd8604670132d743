"""What a command line asks of a circuit, as readouts for the engine."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from simulator.api.checks import Postselect, postselected
from simulator.api.estimate import expectations
from simulator.api.observable import operators_of
from simulator.api.request import Options, Request, requested
from simulator.api.result import Result
from simulator.api.run import Row, take_shots
from simulator.api.stats import Stats, stats_of
from simulator.circuit.circuit import Circuit, loaded_program
from simulator.circuit.interpreter.inputs import RowError, element_names, input_table
from simulator.circuit.noise.model import NoiseModel
from simulator.circuit.operators.observables import Operator
from simulator.cli.report import RowReport
from simulator.cli.sweep import read_sweep
from simulator.engine.readout.base import Readout
from simulator.engine.readout.exact import Amplitudes, FinalState
from simulator.engine.readout.operators import Expectations
from simulator.engine.sampling import averaging
from simulator.errors import InputError, OutOfMemoryError


class Answers(NamedTuple):
    """What to print, and the first row's result if shots were taken or a path was followed."""

    rows: list[RowReport]
    stats: Stats
    result: Result | None


class Questions:
    """A circuit, its inputs and what to read. Rank 0 makes it from the files, for all ranks."""

    def __init__(
        self,
        circuit: Circuit,
        inputs: Mapping[str, str],
        sweep: str | None,
        observables: Sequence[str],
        bit_strings: Sequence[str],
        noise: NoiseModel | None,
    ) -> None:
        self._circuit, self._inputs, self._noise = circuit, inputs, noise
        bytecode = loaded_program(circuit).bytecode
        self.sweep = None if sweep is None else read_sweep(sweep, bytecode, inputs)
        self._operators = {text: _operator(text, circuit) for text in observables}
        self._indices = {bits: _basis_index(bits, circuit.qubits) for bits in bit_strings}

    def answer(
        self,
        options: Options,
        shots: int,
        trajectories: int | None,
        keep_state: bool,
        postselect: Postselect = False,
    ) -> Answers:
        """Run all rows. Collective."""
        options = replace(options, noise=self._noise)
        if postselected(self._circuit.checks, postselect) and self._operators:
            raise InputError(
                "postselection drops shots, and would not change --expval. Leave out one of them."
            )
        has_channels = loaded_program(self._circuit).bytecode.noise_width
        try:
            if not (self._operators and (self._noise or has_channels)):
                return self._sampled(options, shots, self._operators, keep_state, postselect)
            # Noisy values are not those of any one path, so they are a job of their own.
            estimated = self._estimated(options, trajectories)
            if not (shots or self._indices or keep_state):
                return estimated
            options = replace(options, seed=estimated.stats.seed)
            return _joined(self._sampled(options, shots, {}, keep_state), estimated)
        except RowError as error:
            assert self.sweep is not None
            raise self.sweep.located(error) from None

    @property
    def registers(self) -> Sequence[tuple[str, int]]:
        return self._circuit.registers

    def swept_values(self) -> dict[str, list[Any]]:
        """Return each element of a sweep's inputs by row. A register is one, as in 0b0011."""
        if self.sweep is None:
            return {}
        bytecode, values = loaded_program(self._circuit).bytecode, dict[str, list[Any]]()
        columns = iter(input_table(bytecode, self.sweep.rows).columns)
        for declared in bytecode.inputs:
            own = {name: next(columns).tolist() for name in element_names(declared)}
            if declared.kind == "bit" and len(declared.shape) == 1:
                rows = zip(*reversed(own.values()), strict=True)
                own = {declared.name: ["0b" + "".join(f"{bit:d}" for bit in row) for row in rows]}
            elif declared.kind == "duration" and not declared.shape:
                own = {declared.name: [row[declared.name] for row in self.sweep.rows]}
            values |= own
        return values

    def _requested(self, caller: str, options: Options) -> AbstractContextManager[Request]:
        inputs = self.sweep.rows if self.sweep else self._inputs
        return requested(caller, self._circuit, inputs, options)

    def _estimated(self, options: Options, trajectories: int | None) -> Answers:
        with self._requested("estimate", options) as request:
            operators = [*self._operators.values()]
            execution, *tables = expectations(request, operators, averaging(trajectories))
        values, errors = (
            [dict(zip(self._operators, row, strict=True)) for row in table.tolist()]
            for table in tables
        )
        rows = [
            RowReport(own, {}, None, error if trajectories else {})
            for own, error in zip(values, errors, strict=True)
        ]
        return Answers(rows, stats_of(request, execution, 0), None)

    def _sampled(
        self,
        options: Options,
        shots: int,
        operators: Mapping[str, Operator],
        keep_state: bool,
        postselect: Postselect = False,
    ) -> Answers:
        readouts: list[Readout] = []
        if operators:
            readouts.append(Expectations.of([*operators.values()]))
        if self._indices:
            readouts.append(Amplitudes(tuple(self._indices.values())))
        if keep_state:
            readouts.append(FinalState(required=True))
        try:
            with self._requested("sample", options) as request:
                rows, stats = take_shots(request, shots, readouts, postselect)
        except OutOfMemoryError as error:
            if shots and len(readouts) == 1 and operators:
                advice = "With --shots 0, only the observables' light cones are simulated."
                raise OutOfMemoryError(f"{error} {advice}") from None
            raise
        return Answers([self._report(row, operators) for row in rows], stats, rows[0].result)

    def _report(self, row: Row, operators: Mapping[str, Operator]) -> RowReport:
        expvals = row.values[0].tolist() if operators else []
        amplitudes = row.values[-1].tolist() if self._indices else []
        return RowReport(
            dict(zip(operators, expvals, strict=True)),
            dict(zip(self._indices, amplitudes, strict=True)),
            row.result,
            {},
            self._circuit.checks,
        )


def _joined(sampled: Answers, estimated: Answers) -> Answers:
    """Add the estimated values to the shots' answers, and their time to the shots' statistics."""
    rows = [
        row._replace(expvals=values.expvals, errors=values.errors)
        for row, values in zip(sampled.rows, estimated.rows, strict=True)
    ]
    times = {
        name: own + estimated.stats[name]
        for name, own in sampled.stats.items()
        if name.endswith("seconds")
    }
    stats = replace(sampled.stats, **times)
    if estimated.stats.representation != "dense":
        stats = replace(stats, representation=estimated.stats.representation)
    return Answers(rows, stats, sampled.result)


def _operator(text: str, circuit: Circuit) -> Operator:
    source = Path(text[1:]) if text.startswith("@") else text
    return operators_of(source, circuit.qubits, circuit.physical_qubits)[0]


def _basis_index(bits: str, qubits: int) -> int:
    if len(bits) != qubits or set(bits) - {"0", "1"}:
        raise InputError(
            f"--amplitude takes a 0 or 1 for each of the circuit's {qubits} qubits, with qubit 0 "
            f"rightmost, not {bits!r}."
        )
    return int(bits or "0", 2)
