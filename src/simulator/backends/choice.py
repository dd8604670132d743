"""The back ends by name, and what stands in the way of using a GPU."""

import importlib.util
from typing import NamedTuple

from simulator.backends.base import Backend
from simulator.backends.movement import zero_where_any
from simulator.build_facts import load_extension
from simulator.errors import MachineError, OutOfMemoryError

BACKENDS = ("auto", "cuda", "cpu", "custatevec")


class Gpu(NamedTuple):
    """`device` is CUDA's number for it in this process; `uuid` is the same in all processes."""

    device: int
    uuid: str
    name: str
    integrated: bool


def installed_gpus() -> int:
    """How many GPUs the driver reports on this node, whatever CUDA_VISIBLE_DEVICES says."""
    import pynvml

    try:
        pynvml.nvmlInit()
        count = int(pynvml.nvmlDeviceGetCount())
        pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return 0
    return count


def visible_gpus() -> list[Gpu]:
    """The GPUs that this process can use, or `MachineError` with the reason. Opens no context."""
    kernels = load_extension("_cuda")
    try:
        devices = kernels.visible_devices()
    except RuntimeError as error:
        raise MachineError(f"{error}. Check the driver and CUDA_VISIBLE_DEVICES.") from error
    if not importlib.util.find_spec("cupy"):
        raise MachineError("CuPy is not installed. Install the extra `cuda12` or `cuda13`.")
    return [Gpu(device, *facts) for device, facts in enumerate(devices)]


def open_gpu(name: str, precision: str, gpu: Gpu) -> Backend:
    """A back end that has run a kernel on that GPU, or `MachineError` with the reason."""
    try:
        backend = _gpu_backend(name, precision, gpu.device)
        zero_where_any(backend, backend.empty((1, 2)), 1)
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


def _gpu_backend(name: str, precision: str, device: int) -> Backend:
    if name == "custatevec":
        from simulator.backends.custatevec import CustatevecBackend

        return CustatevecBackend(precision, device)
    from simulator.backends.cuda import CudaBackend

    return CudaBackend(precision, device)
