"""Turning the arguments that `run`, `sample` and `estimate` share into jobs for the engine."""

import contextlib
import operator
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.api.noise import model_of
from simulator.api.observable import is_list
from simulator.api.progress import ProgressBar, ProgressLines
from simulator.api.saving import Saving
from simulator.api.state import State, initial_from, is_normalized, storage_of
from simulator.api.tables import as_rows, is_table
from simulator.circuit.circuit import Circuit, noisy_program
from simulator.circuit.interpreter.inputs import InputTable, RowError, input_table
from simulator.circuit.interpreter.loaded import BoundRows
from simulator.circuit.interpreter.row_faults import with_row
from simulator.circuit.programs import Program
from simulator.distributed.calls import Call
from simulator.distributed.world import World
from simulator.engine.checkpoints.checkpoint import Checkpoint
from simulator.engine.checkpoints.journal import Journal
from simulator.engine.execute import Execution, Settings, execute
from simulator.engine.job import Job, JobResult, StateSummary
from simulator.engine.machine.limits import Limits
from simulator.engine.plans.executor import Progress
from simulator.engine.readout.base import SampledReadout
from simulator.engine.rows import RowTable
from simulator.engine.state.initial import FromAmplitudes, FromFile, InitialState, Norm
from simulator.errors import InputError
from simulator.frontends import as_circuit
from simulator.stopwatch import Phase, timing

Inputs: TypeAlias = Mapping[Any, Any]
Start: TypeAlias = State | ArrayLike | str | os.PathLike[str] | None
T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """The keywords of `run` that do not describe the circuit or its shots."""

    seed: int | None = None
    backend: str = "auto"
    precision: str | None = None
    transport: str = "auto"
    comm: Any = None
    initial_state: Start = None
    consume: bool = False
    progress: bool | None = None
    noise: Any = None
    host_memory: bool = False
    gpu_memory: str | int | None = None
    representation: str = "auto"
    # A checkpoint that is open already serves several calls in turn.
    saving: Saving | Checkpoint | None = None


@dataclass
class BoundCircuit:
    """A circuit's rows, as the programs that they lead to. Each of `groups` becomes one job.

    Attributes:
        table: The inputs that gave those programs their parameters.
    """

    qubits: int
    registers: tuple[tuple[str, int], ...]
    gate_count: int
    groups: list[BoundRows]
    table: InputTable | None = None

    @property
    def row_count(self) -> int:
        return sum(len(group.rows) for group in self.groups)

    @property
    def is_noisy(self) -> bool:
        """Whether there may be channels, from the noise model or in the circuit."""
        return any(group.program.noise_width for group in self.groups)


class Query(NamedTuple, Generic[T]):
    """Something to find out of a bound circuit.

    Attributes:
        job_of: Makes the job of each of its groups.
        read: Makes the answer from those jobs' results. It is also given the number of the
            circuit's first row among all rows of the call.
        observables: Whatever ranks must have in common that the readouts do not show.
    """

    circuit: BoundCircuit
    job_of: Callable[[Program, RowTable], Job]
    read: Callable[[Execution, int], T]
    observables: object = None


