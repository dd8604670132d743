"""Reading circuits' files, and the text files that go with them."""

import gzip
import json
import os
import zlib
from typing import Any

from simulator.circuit import limits
from simulator.circuit.source_errors import SourceError, SourceLocation, check_limit
from simulator.errors import InputError


def decoded(content: str | bytes, file: str) -> str:
    """Return a circuit's text without a byte order mark, and with line feeds between its lines."""
    try:
        check_limit(len(content), limits.MAX_FILE_BYTES, "bytes in a file")
        text = content if isinstance(content, str) else content.decode()
    except SourceError as error:
        raise error.at(SourceLocation(file, 1)) from None
    except UnicodeDecodeError as error:
        place = SourceLocation(file, error.object.count(b"\n", 0, error.start) + 1)
        raise SourceError("this is not UTF-8 text. Save the file as UTF-8").at(place) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_content(path: str | os.PathLike[str]) -> bytes:
    """Read a file, which is compressed if its name ends in .gz."""
    name = os.fspath(path)
    try:
        with (gzip.open if name.endswith(".gz") else open)(os.path.expanduser(name), "rb") as file:
            content = file.read(limits.MAX_FILE_BYTES + 1)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {name!r}: {reason}.") from None
    if len(content) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"{name}: this passes the limit of {limits.MAX_FILE_BYTES:,} bytes in a file."
        )
    return content


def text_of(content: bytes, file: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{file}: this is not UTF-8 text. It may be UTF-16, as Excel's Unicode Text is, or in "
            "a Windows code page, or a workbook. Save the file as UTF-8, which in Excel is "
            "CSV UTF-8."
        ) from None


def read_text(path: str | os.PathLike[str]) -> str:
    """Read a UTF-8 file, which is compressed if its name ends in .gz."""
    return text_of(read_content(path), os.fspath(path))


def json_of(text: str, file: str, advice: str = "It may be cut short") -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON: {error}. {advice}.") from None
