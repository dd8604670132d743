// The owner of all memory that this module takes from the CUDA driver.
#pragma once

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
