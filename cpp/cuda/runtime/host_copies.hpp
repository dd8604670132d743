// Copies pages between a GPU and pinned host memory, and orders such copies against kernels. Work
// is queued on `stream`; 0 is the default stream.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <vector>

struct CUevent_st;

namespace simulator::cuda {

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

// The point that a stream had been filled to when this was made.
class Event {
 public:
  explicit Event(std::uintptr_t stream);
  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  // Holds back what is queued on `stream` from now on, until that point has been reached.
  void hold(std::uintptr_t stream) const;

 private:
  CUevent_st* event_;
};

// Copies each page of `bytes` bytes from its source to its target, with the copy engines, which
// leave the multiprocessors to the passes. A source of 0 stands for a page of zeros.
void copy_pages(const std::vector<std::uintptr_t>& targets,
                const std::vector<std::uintptr_t>& sources, std::size_t bytes,
                std::uintptr_t stream);

}  // namespace simulator::cuda
