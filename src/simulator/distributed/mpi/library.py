"""The MPI library that mpi4py has loaded. Programs on PATH may belong to another installation."""

import ctypes
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

# Relatives of MPICH and Open MPI name their ancestor too, so they come first.
_VENDORS = {
    "CRAY MPICH": "Cray MPICH",
    "MVAPICH": "MVAPICH",
    "Intel(R) MPI": "Intel MPI",
    "Open MPI": "Open MPI",
    "MPICH": "MPICH",
}
_TOOL_SECONDS = 20


@dataclass(frozen=True)
class MpiLibrary:
    # What MPI_Get_library_version says.
    banner: str
    version: tuple[int, ...]
    path: Path

    @property
    def title(self) -> str:
        """The banner's first phrase, such as "Open MPI v5.0.7"."""
        return " ".join(self.banner.partition("\n")[0].partition(",")[0].split())

    @property
    def vendor(self) -> str | None:
        return next((name for word, name in _VENDORS.items() if word in self.title), None)

    def run_tool(self, name: str, *arguments: str) -> str | None:
        """Run a program that was installed with the library, and return its output or None."""
        for prefix in self.path.parents[:-1]:
            if (tool := prefix / "bin" / name).is_file():
                try:
                    return subprocess.check_output(
                        [tool, *arguments],
                        stdin=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        errors="replace",
                        timeout=_TOOL_SECONDS,
                    )
                except (OSError, subprocess.SubprocessError):
                    break
        return None


def is_on(environment: Mapping[str, str], variable: str) -> bool:
    """Whether one of a library's switches is on."""
    value = environment.get(variable, "").lower()
    return value in ("true", "yes", "on") or (value.isdecimal() and int(value) > 0)


def loaded_library() -> MpiLibrary:
    from mpi4py import MPI

    address = ctypes.cast(ctypes.CDLL(MPI.__file__).PMPI_Get_version, ctypes.c_void_p).value
    path = next(path for addresses, path in mapped_files() if address in addresses)
    return MpiLibrary(MPI.Get_library_version().rstrip("\0"), MPI.get_vendor()[1], path)


def mapped_files() -> list[tuple[range, Path]]:
    """List the files in this process's address space, shared libraries among them."""
    mappings = []
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, *_, path = line.split(maxsplit=5)
        if path.startswith(b"/"):
            start, stop = (int(address, 16) for address in span.split(b"-"))
            mappings.append((range(start, stop), Path(os.fsdecode(path))))
    return mappings
