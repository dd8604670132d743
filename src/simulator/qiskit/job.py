"""The job object that every `run` gives back."""

import sys
import uuid
import warnings
from collections.abc import Callable
from typing import Any

from qiskit.primitives import BasePrimitiveJob
from qiskit.providers import JobStatus, JobV1

from simulator.distributed.calls import DifferentCalls
from simulator.distributed.launch import Launch

# These draw unseeded numbers by default, and replace a job's error by one that names no cause.
_OPTIMISER_LIBRARIES = ("qiskit_algorithms", "qiskit_machine_learning")


class FinishedJob(JobV1, BasePrimitiveJob):
    """Work that was done in the caller's thread, so that all ranks do their jobs in one order.

    `work` is given the job's id. As Qiskit expects, a failure is raised by `result`.
    """

    _async = False

    def __init__(self, backend: Any, work: Callable[[str], Any]) -> None:
        JobV1.__init__(self, backend, str(uuid.uuid4()))
        self._result: Any = None
        self._error: Exception | None = None
        try:
            self._result = work(self.job_id())
        except Exception as error:
            self._error = error
            if isinstance(error, DifferentCalls):
                _advise_seeding(error)

    def submit(self) -> None:
        """Do nothing, since the job has run."""

    def result(self, timeout: float | None = None) -> Any:
        if self._error:
            raise self._error
        return self._result

    def status(self) -> Any:
        return JobStatus.ERROR if self._error else JobStatus.DONE

    def cancel(self) -> bool:
        return False


def _advise_seeding(error: DifferentCalls) -> None:
    """Warn, on one rank, with the message that an optimiser's library is about to hide."""
    seeds = [
        f"{library}.utils.algorithm_globals.random_seed"
        for library in _OPTIMISER_LIBRARIES
        if library in sys.modules
    ]
    if seeds and not Launch.detect().rank:
        advice = f"To seed the optimisers and their starting points, set {' and '.join(seeds)}."
        warnings.warn(f"{error} {advice}", RuntimeWarning, stacklevel=4)
