// The GPU's driver for the portable kernels of readout/, and its sums for sampling.
#pragma once

#include "cuda/kernels/readout_pauli.cuh"

namespace simulator::readout::gpu {

constexpr int kBlockBits = 8, kBlockSize = 1 << kBlockBits;

// Neighbouring threads get neighbouring items, so a strand's items are a block's width apart.
template <unsigned kLength, class Kernel>
__global__ void __launch_bounds__(kBlockSize)
    run_strands(const __grid_constant__ Kernel kernel, Mask items, unsigned blocks_per_row) {
  const Mask first = Mask{blockIdx.x % blocks_per_row} * (kLength * kBlockSize) + threadIdx.x;
  if (first >= items) return;
  const Mask left = (items - first + kBlockSize - 1) >> kBlockBits;
  const unsigned count = left < kLength ? static_cast<unsigned>(left) : kLength;
  kernel(blockIdx.x / blocks_per_row, Strand{first, kBlockBits, count});
}

// A warp for each chunk.
template <class Real>
__global__ void __launch_bounds__(kBlockSize)
    sum_chunks(const Complex<Real>* amplitudes, int chunk_bits, std::size_t chunks, double* sums) {
  const std::size_t chunk = (std::size_t{blockIdx.x} * kBlockSize + threadIdx.x) / kWarpSize;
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
