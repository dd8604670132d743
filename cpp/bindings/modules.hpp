// The parts of the two kernel extensions: _core (the planner and the CPU) and _cuda.
#pragma once

#include <pybind11/pybind11.h>

namespace simulator {

void bind_core_plan(pybind11::module_& module);
void bind_core_passes(pybind11::module_& module);
void bind_core_movement(pybind11::module_& module);
void bind_core_readout(pybind11::module_& module);

void bind_cuda_memory(pybind11::module_& module);
void bind_cuda_passes(pybind11::module_& module);
void bind_cuda_movement(pybind11::module_& module);
void bind_cuda_readout(pybind11::module_& module);

}  // namespace simulator
