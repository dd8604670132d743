"""Which files an include may open. A circuit from someone else must not read the user's own."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from simulator.circuit.source_errors import SourceError, SourceLocation
from simulator.errors import InputError

_SUFFIXES = (".inc", ".qasm", ".qasm2", ".qasm3")
_LISTED = f"{', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}"


def checked_file(folder: Path, name: str) -> Path:
    """Resolve and check the file that an include names. It may not exist."""
    if "\0" in name:
        raise SourceError(f"cannot read {name!r}: its name has a null character")
    file = Path(os.path.realpath(folder / name))
    if not (_is_openqasm(file) or file.is_relative_to(os.path.realpath(folder))):
        raise SourceError(
            f"{name!r} is outside the folder of the file that includes it, and only files that end "
            f"in {_LISTED} are opened there. Rename it, or move it into that folder"
        )
    return file


@contextlib.contextmanager
def unquoted(file: Path, name: str, include: SourceLocation) -> Iterator[None]:
    """Replace the errors in reading a file, which quote it, unless its name says it is OpenQASM."""
    try:
        yield
    except (SourceError, InputError):
        if _is_openqasm(file):
            raise
        raise SourceError(
            f"{name!r} cannot be read as OpenQASM. To see why, let its name end in {_LISTED}"
        ).at(include) from None


def _is_openqasm(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES
