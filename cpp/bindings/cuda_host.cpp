#include <pybind11/stl.h>

#include "bindings/modules.hpp"
#include "cuda/runtime/host_copies.hpp"

void simulator::bind_cuda_host(pybind11::module_& module) {
  namespace py = pybind11;
  // Each of these waits if its stream's queue is full.
  const py::call_guard<py::gil_scoped_release> released;
  py::class_<cuda::Event>(module, "Event")
      .def(py::init<std::uintptr_t>())
      .def("hold", &cuda::Event::hold, released);
  module.def("copy_pages", &cuda::copy_pages, released);
}
