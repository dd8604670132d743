#include "cuda/runtime/check.cuh"
#include "cuda/runtime/scope.hpp"
#include "cuda/runtime/transfers.hpp"

namespace simulator::cuda {

void upload(void* target, const void* host, std::size_t bytes) {
  if (bytes == 0) return;
  const GpuScope scope;
  check(cudaMemcpy(target, host, bytes, cudaMemcpyHostToDevice), "copying to the GPU");
}

void download(void* host, const void* source, std::size_t bytes) {
  if (bytes == 0) return;
  const GpuScope scope;
  check(cudaMemcpy(host, source, bytes, cudaMemcpyDeviceToHost), "copying from the GPU");
}

void copy(void* target, const void* source, std::size_t bytes) {
  if (bytes == 0) return;
  const GpuScope scope;
  check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault), "copying on the GPU");
}

void clear(void* target, std::size_t bytes) {
  if (bytes == 0) return;
  const GpuScope scope;
  check(cudaMemsetAsync(target, 0, bytes), "clearing the GPU's memory");
}

void synchronize() {
  const GpuScope scope;
  check(cudaStreamSynchronize(nullptr), "waiting for the GPU");
}

}  // namespace simulator::cuda
