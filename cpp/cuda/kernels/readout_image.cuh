// The kernel that applies a pass's Pauli words. A thread block holds one tile of the source at a
// time in shared memory, and a thread sums 16 amplitudes of its image in registers.
#pragma once

#include "cuda/kernels/readout_pauli.cuh"

namespace simulator::readout::gpu {

// Three passes then take a ring of 30 spins, where tiles of 11 bits need four.
constexpr int kImageTileBits = 12;

// Adds `weight` to values[j], negated where j & z has odd parity.
__device__ __forceinline__ void add_signed(double* values, unsigned z, double weight) {
  const double low[4] = {1, sign_if(z & 1), sign_if(z & 2), sign_if((z ^ z >> 1) & 1)};
  const double third = z & 4 ? -weight : weight;
  const double high[4] = {weight, third, z & 8 ? -weight : weight, z & 8 ? -third : third};
#pragma unroll
  for (int j = 0; j < kPerThread; ++j) values[j] += high[j / 4] * low[j % 4];
}

// Visits this thread's amplitudes of a tile, with their indices. The first has the index `first`.
template <int kBlockBits, class Visit>
__device__ __forceinline__ void for_own_places(const PauliView& pass, Mask first, Visit visit) {
  constexpr bool kIsWhole = kBlockBits + kPerThreadBits == kImageTileBits;
#pragma unroll
  for (unsigned j = 0; j < kPerThread; ++j) {
    if (kIsWhole || (j << kBlockBits | threadIdx.x) >> pass.tile_bits == 0) visit(j, first);
    first ^= pass.index.of_run(kBlockBits, kBlockBits + 1 + trailing_zeros(j + 1));
  }
}

// Adds the real or the imaginary groups, from number `next` on, and returns the number after them.
// Places past the end of a small tile read unwritten memory here, and are never stored.
template <int kBlockBits, bool kImaginary, class Real>
__device__ __forceinline__ int add_groups(const PauliView& pass, int next,
                                          const Complex<Real>* tile, Mask number,
                                          const double* weights, Complex<Real>* image) {
#pragma unroll 1
  for (; next < pass.group_count; ++next) {
    const PauliGroup group = pass.groups[next];
    if (group.imaginary != kImaginary) break;
    double factors[kPerThread] = {};
#pragma unroll 1
    for (int term = group.first; term < group.last; ++term) {
      const PauliSigns signs = pass.signs[term];
      const bool negative = parity((number & signs.outer) ^ (threadIdx.x & signs.inner));
      add_signed(factors, signs.inner >> kBlockBits, negative ? -weights[term] : weights[term]);
    }
#pragma unroll
    for (unsigned j = 0; j < kPerThread; ++j) {
      const Complex<Real> from = tile[threadIdx.x ^ group.flip ^ j << kBlockBits];
      const auto factor = static_cast<Real>(factors[j]);
      image[j].re += kImaginary ? -factor * from.im : factor * from.re;
      image[j].im += kImaginary ? factor * from.re : factor * from.im;
    }
  }
  return next;
}

// A thread block of 2^kBlockBits threads takes every 2^part_bits-th tile of a row.
template <class Real, int kBlockBits>
__global__ void __launch_bounds__(1 << kBlockBits, 512 >> kBlockBits)
    apply_paulis(const __grid_constant__ PauliView pass, Rows<Complex<Real>> source,
                 Rows<Complex<Real>> target, int part_bits, Rows<const double> weights,
                 bool accumulate) {
  auto* tile = reinterpret_cast<Complex<Real>*>(tile_memory);
  const Mask tiles = Mask{1} << (source.bits - pass.tile_bits), parts = Mask{1} << part_bits;
  const unsigned row = blockIdx.x >> part_bits;
  const Complex<Real>* from = source[row];
  Complex<Real>* to = target[row];
  const double* own_weights = weights[row];
  const Mask own = pass.index(threadIdx.x);
  for (Mask number = blockIdx.x & (parts - 1); number < tiles; number += parts) {
    const Mask first = pass.index(number << pass.tile_bits) ^ own;
    __syncthreads();  // Slower warps may still be reading the last tile.
    for_own_places<kBlockBits>(pass, first, [&](unsigned j, Mask index) {
      __pipeline_memcpy_async(tile + (j << kBlockBits | threadIdx.x), from + index, sizeof *tile);
    });
    __pipeline_commit();
    Complex<Real> image[kPerThread] = {};
    if (accumulate) {
      for_own_places<kBlockBits>(pass, first,
                                 [&](unsigned j, Mask index) { image[j] = to[index]; });
    }
    __pipeline_wait_prior(0);
    __syncthreads();
    const Mask whole = pass.first_tile | number;
    const int next = add_groups<kBlockBits, false>(pass, 0, tile, whole, own_weights, image);
    add_groups<kBlockBits, true>(pass, next, tile, whole, own_weights, image);
    for_own_places<kBlockBits>(pass, first, [&](unsigned j, Mask index) { to[index] = image[j]; });
  }
}

}  // namespace simulator::readout::gpu
