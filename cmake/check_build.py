"""Loads an extension that has just been linked, and fails the build unless it is what was asked.

Arguments: the extension's file and, for an MPI binding, its ABI family and the MPI library.
MPI_Init is never called, since login nodes forbid it.
"""

import ctypes
import faulthandler
import importlib
import os
import sys
import types
from pathlib import Path


class CheckError(Exception):
    """What is wrong with the extension."""


def load(extension):
    # A bare package: the Python sources are not beside the extension until it is installed.
    package = sys.modules["simulator"] = types.ModuleType("simulator")
    package.__path__ = [str(extension.parent)]
    name = extension.name.partition(".")[0]
    try:
        if name == "_cuda":
            importlib.import_module("simulator._core")
        return importlib.import_module(f"simulator.{name}")
    except ImportError as error:
        raise CheckError(f"it does not load: {error}") from None


def check_binding(extension, family, library_path):
    try:
        library = ctypes.CDLL(library_path, os.RTLD_GLOBAL)
    except OSError as error:
        raise CheckError(f"the MPI it was configured for does not load: {error}") from None
    if not hasattr(library, "MPI_Get_library_version"):
        raise CheckError(f"{library_path} is not an MPI library")
    text = ctypes.create_string_buffer(8192)
    library.MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
    version = text.value.decode()
    title = " ".join(version.partition("\n")[0].split())
    if hasattr(library, "ompi_mpi_comm_self") != (family == "openmpi"):
        raise CheckError(
            f"its mpi.h is of the {family} family, but {library_path} is {title}. "
            "Set MPICC to a wrapper whose header and library belong together"
        )

    binding = load(extension)
    wanted = ("family", "start", "library_version", "initialized")
    if missing := [name for name in wanted if not hasattr(binding, name)]:
        raise CheckError(f"it has no MPI binding in it (missing: {', '.join(missing)})")
    if binding.family != family:
        raise CheckError(
            f"it was compiled with an mpi.h of the {binding.family} family, not with that of "
            f"{title}. Remove the other MPI from CXX, CXXFLAGS and CPATH"
        )
    if binding.library_version() != version:
        raise CheckError(f"its calls reach another MPI than {library_path}. Check LD_PRELOAD")
    if binding.initialized():
        raise CheckError("loading it starts MPI")
    return f"binds {title}"


def main():
    faulthandler.enable()
    extension = Path(sys.argv[1])
    try:
        if mpi := sys.argv[2:]:
            finding = check_binding(extension, *mpi)
        else:
            load(extension)
            finding = "loads"
    except CheckError as error:
        sys.exit(f"error: the build check of {extension.name} failed: {error}.")
    print(f"Build check: {extension.name} {finding}")


if __name__ == "__main__":
    main()
