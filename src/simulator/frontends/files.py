"""Reading the text files that go with a circuit."""

import gzip
import os
import zlib

from simulator.circuit.limits import MAX_FILE_BYTES
from simulator.errors import InputError


def read_text(path: str | os.PathLike[str]) -> str:
    """Read a UTF-8 file, which is compressed if its name ends in .gz."""
    name = os.fspath(path)
    try:
        with (gzip.open if name.endswith(".gz") else open)(os.path.expanduser(name), "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) <= MAX_FILE_BYTES:
            return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except (OSError, ValueError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {name!r}: {reason}.") from None
    raise InputError(f"{name}: this passes the limit of {MAX_FILE_BYTES:,} bytes in a file.")
