#include "bindings/modules.hpp"

void simulator::bind_core_readout(pybind11::module_&) {}
