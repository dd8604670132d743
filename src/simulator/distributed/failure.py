"""Ending the whole job, with one message, when any of its ranks fails.

Left to itself, a rank that fails waits in MPI_Finalize for ranks that wait for it elsewhere. The
failing ranks may be any subset, so they use no collective. Each checks in with rank 0: if all have
failed, rank 0 reports and all exit in the ordinary way. If not, they elect the lowest failed rank,
which reports and aborts the job.
"""

import contextlib
import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NoReturn

from simulator.distributed.launch import Launch, running_mpi
from simulator.distributed.waiting import wait_until
from simulator.errors import MachineError, SimulatorError

# The highest tags that every MPI has, which a user's own messages are least likely to use.
_FAILED, _ALL_FAILED, _CLAIM = 32765, 32766, 32767
_CHECK_IN_SECONDS = 1.0
_STARTUP_SECONDS = 4.0
# Long enough for a message to arrive, or for the launcher to pass on what was printed.
_SETTLING_SECONDS = 0.3
# How long the other failed ranks wait for the elected one to end the job.
_PATIENCE_SECONDS = 5.0
INTERRUPTED_STATUS = 130


def fail(report: Callable[[], object], status: int) -> NoReturn:
    """End the job with this exit status. `report` is called on one of the ranks that get here.

    Any number of ranks may call this, with or without MPI running. It is not collective.
    """
    _report_once(report, status)
    sys.exit(status)


def guard_job() -> None:
    """Make an uncaught exception end all ranks, if this process is one of several."""
    mpi = running_mpi()
    several = Launch.detect().size != 1 or (mpi and mpi.COMM_WORLD.size > 1)
    if several and getattr(sys.excepthook, "func", None) is not _guard:
        sys.excepthook = partial(_guard, sys.excepthook)


def _guard(previous: Callable[..., object], kind: type, error: BaseException, trace: Any) -> None:
    ours = _own_cause(error)
    status = ours.exit_status if ours else 1
    if isinstance(error, KeyboardInterrupt):
        status = INTERRUPTED_STATUS
    if ours and ours is not error:
        # An optimiser may have wrapped it, and people read a job's log from its end.
        error.add_note(f"The cause: {ours}")
    fail(partial(previous, kind, error, trace), status)


def _own_cause(error: BaseException | None) -> SimulatorError | None:
    """Return the simulator's error that an exception is, or was raised from."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, SimulatorError):
            return error
        seen.add(id(error))
        error = error.__cause__
    return None


def _report_once(report: Callable[[], object], status: int) -> None:
    """Report on one rank. Returns only if it is safe for this rank to exit in the ordinary way."""
    launch = Launch.detect()
    # Under srun there may be no MPI to join, and then MPI_Init would abort before the report.
    if launch.size != 1 and launch.launcher != "srun" and not running_mpi():
        _start_mpi_late(launch, report, status)
    mpi = running_mpi()
    if mpi is None or mpi.COMM_WORLD.size == 1:
        if launch.rank != 0 and status == MachineError.exit_status and "mpi4py" in sys.modules:
            # All ranks have found that they cannot talk. The first must have time to say so.
            time.sleep(_CHECK_IN_SECONDS)
        else:
            report()
        return
    comm = mpi.COMM_WORLD
    try:
        _flush()
        if _all_have_failed(comm):
            if comm.rank == 0:
                report()
                _flush()
                _send(comm, range(1, comm.size), _ALL_FAILED)
            return
        if _is_elected(comm):
            if status != INTERRUPTED_STATUS:
                print(f"rank {comm.rank} of {comm.size} failed:", file=sys.stderr)
            report()
            _flush()
            time.sleep(_SETTLING_SECONDS)
        else:
            time.sleep(_PATIENCE_SECONDS)
    except BaseException:
        # A second Ctrl-C or a closed pipe must not leave the other ranks waiting.
        _abort(comm, status)
    _abort(comm, status)


def _start_mpi_late(launch: Launch, report: Callable[[], object], status: int) -> None:
    """Join the other ranks in MPI_Init, or if they do not come, report alone and exit.

    MPICH's mpirun ignores a rank that exits before MPI_Init, and leaves the others waiting there.
    """

    def give_up() -> None:
        try:
            report()
            _flush()
        finally:
            os._exit(status)

    from simulator.distributed.mpi import startup

    with contextlib.suppress(ImportError, MachineError, RuntimeError):
        mpi = startup.load_mpi()
        if not mpi.Is_initialized():
            startup.require_cray_gtl()
            timer = threading.Timer(_STARTUP_SECONDS + min(launch.rank, 1), give_up)
            timer.start()
            # mpi4py's own call would hold the GIL, and so keep the timer from running.
            ctypes.CDLL(mpi.__file__).MPI_Init(None, None)
            timer.cancel()


def _all_have_failed(comm: Any) -> bool:
    def receive(source: int, tag: int, deadline: float) -> bool:
        request = comm.Irecv(bytearray(), source, tag)
        return wait_until(request.Test, deadline - time.monotonic())

    deadline = time.monotonic() + _CHECK_IN_SECONDS
    if comm.rank == 0:
        return all(receive(rank, _FAILED, deadline) for rank in range(1, comm.size))
    _send(comm, [0], _FAILED)
    return receive(0, _ALL_FAILED, deadline + _CHECK_IN_SECONDS)


def _is_elected(comm: Any) -> bool:
    if comm.Iprobe(tag=_CLAIM) or comm.Iprobe(tag=_ALL_FAILED):
        return False
    _send(comm, (rank for rank in range(comm.size) if rank != comm.rank), _CLAIM)

    def outranked() -> bool:
        return any(comm.Iprobe(rank, _CLAIM) for rank in range(comm.rank))

    return not wait_until(outranked, _SETTLING_SECONDS)


def _send(comm: Any, ranks: Iterable[int], tag: int) -> None:
    requests = [comm.Isend(b"", rank, tag) for rank in ranks]
    wait_until(lambda: all(request.Test() for request in requests), _SETTLING_SECONDS)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _abort(comm: Any, status: int) -> None:
    # MPI would add a message of its own, which names no cause.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    comm.Abort(status)
