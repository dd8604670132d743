"""How this copy of the package was built, and whether its extensions belong to that build."""

import functools
import hashlib
import importlib
import importlib.util
import json
import mmap
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from simulator.errors import MachineError

_RECORD = "_build_facts.json"
REINSTALL = "pip install --force-reinstall --no-deps --no-cache-dir ."
REBUILD = f"Reinstall from the source folder: `{REINSTALL}`."

# Made on request, by the module's __getattr__.
__version__: str


class BuildError(MachineError, ImportError):
    """A compiled part is missing, or is not the one that belongs to this package."""

    def __init__(self, fault: str, remedy: str = REBUILD) -> None:
        super().__init__(fault, remedy)
        self.fault, self.remedy = fault, remedy

    def __str__(self) -> str:
        return f"{self.fault}. {self.remedy}"


@dataclass(frozen=True)
class MpiBuild:
    """The MPI installation that one binding was compiled and checked against."""

    family: str
    origin: str
    includes: list[str]
    library: str


@dataclass(frozen=True)
class BuildFacts:
    """The record that cmake/BuildFacts.cmake writes. What does not apply is empty."""

    version: str
    compiler: str
    python: str
    cuda_version: str
    cuda_absence: str
    # As in CMAKE_CUDA_ARCHITECTURES, separated by spaces.
    cuda_architectures: str
    mpi: tuple[MpiBuild, ...]
    # The source folder of an editable install, and the SHA-256 of each C++ file in it.
    checkout: str
    sources: dict[str, str]
    # Every extension of this build contains this text.
    stamp: str
    folder: Path


@functools.cache
def build_facts() -> BuildFacts:
    """Read this build's record. Raises `BuildError` if the package's folder holds none."""
    for folder in map(Path, sys.modules["simulator"].__path__):
        if (folder / _RECORD).is_file():
            return _read_record(folder)
    unbuilt = f"simulator was imported from {Path(__file__).parent}, which holds no compiled build"
    for entry in sys.path:
        if (installed := Path(entry, "simulator", _RECORD)).is_file():
            raise BuildError(
                f"{unbuilt} and shadows the installed package in {installed.parent}",
                "Take it off PYTHONPATH or leave that folder, or install with `pip install -e .`.",
            )
    raise BuildError(unbuilt, "Install it with `pip install .` or `pip install -e .`.")


def _read_record(folder: Path) -> BuildFacts:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        record["mpi"] = tuple(MpiBuild(**build) for build in record["mpi"])
        return BuildFacts(**record, folder=folder)
    except (ValueError, KeyError, TypeError) as error:
        raise BuildError(f"{folder / _RECORD} is damaged or stale ({error})") from None


@functools.cache
def load_extension(name: str) -> ModuleType:
    """Import `simulator.NAME`. One from another build raises `BuildError` and is not run."""
    _check_extension(name)
    if name == "_cuda":
        # Its functions take the planner's types.
        load_extension("_core")
    try:
        return importlib.import_module(f"simulator.{name}")
    except ImportError as error:
        raise BuildError(f"simulator.{name} does not load: {error}") from error


def _check_extension(name: str) -> None:
    facts = build_facts()
    if name == "_cuda" and not facts.cuda_version:
        raise BuildError(
            f"this build has no CUDA kernels, because {facts.cuda_absence}",
            f"With nvcc on PATH, run this in the source folder: `SIMULATOR_CUDA=ON {REINSTALL}`.",
        )
    spec = importlib.util.find_spec(f"simulator.{name}")
    if spec is None or spec.origin is None:
        running = "{}.{}".format(*sys.version_info)
        cause = f", which was built for Python {facts.python}, not {running}"
        raise BuildError(
            f"simulator.{name} is missing from {facts.folder}"
            + (cause if facts.python != running else "")
        )
    path = Path(spec.origin)
    if not _contains(path, facts.stamp.encode()):
        if not path.parent.samefile(facts.folder):
            raise BuildError(
                f"{path} is from another build and shadows the simulator.{name} in {facts.folder}",
                "Delete it.",
            )
        raise BuildError(f"{path} is stale: it is left over from another build")
    _check_checkout()


def _contains(path: Path, text: bytes) -> bool:
    if path.stat().st_size == 0:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text) >= 0


@functools.cache
def _check_checkout() -> None:
    facts = build_facts()
    if not facts.checkout:
        return
    for source, digest in facts.sources.items():
        path = Path(facts.checkout, source)
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            raise BuildError(
                f"the compiled extensions are stale: {path} has changed since they were built",
                f"Run `pip install -e .` again in {facts.checkout}.",
            )


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return build_facts().version
    except BuildError:
        return "unknown"
