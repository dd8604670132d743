// The owner of all memory that this module takes from the CUDA driver.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>

namespace simulator::cuda {

// Where an allocation is. Pinned memory is on the host, where kernels and queued copies can reach
// it.
enum class Memory { device, pinned };

// Memory on this process's GPU or on the host, which lasts as long as this object.
class Allocation {
 public:
  // Allocates or throws. `action` names the purpose in the error.
  Allocation(Memory memory, std::size_t bytes, const char* action);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  char* data() const { return data_; }
  std::size_t size() const { return bytes_; }

  // Frees every allocation that is left. None may be used afterwards.
  static void free_all();

 private:
  void free() const;

  Memory memory_;
  std::size_t bytes_;
  char* data_ = nullptr;
};

// Host memory that is pinned for the copy engines, for as long as this object lasts.
//
// It is mapped here, in huge pages where the system gives them, and then registered. For gigabytes
// that is several times as fast as cudaMallocHost, and threads can make blocks side by side.
class PinnedBlock {
 public:
  // Allocates, or throws std::bad_alloc.
  explicit PinnedBlock(std::size_t bytes);
  ~PinnedBlock();
  PinnedBlock(const PinnedBlock&) = delete;
  PinnedBlock& operator=(const PinnedBlock&) = delete;

  void* data() const { return data_; }
  std::size_t size() const { return bytes_; }

 private:
  void* data_;
  std::size_t bytes_;
  pid_t owner_;
};

std::size_t free_bytes();

// Memory that only grows, since allocating and freeing cost more than a small pass or readout.
template <Memory kMemory>
class Buffer {
 public:
  std::size_t size() const { return allocation_ ? allocation_->size() : 0; }

  // Returns at least `bytes` of memory. Growing loses the contents.
  char* reserve(std::size_t bytes, const char* action) {
    if (bytes > size()) allocation_.emplace(kMemory, bytes, action);
    return allocation_ ? allocation_->data() : nullptr;
  }

 private:
  std::optional<Allocation> allocation_;
};

}  // namespace simulator::cuda
