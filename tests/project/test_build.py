"""Real builds of a copy of the checkout, and the check that follows linking."""

import ctypes.util
import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from simulator.build_facts import build_facts

CHECKOUT = Path(__file__).parents[2]
BUILD_WHEEL = """
import json, sys
from scikit_build_core.build import build_wheel
build_wheel("dist", {"build-dir": "build", **json.loads(sys.argv[1])})
"""
COMPILE_NOTHING = {"build.tool-args": "-n", "install.components": "none"}
MODULE_WITHOUT_MPI = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "empty"};
PyMODINIT_FUNC PyInit__mpi_FAMILY() { return PyModule_Create(&definition); }
"""


def run(*command, cwd=None, **env):
    """The exit status, and all output on one line, since CMake wraps its messages."""
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, timeout=300
    )
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    pytest.importorskip("scikit_build_core")
    root = tmp_path_factory.mktemp("checkout")
    for name in ("pyproject.toml", "CMakeLists.txt", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, root)
    for name in ("cmake", "cpp", "mpitests"):
        shutil.copytree(CHECKOUT / name, root / name)
    (root / "src/simulator").mkdir(parents=True)
    return root


def build(tree, settings, **env):
    env = {"SIMULATOR_CUDA": "OFF", "SIMULATOR_MPI": "ON"} | env
    return run(sys.executable, "-c", BUILD_WHEEL, json.dumps(settings), cwd=tree, **env)


@pytest.fixture
def mpi():
    """An MPI that the installed package has a binding for, and that is still where it was."""
    found = [mpi for mpi in build_facts().mpi if Path(mpi.library).is_file()]
    if not found:
        pytest.skip("none of the MPIs that this package was built with is here")
    return found[0]


def check(mpi, family, library):
    [binding] = build_facts().folder.glob(f"_mpi_{mpi.family}.*.so")
    return run(sys.executable, CHECKOUT / "cmake/check_build.py", binding, family, library)


def fake_nvcc(folder, output):
    nvcc = folder / "nvcc"
    nvcc.write_text(f"#!/bin/sh\nprintf '%s\\n' {output}\n")
    nvcc.chmod(0o755)
    return nvcc


@pytest.mark.slow
def test_build_fails_when_its_mpi_binding_has_no_mpi_in_it(tree, mpi):
    source = MODULE_WITHOUT_MPI.replace("FAMILY", mpi.family)
    (tree / "cpp/bindings/mpi_module.cpp").write_text(source)
    shutil.rmtree(tree / "dist", ignore_errors=True)
    status, output = build(tree, {"build.targets": f"_mpi_{mpi.family}"})
    assert status != 0
    assert f"the build check of _mpi_{mpi.family}." in output
    assert "it has no MPI binding in it" in output
    assert not list(tree.glob("dist/*.whl"))


def test_only_a_build_with_mpi_off_needs_no_mpi(tree):
    status, output = build(tree, COMPILE_NOTHING, MPICC="/no/mpicc")
    assert status != 0
    assert "MPICC=/no/mpicc is not a usable MPI compiler wrapper" in output

    status, output = build(tree, COMPILE_NOTHING, MPICC="/no/mpicc", SIMULATOR_MPI="OFF")
    assert status == 0, output
    facts = json.loads((tree / "build/_build_facts.json").read_bytes())
    assert facts["mpi"] == []
    assert facts["cuda_absence"] == "SIMULATOR_CUDA was OFF"


def test_cuda_that_is_too_old_is_left_out_unless_it_was_demanded(tree, tmp_path):
    nvcc = fake_nvcc(tmp_path, "'Cuda compilation tools, release 11.8, V11.8.89'")
    env = {"CUDACXX": str(nvcc), "SIMULATOR_MPI": "OFF"}
    status, output = build(tree, COMPILE_NOTHING, SIMULATOR_CUDA="AUTO", **env)
    assert status == 0, output
    assert (
        "version 11.8"
        in json.loads((tree / "build/_build_facts.json").read_bytes())["cuda_absence"]
    )

    status, output = build(tree, COMPILE_NOTHING, SIMULATOR_CUDA="ON", **env)
    assert status != 0
    assert "SIMULATOR_CUDA is ON, but nvcc was version 11.8" in output


@pytest.mark.parametrize("hook", ["wheel", "editable"])
def test_nvcc_is_asked_of_pip_only_if_it_is_demanded_and_missing(hook, tmp_path, monkeypatch):
    pytest.importorskip("scikit_build_core")
    monkeypatch.chdir(CHECKOUT)
    monkeypatch.syspath_prepend(CHECKOUT / "cmake")
    monkeypatch.setattr("find_nvcc.USUAL_TOOLKIT", tmp_path)
    requires = getattr(importlib.import_module("build_backend"), f"get_requires_for_build_{hook}")

    def asks(**env):
        with mock.patch.dict(os.environ, {"PATH": str(tmp_path)} | env, clear=True):
            return any(package.startswith("cuda-toolkit[nvcc") for package in requires())

    assert asks(SIMULATOR_CUDA="ON") and asks(SIMULATOR_CUDA="on", CUDACXX="")
    assert not (asks() or asks(SIMULATOR_CUDA="OFF") or asks(SIMULATOR_CUDA="ON", CUDACXX="nvcc"))
    (folder := tmp_path / "toolkit/bin").mkdir(parents=True)
    fake_nvcc(folder, "")
    assert not asks(SIMULATOR_CUDA="ON", PATH=str(folder))
    assert not asks(SIMULATOR_CUDA="ON", CUDA_HOME=str(folder.parent))


CUDA_12_6 = "70 72 75 80 86 87 89 90"
CUDA_12_8 = f"{CUDA_12_6} 100 101 120"
CUDA_13 = "75 80 86 87 88 89 90 100 110 103 120 121"


@pytest.mark.parametrize(
    ("known", "processor", "chosen"),
    [
        (CUDA_12_6, "x86_64", "70-real 75-real 80 90"),
        (CUDA_12_6, "aarch64", "70-real 75-real 80 87-real 90"),
        (CUDA_12_8, "aarch64", "70-real 75-real 80 87-real 90-real 100-real 101-real 120"),
        (CUDA_13, "x86_64", "75-real 80 90-real 100-real 120"),
        (CUDA_13, "aarch64", "75-real 80 87-real 90-real 100-real 110-real 120"),
    ],
)
def test_default_architectures_are_those_that_the_toolkit_knows(tmp_path, known, processor, chosen):
    cmake = Path(pytest.importorskip("cmake").CMAKE_BIN_DIR, "cmake")
    nvcc = fake_nvcc(tmp_path, " ".join(f"sm_{number}" for number in known.split()))
    (script := tmp_path / "script.cmake").write_text(
        f"include({CHECKOUT}/cmake/CudaArchitectures.cmake)\n"
        f"default_cuda_architectures(chosen {nvcc} {processor})\n"
        'message("${chosen}")\n'
    )
    assert run(cmake, "-P", script) == (0, chosen.replace(" ", ";"))


def test_check_passes_the_installed_binding(mpi):
    status, output = check(mpi, mpi.family, mpi.library)
    assert status == 0, output
    assert " binds " in output


def test_check_refuses_a_library_that_is_no_mpi(mpi):
    status, output = check(mpi, mpi.family, ctypes.util.find_library("m"))
    assert status != 0
    assert "is not an MPI library" in output


def test_check_refuses_a_header_of_another_family_than_the_library(mpi):
    status, output = check(mpi, "mpich" if mpi.family == "openmpi" else "openmpi", mpi.library)
    assert status != 0
    assert "whose header and library belong together" in output


def find_mpi(**env):
    # -S hides the `mpich` wheel, and another prefix hides any mpicc that lies beside Python.
    code = (
        "import runpy, sys; sys.prefix = '/none'; runpy.run_path(sys.argv.pop(1), None, '__main__')"
    )
    script = CHECKOUT / "cmake/find_mpi.py"
    return run(sys.executable, "-S", "-c", code, script, shutil.which("c++"), **env)


@pytest.mark.parametrize(
    ("wrapper", "question", "library", "env"),
    [
        ("mpicc", "-show", "mpi", {}),
        ("mpiicx", "-show", "mpi", {"MPICC": "mpiicx"}),
        ("cc", "--cray-print-opts=all", "mpi_gnu_123", {"CRAY_MPICH_DIR": "/opt/cray"}),
        ("cc", "-shared --cray-print-opts=all", "mpi_gnu_123", {"MPICC": "cc -shared"}),
    ],
)
def test_site_mpi_is_found_through_its_wrapper(tmp_path, wrapper, question, library, env):
    (tmp_path / "mpi.h").write_text("#define MPICH_NUMVERSION 30400000\n")
    for name in (library, "mpifort", "mpi_gtl_cuda"):
        (tmp_path / f"lib{name}.so").write_bytes(b"\x7fELF")
    flags = f"-I{tmp_path} -L{tmp_path} -lmpifort -lmpi_gtl_cuda -l{library}"
    (tmp_path / wrapper).write_text(f'#!/bin/sh\n[ "$*" = "{question}" ] && echo {flags}\n')
    (tmp_path / wrapper).chmod(0o755)
    status, output = find_mpi(**{"PATH": str(tmp_path), "MPICC": ""} | env)
    assert status == 0, output
    found = json.loads(output)[0]
    assert found["family"] == "mpich"
    assert found["library"] == str(tmp_path / f"lib{library}.so")


def test_build_without_any_mpi_says_what_to_do(tmp_path):
    status, output = find_mpi(PATH=str(tmp_path), MPICC="")
    assert status != 0
    assert "No MPI was found" in output
    assert "SIMULATOR_MPI=OFF" in output
