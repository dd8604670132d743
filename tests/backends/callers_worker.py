"""Runs on stand-in GPUs for several kinds of caller, and prints what went astray for each."""

import ctypes
import gc
import json
import math
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import cupy
import numpy as np
import stand_in_driver as driver

import simulator
from simulator.backends import gpu_scope
from simulator.backends.choice import first_choice, open_gpu, visible_gpus
from simulator.distributed import placement
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from tests.support.gate_soup import Soup, check_evolution, check_gradient
from tests.support.ladders import Ladders, rotation_passes

OURS, OTHER = 2, 1
CIRCUIT = simulator.loads("qubit[6] q; ry(1) q;")
LADDERS = Ladders(0, 12, 2)


def no_context():
    pass


def another_gpu():
    our_gpu()
    cupy.cuda.runtime.setDevice(OTHER)
    cupy.cuda.Stream(non_blocking=True).use()


def our_gpu():
    cupy.cuda.runtime.setDevice(OURS)
    cupy.cuda.Stream(non_blocking=True).use()


def use_a_state(backend):
    result = simulator.run(CIRCUIT, backend=backend, shots=20)
    assert math.isclose(result.state.expval("X0 Z5"), math.sin(1) * math.cos(1))
    assert sum(result.counts.values()) == 20
    return result.state


def use_host_memory():
    circuit = simulator.loads("qubit[15] q; ry(1) q;")
    result = simulator.run(circuit, backend="cuda", host_memory=True, gpu_memory="256KiB")
    assert math.isclose(result.state.expval("X0 Z14"), math.sin(1) * math.cos(1))
    return result.state


def open_machine(backend):
    """One of its own, which unlike those of `simulator.run` can be dropped."""
    gpu = visible_gpus()[OURS]
    return Machine.open(World.alone(), open_gpu(first_choice(backend), "double", gpu, 1))


def use_a_machine(machine):
    """Reach each kind of call, and return objects that hold the GPU's resources."""
    backend = machine.backend
    check_evolution(machine, Soup(0, 6, 10, 2))
    check_gradient(machine, Soup(0, 5, 6, 2))
    if backend.name == "cuda":
        check_evolution(machine, LADDERS)
    ones = backend.upload(np.ones((2, 2), complex))
    assert backend.download(backend.matmul(ones, ones)).tolist() == [[2, 2], [2, 2]]
    assert backend.free_bytes() > 0
    stream = backend.copy_stream()
    stream.wait()
    # On the custatevec back end, a shard of this size is the library's own.
    return [machine, stream, backend.empty((1, 1 << 21))]


def as_caller(prepare, action):
    """Run an action on a new thread. Returns the stray calls, and what the caller lost."""

    def current():
        streams = [cupy.cuda.get_current_stream(device).ptr for device in (OURS, OTHER)]
        return {"the caller's context": driver.current_context(), "the caller's stream": streams}

    def call():
        prepare()
        before = current()
        action()
        gc.collect()
        return [f"changed {name}" for name, now in current().items() if now != before[name]]

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result() + driver.take_strays()


def complaints(prepare, backend):
    held = []

    def work():
        held.extend([use_a_state(backend), use_a_machine(open_machine(backend))])
        if backend == "cuda":
            held.append(use_host_memory())

    return as_caller(prepare, work) + as_caller(prepare, held.clear)


def with_fault(prepare, **calls):
    """The complaints about a matrix product, when parts of `gpu_scope` are replaced."""
    backend = open_machine("cuda").backend
    matrix = backend.upload(np.eye(2, dtype=complex))
    backend.matmul(matrix, matrix)
    with mock.patch.object(gpu_scope, "_calls", gpu_scope._calls._replace(**calls)):
        return as_caller(prepare, lambda: backend.matmul(matrix, matrix))


def nothing():
    pass


assert rotation_passes(LADDERS.gates, LADDERS.qubits)
report = {}
with mock.patch.object(placement, "pick_gpu", lambda visible, *_: visible[OURS]):
    for prepare in (no_context, our_gpu, another_gpu):
        for backend in ("cuda", "custatevec"):
            report[f"{prepare.__name__} {backend}"] = complaints(prepare, backend)
        report[f"{prepare.__name__} contexts"] = sorted(driver.gpus_with_a_context())

try:
    open_gpu(first_choice("cuda"), "double", visible_gpus()[OTHER], 1)
except simulator.MachineError as error:
    report["second GPU"] = str(error)

set_device = cupy.cuda.runtime.setDevice
report["faults"] = {
    "device not set": with_fault(another_gpu, enter=nothing, leave=nothing),
    "device not restored": with_fault(another_gpu, enter=lambda: set_device(OURS), leave=nothing),
    "stream not set": with_fault(our_gpu, default_stream=mock.Mock()),
    "stream not restored": with_fault(our_gpu, current_stream=mock.Mock),
    "no context": with_fault(no_context, enter=nothing, leave=nothing),
}
print(json.dumps(report))

# Its memory is freed after Python has ended, and a stray call there fails the process.
left_at_exit = use_a_state("cuda")
ctypes.pythonapi.Py_IncRef(ctypes.py_object(left_at_exit))
