// Copies pages between a GPU and pinned host memory, and orders such copies against kernels. Work
// is queued on `stream`; 0 is the default stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

struct CUevent_st;

namespace simulator::cuda {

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
