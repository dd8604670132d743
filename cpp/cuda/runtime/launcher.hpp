// Runs passes on a GPU, in order on its default stream.
#pragma once

#include "cuda/encode/encode.hpp"
#include "cuda/runtime/memory.hpp"

namespace simulator::cuda {

class Launcher {
 public:
  // Prepares the kernels on a GPU. Tensor cores are used only if asked for and suitable.
  Launcher(int device, bool tensor_cores);

  bool tensor_cores() const { return tensor_cores_; }

  // Queues a pass, without waiting for it.
  void run(const Pass& pass, const Operands& operands);

 private:
  template <class Real>
  void run_as(const Pass& pass, const Operands& operands);
  const char* upload(const Bytes& tables);

  int device_;
  bool tensor_cores_;
  // Tables wait in a ring of pinned memory. The stream's order lets them share one place on the
  // GPU.
  Buffer<Memory::pinned> ring_;
  Buffer<Memory::device> on_device_;
  std::size_t used_ = 0;
};

}  // namespace simulator::cuda
