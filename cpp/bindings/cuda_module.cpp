#include "bindings/modules.hpp"

PYBIND11_MODULE(_cuda, module) {
  simulator::bind_cuda_passes(module);
  simulator::bind_cuda_movement(module);
  simulator::bind_cuda_readout(module);
}
