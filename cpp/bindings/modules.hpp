// The parts of the two kernel extensions: _core (the planner and the CPU) and _cuda.
#pragma once

#include <pybind11/pybind11.h>

#include "parallel/threads.hpp"

namespace simulator {

// The flag for watch_forks. Both extensions share it, since a child may be the first to load _cuda.
inline std::atomic<bool>& shared_fork_flag() {
  return pybind11::get_or_create_shared_data<std::atomic<bool>>("simulator.forked");
}

void bind_core_plan(pybind11::module_& module);
void bind_core_sector(pybind11::module_& module);
void bind_core_pairs(pybind11::module_& module);
void bind_core_frame(pybind11::module_& module);
void bind_core_noise(pybind11::module_& module);
void bind_core_sector_find(pybind11::module_& module);

}  // namespace simulator
