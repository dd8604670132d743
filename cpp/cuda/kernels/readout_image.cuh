// The kernel that applies a pass's Pauli words. A thread block holds one tile of the source in
// shared memory, and a thread sums 16 amplitudes of its image in registers.
#pragma once

#include <type_traits>

#include "cuda/kernels/readout_pauli.cuh"

namespace simulator::readout::gpu {

template <class Real>
constexpr int kImageThreadBits = kTileBits<Real> - kPerThreadBits;
// A tile's number has at most 31 bits, as a thread block's has.
constexpr int kMostIndexBits = 43;

// Adds `weight` to values[j], negated where j & z has odd parity.
__device__ __forceinline__ void add_signed(double* values, unsigned z, double weight) {
  const double low[4] = {1, sign_if(z & 1), sign_if(z & 2), sign_if((z ^ z >> 1) & 1)};
  const double third = z & 4 ? -weight : weight;
  const double high[4] = {weight, third, z & 8 ? -weight : weight, z & 8 ? -third : third};
#pragma unroll
  for (int j = 0; j < kPerThread; ++j) values[j] += high[j / 4] * low[j % 4];
}

// Visits this thread's amplitudes of a tile, with their indices. The first has the index `first`.
template <int kBlockBits, bool kIsWhole, class Visit>
__device__ __forceinline__ void for_own_places(const PauliView& pass, Mask first, Visit visit) {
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
    const auto weight_of = [&](int term, PauliSigns signs) {
      const bool negative = parity((number & signs.outer) ^ (threadIdx.x & signs.inner));
      return negative ? -weights[term] : weights[term];
    };
    // The first terms have one sign on all of a thread's amplitudes.
    int term = group.first;
    double common = 0, factors[kPerThread];
#pragma unroll 1
    for (; term < group.last; ++term) {
      const PauliSigns signs = pass.signs[term];
      if (signs.inner >> kBlockBits) break;
      common += weight_of(term, signs);
    }
#pragma unroll
    for (int j = 0; j < kPerThread; ++j) factors[j] = common;
#pragma unroll 1
    for (; term < group.last; ++term) {
      const PauliSigns signs = pass.signs[term];
      add_signed(factors, signs.inner >> kBlockBits, weight_of(term, signs));
    }
#pragma unroll
    for (unsigned j = 0; j < kPerThread; ++j) {
      Complex<Real> from{};
      if (factors[j] != 0) from = tile[threadIdx.x ^ group.flip ^ j << kBlockBits];
      const auto factor = static_cast<Real>(factors[j]);
      image[j].re += kImaginary ? -factor * from.im : factor * from.re;
      image[j].im += kImaginary ? factor * from.re : factor * from.im;
    }
  }
  return next;
}

// Thread blocks take one tile each, so those that run at once read neighbouring lines. A tile
// that `kIsWhole` has an amplitude for every place.
template <class Real, bool kIsWhole, int kBlockBits = kImageThreadBits<Real>>
__global__ void __launch_bounds__(1 << kBlockBits, 512 >> kBlockBits)
    apply_paulis(const __grid_constant__ PauliView pass, Rows<Complex<Real>> source,
                 Rows<Complex<Real>> target, Rows<const double> weights, bool accumulate) {
  __shared__ Complex<Real> tile[1 << kTileBits<Real>];
  const unsigned row = blockIdx.x >> (source.bits - pass.tile_bits);
  const Mask number = blockIdx.x ^ row << (source.bits - pass.tile_bits);
  const Complex<Real>* from = source[row];
  // The target streams through the caches, which then keep the pass's tables.
  using Pair = std::conditional_t<sizeof(Real) == 8, double2, float2>;
  auto* to = reinterpret_cast<Pair*>(target[row]);
  const Mask place = number << pass.tile_bits | threadIdx.x;
  Mask first = 0;
#pragma unroll
  for (int j = 0; j < kMostIndexBits; ++j) {
    if (place >> j & 1) first ^= pass.index.of_run(j, j + 1);
  }
  for_own_places<kBlockBits, kIsWhole>(pass, first, [&](unsigned j, Mask index) {
    __pipeline_memcpy_async(tile + (j << kBlockBits | threadIdx.x), from + index, sizeof *tile);
  });
  __pipeline_commit();
  Complex<Real> image[kPerThread] = {};
  if (accumulate) {
    for_own_places<kBlockBits, kIsWhole>(pass, first, [&](unsigned j, Mask index) {
      const auto [re, im] = __ldcs(to + index);
      image[j] = {re, im};
    });
  }
  __pipeline_wait_prior(0);
  __syncthreads();
  if (!kIsWhole && threadIdx.x >> pass.tile_bits) return;
  const Mask whole = pass.first_tile | number;
  const int next = add_groups<kBlockBits, false>(pass, 0, tile, whole, weights[row], image);
  add_groups<kBlockBits, true>(pass, next, tile, whole, weights[row], image);
  for_own_places<kBlockBits, kIsWhole>(pass, first, [&](unsigned j, Mask index) {
    __stcs(to + index, Pair{image[j].re, image[j].im});
  });
}

}  // namespace simulator::readout::gpu
