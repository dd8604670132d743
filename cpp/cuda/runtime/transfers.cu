#include <stdexcept>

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

Event::Event(std::uintptr_t stream) {
  const GpuScope scope;
  check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "making an event");
  const cudaError_t status = cudaEventRecord(event_, reinterpret_cast<cudaStream_t>(stream));
  if (status != cudaSuccess) cudaEventDestroy(event_);
  check(status, "recording an event");
}

Event::~Event() {
  const GpuScope scope;
  cudaEventDestroy(event_);
}

void Event::hold(std::uintptr_t stream) const {
  const GpuScope scope;
  check(cudaStreamWaitEvent(reinterpret_cast<cudaStream_t>(stream), event_, 0),
        "waiting for an event");
}

void copy_pages(const std::vector<std::uintptr_t>& targets,
                const std::vector<std::uintptr_t>& sources, std::size_t bytes,
                std::uintptr_t stream) {
  if (targets.size() != sources.size()) throw std::invalid_argument("each page needs one source");
  const GpuScope scope;
  const auto queue = reinterpret_cast<cudaStream_t>(stream);
  for (std::size_t page = 0; page < targets.size(); ++page) {
    void* const target = reinterpret_cast<void*>(targets[page]);
    const void* const source = reinterpret_cast<const void*>(sources[page]);
    check(source ? cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, queue)
                 : cudaMemsetAsync(target, 0, bytes, queue),
          "copying between the GPU and host memory");
  }
}

}  // namespace simulator::cuda
