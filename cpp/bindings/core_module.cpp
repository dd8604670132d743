#include "bindings/arrays.hpp"
#include "bindings/frame.hpp"
#include "bindings/modules.hpp"
#include "bindings/readout.hpp"
#include "bindings/sector.hpp"
#include "cpu/movement.hpp"
#include "cpu/passes.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace simulator;
  watch_forks(shared_fork_flag());
  bind_core_plan(module);
  bind_core_noise(module);
  bind_core_sector_find(module);
  module.def("instruction_sets", cpu::instruction_sets);
  const auto run_pass = [](const Pass& pass, ValueRows values, const Buffers& buffers, int threads,
                           const std::string& instruction_set) {
    cpu::run_pass(pass, operands_of(values, buffers), threads, instruction_set);
  };
  module.def("run_pass", run_pass, without_gil);
  module.def("copy_amplitudes", &cpu::copy_amplitudes, without_gil);
  module.def("zero_where_any", &cpu::zero_where_any, without_gil);
  module.def("bound_cores", &cpu::bound_cores);
  module.def("map_bits", [](const readout::Array<Mask>& masks, const std::vector<Mask>& columns) {
    Array<Mask> images(masks.size());
    std::ranges::transform(span_of(masks), images.mutable_data(), readout::XorMap(columns));
    return images;
  });
  readout::bind(module, readout::cpu_readout);
  bind_core_sector(module);
  sector::bind(module, sector::cpu_kernels);
  bind_core_frame(module);
  frame::bind(module, frame::cpu_kernels);
}
