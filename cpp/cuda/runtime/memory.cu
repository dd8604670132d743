#include <mutex>
#include <unordered_set>

#include "cuda/runtime/check.cuh"
#include "cuda/runtime/memory.hpp"

namespace simulator::cuda {
namespace {

std::mutex live_lock;
std::unordered_set<const Allocation*> live;

}  // namespace

Allocation::Allocation(Memory memory, std::size_t bytes, const char* action)
    : memory_(memory), bytes_(bytes) {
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

void Allocation::free() const { memory_ == Memory::device ? cudaFree(data_) : cudaFreeHost(data_); }

}  // namespace simulator::cuda
