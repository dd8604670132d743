#include "bindings/modules.hpp"

void simulator::bind_cuda_movement(pybind11::module_&) {}
