#include "bindings/modules.hpp"

PYBIND11_MODULE(_cuda, module) {
  pybind11::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::bad_alloc& error) {
      const auto type = pybind11::module_::import("simulator.errors").attr("OutOfMemoryError");
      pybind11::set_error(pybind11::object(type), error.what());
    }
  });
  simulator::watch_forks(simulator::shared_fork_flag());
  simulator::bind_cuda_devices(module);
  simulator::bind_cuda_memory(module);
  simulator::bind_cuda_passes(module);
  simulator::bind_cuda_movement(module);
  simulator::bind_cuda_host(module);
  simulator::bind_cuda_readout(module);
}
