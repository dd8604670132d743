"""Aer's options, and what they mean here."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from simulator.api.noise import model_of
from simulator.api.request import Options, Session, open_session
from simulator.api.seeds import seeds_from
from simulator.engine.job import REPRESENTATIONS
from simulator.errors import InputError

DEFAULTS: dict[str, Any] = {
    "shots": 1024,
    "memory": False,
    "seed_simulator": None,
    "noise_model": None,
    "method": "automatic",
    "device": None,
    "precision": "double",
    "representation": "auto",
    "transport": "auto",
    "host_memory": False,
    "gpu_memory": None,
    "comm": None,
    "progress": None,
}
METHODS = ("automatic", "statevector", "density_matrix")
_PASSED_ON = (
    "precision",
    "representation",
    "transport",
    "host_memory",
    "gpu_memory",
    "comm",
    "progress",
)
_BACKENDS = {None: "auto", "CPU": "cpu", "GPU": "cuda"}
_CHOICES = {
    "method": METHODS,
    "device": ("CPU", "GPU", None),
    "precision": ("single", "double"),
    "representation": REPRESENTATIONS,
}
# How the names of Aer's options begin that only tune its speed, or a method that is refused here.
_WITHOUT_EFFECT = (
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
    "use_cuTensorNet_",
    "validation_threshold",
    "zero_threshold",
)


def check_options(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name not in DEFAULTS and not name.startswith(_WITHOUT_EFFECT):
            raise InputError(
                f"there is no option {name!r}. Besides Aer's performance options, there are "
                f"{', '.join(DEFAULTS)}."
            )
        if value not in _CHOICES.get(name, [value]):
            choices = ", ".join(repr(choice) for choice in _CHOICES[name] if choice)
            raise InputError(f"the {name} {value!r} is not available. Use one of {choices}.")


@dataclass(frozen=True)
class RunOptions:
    """The options of one call, which may become several jobs."""

    shots: int
    memory: bool
    method: str
    _shared: Options
    _seeds: Iterator[int | None]

    @staticmethod
    def of(standing: Any, given: Mapping[str, Any]) -> "RunOptions":
        """Override a back end's options with those of the call that are not None."""
        given = {name: v for name, v in given.items() if v is not None or name == "noise_model"}
        check_options(given)
        # A back end that an earlier version pickled lacks the newer options.
        chosen = {name: getattr(standing, name, own) for name, own in DEFAULTS.items()} | given
        if not isinstance(shots := chosen["shots"], Integral) or shots < 1:
            raise InputError(f"shots must be a whole number, 1 or more, not {shots!r}.")
        shared = Options(
            backend=_BACKENDS[chosen["device"]],
            noise=model_of(chosen["noise_model"]),
            **{name: chosen[name] for name in _PASSED_ON},
        )
        seeds = seeds_from(chosen["seed_simulator"])
        return RunOptions(int(shots), bool(chosen["memory"]), chosen["method"], shared, seeds)

    def session(self, caller: str) -> AbstractContextManager[Session]:
        """Open a call to the engine, with the next seed."""
        return open_session(caller, replace(self._shared, seed=next(self._seeds)))

    @property
    def is_noisy(self) -> bool:
        return self._shared.noise is not None

    @property
    def trajectories(self) -> int | None:
        """How many an average under noise may take, or None if it has to be exact."""
        return None if self.method == "density_matrix" else self.shots
