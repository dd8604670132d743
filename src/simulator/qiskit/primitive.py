"""What the sampler and the estimator have in common: Aer's options, and a back end."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from simulator.errors import InputError
from simulator.qiskit.backend import SimulatorBackend
from simulator.qiskit.options import RunOptions


@dataclass
class PrimitiveOptions:
    """The options of the primitive's back end, and those of each of its runs."""

    backend_options: dict[str, Any] = field(default_factory=dict)
    run_options: dict[str, Any] = field(default_factory=dict)


class Primitive:
    """A base class, whose subclasses take keywords alone."""

    def __init__(
        self, seed: Any, options: Mapping[str, Any] | None, kind: type[PrimitiveOptions]
    ) -> None:
        names = [own.name for own in fields(kind)]
        if unknown := [name for name in options or () if name not in names]:
            raise InputError(f"there is no option {unknown[0]!r}. There are {', '.join(names)}.")
        self._seed, self._options = seed, kind(**options or {})
        self._backend = SimulatorBackend(**self._options.backend_options)

    @classmethod
    def from_backend(cls, backend: Any, **keywords: Any) -> Self:
        """Make one with the noise of a chip, or with the options of a `SimulatorBackend`."""
        primitive = cls(**keywords)
        is_ours = isinstance(backend, SimulatorBackend)
        primitive._backend = backend if is_ours else SimulatorBackend.from_backend(backend)
        return primitive

    @property
    def seed(self) -> Any:
        return self._seed

    @property
    def options(self) -> Any:
        return self._options

    def _run_options(self) -> RunOptions:
        given = {**self._options.backend_options, **self._options.run_options}
        for name in ("parameter_binds", "provider", "target"):
            given.pop(name, None)
        seed = {} if self._seed is None else {"seed_simulator": self._seed}
        return RunOptions.of(self._backend.options, given | seed)
