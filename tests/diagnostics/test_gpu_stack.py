"""Whether driver, GPUs, kernels, CuPy and cuQuantum fit each other, on made-up machines."""

import dataclasses
import functools
from importlib import metadata

import pynvml
import pytest

from simulator.build_facts import build_facts
from simulator.diagnostics import gpu_stack


@pytest.fixture
def pretend(monkeypatch, tmp_path):
    def machine(driver_cuda=13000, gpu=(9, 0), packages=()):
        facts = dataclasses.replace(
            build_facts(), cuda_version="13.0", cuda_architectures="75-real 80-real 90"
        )
        monkeypatch.setattr(gpu_stack, "build_facts", lambda: facts)
        answers = {
            "Init": None,
            "SystemGetDriverVersion": "580.1",
            "SystemGetCudaDriverVersion": driver_cuda,
            "DeviceGetCount": 1,
            "DeviceGetHandleByIndex": None,
            "DeviceGetName": "Some GPU",
            "DeviceGetUUID": "GPU-1234",
            "DeviceGetCudaComputeCapability": gpu,
        }
        for name, answer in answers.items():
            monkeypatch.setattr(pynvml, f"nvml{name}", lambda *_, answer=answer: answer)
        for name in packages:
            folder = tmp_path / f"{name.replace('-', '_')}-1.0.dist-info"
            folder.mkdir()
            (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        only_these = functools.partial(metadata.distributions, path=[str(tmp_path)])
        monkeypatch.setattr(metadata, "distributions", only_these)

    return machine


@pytest.mark.parametrize(
    ("probe", "machine", "status", "words"),
    [
        ("driver", {}, "ok", "580.1, for CUDA up to 13.0"),
        (
            "driver",
            {"driver_cuda": 12040},
            "failed",
            "12.4, but the kernels were built with CUDA 13",
        ),
        ("gpus", {}, "ok", "Some GPU, sm_90, GPU-1234"),
        ("gpus", {"gpu": (7, 0)}, "failed", "no kernels that run on sm_70"),
        ("cupy", {}, "absent", "pip install cupy-cuda13x"),
        ("cupy", {"driver_cuda": 12040}, "absent", "pip install cupy-cuda12x"),
        ("cupy", {"packages": ["cupy-cuda12x", "cupy-cuda13x"]}, "failed", "overwrite each other"),
        ("cupy", {"driver_cuda": 12040, "packages": ["cupy-cuda13x"]}, "failed", "too new"),
        ("cuquantum", {}, "absent", "pip install cuquantum-python-cu13"),
        (
            "cuquantum",
            {"packages": ["cupy-cuda13x", "cuquantum-python-cu12"]},
            "failed",
            "not for one version of CUDA",
        ),
    ],
)
def test_misfit_is_named_with_a_remedy(pretend, probe, machine, status, words):
    pretend(**machine)
    finding = getattr(gpu_stack, probe)()
    assert finding.status == status
    assert words in f"{finding.detail} {finding.remedy}"
    assert bool(finding.remedy) == (status != "ok")


@pytest.mark.parametrize(
    ("architectures", "gpu", "driver_reads_ptx", "fits"),
    [
        ("80-real", (8, 6), False, True),
        ("86-real", (8, 0), True, False),
        ("80-real", (9, 0), True, False),
        ("80-real", (8, 7), True, False),
        ("80", (8, 7), True, True),
        ("87-real", (8, 7), False, True),
        ("90", (12, 0), True, True),
        ("90", (12, 0), False, False),
        ("90-virtual", (9, 0), False, False),
        ("90a", (9, 0), False, True),
        ("90a", (10, 0), True, False),
        ("100f", (10, 3), False, True),
        ("100f", (12, 0), True, False),
    ],
)
def test_machine_code_fits_its_generation_and_ptx_any_later(
    architectures, gpu, driver_reads_ptx, fits
):
    assert gpu_stack.kernels_fit(architectures.split(), gpu, driver_reads_ptx) == fits
