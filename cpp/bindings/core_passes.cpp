#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "cpu/passes.hpp"

void simulator::bind_core_passes(pybind11::module_& module) {
  module.def("instruction_sets", cpu::instruction_sets);
  module.def("run_pass", [](const Pass& pass, const ValueArray& values, const Buffers& buffers,
                            int threads, const std::string& instruction_set) {
    const Operands operands = operands_of(values, buffers);
    const pybind11::gil_scoped_release released;
    cpu::run_pass(pass, operands, threads, instruction_set);
  });
}
