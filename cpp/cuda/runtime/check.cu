#include <new>
#include <stdexcept>
#include <string>

#include "cuda/runtime/check.cuh"

namespace simulator::cuda {
namespace {

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& action)
      : message_("the GPU ran out of memory while " + action +
                 ". End what else runs on it, or use more GPUs.") {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

std::string architecture_mismatch() {
  int device = 0, major = 0, minor = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
  std::string built;
  for (int architecture : {__CUDA_ARCH_LIST__}) built += " sm_" + std::to_string(architecture / 10);
  const std::string own = std::to_string(10 * major + minor);
  return ". This GPU is sm_" + own + " and the kernels were built for" + built +
         ". Reinstall with CUDAARCHS=" + own + ".";
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, which the next launch would report as its own.
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(action);
  std::string message = std::string(action) + " failed: " + cudaGetErrorString(status);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    message += architecture_mismatch();
  }
  throw std::runtime_error(message);
}

}  // namespace simulator::cuda
