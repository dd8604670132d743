#include <cstdio>

#include "cuda/runtime/check.cuh"
#include "cuda/runtime/devices.hpp"

namespace simulator::cuda {
namespace {

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    char digits[3];
    std::snprintf(digits, sizeof digits, "%02x", static_cast<unsigned char>(uuid.bytes[i]));
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += digits;
  }
  return text;
}

}  // namespace

std::vector<DeviceFacts> visible_devices() {
  int devices = 0;
  check(cudaGetDeviceCount(&devices), "looking for GPUs");
  std::vector<DeviceFacts> found;
  for (int device = 0; device < devices; ++device) {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, device), "asking for a GPU's properties");
    int fp64_ratio = 0;
    check(cudaDeviceGetAttribute(&fp64_ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, device),
          "asking for a GPU's properties");
    found.push_back({uuid_text(properties.uuid), properties.name, properties.integrated != 0,
                     10 * properties.major + properties.minor, fp64_ratio});
  }
  return found;
}

}  // namespace simulator::cuda
