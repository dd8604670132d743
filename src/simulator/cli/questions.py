"""What a command line asks of a circuit, as readouts for the engine."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from simulator.api.observable import operators_of
from simulator.api.request import Options, requested
from simulator.api.run import Row, Sweep, take_shots
from simulator.circuit.circuit import Circuit, loaded_program
from simulator.circuit.observables import Operator
from simulator.circuit.program.inputs import RowError
from simulator.cli.report import RowReport
from simulator.cli.sweep import read_sweep
from simulator.engine.readout.base import Readout
from simulator.engine.readout.exact import Amplitudes, FinalState
from simulator.engine.readout.operators import Expectations
from simulator.errors import InputError, OutOfMemoryError


class Questions:
    """A circuit, its inputs and what to read. Rank 0 makes it from the files, for all ranks."""

    def __init__(
        self,
        circuit: Circuit,
        inputs: Mapping[str, str],
        sweep: str | None,
        observables: Sequence[str],
        bit_strings: Sequence[str],
    ) -> None:
        self._circuit, self._inputs = circuit, inputs
        declared = loaded_program(circuit).bytecode.inputs
        self.sweep = None if sweep is None else read_sweep(sweep, declared, inputs)
        self._operators = {text: _operator(text, circuit) for text in observables}
        self._indices = {bits: _basis_index(bits, circuit.qubits) for bits in bit_strings}

    def answer(self, options: Options, shots: int, keep_state: bool) -> Sweep:
        """Run all rows. Collective."""
        readouts: list[Readout] = []
        if self._operators:
            readouts.append(Expectations.of([*self._operators.values()]))
        if self._indices:
            readouts.append(Amplitudes(tuple(self._indices.values())))
        if keep_state:
            readouts.append(FinalState(required=True))
        inputs = self.sweep.rows if self.sweep else self._inputs
        try:
            with requested("sample", self._circuit, inputs, options) as request:
                return take_shots(request, shots, readouts)
        except RowError as error:
            assert self.sweep is not None
            line = self.sweep.lines[error.row]
            raise InputError(f"{self.sweep.name}:{line}: {error.message}") from None
        except OutOfMemoryError as error:
            if shots and len(readouts) == 1 and self._operators:
                advice = "With --shots 0, only the observables' light cones are simulated."
                raise OutOfMemoryError(f"{error} {advice}") from None
            raise

    def report(self, row: Row) -> RowReport:
        expvals = row.values[0].tolist() if self._operators else []
        amplitudes = row.values[-1].tolist() if self._indices else []
        return RowReport(
            dict(zip(self._operators, expvals, strict=True)),
            dict(zip(self._indices, amplitudes, strict=True)),
            row.result.counts,
        )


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
