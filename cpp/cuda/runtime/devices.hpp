// Lists the GPUs that this process can see.
#pragma once

#include <string>
#include <vector>

namespace simulator::cuda {

struct DeviceFacts {
  std::string uuid, name;
  bool integrated;
};

// Opens no context.
std::vector<DeviceFacts> visible_devices();

}  // namespace simulator::cuda
