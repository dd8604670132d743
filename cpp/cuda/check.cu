#include <new>
#include <stdexcept>
#include <string>

#include "cuda/check.cuh"

namespace simulator::cuda {
namespace {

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
  cudaGetLastError();  // Or the next launch would report this failure as its own.
  if (status == cudaErrorMemoryAllocation) throw std::bad_alloc();
  std::string message = std::string(action) + " failed: " + cudaGetErrorString(status);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    message += architecture_mismatch();
  }
  throw std::runtime_error(message);
}

}  // namespace simulator::cuda
