// Runs passes on this process's GPU, in order on its default stream.
#pragma once

#include <mutex>

#include "cuda/runtime/memory.hpp"
#include "plan/emit/operands.hpp"

namespace simulator::cuda {

class Launcher {
 public:
  // Prepares the kernels. Tensor cores are used only if asked for and suitable.
  // `threads` encode a batch's tables, and zero leaves their number to OpenMP.
  Launcher(bool tensor_cores, int threads);

  // Queues a pass, without waiting for it. Threads that call at once take turns.
  void run(const Pass& pass, const Operands& operands);

 private:
  template <class Real>
  void run_as(const Pass& pass, const Operands& operands);
  // Takes the next bytes of the ring, once no queued copy reads them.
  char* stage(std::size_t bytes);
  // Queues the copy of staged tables, and returns their address on the GPU.
  const char* upload(const char* staged, std::size_t bytes);

  int threads_;
  bool tensor_cores_;
  // Guards the buffers, and keeps another pass's upload from coming between an upload and its
  // launch.
  std::mutex mutex_;
  // Tables wait in a ring of pinned memory. The stream's order lets them share one place on the
  // GPU.
  Buffer<Memory::pinned> ring_;
  Buffer<Memory::device> on_device_;
  std::size_t used_ = 0;
};

}  // namespace simulator::cuda
