"""Whether the loaded MPI takes pointers to GPU memory. One that does not crashes on them."""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from simulator.distributed.mpi import startup
from simulator.distributed.mpi.binding import load_binding
from simulator.distributed.mpi.library import MpiLibrary, is_on, loaded_library, mapped_files
from simulator.errors import MachineError

_USE_ANOTHER = "Use an MPI that was built with CUDA."


class Awareness(NamedTuple):
    verdict: Literal["yes", "no", "unknown"]
    evidence: str
    # What would turn the verdict into "yes".
    remedy: str = ""


@dataclass(frozen=True)
class MpiFacts:
    """The evidence on a library's CUDA support. A field is None if it could not be queried."""

    library: MpiLibrary
    environment: Mapping[str, str]
    loaded_files: Collection[str]
    query: bool | None = None
    opal_cuda_support: bool | None = None
    messaging_layer: str | None = None
    may_be_bound_to_another_gpu: bool = False

    def has_loaded(self, stem: str) -> bool:
        return any(name.startswith(stem) for name in self.loaded_files)


@functools.cache
def cuda_awareness() -> Awareness:
    """Judge whether this process's MPI, which should be running, is CUDA-aware. Local."""
    library = loaded_library()
    files = {path.name for _, path in mapped_files()}
    try:
        binding = load_binding()
    except MachineError:
        return verdict(MpiFacts(library, os.environ, files))
    # MPICH's relatives are known by their settings: their queries are untried, or known to abort.
    query = binding.query_cuda_support() if library.vendor in ("Open MPI", "MPICH") else None
    layer = binding.open_mpi_messaging_layer()
    answers = query, binding.opal_cuda_support(), layer, startup.may_be_bound_to_another_gpu()
    return verdict(MpiFacts(library, os.environ, files, *answers))


def least_aware(answers: Iterable[Awareness]) -> Awareness:
    """Return the least favourable of the ranks' verdicts, since nodes can differ."""
    return min(answers, key=lambda answer: ("no", "unknown", "yes").index(answer.verdict))


def verdict(facts: MpiFacts) -> Awareness:
    rule = _RULES.get(facts.library.vendor)
    if rule is None:
        return Awareness("unknown", f"there is no known way to ask {facts.library.title}")
    answer = rule(facts)
    if answer.verdict == "yes" and facts.may_be_bound_to_another_gpu:
        return Awareness(
            "unknown",
            f"{answer.evidence}, but Omni-Path was started before this rank chose its GPU",
            "Import mpi4py.MPI only after the first run, or choose the GPU before it and ask for "
            "the cuda-mpi transport.",
        )
    return answer


def ompi_info_flags(library: MpiLibrary) -> dict[str, bool]:
    """Return the CUDA flags from this library's own ompi_info, if it has one."""
    text = library.run_tool("ompi_info", "--parsable", "--all") or ""
    if f"ompi:version:full:{'.'.join(map(str, library.version))}" not in text:
        return {}
    pattern = r":(mpi_built_with_cuda_support|opal_cuda_support):value:(\w+)"
    return {name: value in ("true", "1") for name, value in re.findall(pattern, text)}


def _open_mpi(facts: MpiFacts) -> Awareness:
    switch_on = "If it was built with CUDA, launch with `mpirun --mca opal_cuda_support 1`."
    if facts.query is None:
        flags = ompi_info_flags(facts.library)
        if flags.get("mpi_built_with_cuda_support") is False:
            return Awareness("no", "ompi_info says that it was built without CUDA", _USE_ANOTHER)
        if flags.get("opal_cuda_support") is False:
            return Awareness("no", "ompi_info says that opal_cuda_support is off", switch_on)
        return Awareness("unknown", "MPIX_Query_cuda_support could not be called")

    # The query gives the build's flag in Open MPI 4, and from 5 on the state of this run.
    is_live = facts.library.version >= (5,)
    evidence = f"MPIX_Query_cuda_support returns {facts.query:d}"
    if not facts.query and not is_live:
        return Awareness("no", f"{evidence}, so it was built without CUDA", _USE_ANOTHER)
    if facts.opal_cuda_support is False:
        remedy = f"{switch_on} If not, use one that was."
        return Awareness("no", f"{evidence} and opal_cuda_support is off", remedy)
    if not facts.query:
        remedy = "Run on a node with a GPU and its driver, with an MPI that was built with CUDA."
        return Awareness("no", f"{evidence}, so CUDA is not active in this run", remedy)
    if not is_live and facts.opal_cuda_support is None:
        return Awareness("unknown", f"{evidence}, but opal_cuda_support could not be read")

    if facts.messaging_layer == "ucx":
        return _over_ucx(facts, evidence)
    if facts.messaging_layer == "ob1" or (is_live and facts.messaging_layer):
        return Awareness("yes", f"{evidence} and messages go over {facts.messaging_layer}")
    return Awareness(
        "unknown",
        f"{evidence}, but messages go over {facts.messaging_layer or 'an unknown layer'}",
        "Launch with `mpirun --mca pml ucx` or `--mca pml ob1`.",
    )


