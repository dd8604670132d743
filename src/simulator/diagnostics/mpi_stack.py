"""Probes of the MPI library, its launcher, and what it says of CUDA."""

import os
import shutil
import subprocess
import sys

from simulator.build_facts import build_facts
from simulator.diagnostics.finding import Finding, Status
from simulator.distributed.launch import Launch
from simulator.distributed.mpi.binding import FAMILY_NAMES, load_binding, loaded_family
from simulator.distributed.mpi.cuda_aware import cuda_awareness, least_aware, ompi_info_flags
from simulator.distributed.mpi.library import MpiLibrary, loaded_library
from simulator.distributed.mpi.startup import load_mpi, start_mpi

# Words by which `mpirun --version` gives away its family.
_LAUNCHER_FAMILIES = {
    "Open MPI": "openmpi",
    "OpenRTE": "openmpi",
    "HYDRA": "mpich",
    "Intel(R) MPI": "mpich",
}
_THREAD_LEVELS = ("single", "funneled", "serialized", "multiple")
_STATUSES = {"no": Status.ABSENT, "unknown": Status.WARNING, "yes": Status.OK}


def library() -> Finding:
    try:
        load_mpi()
        loaded = loaded_library()
    except RuntimeError:
        if Launch.detect().launcher or "MPI4PY_LIBMPI" in os.environ:
            raise
        remedy = "For several ranks, load your site's MPI module, or run `pip install mpich`."
        return Finding(Status.ABSENT, "mpi4py finds none", remedy)
    data = {"vendor": loaded.vendor, "path": str(loaded.path), "banner": loaded.banner}
    return Finding(Status.OK, f"{loaded.title}, from {loaded.path}", data=data)


def binding() -> Finding:
    if not build_facts().mpi and Launch.detect().size == 1:
        return Finding(Status.ABSENT, "this build runs on one rank only")
    family = load_binding().family
    return Finding(Status.OK, f"simulator._mpi_{family} belongs to this build and this library")


def launch() -> Finding:
    from simulator.distributed.world import World

    mpi = start_mpi()
    world, launcher = World.of(), Launch.detect().launcher
    data = {"launcher": launcher, "ranks": world.size, "nodes": len(set(world.nodes))}
    levels = {getattr(mpi, f"THREAD_{level.upper()}"): level for level in _THREAD_LEVELS}
    data["thread_level"] = levels[mpi.Query_thread()]
    if launcher:
        detail = "{launcher}; ranks: {ranks}, nodes: {nodes}, thread level: {thread_level}"
        return Finding(Status.OK, detail.format(**data), data=data)
    if mismatch := _mpirun_mismatch():
        remedy = "Put that library's own mpirun first on PATH, or set MPI4PY_LIBMPI."
        return Finding(Status.WARNING, mismatch, remedy, data)
    hint = f"mpirun -np 2 {sys.executable} -m simulator doctor"
    return Finding(Status.OK, f"MPI starts; to test transfers too, run `{hint}`", data=data)


def _mpirun_mismatch() -> str | None:
    if not (mpirun := shutil.which("mpirun")):
        return None
    banner = subprocess.run([mpirun, "--version"], capture_output=True, errors="replace").stdout
    ours = loaded_family()
    for word, family in _LAUNCHER_FAMILIES.items():
        if word in banner and family != ours:
            return f"{mpirun} is for {FAMILY_NAMES[family]}, but mpi4py loads {FAMILY_NAMES[ours]}"
    return None


def awareness() -> Finding:
    from simulator.distributed.world import World

    world = World.of()
    verdict, evidence, remedy = least_aware(world.gather_all(cuda_awareness()))
    reports = _tool_reports(loaded_library()) if world.rank == 0 else []
    if verdict != "yes":
        remedy = f"Only the cuda-mpi transport needs it. {remedy}".strip()
    data = {"verdict": verdict, "evidence": [evidence, *reports]}
    return Finding(
        _STATUSES[verdict], "\n".join([f"{verdict}: {evidence}", *reports]), remedy, data
    )


def _tool_reports(loaded: MpiLibrary) -> list[str]:
    """Ask the library's own programs how it was built, which need not be how it runs."""
    if loaded.vendor == "Open MPI":
        flags = ompi_info_flags(loaded)
        reports = [f"ompi_info: {name} is {str(value).lower()}" for name, value in flags.items()]
        if flags.get("mpi_built_with_cuda_support") and (ucx := loaded.run_tool("ucx_info", "-v")):
            reports.append(f"ucx_info -v: {'has' if '--with-cuda' in ucx else 'lacks'} --with-cuda")
        return reports
    lines = (loaded.run_tool("mpichversion") or "").splitlines()
    options = [word for line in lines if "configure" in line for word in line.split()]
    if not options:
        return []
    about_cuda = " ".join(word for word in options if "cuda" in word.lower())
    return [f"mpichversion: configured with {about_cuda or 'no CUDA option'}"]
