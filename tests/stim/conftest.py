import pytest


@pytest.fixture(params=["dense", "frame"])
def representation(request):
    return request.param
