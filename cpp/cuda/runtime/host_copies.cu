#include <sys/mman.h>
#include <unistd.h>

#include <new>
#include <stdexcept>

#include "cuda/runtime/check.cuh"
#include "cuda/runtime/host_copies.hpp"
#include "cuda/runtime/scope.hpp"

namespace simulator::cuda {

PinnedBlock::PinnedBlock(std::size_t bytes)
    : data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
      bytes_(bytes),
      owner_(getpid()) {
  if (data_ == MAP_FAILED) throw std::bad_alloc();
  madvise(data_, bytes, MADV_HUGEPAGE);
  // A fork would copy all pinned pages at once, or on older kernels take them from the GPU.
  madvise(data_, bytes, MADV_DONTFORK);
  // The driver would otherwise fault the pages in itself, under a lock.
  for (std::size_t at = 0, page = getpagesize(); at < bytes; at += page) {
    static_cast<volatile char*>(data_)[at] = 0;
  }
  const GpuScope scope;
  const cudaError_t status = cudaHostRegister(data_, bytes, cudaHostRegisterDefault);
  if (status != cudaSuccess) munmap(data_, bytes);
  check(status, "pinning host memory");
}

PinnedBlock::~PinnedBlock() {
  if (getpid() != owner_) return;
  const GpuScope scope;
  // Copies may still be under way, on any stream.
  cudaDeviceSynchronize();
  cudaHostUnregister(data_);
  munmap(data_, bytes_);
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
