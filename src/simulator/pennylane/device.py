"""The device's arguments, and its answers to PennyLane's requests."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pennylane as qml
from pennylane.devices import Device, ExecutionConfig
from pennylane.devices.capabilities import DeviceCapabilities, OperatorProperties
from pennylane.devices.modifiers import simulator_tracking, single_tape_support
from pennylane.devices.preprocess import validate_measurements
from pennylane.exceptions import DeviceError
from pennylane.math import Interface
from pennylane.tape import QuantumScript

from simulator.backends.base import PRECISIONS
from simulator.distributed.world import World
from simulator.engine.execute import Settings
from simulator.engine.machine.limits import Limits
from simulator.errors import InputError
from simulator.pennylane import decomposition, device_transforms, inspection, preprocess
from simulator.pennylane.execution import Client, Results
from simulator.pennylane.gradients import differences, jacobians, jitted, suitability
from simulator.pennylane.translate.operations import DIFFERENTIABLE, NATIVE, is_channel

_Tapes = Sequence[QuantumScript]
_Config: TypeAlias = ExecutionConfig | None
_Results = tuple[Any, ...]

_OBSERVABLES = (
    *("Identity", "PauliX", "PauliY", "PauliZ", "Hadamard", "Hermitian", "Projector"),
    *("SparseHamiltonian", "Sum", "LinearCombination", "SProd", "Prod", "Exp"),
)

_ADJOINT = ("best", "device", "adjoint")
_REVERSE_ONLY = (Interface.AUTOGRAD, Interface.TORCH)

# Up to this many results, a backward walk for each is never much slower than parameter shifts.
_FEW_RESULTS = 16


def _precision(c_dtype: Any) -> str:
    for name, dtype in PRECISIONS.items():
        if dtype == c_dtype:
            return name
    raise InputError(f"c_dtype must be numpy.complex128 or numpy.complex64, not {c_dtype!r}.")


def _world(mpi: bool | None, comm: Any) -> World:
    if mpi is None or mpi:
        return World.of(comm)
    if comm is not None:
        raise InputError("mpi=False keeps the device to this rank, so it cannot also take a comm.")
    return World.alone()


def _tracking(cls: Any) -> Any:
    """Apply `simulator_tracking`, and count a joint call as its run and its derivatives."""
    joint = cls.execute_and_compute_derivatives
    simulator_tracking(cls).execute_and_compute_derivatives = joint
    return cls


@_tracking
@single_tape_support
class SimulatorQubit(Device):
    """A statevector that is distributed over the ranks of the launch, on their GPUs or CPUs.

    Making and calling the device are collective, and every rank gets the whole result.

    Args:
        wires: A number of wires, their labels, or None to take them from each circuit.
        c_dtype: `numpy.complex128` or `numpy.complex64`.
        shots: The default shots of QNodes, which PennyLane has deprecated for `qml.set_shots`.
        seed: Anything that `numpy.random.default_rng` takes, or "global" to draw a seed from
            NumPy's global generator. Rank 0's is used.
        trajectories: Without shots, average noise over this many runs. By default it is exact,
            which takes a density matrix.
        backend: "auto", "cuda", "cpu" or "custatevec".
        representation: "auto", "dense", "sector" or "frame".
        transport: "auto", "peer", "cuda-mpi", "nccl" or "staged".
        host_memory: Keep what does not fit on the GPUs in host memory.
        gpu_memory: The most that a rank takes on its GPU, in bytes or as a text such as "9GiB".
        comm: An mpi4py communicator. By default, all ranks of the launch.
        mpi: False keeps the device to this rank, so that ranks can run different circuits.
        batch_obs, mpi_buf_size, use_async: lightning.gpu's tuning options, which have no effect.
    """

    capabilities = DeviceCapabilities(
        operations={
            name: OperatorProperties(
                invertible=True, controllable=True, differentiable=name in DIFFERENTIABLE
            )
            for name in NATIVE
        },
        observables={name: OperatorProperties(differentiable=True) for name in _OBSERVABLES},
        non_commuting_observables=True,
        initial_state_prep=True,
        supported_mcm_methods=["device", "tree-traversal", "one-shot"],
    )

    def __init__(
        self,
        wires: Any = None,
        *,
        c_dtype: Any = np.complex128,
        shots: Any = None,
        seed: Any = "global",
        trajectories: int | None = None,
        backend: str = "auto",
        representation: str = "auto",
        transport: str = "auto",
        host_memory: bool = False,
        gpu_memory: str | int | None = None,
        comm: Any = None,
        mpi: bool | None = None,
        batch_obs: bool | int = False,
        mpi_buf_size: int = 0,
        use_async: bool = False,
    ) -> None:
        super().__init__(wires=wires, shots=shots)
        precision, world = _precision(c_dtype), _world(mpi, comm)
        if isinstance(seed, str) and seed == "global":
            seed = np.random.randint(2**31 - 1)
        limits = Limits.of(host_memory, gpu_memory)
        settings = Settings(world, backend, precision, transport, None, limits, representation)
        self._client = Client.open(settings, self.wires, seed, trajectories)
        self._debugger: Any = None
        self._added_transforms = qml.CompilePipeline()

    @property
    def name(self) -> str:
        return decomposition.NAME

    @property
    def c_dtype(self) -> Any:
        return PRECISIONS[self._client.settings.precision].type

    def setup_execution_config(
        self, config: _Config = None, circuit: QuantumScript | None = None
    ) -> ExecutionConfig:
        config = config or ExecutionConfig()
        if config.device_options:
            raise DeviceError(
                f"{self.name} takes its options when it is made, but "
                f"{', '.join(config.device_options)} came with a call."
            )
        if circuit is not None:
            inspection.require_untraced_pulses(circuit)
        if config.gradient_method is qml.gradients.param_shift and circuit is not None:
            suitability.warn_of_unsound_shifts(circuit, config.interface)
        # PennyLane calls this again on what it returns.
        is_settled = config.gradient_method == "adjoint" and config.use_device_gradient
        if config.gradient_method not in _ADJOINT or is_settled:
            return differences.adapted(config, self._client.settings.precision, circuit)
        mcm, wants_product, is_due = config.mcm_config, False, False
        if circuit is not None and not inspection.postselects(circuit):
            if suitability.defers(config) and inspection.measures_midway(circuit):
                mcm = replace(mcm, mcm_method="deferred")
            # A loss on many results costs one backward walk as a product, but one for each as a
            # Jacobian. JAX has no forward mode with products, so there it is the user's choice.
            wants_product = config.interface in _REVERSE_ONLY and (
                self._result_count(circuit) > 1
                or inspection.traces_batch(circuit, config.interface)
                or (
                    config.interface == Interface.AUTOGRAD
                    and inspection.traces_template(circuit, config.interface)
                )
            )
            # Autograd boxes parameters only while it differentiates, so one job can do both.
            is_due = config.interface == Interface.AUTOGRAD and inspection.is_boxed(circuit)
        uses_product = bool(config.use_device_jacobian_product or wants_product)
        joins = is_due and not uses_product
        return replace(
            config,
            gradient_method="adjoint",
            use_device_gradient=True,
            use_device_jacobian_product=uses_product,
            grad_on_execution=joins
            if config.grad_on_execution is None
            else config.grad_on_execution,
            mcm_config=mcm,
        )

    def preprocess_transforms(self, execution_config: _Config = None) -> qml.CompilePipeline:
        config = execution_config or ExecutionConfig()
        pipeline = qml.CompilePipeline(*self._added_transforms)
        pipeline.add_transform(preprocess.fix_hamiltonians, config)
        if config.mcm_config.mcm_method == "deferred":
            pipeline.add_transform(qml.defer_measurements, allow_postselect=True)
        pipeline.add_transform(decomposition.to_native, config, self.wires)
        pipeline.add_transform(
            validate_measurements,
            analytic_measurements=preprocess.accepts_analytic,
            sample_measurements=preprocess.accepts_sampled,
            name=self.name,
        )
        if config.gradient_method == "adjoint":
            pipeline.add_transform(preprocess.split_varied_coefficients, config.interface)
            if config.interface == Interface.AUTOGRAD:
                pipeline.add_transform(preprocess.freeze_unboxed, {})
            if config.interface == Interface.JAX_JIT:
                execute = partial(self.execute, execution_config=config)
                call = jitted.JittedCall(execute, self._jacobian_arrays, len(self.wires or ()))
                pipeline.add_transform(jitted.call_with_arrays, call)
            if not (config.use_device_jacobian_product and config.interface in _REVERSE_ONLY):
                pipeline.add_transform(preprocess.split_traced_batch, config.interface)
        if execution_config is None:
            # Unless it finds this here, PennyLane passes the axes of `jax.vmap` off as a broadcast,
            # which fails when they are nested or the tape has a broadcast of its own.
            pipeline.add_transform(qml.transforms.broadcast_expand)
        return pipeline

    def supports_derivatives(
        self, execution_config: _Config = None, circuit: QuantumScript | None = None
    ) -> bool:
        config = execution_config or ExecutionConfig(gradient_method="adjoint")
        if config.gradient_method not in _ADJOINT:
            return False
        if circuit is None:
            return bool(config.derivative_order == 1)
        if config.gradient_method == "adjoint" and config.use_device_gradient:
            # PennyLane asks again about products, once the device has claimed the circuit.
            return True
        is_best = config.gradient_method == "best"
        prefers_shifts = is_best and self._has_tall_jacobian(config, circuit)
        may_suit = config.derivative_order == 1 and not prefers_shifts
        if may_suit and suitability.suits_adjoint(circuit, config):
            return True
        # The device claims these, so that they run, and refuses if a gradient is asked for.
        return is_best and suitability.misleads_shifts(circuit, config.interface)

    supports_vjp = supports_jvp = supports_derivatives

    def execute(self, circuits: _Tapes, execution_config: _Config = None) -> _Results:
        config = execution_config or ExecutionConfig()
        with self._tracked():
            for tape in circuits if self._is_debugged else ():
                self._take_snapshots(tape, config)
            return self._client.execute(circuits, config)

    def compute_derivatives(self, circuits: _Tapes, execution_config: _Config = None) -> _Results:
        with self._tracked():
            return jacobians.jacobians(self._client, circuits)

    def execute_and_compute_derivatives(
        self, circuits: _Tapes, execution_config: _Config = None
    ) -> tuple[_Results, _Results]:
        config = execution_config or ExecutionConfig()
        is_watched = self.tracker.active or self._is_debugged
        if is_watched or not all(tape.trainable_params for tape in circuits):
            return self.execute(circuits, config), self.compute_derivatives(circuits, config)
        values = Results(circuits, config)
        found = jacobians.jacobians(self._client, circuits, values)
        return values.shaped(), found

    def compute_jvp(
        self, circuits: _Tapes, tangents: Any, execution_config: _Config = None
    ) -> _Results:
        with self._tracked():
            return jacobians.jvps(self._client, circuits, tangents)

    def compute_vjp(
        self, circuits: _Tapes, cotangents: Any, execution_config: _Config = None
    ) -> _Results:
        interface = (execution_config or ExecutionConfig()).interface
        with self._tracked():
            return jacobians.vjps(self._client, circuits, cotangents, interface)

    @property
    def _is_debugged(self) -> bool:
        return self._debugger is not None and self._debugger.active

    def _jacobian_arrays(self, tapes: _Tapes) -> list[list[jacobians.Array]]:
        if self.tracker.active:
            self.tracker.update(derivative_batches=1, derivatives=len(tapes))
            self.tracker.record()
        with self._tracked():
            return jacobians.jacobian_arrays(self._client, tapes)

    @contextmanager
    def _tracked(self) -> Iterator[None]:
        """Tell an active tracker of the passes, exchanges, bytes and representation of a call."""
        work, used = self._client.work, list[str]()
        before, self._client.representations = asdict(work), used
        yield
        self._client.representations = None
        if self.tracker.active:
            counts = {key: now - before[key] for key, now in asdict(work).items()}
            if not self._client.settings.limits.host_memory:
                del counts["bytes_to_host"], counts["bytes_from_host"]
            representation = next((own for own in used if own != "dense"), "dense")
            self.tracker.update(**counts, representation=representation)

    def _result_count(self, tape: QuantumScript) -> int:
        wires = len(self.wires or tape.wires)
        return sum(
            1 << (len(m.wires) or wires) if isinstance(m, qml.measurements.ProbabilityMP) else 1
            for m in tape.measurements
        )

    def _has_tall_jacobian(self, config: ExecutionConfig, tape: QuantumScript) -> bool:
        """Tell whether JAX will ask for a whole Jacobian that has more results than parameters."""
        uses_product = config.interface == Interface.JAX and config.use_device_jacobian_product
        if config.interface not in (Interface.JAX, Interface.JAX_JIT) or uses_product:
            return False
        parameters = sum(np.size(value) for value in tape.get_parameters())
        return self._result_count(tape) > max(parameters, _FEW_RESULTS)

    def _take_snapshots(self, tape: QuantumScript, config: ExecutionConfig) -> None:
        """Record a tape's snapshots.

        Each is a run of the operations before it, so that it sees all paths as a result does.
        """
        taken = self._debugger.snapshots
        bases = (op.base if isinstance(op, qml.ops.Conditional) else op for op in tape.operations)
        is_noisy = any(map(is_channel, bases))
        for place, op in enumerate(tape.operations):
            if not isinstance(op, qml.Snapshot):
                continue
            shots = op.hyperparameters["shots"]
            operations, measurement = tape.operations[:place], op.hyperparameters["measurement"]
            if is_noisy and type(measurement) is qml.measurements.StateMP:
                # A channel that does nothing makes it a density matrix, as the later ones are.
                wires = QuantumScript(operations).wires or tape.wires
                operations = [*operations, qml.PhaseFlip(0.0, wires[0])]
            prefix = QuantumScript(
                operations,
                [measurement],
                shots=tape.shots if shots == "workflow" else shots,
                trainable_params=[],
            )
            (snapshot,) = self._client.execute([prefix], config)
            tag = len(taken) if op.tag is None else op.tag
            if tag in taken:
                earlier = taken[tag] if isinstance(taken[tag], list) else [taken[tag]]
                snapshot = [*earlier, snapshot]
            taken[tag] = snapshot


qml.transforms.core.Transform.generic_register(SimulatorQubit)(device_transforms.transformed)
