#include "bindings/modules.hpp"

void simulator::bind_cuda_readout(pybind11::module_&) {}
