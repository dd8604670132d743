"""Prints what doctor's probe of cuBLAS gives, and the error for a missing library."""

import json

import cupy

from simulator.backends.cublas import Cublas
from simulator.diagnostics import live
from simulator.errors import MachineError

found = {"probe": live.cublas().status.value}


def missing(name):
    raise ImportError("libcublas.so.13: cannot open shared object file")


# CuPy loads it through the `__getattr__` of this module.
del cupy.cuda.cublas
cupy.cuda.__getattr__ = missing
try:
    Cublas()
except MachineError as error:
    found["error"] = str(error)
print(json.dumps(found))
