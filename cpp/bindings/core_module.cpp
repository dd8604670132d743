#include "bindings/modules.hpp"

PYBIND11_MODULE(_core, module) {
  simulator::watch_forks(simulator::shared_fork_flag());
  simulator::bind_core_plan(module);
  simulator::bind_core_noise(module);
  simulator::bind_core_passes(module);
  simulator::bind_core_movement(module);
  simulator::bind_core_readout(module);
}
