"""The back end that stands in for `AerSimulator`."""

import copy
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.providers import BackendV2, Options
from qiskit.result import Result

from simulator.api.noise import model_of
from simulator.backends.choice import visible_gpus
from simulator.build_facts import __version__
from simulator.circuit.interpreter.inputs import listed
from simulator.circuit.limits import MAX_QUBITS
from simulator.engine.sampling import MAX_SHOTS
from simulator.errors import InputError, MachineError
from simulator.frontends.noise.chip_model import chip_model
from simulator.qiskit.as_aer import register_with_aer
from simulator.qiskit.conversions import Task, Values
from simulator.qiskit.experiment_lists import run_experiments
from simulator.qiskit.job import FinishedJob
from simulator.qiskit.loose_constraints import transpiler_arguments
from simulator.qiskit.option_names import DEFAULTS, METHODS, checked_options
from simulator.qiskit.options import RunOptions
from simulator.qiskit.targets import (
    IN_EVERY_BASIS,
    STABILIZER_GATES,
    chip_target,
    fit_for_coupling,
    simulator_target,
)


class SimulatorBackend(BackendV2):
    """A Qiskit back end with the options and results of `AerSimulator`. See docs/qiskit.md.

    Args:
        target: What the transpiler aims at. By default, all that runs natively, or else the
            `basis_gates` of the options or of their noise model, on their `coupling_map`.
    """

    def __init__(self, *, provider: Any = None, target: Any = None, **options: Any) -> None:
        super().__init__(provider, name="simulator", backend_version=__version__)
        self._given_target, self._made_target = target, None
        self.set_options(**options)
        register_with_aer(SimulatorBackend)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy the options, but share what they hold: a communicator cannot be copied."""
        twin = copy.copy(self)
        twin._options = copy.copy(self._options)
        return twin

    def set_max_qubits(self, max_qubits: int) -> None:
        """Set the width of the target, unless that was given or has a coupling map."""
        self.set_options(n_qubits=max_qubits)

    @classmethod
    def from_backend(cls, backend: Any, **options: Any) -> Self:
        """Make a simulator with a chip's gates, coupling and noise."""
        if not isinstance(backend, BackendV2):
            raise InputError(f"from_backend takes a BackendV2, not a {type(backend).__name__}.")
        if "noise_model" not in options:
            own = getattr(backend.options, "noise_model", None)
            options["noise_model"] = own or chip_model(backend.target)
        simulator = cls(target=chip_target(backend.target), **options)
        simulator.name = f"simulator_from({backend.name})"
        return simulator

    @classmethod
    def _default_options(cls) -> Any:
        return Options(**DEFAULTS)

    def set_options(self, **options: Any) -> None:
        """Set some options. None stands for an option's default."""
        self.options.update_options(**checked_options(options))
        self._made_target = self._coupling_map = None

    def set_option(self, key: str, value: Any) -> None:
        self.set_options(**{key: value})

    def clear_options(self) -> None:
        self._options = self._default_options()
        self._made_target = self._coupling_map = None

    def available_methods(self) -> tuple[str, ...]:
        return METHODS

    def available_devices(self) -> tuple[str, ...]:
        with suppress(MachineError):
            if visible_gpus():
                return "CPU", "GPU"
        return ("CPU",)

    def configuration(self) -> SimpleNamespace:
        """Describe the back end as `BackendV1` did, for programs that still ask Aer for that."""
        names, coupling = sorted(self.target.operation_names), self.coupling_map
        return SimpleNamespace(
            backend_name=self.name,
            backend_version=self.backend_version,
            n_qubits=self.num_qubits,
            num_qubits=self.num_qubits,
            basis_gates=names,
            custom_instructions=[name for name in names if name in IN_EVERY_BASIS],
            coupling_map=None if coupling is None else [*map(list, coupling.get_edges())],
            max_shots=MAX_SHOTS,
            simulator=True,
            local=True,
            conditional=True,
            memory=True,
            open_pulse=False,
        )

    def properties(self) -> None:
        """Return None, as Aer does without a chip. A chip's calibration is in the `target`."""

    @property
    def num_qubits(self) -> Any:
        """The width of the target, or the most qubits that a circuit may have."""
        width = self.target.num_qubits
        return width if width or transpiler_arguments() else MAX_QUBITS

    @property
    def operation_names(self) -> list[str]:
        names, asked = [*self.target.operation_names], transpiler_arguments()
        is_routed = asked.get("coupling_map") is not None and asked.get("basis_gates") is None
        return fit_for_coupling(names) if is_routed else names

    @property
    def target(self) -> Any:
        if self._given_target is not None:
            return self._given_target
        if self._made_target is None:
            own = self.options
            basis = own.basis_gates or _basis_of(own.noise_model)
            if basis is None and own.method == "stabilizer":
                basis = STABILIZER_GATES
            self._made_target = simulator_target(basis, own.coupling_map, own.get("n_qubits"))
        return self._made_target

    @property
    def max_circuits(self) -> None:
        return None

    def run(
        self,
        circuits: Any,
        parameter_binds: Sequence[Mapping[Any, Any]] | None = None,
        **options: Any,
    ) -> FinishedJob:
        """Run a circuit or a list of them, which need not be transpiled unless there is noise.

        Args:
            parameter_binds: For each circuit, a list of values for each of its parameters. Each
                set of values is an experiment of the result.
            options: These take the place of the back end's own.
        """
        circuits = [circuits] if isinstance(circuits, QuantumCircuit) else circuits
        if not isinstance(circuits, Sequence) or not all(
            isinstance(c, QuantumCircuit) for c in circuits
        ):
            raise InputError("run takes a QuantumCircuit or a list of them.")
        binds = parameter_binds or [{}] * len(circuits)
        if isinstance(binds, Mapping) or len(binds) != len(circuits):
            raise InputError("parameter_binds must be a list with a mapping for each circuit.")
        tasks = [Task(own, _values(own, bind)) for own, bind in zip(circuits, binds, strict=True)]
        chosen = RunOptions.of(self.options, options)

        def work(job_id: str) -> Any:
            started = time.perf_counter()
            experiments = run_experiments(tasks, chosen)
            success = all(own.success for own in experiments)
            return Result(
                backend_name=self.name,
                backend_version=self.backend_version,
                job_id=job_id,
                success=success,
                results=experiments,
                status="COMPLETED" if success else "PARTIAL COMPLETED",
                date=datetime.now().isoformat(),
                metadata={},
                time_taken=time.perf_counter() - started,
            )

        return FinishedJob(self, work)


def _basis_of(noise: Any) -> Any:
    """Return the gates that a noise model is for. Aer's object knows more than its dictionary."""
    model = noise if hasattr(noise, "basis_gates") else model_of(noise)
    return None if model is None else model.basis_gates


def _values(circuit: Any, bind: Mapping[Any, Any]) -> Values:
    if missing := [parameter.name for parameter in circuit.parameters if parameter not in bind]:
        raise InputError(
            f"{circuit.name} has no values for {listed(missing)}. Assign them, or give "
            "parameter_binds."
        )
    if not circuit.parameters:
        return np.zeros((1, 0))
    try:
        return np.stack([np.array(bind[own], float, ndmin=1) for own in circuit.parameters], 1)
    except (TypeError, ValueError):
        raise InputError(
            f"the parameters of {circuit.name} must have lists of real numbers, all of one length."
        ) from None