def _over_ucx(facts: MpiFacts, evidence: str) -> Awareness:
    if not facts.has_loaded("libuct_cuda"):
        return Awareness(
            "no",
            f"{evidence}, but messages go over a UCX that has not loaded libuct_cuda",
            "Use a UCX whose `ucx_info -v` shows --with-cuda, or launch with `--mca pml ob1`.",
        )
    setting = facts.environment.get("UCX_TLS") or "all"
    names_cuda = not {"all", "cuda", "cuda_copy"}.isdisjoint(setting.lstrip("^").split(","))
    if names_cuda == setting.startswith("^"):
        return Awareness(
            "no",
            f"{evidence}, but UCX_TLS={setting} leaves out CUDA",
            "Unset UCX_TLS, or let it include cuda.",
        )
    return Awareness("yes", f"{evidence} and messages go over a UCX that has loaded libuct_cuda")


def _mpich(facts: MpiFacts) -> Awareness:
    # The banner has the configure line that mpichversion prints.
    is_configured = _configured_with_cuda(facts.library)
    if facts.query:
        return Awareness("yes", "MPIX_GPU_query_support says that CUDA is supported")
    if facts.query is False:
        evidence = "MPIX_GPU_query_support says that CUDA is not supported"
        if is_configured:
            remedy = "Set MPIR_CVAR_ENABLE_GPU=1, and run on a node with a GPU."
            return Awareness("no", f"{evidence}, though it was configured with CUDA", remedy)
        return Awareness("no", evidence, _USE_ANOTHER)
    if facts.library.version < (3, 4):
        return Awareness("no", "MPICH has GPU support only from version 3.4 on", _USE_ANOTHER)
    # Its configure script also finds CUDA unasked, so a line without the option proves nothing.
    option = "has" if is_configured else "lacks"
    return Awareness(
        "unknown",
        f"MPIX_GPU_query_support could not be called; its configure line {option} --with-cuda",
    )


def _cray(facts: MpiFacts) -> Awareness:
    variable = startup.CRAY_GPU_SWITCH
    if not is_on(facts.environment, variable):
        return Awareness("no", f"{variable} is not 1", f"Set {variable}=1.")
    if not facts.has_loaded("libmpi_gtl_cuda"):
        return Awareness(
            "no", f"{variable} is 1, but libmpi_gtl_cuda.so is not loaded", startup.LINK_CRAY_GTL
        )
    return Awareness("yes", f"{variable} is 1 and libmpi_gtl_cuda.so is loaded")


def _mvapich(facts: MpiFacts) -> Awareness:
    variable = "MV2_USE_CUDA" if "MVAPICH2" in facts.library.title else "MVP_ENABLE_GPU"
    if not is_on(facts.environment, variable):
        return Awareness("no", f"{variable} is not 1", f"With a CUDA build, set {variable}=1.")
    if not _configured_with_cuda(facts.library):
        evidence = f"{variable} is 1, but its configure line does not mention CUDA"
        return Awareness("unknown", evidence, _USE_ANOTHER)
    return Awareness("yes", f"{variable} is 1 and it was configured with CUDA")


def _intel(facts: MpiFacts) -> Awareness:
    if not is_on(facts.environment, "I_MPI_OFFLOAD"):
        return Awareness("no", "I_MPI_OFFLOAD is not on", "Set I_MPI_OFFLOAD=1.")
    return Awareness("yes", "I_MPI_OFFLOAD is on")


def _configured_with_cuda(library: MpiLibrary) -> bool:
    return re.search(r"--(with|enable)-cuda(?!=no\b|-)", library.banner) is not None


_RULES: dict[str | None, Callable[[MpiFacts], Awareness]] = {
    "Open MPI": _open_mpi,
    "MPICH": _mpich,
    "Cray MPICH": _cray,
    "MVAPICH": _mvapich,
    "Intel MPI": _intel,
}
