"""Prints the path of an nvcc, or nothing. Argument: `system`, or `pypi` for NVIDIA's wheel."""

import os
import shutil
import sys
from importlib import metadata
from pathlib import Path

USUAL_TOOLKIT = "/usr/local/cuda"


def system_nvcc() -> str | None:
    if chosen := os.environ.get("CUDACXX"):
        return chosen
    named = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
    folders = [f"{toolkit}/bin" for toolkit in named if toolkit]
    folders += [*os.get_exec_path(), f"{USUAL_TOOLKIT}/bin"]
    return shutil.which("nvcc", path=os.pathsep.join(folders))


def pypi_nvcc() -> str | None:
    try:
        files = metadata.files("nvidia-cuda-nvcc") or ()
    except metadata.PackageNotFoundError:
        return None
    return next((str(Path(file.locate()).resolve()) for file in files if file.name == "nvcc"), None)


if __name__ == "__main__":
    print({"system": system_nvcc, "pypi": pypi_nvcc}[sys.argv[1]]() or "", end="")
