// simulator._cuda: the GPU and its kernels.
#include <forward_list>

#include "bindings/frame.hpp"
#include "bindings/modules.hpp"
#include "bindings/readout.hpp"
#include "bindings/sector.hpp"
#include "cuda/runtime/devices.hpp"
#include "cuda/runtime/launcher.hpp"
#include "cuda/runtime/movement.hpp"
#include "cuda/runtime/scope.hpp"
#include "cuda/runtime/transfers.hpp"

namespace simulator::cuda {
namespace {

// A transfer that takes addresses, as Python has them.
auto between_addresses(void (*transfer)(void*, const void*, std::size_t)) {
  return [transfer](std::uintptr_t target, std::uintptr_t source, std::size_t bytes) {
    transfer(reinterpret_cast<void*>(target), reinterpret_cast<const void*>(source), bytes);
  };
}

void bind_devices(py::module_& module) {
  module.def("visible_devices", [] {
    py::list devices;
    for (const auto& device : visible_devices()) {
      const auto card =
          py::make_tuple(device.tensor_cores, device.fp64_ratio, device.fp32_per_byte);
      devices.append(py::make_tuple(device.uuid, device.name, device.integrated, card));
    }
    return devices;
  });
  module.def("open_gpu", &open_gpu);
  // The `with` blocks that a thread is in, innermost first.
  static thread_local std::forward_list<GpuScope> scopes;
  module.def("enter_scope", [] { scopes.emplace_front(); });
  module.def("leave_scope", [] { scopes.pop_front(); });
}

void bind_memory(py::module_& module) {
  py::class_<Allocation>(module, "Allocation")
      .def(py::init([](std::size_t bytes, bool pinned) {
             return std::make_unique<Allocation>(pinned ? Memory::pinned : Memory::device, bytes,
                                                 "allocating memory");
           }),
           py::arg("size"), py::arg("pinned") = false)
      .def_property_readonly("address", [](const Allocation& allocation) {
        return reinterpret_cast<std::uintptr_t>(allocation.data());
      });
  py::class_<PinnedBlock>(module, "PinnedBlock", py::buffer_protocol())
      .def(py::init([](std::size_t bytes) {
        const py::gil_scoped_release released;
        return std::make_unique<PinnedBlock>(bytes);
      }))
      .def_buffer([](const PinnedBlock& block) {
        return py::buffer_info(static_cast<std::uint8_t*>(block.data()), block.size());
      });
  module.def("free_bytes", &free_bytes, without_gil);
  // Python need not drop every object at exit, and compute-sanitizer even holds on to the frames
  // that allocated. This runs after all Python code, so a user's exit handler can still read a
  // state.
  Py_AtExit(&Allocation::free_all);
}

void bind_transfers(py::module_& module) {
  module.def("upload", between_addresses(upload), without_gil);
  module.def("download", between_addresses(download), without_gil);
  module.def("copy", between_addresses(copy), without_gil);
  module.def(
      "clear",
      [](std::uintptr_t address, std::size_t bytes) {
        clear(reinterpret_cast<void*>(address), bytes);
      },
      without_gil);
  module.def("synchronize", &synchronize, without_gil);
  // Each of these waits if its stream's queue is full.
  py::class_<Event>(module, "Event")
      .def(py::init<std::uintptr_t>())
      .def("hold", &Event::hold, without_gil);
  module.def("copy_pages", &copy_pages, without_gil);
}

void bind_movement(py::module_& module) {
  py::class_<UrgentStream>(module, "UrgentStream")
      .def(py::init<>())
      .def_property_readonly("handle", &UrgentStream::handle)
      .def("synchronize", &UrgentStream::synchronize, without_gil);
  module.def("copy_amplitudes", &copy_amplitudes);
  module.def("swap_amplitudes", &swap_amplitudes);
  module.def("zero_where_any", &zero_where_any);
  module.def("transpose_shards", &transpose_shards);
  module.attr("TRANSPOSE_TILE_BITS") = kTransposeTileBits;
  module.attr("MAX_TRANSPOSED_BITS") = kMaxTransposedBits;
}

}  // namespace
}  // namespace simulator::cuda

PYBIND11_MODULE(_cuda, module) {
  using namespace simulator;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::bad_alloc& error) {
      const auto type = py::module_::import("simulator.errors").attr("OutOfMemoryError");
      py::set_error(py::object(type), error.what());
    }
  });
  watch_forks(shared_fork_flag());
  cuda::bind_devices(module);
  cuda::bind_memory(module);
  cuda::bind_transfers(module);
  cuda::bind_movement(module);
  py::class_<cuda::Launcher>(module, "Launcher")
      .def(py::init<bool, int>())
      .def(
          "run",
          [](cuda::Launcher& launcher, const Pass& pass, ValueRows values, const Buffers& buffers) {
            launcher.run(pass, operands_of(values, buffers));
          },
          without_gil);
  readout::bind(module, readout::cuda_readout);
  sector::bind(module, sector::cuda_kernels);
  frame::bind(module, frame::cuda_kernels);
}