class Session:
    """A call that has yet to begin. Circuits are bound in it, and then run together, once."""

    def __init__(
        self,
        call: Call,
        world: World,
        options: Options,
        on_final: bool,
        checkpoint: Checkpoint | None,
    ) -> None:
        """`on_final` tells whether the errors of the final measurements are wanted."""
        self._call, self._options, self._settings = call, options, _settings(world, options)
        self._on_final, self.checkpoint = on_final, checkpoint
        self._initial: InitialState | None = None
        # Whatever the ranks must have in common beside the queries, by the words that errors use.
        self.task: dict[str, object] = {}
        # Those of its jobs, once they have run.
        self.journals: Sequence[Journal] = ()

    @property
    def precision(self) -> str:
        return self._settings.precision

    @property
    def representation(self) -> str:
        return self._settings.representation

    @property
    def starts_normalized(self) -> bool:
        start = self._options.initial_state
        return not isinstance(start, State) or is_normalized(start)

    def progress_bar(self) -> contextlib.AbstractContextManager[Progress | None]:
        wanted = self._options.progress
        if self._settings.world.rank or wanted is False or sys.stderr is None:
            return contextlib.nullcontext()
        return ProgressBar() if sys.stderr.isatty() else ProgressLines(is_wanted=bool(wanted))

    @property
    def serial(self) -> int:
        """The number of the call once it has begun, which is the same on every rank."""
        return self._call.number

    def bind(self, circuit: Circuit, inputs: Any) -> "Request":
        """Bind a circuit to a mapping of inputs, or a list. All start from one initial state."""
        inputs = as_rows(inputs, circuit)
        rows, self._initial = _rows(inputs), _initial(self._options, circuit.qubits)
        from_zero, model = self._initial is None, model_of(self._options.noise)
        loaded = noisy_program(circuit, model, from_zero, self._on_final)
        table = input_table(loaded.bytecode, rows) if rows else None
        groups = loaded.bind(table, from_zero) if table else []
        sizes = circuit.qubits, circuit.registers, circuit.gate_count
        return Request(
            *sizes,
            groups,
            table,
            session=self,
            circuit=circuit,
            rows=rows,
            is_sweep=is_list(inputs),
        )

    def answer(self, queries: Sequence[Query[T]]) -> list[T]:
        """Hand the jobs of all queries to the engine at once, which joins those that are alike."""
        jobs = [
            query.job_of(group.program, RowTable(group.parameters))
            for query in queries
            for group in query.circuit.groups
        ]

        def task() -> dict[str, object]:
            return {
                **self.task,
                "observables": [
                    self.task.get("observables"),
                    *(query.observables for query in queries),
                ],
                "registers": [query.circuit.registers for query in queries],
                "values for the inputs": [query.circuit.table for query in queries],
            }

        try:
            whole = self._execute(jobs, task)
        except InputError as error:
            groups = (group for query in queries for group in query.circuit.groups)
            raise with_row(error, groups) from None
        answers, results, first_row = [], iter(whole.results), 0
        for circuit, _, read, _ in queries:
            own = whole
            if len(queries) > 1:
                own = _part(whole, [*islice(results, len(circuit.groups))])
            answers.append(read(own, first_row))
            first_row += circuit.row_count
        return answers

    def _execute(self, jobs: list[Job], task: Callable[[], dict[str, object]]) -> Execution:
        options, initial = self._options, self._initial
        used_up = options.initial_state if options.consume else None
        is_one_run = len(jobs) == 1 and len(jobs[0].rows) == 1 and not jobs[0].gradient
        if isinstance(start := options.initial_state, State):
            initial = initial_from(start, options.consume and is_one_run, self._norm_for(jobs))
        with self.progress_bar() as bar:
            execution = execute(
                self._call,
                self._settings,
                [replace(job, initial=initial) for job in jobs] if initial else jobs,
                options.seed,
                progress=bar,
                checkpoint=self.checkpoint,
                task=task,
            )
        self.journals = execution.journals
        if isinstance(used_up, State):
            used_up.close()
        return execution

    def _norm_for(self, jobs: Sequence[Job]) -> Norm:
        """Return the norms at which some jobs' results have one meaning, whatever the method."""
        if not self._on_final or any(
            job.program.may_branch or job.program.noise_width for job in jobs
        ):
            return Norm.ONE
        samples = any(isinstance(one, SampledReadout) for job in jobs for one in job.readouts)
        return Norm.POSITIVE if samples else Norm.ANY


@dataclass(kw_only=True)
class Request(BoundCircuit):
    """A `Circuit` that is bound to `rows` of inputs in a session.

    Attributes:
        is_sweep: The inputs came as a list, so results have an axis for the rows.
    """

    session: Session
    circuit: Circuit
    rows: Sequence[Inputs]
    is_sweep: bool


