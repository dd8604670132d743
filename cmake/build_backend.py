"""scikit-build-core's back end, which also asks pip for nvcc if that is demanded and missing."""

import os
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

from find_nvcc import system_nvcc

# The first CUDA 13, whose PTX all of its drivers read. The wheels of CUDA 12 have no nvcc.
TOOLKIT = "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.*"


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    return [*build.get_requires_for_build_wheel(config_settings), *_toolkit()]


def get_requires_for_build_editable(config_settings: dict[str, Any] | None = None) -> list[str]:
    return [*build.get_requires_for_build_editable(config_settings), *_toolkit()]


def _toolkit() -> list[str]:
    is_demanded = os.environ.get("SIMULATOR_CUDA", "").upper() == "ON"
    return [TOOLKIT] if is_demanded and not system_nvcc() else []
