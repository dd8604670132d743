"""The simulator that stands in for `qsimcirq.QSimSimulator`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, groupby, islice
from typing import Any

import cirq
import numpy as np
from numpy.typing import NDArray

from simulator.api.estimate import expectations_query
from simulator.api.request import Options, Session, open_session, whole_shots
from simulator.api.run import Row, shots_query, take_shots
from simulator.api.snapshots import snapshots_query
from simulator.circuit.circuit import has_measurements
from simulator.cirq.observables import joined, parts_of
from simulator.cirq.programs import Program, Sweep, without_erased
from simulator.cirq.results import LazyState, TrialResult
from simulator.cirq.steps import moment_steps
from simulator.engine.readout.exact import Amplitudes
from simulator.engine.readout.operators import Expectations
from simulator.engine.readout.snapshots import Keep, Snapshots
from simulator.engine.sampling import Exact
from simulator.errors import InputError
from simulator.frontends.cirq.operations import SnapshotPoint

# The whole states of a sweep are made so many amplitudes at a time, or one state at a time.
_SWEEP_AMPLITUDES = 1 << 22
# So many converted circuits are held at a time, and handed to the engine together.
_SWEEPS_PER_CALL = 256
_PRECISIONS = {np.dtype(np.complex64): "single", np.dtype(np.complex128): "double"}
# As many as Qiskit's default shots.
_DEFAULT_TRAJECTORIES = 1024
_DEFAULT_ORDER = cirq.QubitOrder.DEFAULT


class Simulator(
    cirq.SimulatesSamples,
    cirq.SimulatesAmplitudes,
    cirq.SimulatesIntermediateState,
    cirq.SimulatesExpectationValues,
):
    """Samples, amplitudes, states and expectation values of Cirq circuits. See docs/cirq.md.

    Args:
        qsim_options: A `QSimOptions` or its dictionary. Only its noisy repetitions and its request
            for a GPU have an effect.
        seed: A whole number or a `numpy.random.RandomState`. It advances from call to call.
        noise: Whatever Cirq takes as a noise model.
        circuit_memoization_size: Has no effect, since plans are always kept.
        dtype: `numpy.complex128` or `numpy.complex64`.
        split_untangled_states: Has no effect. In `cirq.Simulator` it changes no result.
        trajectories: How many runs an expectation value averages, under noise that is too wide for
            a density matrix: by default 1,024. The other arguments are those of `simulator.run`.
    """

    def __init__(
        self,
        qsim_options: Any = None,
        seed: Any = None,
        noise: Any = None,
        circuit_memoization_size: int = 0,
        *,
        dtype: Any = np.complex128,
        split_untangled_states: bool = True,
        trajectories: int | None = None,
        backend: str = "auto",
        representation: str = "auto",
        transport: str = "auto",
        host_memory: bool = False,
        gpu_memory: str | int | None = None,
        comm: Any = None,
        progress: bool | None = None,
    ) -> None:
        given = qsim_options.as_dict() if hasattr(qsim_options, "as_dict") else qsim_options or {}
        if trajectories is None:
            # qsim's options hold 1 when nothing was asked for, and one run is no estimate.
            trajectories = _DEFAULT_TRAJECTORIES if given.get("r", 1) == 1 else given["r"]
        self.qsim_options = {"g": given.get("g", False), "r": trajectories}
        if np.dtype(dtype) not in _PRECISIONS:
            raise InputError(f"dtype must be complex64 or complex128, not {np.dtype(dtype)}.")
        precision = _PRECISIONS[np.dtype(dtype)]
        self._options = Options(
            None,
            backend,
            precision,
            transport,
            comm,
            progress=progress,
            host_memory=host_memory,
            gpu_memory=gpu_memory,
            representation=representation,
        )
        # None stands for NumPy's global generator, which as a module could not be pickled.
        source: Any = None if seed is np.random else getattr(seed, "bit_generator", seed)
        is_ready = source is None or hasattr(source, "randint")
        self._prng = source if is_ready else np.random.RandomState(source)
        self.noise = cirq.NoiseModel.from_noise_model_like(noise)

    def get_seed(self) -> int:
        """Draw the seed of the next job."""
        return int((self._prng or np.random).randint(2**31 - 1))

    def run_sweep_iter(self, program: Any, params: Any, repetitions: int = 1) -> Iterator[Any]:
        for _, result in self._sampled([program], [params], [repetitions]):
            yield result

    def run_batch(
        self, programs: Sequence[Any], params_list: Any = None, repetitions: Any = 1
    ) -> list[list[Any]]:
        """Run several circuits. Small ones that are nearly equal become the rows of one job."""
        params_list, repetitions = self._normalize_batch_args(programs, params_list, repetitions)
        results: list[list[Any]] = [[] for _ in programs]
        for number, result in self._sampled(programs, params_list, repetitions):
            results[number].append(result)
        return results

    async def run_batch_async(
        self, programs: Sequence[Any], params_list: Any = None, repetitions: Any = 1
    ) -> list[list[Any]]:
        return self.run_batch(programs, params_list, repetitions)

    def _sampled(
        self, programs: Sequence[Any], params_list: Sequence[Any], repetitions: Sequence[int]
    ) -> Iterator[tuple[int, Any]]:
        """Yield the result of each resolver of each circuit, with the number of that circuit."""
        shots = [*map(whole_shots, repetitions)]
        numbered = (
            (number, sweep)
            for number, (circuit, params) in enumerate(zip(programs, params_list, strict=True))
            for sweep in Program(circuit, self.noise, _DEFAULT_ORDER, None).measured_sweeps(params)
        )
        while chunk := [*islice(numbered, _SWEEPS_PER_CALL)]:
            with self._session("sample") as session:
                answers = session.answer(
                    [shots_query(own.bind(session), shots[number]) for number, own in chunk]
                )
            for (number, sweep), answer in zip(chunk, answers, strict=True):
                for resolver, row in zip(sweep.resolvers, answer.rows, strict=True):
                    records = {
                        key: np.stack([record.digits(row.result.samples) for record in own], axis=1)
                        for key, own in sweep.records.items()
                    }
                    yield number, cirq.ResultDict(params=resolver, records=records)

    def _run(self, circuit: Any, param_resolver: Any, repetitions: int) -> Any:
        return next(self.run_sweep_iter(circuit, param_resolver, repetitions)).records

    def compute_amplitudes_sweep_iter(
        self,
        program: Any,
        bitstrings: Sequence[int],
        params: Any,
        qubit_order: Any = _DEFAULT_ORDER,
    ) -> Iterator[list[complex]]:
        own = Program(program, self.noise, qubit_order, None)
        own.check_indices(bitstrings)
        for *_, row in self._one_path(own, params, Amplitudes(tuple(map(int, bitstrings)))):
            yield _last_value(row).tolist()

    def simulate_sweep_iter(
        self,
        program: Any,
        params: Any,
        qubit_order: Any = _DEFAULT_ORDER,
        initial_state: Any = None,
    ) -> Iterator[Any]:
        own = Program(program, self.noise, qubit_order, initial_state)
        for resolver, sweep, row in self._one_path(own, params, Amplitudes()):
            vector, log = _last_value(row)[: 1 << len(own.qubits)], own.new_log()
            for record in chain(*sweep.records.values()):
                record.log(row.result.samples[0], log)
            state = LazyState(vector, own.qubits, log)
            digits = state.log_of_measurement_results
            measured = {key: np.array(value, np.int64) for key, value in digits.items()}
            yield self._create_simulator_trial_result(resolver, measured, state)

    def _create_simulator_trial_result(
        self, params: Any, measurements: Any, final_simulator_state: Any
    ) -> Any:
        return TrialResult(params, measurements, final_simulator_state)

    def _base_iterator(
        self, circuit: Any, qubits: Any, initial_state: Any, param_resolver: Any = None
    ) -> Iterator[Any]:
        """Give the steps for `simulate_moment_steps`, which up to Cirq 1.7 resolves the symbols."""
        resolved = cirq.resolve_parameters(circuit, param_resolver)
        program = Program(resolved, self.noise, qubits, initial_state)
        return moment_steps(program, self._one_shot, _SWEEP_AMPLITUDES)

    def simulate_into_1d_array(
        self,
        program: Any,
        param_resolver: Any = None,
        qubit_order: Any = _DEFAULT_ORDER,
        initial_state: Any = None,
    ) -> tuple[Any, NDArray[Any], Sequence[Any]]:
        """Return the resolver, the final state and the order of the qubits."""
        resolver = cirq.ParamResolver(param_resolver)
        result = next(self.simulate_sweep_iter(program, resolver, qubit_order, initial_state))
        return result.params, result.final_state_vector, tuple(result.qubit_map)

    def simulate_expectation_values_sweep_iter(
        self,
        program: Any,
        observables: Any,
        params: Any,
        qubit_order: Any = _DEFAULT_ORDER,
        initial_state: Any = None,
        permit_terminal_measurements: bool = False,
    ) -> Iterator[list[complex]]:
        own = Program(program, self.noise, qubit_order, initial_state)
        measures = program.has_measurements()
        if (
            measures
            and not permit_terminal_measurements
            and program.are_any_measurements_terminal()
        ):
            raise InputError(
                "Provided circuit has terminal measurements, which change its expectation values. "
                "If that is meant, pass permit_terminal_measurements=True."
            )
        operators = parts_of(observables, own.numbers)
        readout, count = Expectations.of(operators), self._trajectories
        edit = _with_snapshot if measures else list
        sweeps = own.sweeps(params, lambda operations: edit(without_erased(operations)))
        for chunk in _chunks(sweeps):
            with self._session("estimate", _padded(own.amplitudes, chunk[0])) as session:
                bound = [sweep.bind(session) for sweep in chunk]
                if measures:
                    readouts = [Snapshots(0, readout)]
                    saved = session.answer([snapshots_query(one, readouts, count) for one in bound])
                    values = [row[0][0].value for rows, _ in saved for row in rows]
                else:
                    queries = [expectations_query(one, readout, Exact(count)) for one in bound]
                    values = [row for _, rows, _ in session.answer(queries) for row in rows]
            yield from map(joined, values)

    def simulate_moment_expectation_values(
        self,
        program: Any,
        indexed_observables: Any,
        param_resolver: Any,
        qubit_order: Any = _DEFAULT_ORDER,
        initial_state: Any = None,
    ) -> list[list[complex]]:
        """Evaluate observables after each moment, or by a mapping after some, in one run."""
        own = Program(program, self.noise, qubit_order, initial_state)
        if not isinstance(indexed_observables, Mapping):
            indexed_observables = dict.fromkeys(range(len(program)), indexed_observables)
        if missing := [index for index in indexed_observables if index not in range(len(program))]:
            raise InputError(f"the circuit has {len(program)} moments, and no moment {missing[0]}.")
        points = {index: point for point, index in enumerate(sorted(indexed_observables))}
        readouts = [
            Snapshots(point, Expectations.of(parts_of(indexed_observables[index], own.numbers)))
            for index, point in points.items()
        ]
        (sweep,) = own.sweeps(cirq.ParamResolver(param_resolver), points=points)
        with self._session("estimate", _padded(own.amplitudes, sweep)) as session:
            query = snapshots_query(sweep.bind(session), readouts, self._trajectories)
            (saved,), _ = session.answer([query])[0]
        return [joined(only.value) for (only,) in saved]

    def _one_path(
        self, program: Program, params: Any, readout: Amplitudes
    ) -> Iterator[tuple[Any, Sweep, Row]]:
        """Yield for each resolver one shot, and a readout of the state that it leaves."""
        most = None if readout.indices else max(1, _SWEEP_AMPLITUDES >> len(program.qubits))
        for sweep in program.sweeps(params, _with_snapshot, most=most):
            rows = self._one_shot(sweep, program.amplitudes, readout)
            for resolver, row in zip(sweep.resolvers, rows, strict=True):
                yield resolver, sweep, row

    def _one_shot(self, sweep: Sweep, start: NDArray[Any] | None, readout: Amplitudes) -> list[Row]:
        """Follow one path for each resolver, and read its snapshots."""
        with self._session("sample", _padded(start, sweep)) as session:
            request, shots = sweep.bind(session), int(has_measurements(sweep.circuit))
            return take_shots(request, shots, [Snapshots(0, readout, Keep.ONE)]).rows

    def _session(
        self, caller: str, start: NDArray[Any] | None = None
    ) -> AbstractContextManager[Session]:
        options = replace(self._options, seed=self.get_seed(), initial_state=start)
        if self.qsim_options["g"] and options.backend == "auto":
            options = replace(options, backend="cuda")
        return open_session(caller, options)

    @property
    def _trajectories(self) -> int:
        if not isinstance(count := self.qsim_options["r"], int | np.integer) or count < 1:
            raise InputError(f"trajectories must be a whole number, 1 or more, not {count!r}.")
        return int(count)


def _chunks(sweeps: Iterator[Sweep]) -> Iterator[list[Sweep]]:
    """Group the sweeps that one call can take. They share an initial state, and so a width."""
    for _, alike in groupby(sweeps, lambda sweep: sweep.circuit.qubits):
        while chunk := [*islice(alike, _SWEEPS_PER_CALL)]:
            yield chunk


def _padded(amplitudes: NDArray[Any] | None, sweep: Sweep) -> NDArray[Any] | None:
    """Add a circuit's ancillas to its initial state."""
    if amplitudes is None or len(amplitudes) == (size := 1 << sweep.circuit.qubits):
        return amplitudes
    return np.pad(amplitudes, (0, size - len(amplitudes)))


def _with_snapshot(operations: list[Any]) -> list[Any]:
    return [*operations, SnapshotPoint(0)]


def _last_value(row: Row) -> NDArray[Any]:
    return np.asarray(row.values[0][-1].value)
