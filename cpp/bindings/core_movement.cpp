#include "bindings/modules.hpp"
#include "bindings/selection.hpp"
#include "cpu/movement.hpp"

void simulator::bind_core_movement(pybind11::module_& module) {
  const pybind11::call_guard<pybind11::gil_scoped_release> release_gil;
  module.def("copy_amplitudes", &cpu::copy_amplitudes, release_gil);
  module.def("zero_where_any", &cpu::zero_where_any, release_gil);
  module.def("bound_cores", &cpu::bound_cores);
}