@contextlib.contextmanager
def open_session(caller: str, options: Options) -> Iterator[Session]:
    """Make a call. A fault that one rank finds before `Session.answer` is raised on all."""
    with timing(), contextlib.ExitStack() as stack:
        start, saving = options.initial_state, options.saving
        with Phase.SETUP:
            world = (
                storage_of(start).machine.world
                if isinstance(start, State)
                else World.of(options.comm)
            )
        call = stack.enter_context(world.calls.call())
        checkpoint = stack.enter_context(saving.opened()) if isinstance(saving, Saving) else saving
        yield Session(call, world, options, caller != "estimate", checkpoint)


@contextlib.contextmanager
def requested(caller: str, circuit: Any, inputs: Any, options: Options) -> Iterator[Request]:
    """Make a call for one circuit."""
    with open_session(caller, options) as session:
        is_sweep = is_list(inputs) or is_table(inputs)
        if caller == "run" and is_sweep:
            raise InputError(
                "inputs must map names to values, like {'theta': 0.3}, since run gives one state. "
                "For a list of them, use sample or estimate."
            )
        try:
            yield session.bind(as_circuit(circuit, caller), inputs)
        except RowError as error:
            raise (error if is_sweep else InputError(error.message)) from None


def _part(whole: Execution, results: list[JobResult]) -> Execution:
    """Return the execution of some of a call's jobs. Work and times stay those of the call."""
    usage = replace(whole.usage, **vars(StateSummary()))
    for own in results:
        usage.include(own)
    return whole._replace(results=results, usage=usage)


def whole_shots(shots: Any) -> int:
    if not isinstance(shots, int | np.integer) or shots < 0:
        raise InputError(f"shots must be a whole number, 0 or more, not {shots!r}.")
    return operator.index(shots)


def _rows(inputs: Any) -> Sequence[Inputs]:
    rows = list(inputs) if is_list(inputs) else [{} if inputs is None else inputs]
    for row in rows:
        if not isinstance(row, Mapping):
            raise InputError(
                f"inputs must map names to values, like {{'theta': 0.3}}, not {row!r}."
            )
    return rows


def _settings(world: World, options: Options) -> Settings:
    limits = Limits.of(options.host_memory, options.gpu_memory)
    transport, representation = options.transport, options.representation
    if not isinstance(options.initial_state, State):
        precision = "double" if options.precision is None else options.precision
        return Settings(world, options.backend, precision, transport, None, limits, representation)
    machine = storage_of(options.initial_state).machine
    advice = "Leave that argument out, or pass the state's gather(), or a file from its save()."
    if options.comm is not None and World.of(options.comm) is not machine.world:
        raise InputError(f"the initial state was made on another communicator. {advice}")
    name, precision = machine.backend.name, machine.backend.precision
    for what, asked, default, held in (
        ("backend", options.backend, "auto", name),
        ("precision", options.precision, None, precision),
    ):
        if asked not in (default, held):
            raise InputError(f"{what} is {asked!r}, but the initial state's is {held!r}. {advice}")
    limits = machine.limits if limits == Limits() else limits
    return Settings(machine.world, name, precision, transport, machine, limits, representation)


def _initial(options: Options, qubits: int) -> InitialState | None:
    start = options.initial_state
    if start is None:
        return None
    if isinstance(start, str | os.PathLike):
        return FromFile(qubits, start)
    if not isinstance(start, State):
        return FromAmplitudes(range(qubits), [_amplitudes(start, qubits)], "the initial state")
    if start.qubits != qubits:
        raise InputError(
            f"the initial state has {start.qubits} qubits, but the circuit has {qubits}."
        )
    return initial_from(start, consume=False)


def amplitudes_of(initial: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(initial)
    except (TypeError, ValueError) as error:
        raise InputError(f"the initial state is not an array of numbers: {error}") from None
    if array.dtype.kind not in "iufc":
        raise InputError(
            "initial_state must be a State, an array of amplitudes or the path of a .npy file, "
            f"not a {type(initial).__name__} of {array.dtype}."
        )
    return array


def _amplitudes(initial: ArrayLike, qubits: int) -> NDArray[Any]:
    array = amplitudes_of(initial)
    if array.shape != (1 << qubits,):
        raise InputError(
            f"the initial state has the shape {array.shape}, but a circuit of {qubits} qubits "
            f"needs ({1 << qubits},)."
        )
    return array
