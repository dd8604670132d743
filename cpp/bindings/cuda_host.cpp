#include <pybind11/stl.h>

#include <memory>

#include "bindings/modules.hpp"
#include "cuda/runtime/host_copies.hpp"

void simulator::bind_cuda_host(pybind11::module_& module) {
  namespace py = pybind11;
  py::class_<cuda::PinnedBlock>(module, "PinnedBlock", py::buffer_protocol())
      .def(py::init([](std::size_t bytes) {
        const py::gil_scoped_release released;
        return std::make_unique<cuda::PinnedBlock>(bytes);
      }))
      .def_buffer([](const cuda::PinnedBlock& block) {
        return py::buffer_info(static_cast<std::uint8_t*>(block.data()), block.size());
      });
  // Each of these waits if its stream's queue is full.
  const py::call_guard<py::gil_scoped_release> released;
  py::class_<cuda::Event>(module, "Event")
      .def(py::init<std::uintptr_t>())
      .def("hold", &cuda::Event::hold, released);
  module.def("copy_pages", &cuda::copy_pages, released);
}
