// Lists the GPUs that this process can see.
#pragma once

#include <string>
#include <vector>

namespace simulator::cuda {

struct DeviceFacts {
  std::string uuid, name;
  bool integrated;
};

// Lists the GPUs in CUDA's order, without opening a context.
std::vector<DeviceFacts> visible_devices();

}  // namespace simulator::cuda
