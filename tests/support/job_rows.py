"""Counting the jobs that the engine runs, once it has coalesced them."""

import contextlib
from unittest import mock

from simulator.engine import execute


@contextlib.contextmanager
def job_rows():
    """Yield a list that gets the number of rows of each job."""
    rows, coalesce = [], execute.coalesce

    def counted(jobs):
        coalesced = coalesce(jobs)
        rows.extend(len(job.rows) for job in coalesced.jobs)
        return coalesced

    with mock.patch.object(execute, "coalesce", counted):
        yield rows
