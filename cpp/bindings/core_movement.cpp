#include "bindings/modules.hpp"

void simulator::bind_core_movement(pybind11::module_&) {}
