"""The compiled MPI binding that matches the library which mpi4py has loaded."""

import ctypes
import functools
import os
from typing import TYPE_CHECKING, Protocol, cast

from simulator.build_facts import REINSTALL, BuildError, build_facts, load_extension

if TYPE_CHECKING:
    from mpi4py import MPI

FAMILY_NAMES = {"mpich": "MPICH", "openmpi": "Open MPI", "other": "an MPI with an ABI of its own"}

# MPICH and its relatives (Cray, MVAPICH, Intel) have agreed on the values of their handles.
_MPICH_BYTE_HANDLE = 0x4C00010D


class Transfer(Protocol):
    def wait(self) -> None:
        """Return when all bytes have arrived and the send buffer may be reused."""


class Binding(Protocol):
    """The interface of cpp/bindings/mpi_module.cpp, which is built once for each ABI family."""

    family: str

    def start(
        self,
        comm: "MPI.Comm",
        partner: int,
        send_address: int,
        receive_address: int,
        nbytes: int,
        chunk_bytes: int,
    ) -> Transfer:
        """Begin to trade `nbytes` with a partner that makes the same call."""

    def query_cuda_support(self) -> bool | None: ...

    def opal_cuda_support(self) -> bool | None: ...

    def open_mpi_messaging_layer(self) -> str | None: ...


def loaded_family() -> str:
    """Return the ABI family of mpi4py's library."""
    from mpi4py import MPI

    if hasattr(ctypes.CDLL(MPI.__file__), "ompi_mpi_comm_self"):
        return "openmpi"
    return "mpich" if MPI.BYTE.handle == _MPICH_BYTE_HANDLE else "other"


def require_mpi_build() -> None:
    """Refuse a build made with SIMULATOR_MPI=OFF. Needs no MPI library."""
    if not build_facts().mpi:
        raise BuildError(
            "this build was made with SIMULATOR_MPI=OFF, so it runs on one rank only",
            f"Launch it without mpirun, or reinstall it with MPI: `SIMULATOR_MPI=ON {REINSTALL}`.",
        )


@functools.cache
def load_binding() -> Binding:
    """Load the binding for mpi4py's library. Raises `MachineError` if it is missing or stale."""
    require_mpi_build()
    from mpi4py import MPI

    family = loaded_family()
    built = [build.family for build in build_facts().mpi]
    if family not in built:
        vendor, version = MPI.get_vendor()
        raise BuildError(
            f"mpi4py has loaded {vendor} {'.'.join(map(str, version))}, but this build has an MPI "
            f"binding only for {' and '.join(FAMILY_NAMES[name] for name in built)}",
            "Reinstall from the source folder with that MPI's compiler: "
            f"`MPICC=/path/to/mpicc {REINSTALL}`.",
        )
    # The binding names no library. This lets it resolve its symbols in the one that mpi4py uses.
    ctypes.CDLL(MPI.__file__, os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    return cast(Binding, load_extension(f"_mpi_{family}"))
