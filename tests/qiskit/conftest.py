import pytest

from tests.support.backends import require_backend


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return {"cpu": "CPU", "cuda": "GPU"}[require_backend(request.param)]


@pytest.fixture
def jobs(monkeypatch):
    """The number of rows of each job that is run."""
    from simulator.api import request

    rows, execute = [], request.execute

    def counted(call, settings, own, *arguments, **keywords):
        rows.extend(job.program.rows for job in own)
        return execute(call, settings, own, *arguments, **keywords)

    monkeypatch.setattr(request, "execute", counted)
    return rows
