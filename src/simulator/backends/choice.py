"""Finding GPUs, and opening a back end by name."""

import importlib.util
import os
from typing import NamedTuple

from simulator.backends.base import Backend
from simulator.backends.cards import H100, Card
from simulator.backends.models import CUDA, CUSTATEVEC, TRAITS, Traits
from simulator.build_facts import load_extension
from simulator.errors import MachineError, OutOfMemoryError

BACKENDS = ("auto", *TRAITS)

# The process that started CUDA, which is this one unless this is a fork.
_cuda_users: set[int] = set()


class Gpu(NamedTuple):
    """A GPU, by CUDA's number for it in this process and by a UUID that all processes share."""

    device: int
    uuid: str
    name: str
    integrated: bool
    card: Card = H100


def installed_gpus() -> int:
    """Count the GPUs that the driver reports on this node, whatever CUDA_VISIBLE_DEVICES says."""
    import pynvml

    try:
        pynvml.nvmlInit()
        count = int(pynvml.nvmlDeviceGetCount())
        pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return 0
    return count


def visible_gpus() -> list[Gpu]:
    """List the GPUs that this process can use, or raise `MachineError`. Opens no context."""
    kernels = load_extension("_cuda")
    _require_own_cuda()
    try:
        devices = kernels.visible_devices()
        _cuda_users.add(os.getpid())
    except RuntimeError as error:
        raise MachineError(f"{error}. Check the driver and CUDA_VISIBLE_DEVICES.") from error
    if not importlib.util.find_spec("cupy"):
        raise MachineError("CuPy is not installed. Install the extra `cuda12` or `cuda13`.")
    return [
        Gpu(device, uuid, name, integrated, Card(*card))
        for device, (uuid, name, integrated, card) in enumerate(devices)
    ]


def _require_own_cuda() -> None:
    if _cuda_users - {os.getpid()}:
        raise MachineError(
            "this process was forked after CUDA had started, and so cannot use it. Start workers "
            'with multiprocessing.get_context("spawn").'
        )


def first_choice(name: str) -> Traits:
    """Return a back end's traits by name. "auto" gives cuda's, which is tried before the CPU."""
    return TRAITS.get(name, CUDA)


def open_gpu(traits: Traits, precision: str, gpu: Gpu, threads: int) -> Backend:
    """Open a back end on that GPU and try a kernel on it, or raise `MachineError`."""
    _require_own_cuda()
    try:
        backend = _gpu_backend(traits, precision, gpu.device, threads)
        backend.zero_where_any(backend.empty((1, 2)), 1)
        backend.synchronize()
    except (ImportError, MemoryError, OSError, RuntimeError) as error:
        if isinstance(error, MemoryError) or "out of memory" in str(error):
            raise OutOfMemoryError(
                f"GPU {gpu.device} ({gpu.name}) is out of memory, with no room for one more CUDA "
                "context. End what else runs on it, or put fewer ranks on it."
            ) from error
        if isinstance(error, MachineError):
            raise
        raise MachineError(f"GPU {gpu.device} ({gpu.name}) did not start: {error}") from error
    return backend


def _gpu_backend(traits: Traits, precision: str, device: int, threads: int) -> Backend:
    if traits is CUSTATEVEC:
        from simulator.backends.custatevec import CustatevecBackend

        return CustatevecBackend(precision, device, threads=threads)
    from simulator.backends.cuda import CudaBackend

    return CudaBackend(precision, device, threads=threads)
