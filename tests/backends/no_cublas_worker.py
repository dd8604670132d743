"""Prints what doctor's probes of cuBLAS and cuSOLVER give, and the errors for missing libraries."""

import json

import cupy

from simulator.backends.cublas import Cublas
from simulator.backends.cusolver import Cusolver
from simulator.diagnostics import live
from simulator.errors import MachineError

found = {"probes": [live.cublas().status.value, live.cusolver().status.value], "errors": []}


def missing(name):
    raise ImportError(f"lib{name}.so.13: cannot open shared object file")


# CuPy loads them through the `__getattr__` of this module.
del cupy.cuda.cublas, cupy.cuda.cusolver
cupy.cuda.__getattr__ = missing
for library in (Cublas, Cusolver):
    try:
        library()
    except MachineError as error:
        found["errors"].append(str(error))
print(json.dumps(found))
