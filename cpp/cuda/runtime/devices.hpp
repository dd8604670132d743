// Lists the GPUs that this process can see.
#pragma once

#include <string>
#include <vector>

namespace simulator::cuda {

struct DeviceFacts {
  std::string uuid, name;
  bool integrated;
  // The rest are those of `Card`, in backends/cards.py.
  bool tensor_cores;
  int fp64_ratio;
  double fp32_per_byte;
};

// Lists the GPUs in CUDA's order, without opening a context.
std::vector<DeviceFacts> visible_devices();

}  // namespace simulator::cuda
