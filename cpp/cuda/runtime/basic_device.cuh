// What every device class of the GPU has: launches, portable kernels and their memory.
#pragma once

#include <array>

#include "cuda/kernels/readout.cuh"
#include "cuda/runtime/check.cuh"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/scope.hpp"
#include "cuda/runtime/transfers.hpp"
#include "readout/device.hpp"

namespace simulator::readout::gpu {

template <int kSharedBytes = 0, class... Parameters, class... Arguments>
void launch(const char* name, void (*kernel)(Parameters...), std::size_t grid, int threads,
            const Arguments&... arguments) {
  if (grid == 0) return;
  const cuda::GpuScope scope;
  if constexpr (kSharedBytes != 0) {
    const auto limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    cuda::check(cudaFuncSetAttribute(kernel, limit, kSharedBytes), name);
  }
  kernel<<<static_cast<unsigned>(grid), threads, kSharedBytes>>>(arguments...);
  cuda::check_launch(name);
}

class BasicDevice {
 public:
  static constexpr unsigned kItemsPerThread = 16, kLoopsPerThread = 1;

  template <unsigned kLength, class Kernel>
  void for_each(std::size_t rows, Mask items, Mask, const Kernel& kernel) const {
    const auto grid_per_row = static_cast<unsigned>(grid_size(items, kLength * kThreads));
    launch("reading out the state", run_thread_ranges<kLength, Kernel>, rows * grid_per_row,
           kThreads, kernel, items, grid_per_row);
  }

  template <class T>
  T* scratch(Slot slot, std::size_t count) {
    auto& buffer = buffers_[static_cast<int>(slot)];
    return reinterpret_cast<T*>(buffer.reserve(count * sizeof(T), "allocating a readout buffer"));
  }

  // Copies a host array to a slot. The copy queues behind the kernels that still read the slot, and
  // is done with `host` at once.
  template <class T>
  const T* input(Slot slot, const T* host, std::size_t count) {
    T* copy = scratch<T>(slot, count);
    cuda::upload(copy, host, count * sizeof(T));
    return copy;
  }

  template <class T>
  T* output(T* host, std::size_t count) {
    destination_ = host;
    output_bytes_ = count * sizeof(T);
    return scratch<T>(Slot::kOutput, count);
  }

  void download() {
    cuda::download(destination_, scratch<char>(Slot::kOutput, output_bytes_), output_bytes_);
  }

  template <class T>
  void clear(T* data, std::size_t count) const {
    cuda::clear(data, count * sizeof(T));
  }

 protected:
  static std::size_t grid_size(Mask items, Mask per_thread_block) {
    return (items + per_thread_block - 1) / per_thread_block;
  }

 private:
  std::array<cuda::Buffer<cuda::Memory::device>, static_cast<int>(Slot::kCount)> buffers_;
  void* destination_ = nullptr;
  std::size_t output_bytes_ = 0;
};

}  // namespace simulator::readout::gpu
