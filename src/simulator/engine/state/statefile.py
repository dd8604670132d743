"""A state as one ordinary .npy file in logical order. Each rank reads or writes its own part."""

import contextlib
import errno
import hashlib
import io
import math
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from simulator.distributed.calls import DifferentCalls
from simulator.distributed.world import World
from simulator.engine.machine.budget import size_text
from simulator.engine.state.file_writing import write_own_pages, write_strays
from simulator.engine.state.operators import apply_diagonal
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.slices import assemble, stretches
from simulator.errors import InputError, MachineError

PathLike: TypeAlias = str | os.PathLike[str]

# Amplitudes typed with three digits miss norm 1 by this much. More is taken for a mistake.
_NORM_TOLERANCE = 1e-3
# Millions of gates in single precision move the norm this far.
_SINGLE_NORM_TOLERANCE = 0.05
# The comment, in the header of a saved state, that vouches for a norm further from 1 than that.
_VOUCHER = b"# saved with this norm"
# A run can drift this far by rounding. Such a state is left alone, so that it loads as saved.
NORM_DRIFT = {"double": 1e-10, "single": 1e-4}


def check_writable(path: PathLike) -> None:
    """Raise what `save` would for a bad path. Does not communicate, and changes no file."""
    with reported("write", path):
        create_draft(destination_of(path)).unlink()


def save(state: ShardedState, path: PathLike) -> None:
    """Write the state. A file at `path` is replaced only once the new one is whole."""
    if state.batch != 1:
        raise InputError(f"a state file holds one state, not a batch of {state.batch}.")
    world, size = state.machine.world, state.machine.backend.dtype.itemsize << state.qubits
    # Each shard is then one stretch of the file.
    state.localize(state.held[: state.local_bits])
    state.materialize()
    is_off_norm = abs(norms_of(state).item() - 1) > _tolerance(state.machine.backend.dtype) / 2
    with contextlib.ExitStack() as cleanup:
        with world.agreed(), reported("write", path):
            draft = Path()
            if world.rank == 0:
                destination = destination_of(path)
                _require_room(state, size, destination)
                draft = create_draft(destination)
                cleanup.callback(draft.unlink, missing_ok=True)
        draft, header = world.broadcast(draft), _header_for(state, is_off_norm)
        with world.agreed(), reported("write", path):
            strays = []
            if state.active:
                file = cleanup.enter_context(_open_draft(draft, world.rank))
                strays = write_own_pages(state, file, len(header))
        strays = [stray for theirs in world.gather_all(strays) for stray in theirs]
        with world.agreed(), reported("write", path):
            if state.active:
                with file:
                    write_strays(strays, world.rank, file)
                    file.flush()
                    os.fsync(file.fileno())
        with world.agreed(), reported("write", path):
            if world.rank == 0:
                _publish(draft, header, size, destination)


def load(state: ShardedState, path: PathLike) -> None:
    """Set every batch row from a file. The state is untouched if the file's form is wrong."""
    world, name = state.machine.world, repr(os.fspath(path))
    with contextlib.ExitStack() as cleanup:
        with world.agreed(), reported("read", path):
            if state.active:
                file = cleanup.enter_context(open(os.path.expanduser(path), "rb"))
                header = _checked_header(file, name, state.qubits)
        state.reset()
        state.overwrite()
        with world.agreed(), reported("read", path):
            if state.active:
                _read_share(state, file, header, name)
    found: Any = world.broadcast(state.active and header)
    if found.reversed_bits:
        state.record_move(state.qubit_map.moved_to(reversed(range(state.bits))))
    normalize(state, name, found.dtype, found.is_vouched_for)


def amplitude_count(path: PathLike) -> int:
    """Return how many numbers a file's header promises. Not collective."""
    with reported("read", path), open(os.path.expanduser(path), "rb") as file:
        return math.prod(_read_header(file, repr(os.fspath(path)))[0])


