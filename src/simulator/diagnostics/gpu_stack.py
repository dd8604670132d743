"""Probes of the driver, the GPUs, CuPy and cuQuantum, and of whether they fit each other."""

import re
from collections.abc import Sequence
from importlib import metadata

from simulator.build_facts import REINSTALL, BuildError, build_facts
from simulator.diagnostics.finding import Finding, Status

# (major, minor), of CUDA or of a GPU's compute capability.
Version = tuple[int, int]
# Jetson's GPUs run only machine code that was built for them.
_TEGRAS = ((8, 7), (10, 1), (11, 0))


def driver() -> Finding:
    import pynvml

    supported = _driver_cuda()
    if supported is None:
        remedy = "For GPUs, run on a node that has them. A container needs `--gpus all` or `--nv`."
        return Finding(Status.ABSENT, "no NVIDIA driver was found", remedy)
    version = pynvml.nvmlSystemGetDriverVersion()
    detail = f"{version}, for CUDA up to {_text(supported)}"
    data = {"version": version, "cuda_version": _text(supported)}
    built = _built_cuda()
    if built and built[0] > supported[0]:
        return Finding(
            Status.FAILED,
            f"{detail}, but the kernels were built with CUDA {_text(built)}",
            f"Update the driver, or reinstall with the nvcc of CUDA {supported[0]}: `{REINSTALL}`.",
            data,
        )
    return Finding(Status.OK, detail, data=data)


def gpus() -> Finding:
    import pynvml

    built, supported = _built_cuda(), _driver_cuda()
    if supported is None:
        return Finding(Status.ABSENT, "none, without a driver")
    lines, devices, unfit = [], [], set()
    for index in range(pynvml.nvmlDeviceGetCount()):
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        name, uuid = pynvml.nvmlDeviceGetName(handle), pynvml.nvmlDeviceGetUUID(handle)
        capability = tuple(pynvml.nvmlDeviceGetCudaComputeCapability(handle))
        architecture = "{}{}".format(*capability)
        lines.append(f"{index}: {name}, sm_{architecture}, {uuid}")
        devices.append({"name": name, "architecture": f"sm_{architecture}", "uuid": uuid})
        if built and not kernels_fit(
            build_facts().cuda_architectures.split(), capability, supported >= built
        ):
            unfit.add(architecture)
    if not devices:
        return Finding(Status.ABSENT, "the driver sees no GPU", "Ask the scheduler for GPUs.")
    if unfit:
        lines.append(f"this build has no kernels that run on sm_{', sm_'.join(sorted(unfit))}")
        remedy = (
            f"Run `CUDAARCHS='{';'.join(sorted(unfit))}' {REINSTALL}`. "
            "A V100 (sm_70) needs the nvcc of CUDA 12."
        )
        return Finding(Status.FAILED, "\n".join(lines), remedy, {"devices": devices})
    return Finding(Status.OK, "\n".join(lines), data={"devices": devices})


def kernels_fit(architectures: Sequence[str], gpu: tuple[int, ...], driver_reads_ptx: bool) -> bool:
    """Whether a build for these CMake architectures has code that a GPU can run."""
    for entry in architectures:
        parts = re.fullmatch(r"(\d+)(\d)([af]?)(-real|-virtual)?", entry)
        if not parts:
            # "native" and "all" do not say. The back end's live probe will.
            return True
        built, variant, kind = (int(parts[1]), int(parts[2])), parts[3], parts[4]
        if built > gpu or (variant == "a" and built != gpu):
            continue
        same_generation = built[0] == gpu[0]
        if kind != "-virtual" and (built == gpu if gpu in _TEGRAS else same_generation):
            return True
        if kind != "-real" and driver_reads_ptx and (same_generation or not variant):
            return True
    return False


def cupy() -> Finding:
    supported = _driver_cuda()
    extra = f"cupy-cuda{_usable_major()}x"
    found = _installed(r"cupy(-cuda\w+)?")
    if not found:
        return Finding(Status.ABSENT, "not installed", f"For GPUs, run `pip install {extra}`.")
    if len(found) > 1:
        return Finding(
            Status.FAILED,
            f"{' and '.join(found)} overwrite each other",
            f"Run `pip uninstall {' '.join(found)}`, then `pip install {extra}`.",
        )
    [(name, version)] = found.items()
    detail = f"{name} {version}"
    if supported and max(cuda_majors([name]), default=0) > supported[0]:
        return Finding(
            Status.FAILED,
            f"{detail} is too new for the driver, which is for CUDA up to {_text(supported)}",
            f"Run `pip uninstall {name}`, then `pip install {extra}`.",
            found,
        )
    import cupy

    # Without a driver the runtime answers nothing, not even this.
    if supported:
        detail += f", with CUDA runtime {_text(_decode(cupy.cuda.runtime.runtimeGetVersion()))}"
    return Finding(Status.OK, detail, data=found)


def cuquantum() -> Finding:
    found = _installed(r"(cuquantum-python|custatevec)(-cu\d+)?")
    if not any(name.startswith("cuquantum-python") for name in found):
        remedy = (
            f"For the custatevec back end, run `pip install cuquantum-python-cu{_usable_major()}` "
            "on Python 3.12 or later."
        )
        return Finding(Status.ABSENT, "not installed", remedy)
    detail = ", ".join(f"{name} {version}" for name, version in found.items())
    names = [*found, *_installed(r"cupy-cuda\w+")]
    if len(cuda_majors(names)) > 1:
        return Finding(
            Status.FAILED,
            f"{detail}; these are not for one version of CUDA: {', '.join(names)}",
            "Uninstall them, then install CuPy and cuquantum-python-cu12 or -cu13 for one CUDA.",
            found,
        )
    from cuquantum.bindings import custatevec

    return Finding(Status.OK, f"{detail}; cuStateVec {custatevec.get_version()} loads", data=found)


def cuda_majors(distributions: Sequence[str]) -> set[int]:
    """Return the CUDA versions in package names such as cupy-cuda12x and custatevec-cu13."""
    return {int(major) for name in distributions for major in re.findall(r"-cu(?:da)?(\d\d)", name)}


def _installed(pattern: str) -> dict[str, str]:
    found = {}
    for distribution in metadata.distributions():
        name = (distribution.name or "").lower().replace("_", "-")
        if re.fullmatch(pattern, name):
            found[name] = distribution.version
    return dict(sorted(found.items()))


def _usable_major() -> int:
    """Return the version of CUDA for which to install packages."""
    return min(filter(None, [_built_cuda(), _driver_cuda()]), default=(13, 0))[0]


def _built_cuda() -> Version | None:
    try:
        major, _, minor = build_facts().cuda_version.partition(".")
    except BuildError:
        return None
    return (int(major), int(minor)) if major else None


def _driver_cuda() -> Version | None:
    """Return the latest CUDA that the driver supports, if there is a driver."""
    import pynvml

    try:
        pynvml.nvmlInit()
    except (pynvml.NVMLError_LibraryNotFound, pynvml.NVMLError_DriverNotLoaded):
        return None
    return _decode(pynvml.nvmlSystemGetCudaDriverVersion())


def _decode(number: int) -> Version:
    return number // 1000, number % 1000 // 10


def _text(version: Version) -> str:
    return "{}.{}".format(*version)
