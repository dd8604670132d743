import importlib.util

import pytest

if not all(map(importlib.util.find_spec, ("stim", "sinter", "pymatching"))):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(params=["dense", "frame"])
def representation(request):
    return request.param
