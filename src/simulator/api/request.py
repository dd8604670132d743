"""Turning the arguments that `run`, `sample` and `estimate` share into jobs for the engine."""

import contextlib
import operator
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.api.noise import model_of
from simulator.api.observable import is_list
from simulator.api.progress import ProgressBar
from simulator.api.state import State, initial_from, sharded_of
from simulator.circuit.circuit import Circuit, noisy_program
from simulator.circuit.digest import digest
from simulator.circuit.interpreter.inputs import InputTable, RowError, input_table
from simulator.circuit.interpreter.loaded import BoundRows
from simulator.circuit.programs import Program
from simulator.distributed.calls import Call
from simulator.distributed.world import World
from simulator.engine.execute import Execution, Settings, execute
from simulator.engine.job import Job
from simulator.engine.machine.limits import Limits
from simulator.engine.rows import RowTable
from simulator.engine.state.initial import FromAmplitudes, FromFile, InitialState
from simulator.errors import InputError
from simulator.frontends import as_circuit

Inputs: TypeAlias = Mapping[Any, Any]
Start: TypeAlias = State | ArrayLike | str | os.PathLike[str] | None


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


class Request:
    """A circuit with its rows of inputs, inside a call that has yet to begin.

    Attributes:
        is_sweep: The inputs came as a list, so results have an axis for the rows.
        groups: The rows, sorted by the gates that they lead to. Each group becomes one job.
    """

    def __init__(
        self,
        call: Call,
        world: World,
        circuit: Circuit,
        inputs: Any,
        options: Options,
        on_final: bool,
    ) -> None:
        """`on_final` tells whether the errors of the final measurements are wanted."""
        self.circuit, self.is_sweep, self.rows = circuit, is_list(inputs), _rows(inputs)
        self._call, self._options, self._settings = call, options, _settings(world, options)
        self._initial = _initial(options, circuit.qubits)
        loaded = noisy_program(circuit, model_of(options.noise), self._initial is None, on_final)
        self._table = InputTable(0, [])
        self.groups: list[BoundRows] = []
        if self.rows:
            self._table = input_table(loaded.bytecode, self.rows)
            self.groups = loaded.bind(self._table, from_zero=self._initial is None)

    def execute(
        self, job_of: Callable[[Program, RowTable], Job], observables: object = None
    ) -> Execution:
        """Run a job for each group. Ranks also compare the `observables` behind its readouts."""
        options, initial = self._options, self._initial
        jobs = [job_of(group.program, RowTable(group.parameters)) for group in self.groups]
        used_up = options.initial_state if options.consume else None
        if isinstance(used_up, State) and len(self.rows) == 1 and not jobs[0].gradient:
            initial = initial_from(used_up, consume=True)
        at_terminal = options.progress is None and sys.stderr is not None and sys.stderr.isatty()
        shows_bar = self._settings.world.rank == 0 and (options.progress or at_terminal)
        with ProgressBar() if shows_bar else contextlib.nullcontext() as bar:
            execution = execute(
                self._call,
                self._settings,
                [replace(job, initial=initial) for job in jobs] if initial else jobs,
                options.seed,
                progress=bar,
                more_digest=lambda: {
                    "observables": digest(observables),
                    "registers": self.circuit.registers,
                    "values for the inputs": digest(self._table),
                },
            )
        if isinstance(used_up, State):
            used_up.close()
        return execution

    @property
    def is_noisy(self) -> bool:
        """Whether there may be channels, from the noise model or in the circuit."""
        return any(group.program.noise_width for group in self.groups)

    @property
    def serial(self) -> int:
        """The number of the call once it has begun, which is the same on every rank."""
        return self._call.number


@contextlib.contextmanager
def requested(caller: str, circuit: Any, inputs: Any, options: Options) -> Iterator[Request]:
    """Make a call. A fault that one rank finds before `Request.execute` is raised on all."""
    start = options.initial_state
    world = sharded_of(start).machine.world if isinstance(start, State) else World.of(options.comm)
    with world.calls.call() as call:
        if caller == "run" and is_list(inputs):
            raise InputError(
                "inputs must map names to values, like {'theta': 0.3}, since run gives one state. "
                "For a list of them, use sample or estimate."
            )
        try:
            loaded = as_circuit(circuit, caller)
            yield Request(call, world, loaded, inputs, options, on_final=caller != "estimate")
        except RowError as error:
            raise (error if is_list(inputs) else InputError(error.message)) from None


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
    if not isinstance(options.initial_state, State):
        precision = "double" if options.precision is None else options.precision
        return Settings(world, options.backend, precision, options.transport, limits=limits)
    machine = sharded_of(options.initial_state).machine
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
    return Settings(machine.world, name, precision, options.transport, machine, limits)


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


def _amplitudes(initial: ArrayLike, qubits: int) -> NDArray[Any]:
    try:
        array = np.asarray(initial)
    except (TypeError, ValueError) as error:
        raise InputError(f"the initial state is not an array of numbers: {error}") from None
    if array.dtype.kind not in "iufc":
        raise InputError(
            "initial_state must be a State, an array of amplitudes or the path of a .npy file, "
            f"not a {type(initial).__name__} of {array.dtype}."
        )
    if array.shape != (1 << qubits,):
        raise InputError(
            f"the initial state has the shape {array.shape}, but a circuit of {qubits} qubits "
            f"needs ({1 << qubits},)."
        )
    return array
