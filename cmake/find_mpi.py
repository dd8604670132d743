"""Prints, as JSON, one MPI installation for each ABI family at hand. Argument: the C++ compiler.

CMake's FindMPI finds a single MPI, and in an isolated build that is always the `mpich` wheel of
the build requirements, whose mpicc hides the site's.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

FAMILY_PROBE = """
#include <mpi.h>
#if defined(OPEN_MPI)
simulator_family openmpi
#elif defined(MPICH_NUMVERSION)
simulator_family mpich
#else
simulator_family other
#endif
"""

# Wrappers also link these, which are not the C library.
COMPANION_LIBRARIES = ("fort", "cxx", "c++", "gtl", "mpif")


class UnusableError(Exception):
    """An MPI installation that cannot be built against."""


def output(*command, text_input=None):
    try:
        done = subprocess.run(command, input=text_input, capture_output=True, text=True)
    except OSError as error:
        raise UnusableError(f"{command[0]} cannot be run: {error.strerror}") from None
    if done.returncode != 0:
        raise UnusableError(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout


def mpich_wheel():
    """The flags of the `mpich` wheel and the folder of its programs, or None if it is absent."""
    try:
        files = {file.name: Path(file.locate()).resolve() for file in metadata.files("mpich") or ()}
    except metadata.PackageNotFoundError:
        return None
    if "mpi.h" not in files:
        return None
    prefix = files["mpi.h"].parent.parent
    return [f"-I{prefix / 'include'}", f"-L{prefix / 'lib'}", "-lmpi"], prefix / "bin"


def wrapper_flags(wrapper, *options):
    is_cray = Path(wrapper).name in ("cc", "CC")
    return shlex.split(output(wrapper, *options, "--cray-print-opts=all" if is_cray else "-show"))


def site_wrappers(hidden_folder):
    """In the order in which mpi4py looks for their libraries: this environment's comes first."""
    folders = [Path(sys.prefix, "bin"), *map(Path, os.get_exec_path())]
    names = ["mpicc", "mpicc.openmpi", "mpicc.mpich"]
    found = [shutil.which("cc")] if "CRAY_MPICH_DIR" in os.environ else []
    for folder in folders:
        if folder.resolve() != hidden_folder:
            found += [shutil.which(name, path=folder) for name in names]
    return list(dict.fromkeys(filter(None, found)))


def values(flags, option):
    return [flag.removeprefix(option) for flag in flags if flag.startswith(option)]


def is_shared_library(path):
    """A wheel cannot hold symbolic links, so its libmpi.so is a linker script."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def find_library(flags, compiler):
    for name in values(flags, "-l"):
        if not name.startswith("mpi") or any(part in name for part in COMPANION_LIBRARIES):
            continue
        file = f"lib{name}.so"
        paths = [path for at in values(flags, "-L") for path in sorted(Path(at).glob(f"{file}*"))]
        paths.append(Path(output(compiler, f"-print-file-name={file}").strip()))
        for path in filter(is_shared_library, paths):
            return str(path.resolve())
    raise UnusableError(f"no shared MPI library is named by: {shlex.join(flags)}")


def describe(origin, flags, compiler):
    includes = values(flags, "-I")
    options = [f"-I{folder}" for folder in includes]
    source = output(compiler, *options, "-E", "-P", "-x", "c", "-", text_input=FAMILY_PROBE)
    return {
        "family": source.split("simulator_family")[-1].strip(),
        "origin": origin,
        "includes": includes,
        "library": find_library(flags, compiler),
    }


def installations(compiler):
    wheel_flags, wheel_programs = mpich_wheel() or (None, None)
    if chosen := os.environ.get("MPICC", "").strip():
        # Sites advise values with options in them, such as "cc -shared".
        words = [chosen] if shutil.which(chosen) else shlex.split(chosen)
        try:
            yield describe(chosen, wrapper_flags(*words), compiler)
        except UnusableError as error:
            sys.exit(f"MPICC={chosen} is not a usable MPI compiler wrapper: {error}")
    for wrapper in site_wrappers(wheel_programs):
        try:
            yield describe(wrapper, wrapper_flags(wrapper), compiler)
        except UnusableError as error:
            print(f"Passing over {wrapper}: {error}", file=sys.stderr)
    if wheel_flags:
        yield describe(f"the mpich {metadata.version('mpich')} wheel", wheel_flags, compiler)


def main():
    by_family = {}
    for installation in installations(sys.argv[1]):
        by_family.setdefault(installation["family"], installation)
    if not by_family:
        sys.exit(
            "No MPI was found: there is no MPICC, no usable mpicc on PATH and no mpich wheel. "
            "Load your site's MPI module, or set MPICC, or run `pip install mpich`. "
            "SIMULATOR_MPI=OFF builds a simulator for one rank only."
        )
    print(json.dumps(list(by_family.values())))


if __name__ == "__main__":
    main()
