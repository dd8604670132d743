#include "bindings/modules.hpp"
#include "bindings/readout.hpp"

void simulator::bind_cuda_readout(pybind11::module_& module) {
  readout::bind(module).def("open", &readout::cuda_readout);
}
