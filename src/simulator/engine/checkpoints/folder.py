"""A checkpoint's folder: its lock, its header, and files that are replaced whole or not at all.

Data is written under a new name, or past the committed end of a log. It counts only once a small
index that names it has been renamed into place. So a kill at any moment leaves the last commit.
"""

import contextlib
import errno
import fcntl
import json
import os
import re
import secrets
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simulator.distributed.waiting import wait_until
from simulator.engine.checkpoints.records import Damaged, packed, unpacked
from simulator.errors import InputError, MachineError

FORMAT, VERSION = "simulator checkpoint", 1
HEADER, _LOCK = "checkpoint.json", "checkpoint.lock"
_OURS = re.compile(
    r"(results|state)-[0-9a-f]{16}\.(index|log|[0-9a-f]{16}\.\d+)|(checkpoint\.json|.*\.index)\.[0-9a-f]{16}\.draft"
)
# The ranks of a job that was just killed may take this long to go.
_PATIENCE_SECONDS = 2.0


def token() -> str:
    """Return a name that no file has yet."""
    return secrets.token_hex(8)


class Folder:
    """One process's view of the folder. Nothing here is collective."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name, self.path = repr(os.fspath(path)), Path(os.path.expanduser(path)).absolute()
        self._lock: int | None = None

    def claim(self) -> None:
        """Make the folder if need be, and hold it, unless any other process does."""
        with self.reporting("use"):
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.path / _LOCK, os.O_RDWR | os.O_CREAT, 0o666)
            self._take(fcntl.LOCK_EX)
            self._take(fcntl.LOCK_SH)

    def join(self) -> None:
        """Hold it too, as another rank of the job that has claimed it."""
        with self.reporting("use"):
            self._lock = os.open(self.path / _LOCK, os.O_RDWR)
            self._take(fcntl.LOCK_SH)

    def release(self) -> None:
        if self._lock is not None:
            # A process that was forked meanwhile would otherwise go on holding it.
            with contextlib.suppress(OSError):
                fcntl.flock(self._lock, fcntl.LOCK_UN)
            os.close(self._lock)
            self._lock = None

    def files(self) -> list[str]:
        """List those that are ours, but for the header and the lock."""
        with self.reporting("read"):
            return sorted(filter(_OURS.fullmatch, os.listdir(self.path)))

    def read_header(self) -> dict[str, Any] | None:
        """Return the header, or None if nothing has been saved here."""
        if not (self.path / HEADER).exists() and all(n.endswith(".draft") for n in self.files()):
            return None
        with self.reading(HEADER):
            try:
                header = json.loads((self.path / HEADER).read_bytes())
            except ValueError:
                raise Damaged("is not JSON") from None
            if not isinstance(header, dict) or header.get("format") != FORMAT:
                raise Damaged("is not a header of ours")
            if (version := header.get("version")) != VERSION:
                raise InputError(
                    f"the checkpoint {self.name} has the format version {version!r}, but this "
                    f"release reads {VERSION}. Use the release that wrote it, or a later one."
                )
            if header.pop("checksum", None) != _checksum(header):
                raise Damaged("does not match its checksum")
        return header

    def write_header(self, fields: dict[str, Any]) -> None:
        header = {"format": FORMAT, "version": VERSION, **fields}
        with self.reporting("write"):
            self._replace(
                HEADER, json.dumps({**header, "checksum": _checksum(header)}, indent=1).encode()
            )

    def read_index(self, file: str) -> Any:
        with self.reading(file):
            if len(records := [*unpacked((self.path / file).read_bytes())]) != 1:
                raise Damaged("is not one record")
        return records[0]

    def write_index(self, file: str, tree: Any) -> None:
        self._replace(file, packed(tree))

    def remove(self, *files: str) -> None:
        for file in files:
            with contextlib.suppress(OSError):
                (self.path / file).unlink()

    @contextlib.contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """Turn a fault in one of its files into an error that names both."""
        with self.reporting("read"):
            try:
                yield
            except (Damaged, FileNotFoundError) as error:
                fault = error if isinstance(error, Damaged) else "is missing"
                raise InputError(
                    f"the checkpoint {self.name} is damaged: {file} {fault}. Restore the folder "
                    "from a copy, or name another to start again."
                ) from None

    @contextlib.contextmanager
    def reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            bad_path = errno.EACCES, errno.EEXIST, errno.ENOTDIR, errno.EROFS, errno.ENAMETOOLONG
            cause = "that is a file" if error.errno == errno.EEXIST else error.strerror or error
            raise (InputError if error.errno in bad_path else MachineError)(
                f"cannot {verb} the checkpoint folder {self.name}: {cause}."
            ) from None

    def _take(self, kind: int) -> None:
        def is_taken() -> bool:
            assert self._lock is not None
            try:
                fcntl.flock(self._lock, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            except OSError as error:
                advice = "Use a file system with locks, such as Lustre mounted with flock"
                raise OSError(f"it cannot be locked ({error.strerror}). {advice}") from None
            return True

        if not wait_until(is_taken, _PATIENCE_SECONDS):
            raise InputError(
                f"the checkpoint {self.name} is in use by a job that is still running. Wait for "
                "that to end, or name another folder."
            )

    def _replace(self, file: str, data: bytes) -> None:
        draft = f"{file}.{token()}.draft"
        try:
            with (self.path / draft).open("xb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            (self.path / draft).replace(self.path / file)
        except OSError:
            self.remove(draft)
            raise
        # It is committed now. Some file systems cannot sync a folder, and need not.
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.callback(os.close, folder := os.open(self.path, os.O_RDONLY))
            os.fsync(folder)


def _checksum(header: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(header, sort_keys=True).encode())
