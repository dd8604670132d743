"""Reading this process's rank from the launcher's variables, without starting MPI."""

import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from simulator.errors import MachineError

T = TypeVar("T")


class _Launcher(NamedTuple):
    """The variables that one kind of launcher sets. It is known by those before `local_size`."""

    name: str
    rank: str
    size: str = ""
    local_rank: str = ""
    local_size: str = ""


def _prefixed(name: str, prefix: str) -> _Launcher:
    fields = ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")
    return _Launcher(name, *(f"{prefix}_{field}" for field in fields))


# Slurm comes after the mpiruns, whose ranks inherit its variables from the daemons that it starts.
# It comes before Cray's mpiexec, whose variables it sets too on a Cray.
# A batch script has SLURM_PROCID and SLURM_NTASKS too, but only a task has the step's size.
_LAUNCHERS = (
    _prefixed("Open MPI's mpirun", "OMPI_COMM_WORLD"),
    _prefixed("MVAPICH's launcher", "MV2_COMM_WORLD"),
    _Launcher("MPICH's mpirun", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    # With -pmi-port.
    _Launcher("MPICH's mpirun", "PMI_ID", "", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    _Launcher("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "PMI_LOCAL_SIZE"),
    _Launcher("Cray's mpiexec", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"),
    _Launcher("Cray's mpiexec", "PALS_RANKID", "", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"),
    _Launcher("Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID"),
    _Launcher("a PMI launcher", "PMI_RANK", "PMI_SIZE"),
    _Launcher("a PMIx launcher", "PMIX_RANK"),
    _Launcher("aprun", "ALPS_APP_PE"),
)


class Launch(NamedTuple):
    """What the launcher's environment says of this process.

    A field is None where the launcher does not tell.
    """

    launcher: str | None = None
    rank: int = 0
    size: int | None = 1
    local_rank: int | None = None
    local_size: int | None = None

    @classmethod
    def detect(cls, environment: Mapping[str, str] = os.environ) -> "Launch":
        if environment is os.environ and _is_worker():
            return cls()

        def number(variable: str) -> int | None:
            text = environment.get(variable, "")
            return int(text) if text.isdecimal() else None

        for name, *variables in _LAUNCHERS:
            if all(number(variable) is not None for variable in variables[:3] if variable):
                rank, size, local_rank, local_size = map(number, variables)
                return cls(name, rank or 0, size, local_rank, local_size)
        return cls()

    def require_size(self, size: int, library: str) -> None:
        """Raise if the launcher started several ranks, but MPI sees only this one."""
        least = self.size or max(self.rank + 1, self.local_size or 1)
        if size == 1 and least > 1:
            count = self.size or f"at least {least}"
            raise MachineError(
                f"{self.launcher} started {count} ranks, but each is alone in the MPI library "
                f"that mpi4py loaded, {library}, so they would run as {count} separate jobs. "
                "Use that library's own mpirun, give srun the --mpi= that suits it, or point "
                "MPI4PY_LIBMPI at the launcher's library."
            )


def pick_gpu(visible: Sequence[T], launch: Launch, place_on_node: int) -> T:
    """Assign the visible GPUs round-robin. With one GPU per task, a rank gets the one it sees.

    The launcher's local rank comes first, since in a communicator of its own every rank is rank 0.
    """
    place = place_on_node if launch.local_rank is None else launch.local_rank
    return visible[place % len(visible)]


def running_mpi() -> Any:
    """Return `mpi4py.MPI` if this process has started MPI and not finalised it, or else None."""
    if _forked_from_mpi or not sys.modules.get("mpi4py.MPI"):
        return None
    # Another thread may be half way through importing it, and this waits for that.
    mpi = importlib.import_module("mpi4py.MPI")
    return mpi if mpi.Is_initialized() and not mpi.Is_finalized() else None


def require_own_mpi() -> None:
    if _forked_from_mpi:
        raise MachineError("this process is a fork of an MPI rank, so it cannot use MPI itself.")


_forked = _forked_from_mpi = False


def _is_worker() -> bool:
    """Whether this process is a rank's child, which has the launcher's variables but is no rank."""
    multiprocessing = sys.modules.get("multiprocessing")
    return _forked or bool(multiprocessing and multiprocessing.parent_process())


def _note_fork() -> None:
    global _forked, _forked_from_mpi
    _forked, _forked_from_mpi = True, _forked_from_mpi or bool(running_mpi())


os.register_at_fork(after_in_child=_note_fork)
