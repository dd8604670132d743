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

int attribute(int device, cudaDeviceAttr name) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, device), "asking for a GPU's properties");
  return value;
}

// The ratio of the card's peak rates. Its memory moves data on both edges of its clock.
double fp32_per_byte(int device, const cudaDeviceProp& properties) {
  const int lanes = 10 * properties.major + properties.minor <= 80 ? 64 : 128;
  const double operations =
      1.0 * lanes * properties.multiProcessorCount * attribute(device, cudaDevAttrClockRate);
  const double bytes =
      2.0 * attribute(device, cudaDevAttrMemoryClockRate) * properties.memoryBusWidth / 8;
  // A GPU that shares the host's memory may report no clock for it.
  constexpr double kUsualOfGeForce = 25;
  return operations > 0 && bytes > 0 ? operations / bytes : kUsualOfGeForce;
}

}  // namespace

std::vector<DeviceFacts> visible_devices() {
  int devices = 0;
  check(cudaGetDeviceCount(&devices), "looking for GPUs");
  std::vector<DeviceFacts> found;
  for (int device = 0; device < devices; ++device) {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, device), "asking for a GPU's properties");
    found.push_back({uuid_text(properties.uuid), properties.name, properties.integrated != 0,
                     properties.major >= 8,
                     attribute(device, cudaDevAttrSingleToDoublePrecisionPerfRatio),
                     fp32_per_byte(device, properties)});
  }
  return found;
}

}  // namespace simulator::cuda
