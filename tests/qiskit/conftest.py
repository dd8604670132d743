import pytest

from tests.support.backends import QISKIT_DEVICES, require_backend
from tests.support.job_rows import job_rows


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return QISKIT_DEVICES[require_backend(request.param)]


@pytest.fixture
def jobs():
    """The number of rows of each job that is run."""
    with job_rows() as rows:
        yield rows