def normalize(
    state: ShardedState, name: str, source: np.dtype[Any], is_vouched_for: bool = False
) -> None:
    """Renormalise a state that only rounding in the `source` type keeps from norm 1, or refuse.

    `name` is for errors. A state that `is_vouched_for` may have any norm but zero.
    """
    norms = norms_of(state)
    worst = norms.flat[np.abs(norms - 1).argmax()]
    if not np.isfinite(worst):
        raise InputError(f"{name} has amplitudes that are NaN, infinite or far too large.")
    if not worst or (abs(worst - 1) > _tolerance(source) and not is_vouched_for):
        raise InputError(
            f"{name} has norm {worst:.6g}, but a state has norm 1. It must hold amplitudes, not "
            "probabilities, and be divided by its norm."
        )
    if abs(worst - 1) > NORM_DRIFT[state.machine.backend.precision]:
        apply_diagonal(state, state, 1 / norms, ())


def require_same_file(world: World, path: PathLike) -> None:
    """Raise unless all ranks find the same bytes. These are read only if the files may differ."""
    if world.size == 1:
        return
    with world.agreed(), reported("read", path):
        own = Path(os.path.realpath(os.path.expanduser(path)))
        facts = own.stat()
    if len(set(world.gather_all((own, facts.st_size, facts.st_mtime_ns)))) > 1:
        with world.agreed(), reported("read", path), own.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").digest()
        for rank, theirs in enumerate(contents := world.gather_all(content)):
            if theirs != contents[0]:
                raise DifferentCalls(rank, "initial states")


def norms_of(state: ShardedState) -> NDArray[np.float64]:
    kernel = state.machine.backend.readout.sum_probabilities
    return np.asarray(np.sqrt(assemble(state, (), np.float64, "the norm", kernel)))


def _tolerance(source: np.dtype[Any]) -> float:
    return _SINGLE_NORM_TOLERANCE if source.char == "F" else _NORM_TOLERANCE


