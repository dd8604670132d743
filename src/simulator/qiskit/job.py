"""The job object that every `run` gives back."""

import uuid
from collections.abc import Callable
from typing import Any

from qiskit.primitives import BasePrimitiveJob
from qiskit.providers import JobStatus, JobV1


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
