"""CuPy's binding of the CUDA runtime."""

from ctypes import byref, c_int, c_size_t, c_void_p, create_string_buffer

from stand_in_driver import library, work_now


def _call(name, *arguments):
    if status := getattr(library, name)(*arguments):
        raise RuntimeError(f"{name} failed with status {status}")


def _result(kind, name, *arguments):
    result = kind()
    _call(name, byref(result), *arguments)
    return result.value


def getDevice():
    return _result(c_int, "cudaGetDevice")


def getDeviceCount():
    return _result(c_int, "cudaGetDeviceCount")


def setDevice(device):
    _call("cudaSetDevice", device)


def memGetInfo():
    total = c_size_t()
    return _result(c_size_t, "cudaMemGetInfo", byref(total)), total.value


def malloc(size):
    return _result(c_void_p, "cudaMalloc", c_size_t(size))


def free(address):
    _call("cudaFree", c_void_p(address))


def streamQuery(stream):
    work_now("cudaStreamQuery", stream)
    return 0


def ipcGetMemHandle(address):
    handle = create_string_buffer(64)
    _call("cudaIpcGetMemHandle", handle, c_void_p(address))
    return handle.raw


def ipcOpenMemHandle(handle):
    return _result(c_void_p, "cudaIpcOpenMemHandle", handle)


def ipcCloseMemHandle(address):
    _call("cudaIpcCloseMemHandle", c_void_p(address))
