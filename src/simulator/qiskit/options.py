"""The options of one call, as the engine takes them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

from simulator.api.noise import model_of
from simulator.api.request import Options, Session, open_session
from simulator.api.seeds import seeds_from
from simulator.engine.job import NoFrameError
from simulator.qiskit.option_names import FRAME_METHODS, RUN_DEFAULTS, checked_options

T = TypeVar("T")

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


@dataclass(frozen=True)
class RunOptions:
    """The options of one call, which may become several jobs."""

    shots: int
    memory: bool
    method: str
    zero_threshold: float
    _shared: Options
    _seeds: Iterator[int | None]

    @staticmethod
    def of(standing: Any, given: Mapping[str, Any]) -> "RunOptions":
        """Override a back end's options with those of the call that are not None."""
        given = {name: v for name, v in given.items() if v is not None or name == "noise_model"}
        # A back end that an earlier version pickled lacks the newer options.
        chosen = {name: getattr(standing, name, own) for name, own in RUN_DEFAULTS.items()}
        chosen = checked_options(chosen | given)
        shared = Options(
            backend=_BACKENDS[chosen["device"]],
            noise=model_of(chosen["noise_model"]),
            **{name: chosen[name] for name in _PASSED_ON},
        )
        own = chosen["shots"], bool(chosen["memory"]), chosen["method"], chosen["zero_threshold"]
        return RunOptions(*own, shared, seeds_from(chosen["seed_simulator"]))

    def session(self, caller: str) -> AbstractContextManager[Session]:
        """Open a call to the engine, with the next seed."""
        return open_session(caller, replace(self._shared, seed=next(self._seeds)))

    def with_seeds(self, seeds: Iterator[int | None]) -> "RunOptions":
        return replace(self, _seeds=seeds)

    def after(self, seed: int) -> "RunOptions":
        """Return the options for further calls, whose seeds follow from that of an earlier one."""
        return self.with_seeds(islice(seeds_from(seed), 1, None))

    def by_method(self, work: Callable[["RunOptions"], T]) -> T:
        """Do some work with these options. A stabilizer method takes a frame if there is one.

        Aer's takes more than a frame does, such as loops on outcomes, which the engine still runs.
        """
        if self.method in FRAME_METHODS and self._shared.representation == "auto":
            seed = next(self._seeds)
            framed = replace(self._shared, representation="frame")
            try:
                return work(replace(self, _shared=framed, _seeds=seeds_from(seed)))
            except NoFrameError:
                return work(self.with_seeds(seeds_from(seed)))
        return work(self)

    @property
    def is_noisy(self) -> bool:
        return self._shared.noise is not None

    @property
    def trajectories(self) -> int | None:
        """How many an average under noise may take, or None if it has to be exact."""
        return None if self.method == "density_matrix" else self.shots

    @property
    def may_be_dense(self) -> bool:
        """Whether neither the method nor the representation asks for a frame or a sector."""
        chosen = self._shared.representation
        return chosen == "dense" or (chosen == "auto" and self.method not in FRAME_METHODS)
