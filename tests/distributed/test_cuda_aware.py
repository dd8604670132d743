"""The verdict on CUDA-awareness, from the facts that each MPI library gives."""

from pathlib import Path

import pytest

from simulator.distributed.mpi.cuda_aware import MpiFacts, verdict
from simulator.distributed.mpi.library import MpiLibrary

NOWHERE = Path("/no/lib/libmpi.so")


def library(banner, *version):
    return MpiLibrary(banner, version, NOWHERE)


OPEN_MPI_4 = library("Open MPI v4.1.6, package: Debian OpenMPI, ident: 4.1.6", 4, 1, 6)
OPEN_MPI_5 = library("Open MPI v5.0.8, package: Open MPI conda Distribution", 5, 0, 8)
MPICH_3 = library("MPICH Version:\t3.3.2\nMPICH configure:\t--prefix=/usr", 3, 3, 2)
MPICH = library("MPICH Version:      4.2.3\nMPICH configure:    --without-cuda", 4, 2, 3)
MPICH_CUDA = library("MPICH Version:      4.2.3\nMPICH configure:    --with-cuda=/cuda", 4, 2, 3)
CRAY = library("MPI VERSION    : CRAY MPICH version 8.1.28.29 (ANL base 3.4a2)\n", 3, 4, 0)
MVAPICH_2 = library("MVAPICH2 Version      :\t2.3.7\nMVAPICH2 configure :\t--enable-cuda", 2, 3, 7)
MVAPICH_3 = library("MVAPICH Version:\t3.0\nMVAPICH configure:\t--with-cuda=/cuda", 3, 0, 0)
MVAPICH_PLAIN = library("MVAPICH Version:\t3.0\nMVAPICH configure:\t--with-cuda=no", 3, 0, 0)
INTEL = library("Intel(R) MPI Library 2021.13 for Linux* OS\n", 2021, 13, 0)

ON = {"query": True, "opal_cuda_support": True}
UCX = ON | {"messaging_layer": "ucx", "files": ["libuct_cuda.so.0.0.0"]}
GTL = {"files": ["libmpi_gtl_cuda.so.0"]}

# The library, what is seen of it (capitals are environment variables), the verdict, its evidence.
CASES = [
    (OPEN_MPI_4, {"query": False}, "no", "built without CUDA"),
    (OPEN_MPI_4, ON | {"opal_cuda_support": False}, "no", "opal_cuda_support is off"),
    (OPEN_MPI_4, {"query": True}, "unknown", "opal_cuda_support could not be read"),
    (OPEN_MPI_4, ON | {"messaging_layer": "ob1"}, "yes", "over ob1"),
    (OPEN_MPI_4, ON | {"messaging_layer": "cm"}, "unknown", "over cm"),
    (OPEN_MPI_5, {"query": False, "opal_cuda_support": False}, "no", "opal_cuda_support is off"),
    (OPEN_MPI_5, ON | {"query": False}, "no", "not active in this run"),
    (OPEN_MPI_5, UCX, "yes", "has loaded libuct_cuda"),
    (OPEN_MPI_5, UCX | {"files": []}, "no", "has not loaded libuct_cuda"),
    (OPEN_MPI_5, UCX | {"UCX_TLS": "rc,sm"}, "no", "UCX_TLS=rc,sm"),
    (OPEN_MPI_5, UCX | {"UCX_TLS": "^cuda"}, "no", "UCX_TLS=^cuda"),
    (OPEN_MPI_5, UCX | {"UCX_TLS": "^tcp"}, "yes", "UCX"),
    (OPEN_MPI_5, UCX | {"UCX_TLS": "rc,cuda_copy"}, "yes", "UCX"),
    (OPEN_MPI_5, {}, "unknown", "could not be called"),
    (MPICH_CUDA, {"query": True}, "yes", "MPIX_GPU_query_support"),
    (MPICH_CUDA, {"query": False}, "no", "though it was configured with CUDA"),
    (MPICH_CUDA, {}, "unknown", "has --with-cuda"),
    (MPICH, {"query": False}, "no", "CUDA is not supported"),
    (MPICH, {}, "unknown", "lacks --with-cuda"),
    (MPICH_3, {}, "no", "3.4"),
    (CRAY, GTL | {"MPICH_GPU_SUPPORT_ENABLED": "1"}, "yes", "libmpi_gtl_cuda.so is loaded"),
    (CRAY, GTL | {"MPICH_GPU_SUPPORT_ENABLED": "0"}, "no", "MPICH_GPU_SUPPORT_ENABLED is not 1"),
    (CRAY, {"MPICH_GPU_SUPPORT_ENABLED": "1"}, "no", "libmpi_gtl_cuda.so is not loaded"),
    (MVAPICH_2, {"MV2_USE_CUDA": "1"}, "yes", "MV2_USE_CUDA is 1"),
    (MVAPICH_2, {"MVP_ENABLE_GPU": "1"}, "no", "MV2_USE_CUDA is not 1"),
    (MVAPICH_3, {"MVP_ENABLE_GPU": "1"}, "yes", "MVP_ENABLE_GPU is 1"),
    (MVAPICH_PLAIN, {"MVP_ENABLE_GPU": "1"}, "unknown", "does not mention CUDA"),
    (INTEL, {"I_MPI_OFFLOAD": "1"}, "yes", "I_MPI_OFFLOAD is on"),
    (INTEL, {}, "no", "I_MPI_OFFLOAD is not on"),
    (library("Acme MPI 1.0", 1, 0, 0), {}, "unknown", "Acme MPI 1.0"),
]


@pytest.mark.parametrize(("mpi", "seen", "expected", "evidence"), CASES)
def test_verdict_comes_with_its_evidence_and_a_no_with_a_remedy(mpi, seen, expected, evidence):
    answers = {name: seen.get(name) for name in ("query", "opal_cuda_support", "messaging_layer")}
    found = verdict(MpiFacts(mpi, seen, seen.get("files", []), **answers))
    assert found.verdict == expected
    assert evidence in found.evidence
    assert found.remedy or expected != "no"


def test_a_network_that_may_serve_another_gpu_turns_yes_into_unknown():
    facts = MpiFacts(MPICH_CUDA, {}, [], query=True, may_be_bound_to_another_gpu=True)
    assert verdict(facts).verdict == "unknown"
    assert "Omni-Path" in verdict(facts).evidence


@pytest.mark.parametrize(
    ("version", "built", "enabled", "expected"),
    [
        ("5.0.8", "false", "false", "no"),
        ("5.0.8", "true", "false", "no"),
        ("5.0.8", "true", "true", "unknown"),
        # The program of another installation is not believed.
        ("4.1.6", "false", "false", "unknown"),
    ],
)
def test_ompi_info_alone_can_say_no_but_never_yes(tmp_path, version, built, enabled, expected):
    tool = tmp_path / "bin/ompi_info"
    tool.parent.mkdir()
    tool.write_text(
        f"#!/bin/sh\necho ompi:version:full:{version}\n"
        f"echo mca:mpi:base:param:mpi_built_with_cuda_support:value:{built}\n"
        f"echo mca:opal:base:param:opal_cuda_support:value:{enabled}\n"
    )
    tool.chmod(0o755)
    mpi = MpiLibrary(OPEN_MPI_5.banner, OPEN_MPI_5.version, tmp_path / "lib/libmpi.so.40")
    assert verdict(MpiFacts(mpi, {}, [])).verdict == expected
