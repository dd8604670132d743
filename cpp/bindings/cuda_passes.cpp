#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "cuda/runtime/launcher.hpp"

void simulator::bind_cuda_passes(pybind11::module_& module) {
  pybind11::class_<cuda::Launcher>(module, "Launcher")
      .def(pybind11::init<bool, int>(), pybind11::arg("tensor_cores"), pybind11::arg("threads") = 0)
      .def_property_readonly("tensor_cores", &cuda::Launcher::tensor_cores)
      .def("run", [](cuda::Launcher& launcher, const Pass& pass, const ValueArray& values,
                     const Buffers& buffers) {
        const Operands operands = operands_of(values, buffers);
        const pybind11::gil_scoped_release released;
        launcher.run(pass, operands);
      });
}
