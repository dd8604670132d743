#include "bindings/modules.hpp"
#include "bindings/selection.hpp"
#include "cuda/runtime/movement.hpp"

void simulator::bind_cuda_movement(pybind11::module_& module) {
  namespace py = pybind11;
  py::class_<cuda::UrgentStream>(module, "UrgentStream")
      .def(py::init<>())
      .def_property_readonly("handle", &cuda::UrgentStream::handle)
      .def("synchronize", &cuda::UrgentStream::synchronize,
           py::call_guard<py::gil_scoped_release>());
  module.def("copy_amplitudes", &cuda::copy_amplitudes);
  module.def("swap_amplitudes", &cuda::swap_amplitudes);
  module.def("zero_where_any", &cuda::zero_where_any);
  module.def("transpose_shards", &cuda::transpose_shards);
  module.attr("TRANSPOSE_TILE_BITS") = cuda::kTransposeTileBits;
  module.attr("MAX_TRANSPOSED_BITS") = cuda::kMaxTransposedBits;
}
