#include <cstdint>
#include <memory>

#include "bindings/modules.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/transfers.hpp"

namespace {

// A transfer that takes addresses, as Python has them.
auto between_addresses(void (*transfer)(void*, const void*, std::size_t)) {
  return [transfer](std::uintptr_t target, std::uintptr_t source, std::size_t bytes) {
    transfer(reinterpret_cast<void*>(target), reinterpret_cast<const void*>(source), bytes);
  };
}

}  // namespace

void simulator::bind_cuda_memory(pybind11::module_& module) {
  namespace py = pybind11;
  using cuda::Allocation, cuda::Memory;
  py::class_<Allocation>(module, "Allocation")
      .def(py::init([](std::size_t bytes, bool pinned) {
             return std::make_unique<Allocation>(pinned ? Memory::pinned : Memory::device, bytes,
                                                 "allocating memory");
           }),
           py::arg("size"), py::arg("pinned") = false)
      .def_property_readonly("address", [](const Allocation& allocation) {
        return reinterpret_cast<std::uintptr_t>(allocation.data());
      });
  const py::call_guard<py::gil_scoped_release> without_gil;
  module.def("free_bytes", &cuda::free_bytes, without_gil);
  module.def("upload", between_addresses(cuda::upload), without_gil);
  module.def("download", between_addresses(cuda::download), without_gil);
  module.def("copy", between_addresses(cuda::copy), without_gil);
  module.def(
      "clear",
      [](std::uintptr_t address, std::size_t bytes) {
        cuda::clear(reinterpret_cast<void*>(address), bytes);
      },
      without_gil);
  module.def("synchronize", &cuda::synchronize, without_gil);
  // Python need not drop every object at exit, and compute-sanitizer even holds on to the frames
  // that allocated. This runs after all Python code, so a user's exit handler can still read a
  // state.
  Py_AtExit(&Allocation::free_all);
}
