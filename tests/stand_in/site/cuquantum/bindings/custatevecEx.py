"""The part of cuStateVec that the simulator uses, in NumPy. Its handles are Python objects."""

import ctypes
import enum
from types import SimpleNamespace

import numpy as np
from cupy.cuda import runtime
from stand_in_driver import work, work_now

MatrixType = enum.IntEnum("MatrixType", ["DENSE", "DIAGONAL"])
StateVectorProperty = enum.Enum("StateVectorProperty", ["WIRE_ORDERING"])
SVUpdaterConfigName = enum.Enum("SVUpdaterConfigName", ["DENSE_FUSION_SIZE"])

_DTYPES = {4: np.dtype(np.complex64), 5: np.dtype(np.complex128)}


class cuStateVecError(Exception):
    pass


def _array(address, size, dtype):
    memory = (ctypes.c_char * (size * np.dtype(dtype).itemsize)).from_address(address)
    return np.frombuffer(memory, dtype)


def dictionary_destroy(config):
    pass


def configure_state_vector_single_device(data_type, wires, device_wires, device, capability):
    return SimpleNamespace(dtype=_DTYPES[data_type], wires=wires, device=device)


def state_vector_create_single_process(config, streams, count, manager):
    assert work("cuStateVec's allocation") == config.device
    address = runtime.malloc(config.dtype.itemsize << config.wires)
    amplitudes = _array(address, 1 << config.wires, config.dtype)
    return SimpleNamespace(address=address, tensor=amplitudes.reshape((2,) * config.wires).T)


def state_vector_destroy(vector):
    runtime.free(vector.address)


def state_vector_synchronize(vector):
    work_now("cuStateVec's wait")


def state_vector_get_resources_from_device_sub_sv(vector, index):
    return None, vector.address


def state_vector_get_property(vector, wanted, address, size):
    _array(address, vector.tensor.ndim, np.int32)[:] = range(vector.tensor.ndim)


def configure_sv_updater(data_type, items=()):
    return None


def sv_updater_create(config, manager):
    work("cuStateVec's updater")
    return []


def sv_updater_destroy(updater):
    work("the end of cuStateVec's updater")


def sv_updater_clear(updater):
    updater.clear()


def sv_updater_enqueue_matrix(
    updater, address, data_type, kind, layout, adjoint, targets, width, controls, values, count
):
    size = 1 << width
    table = _array(address, size if kind == MatrixType.DIAGONAL else size**2, _DTYPES[data_type])
    matrix = np.diag(table) if kind == MatrixType.DIAGONAL else table.reshape(size, size)
    updater.append((matrix, [*controls, *targets[::-1]], tuple(values)))


def sv_updater_apply(updater, vector, randoms, count):
    work_now("cuStateVec's gates")
    for matrix, wires, values in updater:
        view = np.moveaxis(vector.tensor, wires, range(len(wires)))[values]
        view[...] = (matrix @ view.reshape(len(matrix), -1)).reshape(view.shape)
