#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "bindings/readout.hpp"
#include "bindings/selection.hpp"
#include "cpu/movement.hpp"
#include "cpu/passes.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace simulator;
  watch_forks(shared_fork_flag());
  bind_core_plan(module);
  bind_core_noise(module);
  module.def("instruction_sets", cpu::instruction_sets);
  module.def("run_pass", [](const Pass& pass, const ValueArray& values, const Buffers& buffers,
                            int threads, const std::string& instruction_set) {
    const Operands operands = operands_of(values, buffers);
    const pybind11::gil_scoped_release released;
    cpu::run_pass(pass, operands, threads, instruction_set);
  });
  const pybind11::call_guard<pybind11::gil_scoped_release> release_gil;
  module.def("copy_amplitudes", &cpu::copy_amplitudes, release_gil);
  module.def("zero_where_any", &cpu::zero_where_any, release_gil);
  module.def("bound_cores", &cpu::bound_cores);
  readout::bind(module).def("open", &readout::cpu_readout);
}
