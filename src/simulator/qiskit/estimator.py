"""Qiskit's estimator primitive."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from qiskit.primitives import BaseEstimatorV2, DataBin, PrimitiveResult, PubResult
from qiskit.primitives.containers import ObservablesArray
from qiskit.primitives.containers.estimator_pub import EstimatorPub

from simulator.errors import InputError
from simulator.qiskit.conversions import Task, values_of
from simulator.qiskit.expectations import Pairs, evaluate
from simulator.qiskit.job import FinishedJob
from simulator.qiskit.options import RunOptions
from simulator.qiskit.primitive import Primitive, PrimitiveOptions


@dataclass
class _EstimatorOptions(PrimitiveOptions):
    default_precision: float = 0.0


class EstimatorV2(Primitive, BaseEstimatorV2):
    """Computes the expectation values of pubs. Those that are alike run as the rows of one job.

    Values are exact, unless noise is too wide for a density matrix. A precision above 0 is their
    standard error: enough trajectories are taken to meet it, and Gaussian errors make up the rest.

    Args:
        seed: A whole number, with which every `run` gives the same, or a NumPy generator.
        options: It may have "default_precision". Its "backend_options" and "run_options" are those
            of `SimulatorBackend`.
    """

    def __init__(
        self,
        *,
        default_precision: float | None = None,
        seed: Any = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(seed, options, _EstimatorOptions)
        if default_precision is not None:
            self.options.default_precision = default_precision

    @property
    def default_precision(self) -> float:
        return float(self.options.default_precision)

    def run(self, pubs: Iterable[Any], *, precision: float | None = None) -> FinishedJob:
        precision = self.options.default_precision if precision is None else precision
        coerced = [EstimatorPub.coerce(pub, precision) for pub in _sharing_observables([*pubs])]
        for pub in coerced:
            if pub.precision < 0:
                raise InputError(f"a precision must be 0 or more, not {pub.precision}.")
        options = self._run_options()
        return FinishedJob(self._backend, lambda _: options.by_method(partial(_estimate, coerced)))


def _sharing_observables(pubs: list[Any]) -> Iterator[Any]:
    """Yield the pubs, with one array for all that were given the same object as observables."""
    arrays: dict[int, Any] = {}
    for pub in pubs:
        if isinstance(pub, tuple) and len(pub) in (2, 3, 4):
            if id(pub[1]) not in arrays:
                arrays[id(pub[1])] = ObservablesArray.coerce(pub[1])
            pub = pub[0], arrays[id(pub[1])], *pub[2:]
        yield pub


def _estimate(pubs: Sequence[Any], options: RunOptions) -> Any:
    results = []
    for number, (pub, found) in enumerate(
        zip(pubs, evaluate([*map(_pairs, pubs)], options), strict=True)
    ):
        values, errors = found.values.reshape(pub.shape), found.errors.reshape(pub.shape)
        if pub.precision and found.stats:
            # All ranks have agreed on the seed of the job.
            rng = np.random.default_rng([found.stats.seed, number, 3])
            values = rng.normal(values, np.sqrt(pub.precision**2 - errors**2), pub.shape)
        stds = np.asarray(np.maximum(errors, pub.precision))
        metadata = {
            "target_precision": pub.precision,
            "circuit_metadata": pub.circuit.metadata,
            "simulator_metadata": dict(found.stats or {}),
        }
        results.append(PubResult(DataBin(evs=values, stds=stds, shape=pub.shape), metadata))
    return PrimitiveResult(results, metadata={"version": 2})


def _pairs(pub: Any) -> Pairs:
    rows, columns = (
        np.broadcast_to(np.arange(own.size).reshape(own.shape), pub.shape).ravel().tolist()
        if pub.shape
        else [0]
        for own in (pub.parameter_values, pub.observables)
    )
    observables = pub.observables.sparse_observables_array().ravel().tolist()
    return Pairs(Task(pub.circuit, values_of(pub)), observables, rows, columns, pub.precision)
