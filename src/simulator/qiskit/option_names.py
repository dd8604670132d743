"""The options that Aer takes, and the values that they may have here."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from simulator.engine.job import REPRESENTATIONS
from simulator.errors import InputError

RUN_DEFAULTS: dict[str, Any] = {
    "shots": 1024,
    "memory": False,
    "seed_simulator": None,
    "noise_model": None,
    "method": "automatic",
    "device": None,
    "precision": "double",
    "zero_threshold": 1e-10,
    "representation": "auto",
    "transport": "auto",
    "host_memory": False,
    "gpu_memory": None,
    "comm": None,
    "progress": None,
}
# These shape the target. A run takes them too, but circuits are transpiled by then.
TARGET_DEFAULTS: dict[str, Any] = {"basis_gates": None, "coupling_map": None, "n_qubits": None}
DEFAULTS = RUN_DEFAULTS | TARGET_DEFAULTS

FRAME_METHODS = ("stabilizer", "extended_stabilizer")
METHODS = ("automatic", "statevector", "density_matrix", *FRAME_METHODS, "unitary")
_CHOICES: dict[str, tuple[Any, ...]] = {
    "method": METHODS,
    "device": ("CPU", "GPU"),
    "precision": ("single", "double"),
    "representation": REPRESENTATIONS,
    # The lower levels are a chip's analogue signals.
    "meas_level": (2,),
}
# How the names of Aer's options begin that only tune its speed, or a method that is refused here.
_TUNING = (
    "accept_distributed_results",
    "batched_shots_",
    "blocking_",
    "chop_threshold",
    "chunk_swap_",
    "cuStateVec_",
    "enable_truncation",
    "executor",
    "extended_stabilizer_",
    "fusion_",
    "matrix_product_state_",
    "max_job_size",
    "max_memory_mb",
    "max_parallel_",
    "max_shot_size",
    "mps_",
    "num_threads_per_device",
    "runtime_parameter_bind_enable",
    "shot_branching_",
    "stabilizer_",
    "statevector_",
    "target_gpus",
    "tensor_network_",
    "unitary_parallel_",
    "use_cuTensorNet_",
    "validation_threshold",
)
# The fields of a configuration that only describe a back end.
_DESCRIPTIVE = {
    "backend_name",
    "backend_version",
    "conditional",
    "custom_instructions",
    "description",
    "dynamic_reprate_enabled",
    "gates",
    "local",
    "max_experiments",
    "max_shots",
    "open_pulse",
    "simulator",
    "url",
}
# What programs that also run on chips pass to `run`. None of it has an effect in Aer either.
_FOR_CHIPS = {
    "dynamic",
    "init_qubits",
    "job_name",
    "job_tags",
    "meas_level",
    "meas_return",
    "memory_slot_size",
    "optimization_level",
    "rep_delay",
    "rep_time",
    "seed_transpiler",
    "use_measure_esp",
}
_NAMES = {*DEFAULTS, *_DESCRIPTIVE, *_FOR_CHIPS}


def checked_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return some options with their numbers converted, and with their defaults for None."""
    return {name: _checked(name, value) for name, value in given.items()}


def _checked(name: str, value: Any) -> Any:
    if name not in _NAMES and not name.startswith(_TUNING):
        raise InputError(
            f"there is no option {name!r}. Besides Aer's performance options, there are "
            f"{', '.join(DEFAULTS)}."
        )
    if value is None:
        return DEFAULTS.get(name)
    if name in _CHOICES and value not in _CHOICES[name]:
        choices = ", ".join(map(repr, _CHOICES[name]))
        raise InputError(f"the {name} {value!r} is not available. Use one of {choices}.")
    if name in ("shots", "n_qubits"):
        return whole_count(name, value)
    if name == "seed_simulator" and (seed := _whole(value)) is not None:
        # Aer reads a negative seed as an unsigned one.
        return seed if seed >= 0 else seed % (1 << 64)
    if name == "zero_threshold" and not (isinstance(value, Real) and float(value) >= 0):
        raise InputError(f"zero_threshold must be a number, 0 or more, not {value!r}.")
    return value


def whole_count(name: str, value: Any) -> int:
    """Return a count of 1 or more, which may be given as 1000, 1e3 or "1000"."""
    if (count := _whole(value)) is None or count < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return count


def _whole(value: Any) -> int | None:
    if isinstance(value, Integral | str) or (isinstance(value, Real) and float(value).is_integer()):
        with suppress(ValueError):
            return int(value)  # type: ignore[arg-type]
    return None
