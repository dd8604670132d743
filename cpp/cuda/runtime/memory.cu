#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <new>
#include <unordered_set>

#include "cuda/runtime/check.cuh"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/scope.hpp"

namespace simulator::cuda {
namespace {

std::mutex live_lock;
std::unordered_set<const Allocation*> live;

}  // namespace

Allocation::Allocation(Memory memory, std::size_t bytes, const char* action)
    : memory_(memory), bytes_(bytes) {
  const GpuScope scope;
  check(memory == Memory::device ? cudaMalloc(&data_, bytes) : cudaMallocHost(&data_, bytes),
        action);
  const std::lock_guard guard(live_lock);
  live.insert(this);
}

Allocation::~Allocation() {
  const std::lock_guard guard(live_lock);
  if (live.erase(this)) free();
}

void Allocation::free_all() {
  const std::lock_guard guard(live_lock);
  for (const Allocation* allocation : live) allocation->free();
  live.clear();
}

void Allocation::free() const {
  const GpuScope scope;
  memory_ == Memory::device ? cudaFree(data_) : cudaFreeHost(data_);
}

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

std::size_t free_bytes() {
  const GpuScope scope;
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the GPU's free memory");
  return free;
}

}  // namespace simulator::cuda