@contextlib.contextmanager
def reported(verb: str, path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        machine_fault = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
        raise (MachineError if machine_fault else InputError)(
            f"cannot {verb} the state file {os.fspath(path)!r}: {error.strerror or error}."
        ) from None


def destination_of(path: PathLike) -> Path:
    """Resolve and check the file to replace. For a symbolic link, that is its target."""
    destination = Path(os.path.realpath(os.path.expanduser(path)))
    if os.fspath(path).endswith(os.sep) or (destination.exists() and not destination.is_file()):
        raise OSError("that names a folder or a device. Give the name of an ordinary file")
    if not destination.parent.is_dir():
        raise OSError(f"there is no folder {str(destination.parent)!r}")
    if destination.exists() and not os.access(destination, os.W_OK):
        raise OSError("the file that is there is read-only")
    return destination


def _require_room(state: ShardedState, size: int, destination: Path) -> None:
    """Refuse a file that idle qubits make too large for the disk. Memory does not bound it."""
    if state.bits < state.qubits and size > (free := shutil.disk_usage(destination.parent).free):
        raise OSError(
            errno.ENOSPC,
            f"it holds all {state.qubits} qubits, idle ones too, which takes {size_text(size)}, "
            f"but the disk has {size_text(free)} free. Declare only the qubits that are used",
        )


def create_draft(destination: Path) -> Path:
    """Make an empty, hidden file beside a destination."""
    draft = destination.with_name(f".{destination.name[:50]}.{secrets.token_hex(4)}.part")
    draft.touch(exist_ok=False)
    return draft


def put_in_place(draft: Path, destination: Path) -> None:
    """Rename a finished draft, and keep the permissions of any file that it replaces."""
    if destination.exists():
        shutil.copymode(destination, draft)
    draft.replace(destination)


def _header_for(state: ShardedState, is_off_norm: bool) -> bytes:
    header, descr = io.BytesIO(), state.machine.backend.dtype.str
    npy.write_array_header_1_0(
        header, {"descr": descr, "fortran_order": False, "shape": (1 << state.qubits,)}
    )
    plain = header.getvalue()
    # The comment takes the place of some of the padding, which has room for it at any size.
    return plain.replace(b"}" + b" " * len(_VOUCHER), b"}" + _VOUCHER) if is_off_norm else plain


@contextlib.contextmanager
def _open_draft(draft: Path, rank: int) -> Iterator[BinaryIO]:
    if not draft.exists():
        raise OSError(
            f"rank {rank} does not see the file that rank 0 made. "
            "Save to a file system that all nodes share"
        )
    file = draft.open("r+b")
    try:
        yield file
    finally:
        # It is still open only after a failure, which closing it would repeat.
        with contextlib.suppress(OSError):
            file.close()


def _publish(draft: Path, header: bytes, size: int, destination: Path) -> None:
    # The header comes last, so that the draft of a killed job is never taken for a state.
    with draft.open("r+b") as file:
        file.truncate(len(header) + size)
        file.write(header)
        file.flush()
        os.fsync(file.fileno())
    put_in_place(draft, destination)


class _Header(NamedTuple):
    dtype: np.dtype[Any]
    offset: int
    # An array with an axis for each qubit, in Fortran order.
    reversed_bits: bool
    is_vouched_for: bool


def _checked_header(file: io.BufferedReader, name: str, qubits: int) -> _Header:
    shape, fortran_order, dtype = _read_header(file, name)
    if dtype.kind not in "biufc":
        raise InputError(f"{name} holds {dtype}, not numbers. Save the amplitudes as an array.")
    axes, count = [length for length in shape if length != 1], math.prod(shape)
    if len(axes) > 1 and set(axes) != {2}:
        raise InputError(
            f"{name} holds an array of shape {shape}. A state is one vector of {1 << qubits} "
            "amplitudes, not a matrix or a batch."
        )
    if count != 1 << qubits:
        fits = f" (a state of {count.bit_length() - 1} qubits)" * (count.bit_count() == 1)
        raise InputError(
            f"{name} holds {count} amplitudes{fits}, but {qubits} qubits need {1 << qubits}."
        )
    offset = file.tell()
    found, promised = file.seek(0, os.SEEK_END) - offset, count * dtype.itemsize
    if found != promised:
        fault = "is truncated" if found < promised else "has more in it than one array"
        raise InputError(
            f"{name} {fault}: its header promises {promised} bytes of amplitudes, and {found} "
            "follow. Save or copy it again."
        )
    file.seek(0)
    return _Header(dtype, offset, fortran_order and len(axes) > 1, _VOUCHER in file.read(offset))


def _read_header(file: io.BufferedReader, name: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    if file.read(2) == b"PK":
        raise InputError(f"{name} is an .npz archive. Write the state alone, with numpy.save.")
    file.seek(0)
    try:
        major, _ = npy.read_magic(file)
        return npy.read_array_header_1_0(file) if major == 1 else npy.read_array_header_2_0(file)
    except OSError:
        raise
    except Exception:
        # NumPy hands a damaged header to Python's parser, and lets all its errors through.
        raise InputError(
            f"{name} is not a .npy file, or its header is damaged. Write it with numpy.save."
        ) from None


def _read_share(state: ShardedState, file: io.BufferedReader, header: _Header, name: str) -> None:
    for shard in state.shards(writes=True):
        for piece, amp_slice in stretches(state, shard, range(state.qubits)):
            amplitudes = np.empty((1, piece.stop - piece.start), header.dtype)
            file.seek(header.offset + piece.start * header.dtype.itemsize)
            if file.readinto(amplitudes.view(np.uint8).data) != amplitudes.nbytes:
                raise InputError(f"{name} was truncated while it was being read.")
            with np.errstate(over="ignore"):
                state.machine.backend.readout.write(shard.operand, amp_slice, amplitudes)
