"""Skipping tests where a back end cannot run."""

import functools

import pytest

import simulator
from simulator.backends.models import TRAITS
from simulator.distributed.world import World
from simulator.engine.machine.budget import buffer_bytes

QISKIT_DEVICES = {"cpu": "CPU", "cuda": "GPU"}


@functools.cache
def why_unusable(backend_name):
    """The reason that a back end cannot run here, or None if it can."""
    from simulator.engine.machine.machine import Machine

    try:
        Machine.open(World.alone(), backend_name)
    except simulator.MachineError as error:
        return str(error)
    return None


def require_backend(name):
    if name != "cpu" and (reason := why_unusable(name)):
        pytest.skip(reason)
    return name


def require_gpu_memory(gibibytes):
    require_backend("cuda")
    import cupy

    if cupy.cuda.runtime.memGetInfo()[1] < gibibytes << 30:
        pytest.skip(f"this needs a GPU with {gibibytes} GiB")


def spilling(backend, qubits, share=0.3, item_bytes=16):
    """Options that give each rank's device a share of its amplitudes."""
    ranks = World.of().size
    cap = int(share * (item_bytes << qubits) / ranks)
    cap += buffer_bytes(0, ranks, on_gpu=True) * TRAITS[backend].on_gpu
    return {"backend": backend, "host_memory": True, "gpu_memory": f"{cap} bytes"}
