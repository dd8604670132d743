"""The frameworks that PennyLane differentiates with, where they are installed."""

import pytest


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    if jax.__version_info__ >= (0, 11):
        pytest.skip("PennyLane 0.45 does not work with JAX 0.11 or later")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


@pytest.fixture
def torch():
    return pytest.importorskip("torch")
