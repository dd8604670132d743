#include <mutex>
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

std::size_t free_bytes() {
  const GpuScope scope;
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the GPU's free memory");
  return free;
}

}  // namespace simulator::cuda
