#include <cstdint>
#include <memory>

#include "bindings/modules.hpp"
#include "cuda/runtime/memory.hpp"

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
  // Python need not drop every object at exit, and compute-sanitizer even holds on to the frames
  // that allocated. This runs after all Python code, so a user's exit handler can still read a
  // state.
  Py_AtExit(&Allocation::free_all);
}
