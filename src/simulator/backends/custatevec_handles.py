"""cuStateVec's state vector and its SVUpdater, as objects that free themselves."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from simulator.backends.base import DeviceArray
from simulator.backends.gpu_scope import destroy_with, gpu_scope
from simulator.circuit.arrays import Matrix
from simulator.errors import MachineError, OutOfMemoryError

# Values of cudaDataType_t, custatevecMatrixLayout_t and custatevecStatus_t.
_DATA_TYPES = {"complex64": 4, "complex128": 5}
_ROW_MAJOR = 1
_ALLOC_FAILED = 2


@cache
def _library() -> Any:
    try:
        from cuquantum.bindings import custatevecEx

        # The shared library is loaded by the first call.
        custatevecEx.dictionary_destroy(custatevecEx.configure_sv_updater(_DATA_TYPES["complex64"]))
    except (ImportError, OSError, RuntimeError) as error:
        raise MachineError(
            f"the custatevec back end needs cuquantum-python 26.12 or later ({error}). "
            "Under Python 3.12 or later, install the cuquantum extra, or cuquantum-cu12 for "
            "CUDA 12. Or use the cuda back end."
        ) from error
    return custatevecEx


class Operation(NamedTuple):
    """A square matrix, or a diagonal's entries, whose first target is its lowest index bit."""

    table: Matrix
    targets: Sequence[int]
    controls: Sequence[int]
    control_values: Sequence[int]


class StateVector:
    """Device memory that cuStateVec has allocated: its updater works on no other."""

    @gpu_scope()
    def __init__(self, bits: int, dtype: np.dtype[Any], device: int) -> None:
        library = _library()
        self.bits, self.dtype, self.device = bits, dtype, device
        data_type = _DATA_TYPES[dtype.name]
        config = library.configure_state_vector_single_device(data_type, bits, bits, device, 0)
        try:
            self.handle = library.state_vector_create_single_process(config, 0, 0, 0)
        except library.cuStateVecError as error:
            if error.status != _ALLOC_FAILED:
                raise
            raise OutOfMemoryError(
                f"cuStateVec could not allocate {(dtype.itemsize << bits) / 2**30:.1f} GiB on "
                f"GPU {device}. Free some of its memory, or use more GPUs."
            ) from error
        finally:
            library.dictionary_destroy(config)
        destroy_with(self, library.state_vector_destroy, self.handle)
        library.state_vector_synchronize(self.handle)
        self.address: int = library.state_vector_get_resources_from_device_sub_sv(self.handle, 0)[1]

    def array(self) -> DeviceArray:
        """Return the amplitudes as a CuPy array, which keeps them alive."""
        import cupy

        size = 1 << self.bits
        memory = cupy.cuda.UnownedMemory(
            self.address, size * self.dtype.itemsize, self, self.device
        )
        array: DeviceArray = cupy.ndarray((size,), self.dtype, cupy.cuda.MemoryPointer(memory, 0))
        return array

    @gpu_scope()
    def set_zero_state(self) -> None:
        _library().state_vector_set_zero_state(self.handle)

    @gpu_scope()
    def finish(self) -> None:
        """Finish the library's work, with each wire at its own index bit as `array` assumes."""
        library = _library()
        wires = np.empty(self.bits, np.int32)
        wanted = library.StateVectorProperty.WIRE_ORDERING
        library.state_vector_get_property(self.handle, wanted, wires.ctypes.data, wires.nbytes)
        if (wires != np.arange(self.bits)).any():
            scatter = library.PermutationType.SCATTER
            library.state_vector_permute_index_bits(self.handle, wires.tolist(), self.bits, scatter)
        library.state_vector_synchronize(self.handle)


class Prepared:
    """Operations in the form that the library takes, diagonal ones marked as such."""

    def __init__(self, operations: Iterable[Operation]) -> None:
        kinds = _library().MatrixType
        self._tables: list[Matrix] = []
        self.arguments: list[tuple[Any, ...]] = []
        for table, targets, controls, values in operations:
            if table.ndim == 2 and np.count_nonzero(table) == np.count_nonzero(table.diagonal()):
                table = table.diagonal()
            table = np.ascontiguousarray(table, np.complex128)
            self._tables.append(table)
            kind = int(kinds.DIAGONAL if table.ndim == 1 else kinds.DENSE)
            matrix = (table.ctypes.data, _DATA_TYPES["complex128"], kind, _ROW_MAJOR, 0)
            self.arguments.append((*matrix, targets, len(targets), controls, values, len(controls)))


class Updater:
    """Fuses gates and applies them. Without a fusion size, the library picks one."""

    @gpu_scope()
    def __init__(self, dtype: np.dtype[Any], fusion_size: int | None = None) -> None:
        library = _library()
        name = library.SVUpdaterConfigName.DENSE_FUSION_SIZE
        items = [library.SVUpdaterConfigItem(name, fusion_size)] if fusion_size else []
        config = library.configure_sv_updater(_DATA_TYPES[dtype.name], items)
        try:
            self.handle = library.sv_updater_create(config, 0)
        finally:
            library.dictionary_destroy(config)
        destroy_with(self, library.sv_updater_destroy, self.handle)

    @gpu_scope()
    def apply(self, operations: Prepared, vector: StateVector) -> None:
        """Apply the operations to the vector, and wait for them."""
        if not operations.arguments:
            return
        library = _library()
        library.sv_updater_clear(self.handle)
        for arguments in operations.arguments:
            library.sv_updater_enqueue_matrix(self.handle, *arguments)
        library.sv_updater_apply(self.handle, vector.handle, 0, 0)
        vector.finish()
