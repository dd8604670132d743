"""Probes of the package itself: how it was built, and whether its parts load."""

import importlib
import platform
import sys
from importlib import metadata

from simulator.build_facts import REINSTALL, build_facts, load_extension
from simulator.diagnostics.finding import Finding, Status

# Each distribution that the package requires, with a module that shows it to work.
_DEPENDENCIES = {
    "numpy": "numpy",
    "mpi4py": "mpi4py",
    "openqasm3": "openqasm3.parser",
    "psutil": "psutil",
    "nvidia-ml-py": "pynvml",
}


def system() -> Finding:
    detail = f"Python {platform.python_version()} ({sys.executable}) on {platform.platform()}"
    return Finding(Status.OK, detail)


def package() -> Finding:
    facts = build_facts()
    detail = f"{facts.version} in {facts.folder}, built by {facts.compiler}"
    if facts.checkout:
        detail += f"; editable, from {facts.checkout}"
    data = {"version": facts.version, "folder": str(facts.folder), "compiler": facts.compiler}
    return Finding(Status.OK, detail, data=data)


def dependencies() -> Finding:
    versions, faults = {}, {}
    for distribution, module in _DEPENDENCIES.items():
        try:
            importlib.import_module(module)
            versions[distribution] = metadata.version(distribution)
        except Exception as error:
            faults[distribution] = f"{distribution} does not load: {error}"
    if faults:
        remedy = f"Run `pip install --force-reinstall {' '.join(faults)}`."
        return Finding(Status.FAILED, "\n".join(faults.values()), remedy, versions)
    detail = ", ".join(f"{name} {version}" for name, version in versions.items())
    return Finding(Status.OK, detail, data=versions)


def cpu_kernels() -> Finding:
    load_extension("_core")
    return Finding(Status.OK, "simulator._core belongs to this build and loads")


def cuda_kernels() -> Finding:
    facts = build_facts()
    if not facts.cuda_version:
        remedy = f"For GPUs, put nvcc on PATH and run `SIMULATOR_CUDA=ON {REINSTALL}`."
        return Finding(Status.ABSENT, f"not built, because {facts.cuda_absence}", remedy)
    load_extension("_cuda")
    architectures = facts.cuda_architectures.split()
    return Finding(
        Status.OK,
        f"CUDA {facts.cuda_version}, runtime built in, architectures {', '.join(architectures)}",
        data={"cuda_version": facts.cuda_version, "architectures": architectures},
    )


def mpi_bindings() -> Finding:
    builds = build_facts().mpi
    if not builds:
        remedy = f"For several ranks, run `SIMULATOR_MPI=ON {REINSTALL}`."
        return Finding(Status.ABSENT, "not built, because SIMULATOR_MPI was OFF", remedy)
    detail = "\n".join(f"{build.family} family, from {build.origin}" for build in builds)
    return Finding(Status.OK, detail, data={build.family: build.origin for build in builds})
