"""Loading MPI and starting it, with what some clusters need to be done between the two."""

import contextlib
import os
import sys
import threading
from pathlib import Path
from typing import Any

from simulator.backends.gpu_scope import bind_gpu, gpu_scope
from simulator.distributed.launch import Launch, pick_gpu, require_own_mpi
from simulator.distributed.mpi.binding import require_mpi_build
from simulator.distributed.mpi.library import is_on, loaded_library, mapped_files
from simulator.errors import MachineError

CRAY_GPU_SWITCH = "MPICH_GPU_SUPPORT_ENABLED"
LINK_CRAY_GTL = (
    "Build mpi4py with the module craype-accel-nvidia80 (A100) or craype-accel-nvidia90 (H100) "
    "loaded, or LD_PRELOAD libmpi_gtl_cuda.so."
)
_NETWORK_CARDS = Path("/sys/class/infiniband")

_starting = threading.Lock()
_chose_gpu_first = False


def load_mpi() -> Any:
    """Import and return `mpi4py.MPI`, without starting MPI."""
    import mpi4py

    if "mpi4py.MPI" not in sys.modules:
        mpi4py.rc(initialize=False, finalize=mpi4py.rc.finalize is not False)
    from mpi4py import MPI

    return MPI


def start_mpi() -> Any:
    """Return `mpi4py.MPI`, after starting MPI if it is not yet running."""
    require_own_mpi()
    try:
        mpi = load_mpi()
    except (ImportError, RuntimeError) as error:
        require_mpi_build()
        raise MachineError(
            f"several ranks were launched, but mpi4py cannot load an MPI library: {error}\n"
            "Load your site's MPI module, or install one with `pip install mpich`."
        ) from error
    if mpi.Is_finalized():
        raise MachineError(
            "MPI has already been finalised. Call MPI.Finalize() last, or not at all."
        )
    _initialise(mpi)
    return mpi


def _initialise(mpi: Any) -> None:
    """Start MPI unless it is running, at the thread level that mpi4py's import would ask for."""
    from mpi4py import rc

    with _starting:
        if mpi.Is_initialized():
            return
        require_cray_gtl()
        if _has_omni_path():
            _choose_gpu()
        level = rc.thread_level if rc.threads else "single"
        with gpu_scope():
            mpi.Init_thread(getattr(mpi, f"THREAD_{level.upper()}", mpi.THREAD_MULTIPLE))


def require_cray_gtl() -> None:
    """Raise `MachineError` where Cray's MPI_Init would abort for want of its GPU library."""
    if (
        is_on(os.environ, CRAY_GPU_SWITCH)
        and loaded_library().vendor == "Cray MPICH"
        and not any(path.name.startswith("libmpi_gtl_") for _, path in mapped_files())
    ):
        raise MachineError(
            f"{CRAY_GPU_SWITCH} is on, but mpi4py has not loaded Cray's GPU transport layer, so "
            f"MPI would abort as it starts. {LINK_CRAY_GTL} Or set {CRAY_GPU_SWITCH}=0."
        )


def may_be_bound_to_another_gpu() -> bool:
    """Whether Omni-Path, which binds to the GPU that is current at MPI_Init, may have another."""
    from simulator.backends.choice import visible_gpus

    with contextlib.suppress(MachineError):
        return _has_omni_path() and not _chose_gpu_first and len(visible_gpus()) > 1
    return False


def _has_omni_path() -> bool:
    return is_on(os.environ, "PSM2_CUDA") or any(_NETWORK_CARDS.glob("hfi1*"))


def _choose_gpu() -> None:
    """Open this rank's GPU before MPI_Init. Only Omni-Path needs a context this early."""
    global _chose_gpu_first
    launch = Launch.detect()
    if launch.local_rank is None:
        return
    # Opening the back end reports any fault, with all ranks.
    with contextlib.suppress(ImportError, MachineError, RuntimeError):
        from simulator.backends.choice import visible_gpus

        bind_gpu(pick_gpu(visible_gpus(), launch, launch.local_rank).device)
        _chose_gpu_first = True
