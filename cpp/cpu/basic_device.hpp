// What every device class of the CPU has: threads, portable kernels and their memory.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "cpu/tile_kernel.hpp"
#include "parallel/threads.hpp"
#include "readout/device.hpp"
#include "readout/indexing.hpp"

namespace simulator::readout {

class BasicCpu {
 public:
  static constexpr unsigned kItemsPerThread = 256, kLoopsPerThread = 256;

  BasicCpu(int threads, const cpu::TileKernels* kernels) : threads_(threads), kernels_(*kernels) {}

  template <unsigned kLength, class Kernel>
  void for_each(std::size_t rows, Mask items, Mask cost, const Kernel& kernel) const {
    const Mask ranges = (items + kLength - 1) / kLength;
    const int threads = threads_for(rows * items * cost);
#pragma omp parallel for collapse(2) num_threads(threads) if (threads > 1)
    for (std::size_t row = 0; row < rows; ++row) {
      for (Mask range = 0; range < ranges; ++range) {
        const Mask first = range * kLength;
        kernel(row, ThreadRange{first, 0,
                                static_cast<unsigned>(std::min<Mask>(kLength, items - first))});
      }
    }
  }

  template <class T>
  T* scratch(Slot slot, std::size_t count) {
    std::vector<double>& memory = slots_[static_cast<int>(slot)];
    memory.resize(std::max(memory.size(), count * sizeof(T) / sizeof(double)));
    return reinterpret_cast<T*>(memory.data());
  }

  template <class T>
  const T* input(Slot, const T* host, std::size_t) const {
    return host;
  }

  template <class T>
  T* output(T* host, std::size_t) const {
    return host;
  }

  void download() const {}

  template <class T>
  void clear(T* data, std::size_t count) const {
    std::fill_n(data, count, T{});
  }

 protected:
  const cpu::TileKernel<float>& kernel(float) const { return kernels_.in_single; }
  const cpu::TileKernel<double>& kernel(double) const { return kernels_.in_double; }

  // Waking threads takes as long as one of them needs for about this many amplitudes.
  int threads_for(Mask amplitudes) const { return amplitudes < bit(16) ? 1 : team_size(threads_); }

 private:
  int threads_;
  const cpu::TileKernels& kernels_;
  std::array<std::vector<double>, static_cast<int>(Slot::kCount)> slots_;
};

}  // namespace simulator::readout
