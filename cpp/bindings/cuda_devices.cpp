#include <forward_list>

#include "bindings/modules.hpp"
#include "cuda/runtime/devices.hpp"
#include "cuda/runtime/scope.hpp"

void simulator::bind_cuda_devices(pybind11::module_& module) {
  namespace py = pybind11;
  module.def("visible_devices", [] {
    py::list devices;
    for (const auto& device : cuda::visible_devices()) {
      const auto card =
          py::make_tuple(device.tensor_cores, device.fp64_ratio, device.fp32_per_byte);
      devices.append(py::make_tuple(device.uuid, device.name, device.integrated, card));
    }
    return devices;
  });
  module.def("open_gpu", &cuda::open_gpu);
  // The `with` blocks that a thread is in, innermost first.
  static thread_local std::forward_list<cuda::GpuScope> scopes;
  module.def("enter_scope", [] { scopes.emplace_front(); });
  module.def("leave_scope", [] { scopes.pop_front(); });
}
