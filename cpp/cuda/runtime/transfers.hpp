// Moves plain bytes, and orders such copies against kernels. Work is queued on the default stream
// of this process's GPU, or else on `stream`, where 0 is the default one.
#pragma once

#include <cstdint>
#include <vector>

struct CUevent_st;

namespace simulator::cuda {

// These two are done with the host's memory when they return.
void upload(void* target, const void* host, std::size_t bytes);
void download(void* host, const void* source, std::size_t bytes);

// These two only queue their work.
void copy(void* target, const void* source, std::size_t bytes);
void clear(void* target, std::size_t bytes);

// Waits for all that the default stream holds.
void synchronize();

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
