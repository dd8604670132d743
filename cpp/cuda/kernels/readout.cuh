// The GPU's driver for the portable kernels of readout/, and its sums for sampling.
#pragma once

#include "cuda/kernels/readout_pauli.cuh"

namespace simulator::readout::gpu {

constexpr int kThreadBits = 8, kThreads = 1 << kThreadBits;

// Runs a portable kernel. Neighbouring threads get neighbouring items, so one thread's items are a
// thread block's width apart.
template <unsigned kLength, class Kernel>
__global__ void __launch_bounds__(kThreads)
    run_thread_ranges(const __grid_constant__ Kernel kernel, Mask items, unsigned grid_per_row) {
  const Mask first = Mask{blockIdx.x % grid_per_row} * (kLength * kThreads) + threadIdx.x;
  if (first >= items) return;
  const Mask left = (items - first + kThreads - 1) >> kThreadBits;
  const unsigned count = left < kLength ? static_cast<unsigned>(left) : kLength;
  kernel(blockIdx.x / grid_per_row, ThreadRange{first, kThreadBits, count});
}

// Sums the probabilities of each chunk, with a warp for each.
template <class Real>
__global__ void __launch_bounds__(kThreads)
    sum_chunks(const Complex<Real>* amplitudes, int chunk_bits, std::size_t chunks, double* sums) {
  const std::size_t chunk = (std::size_t{blockIdx.x} * kThreads + threadIdx.x) / kWarpSize;
  if (chunk >= chunks) return;
  const Complex<Real>* first = amplitudes + (chunk << chunk_bits);
  double sum = 0;
#pragma unroll 8
  for (unsigned j = threadIdx.x % kWarpSize; j < 1u << chunk_bits; j += kWarpSize) {
    sum += probability(first[j]);
  }
  sum = warp_sum(sum);
  if (threadIdx.x % kWarpSize == 0) sums[chunk] = sum;
}

}  // namespace simulator::readout::gpu
