#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "bindings/readout.hpp"
#include "cuda/runtime/launcher.hpp"

PYBIND11_MODULE(_cuda, module) {
  using namespace simulator;
  pybind11::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::bad_alloc& error) {
      const auto type = pybind11::module_::import("simulator.errors").attr("OutOfMemoryError");
      pybind11::set_error(pybind11::object(type), error.what());
    }
  });
  watch_forks(shared_fork_flag());
  bind_cuda_devices(module);
  bind_cuda_memory(module);
  pybind11::class_<cuda::Launcher>(module, "Launcher")
      .def(pybind11::init<bool, int>(), pybind11::arg("tensor_cores"), pybind11::arg("threads") = 0)
      .def_property_readonly("tensor_cores", &cuda::Launcher::tensor_cores)
      .def("run", [](cuda::Launcher& launcher, const Pass& pass, const ValueArray& values,
                     const Buffers& buffers) {
        const Operands operands = operands_of(values, buffers);
        const pybind11::gil_scoped_release released;
        launcher.run(pass, operands);
      });
  bind_cuda_movement(module);
  bind_cuda_host(module);
  readout::bind(module).def("open", &readout::cuda_readout);
}
