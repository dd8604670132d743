// Lists the GPUs that this process can see.
#pragma once

#include <string>
#include <vector>

namespace simulator::cuda {

struct DeviceFacts {
  std::string uuid, name;
  bool integrated;
  // The compute capability, such as 90 for an H100.
  int architecture;
  // How many times faster it multiplies and adds floats than doubles.
  int fp64_ratio;
};

// Lists the GPUs in CUDA's order, without opening a context.
std::vector<DeviceFacts> visible_devices();

}  // namespace simulator::cuda
