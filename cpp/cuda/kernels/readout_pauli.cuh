// The kernel that measures a pass's Pauli words. A thread block holds one tile at a time in shared
// memory, and a thread 16 products in registers, so that a term costs it a multiply-add for each.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "readout/pauli_plan.hpp"

namespace simulator::readout::gpu {

constexpr int kLaneBits = 5, kWarpSize = 1 << kLaneBits;
constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kWarpBits = 2, kTileThreadBits = kLaneBits + kWarpBits;
constexpr int kTileThreads = 1 << kTileThreadBits;
constexpr int kPerThreadBits = 4, kPerThread = 1 << kPerThreadBits;

// Several tiles of 32 KiB fit on a multiprocessor, and hide each other's loads.
template <class Real>
constexpr int kTileBits = sizeof(Real) == 8 ? 11 : 12;

__device__ __forceinline__ double sign_if(bool negative) { return negative ? -1.0 : 1.0; }

// Sums a value over the warp. The result is in lane 0.
__device__ __forceinline__ double warp_sum(double value) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value += __shfl_down_sync(kAllLanes, value, distance);
  }
  return value;
}

template <class Real>
__device__ __forceinline__ void load_tile(const PauliView& pass, const Complex<Real>* row,
                                          Mask number, Complex<Real>* tile,
                                          const Complex<Real>* bra) {
  const unsigned size = 1u << pass.tile_bits;
  XorMapIterator indices(pass.index,
                         ThreadRange{number << pass.tile_bits | threadIdx.x, kTileThreadBits, 0});
  __syncthreads();  // Slower warps may still be reading the last tile.
  for (unsigned place = threadIdx.x; place < size; place += kTileThreads) {
    const Mask index = indices.next();
    __pipeline_memcpy_async(tile + place, row + index, sizeof(Complex<Real>));
    if (bra) __pipeline_memcpy_async(tile + size + place, bra + index, sizeof(Complex<Real>));
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

// The sum of values[j], negated where j & z has odd parity.
template <int kBits>
__device__ __forceinline__ double signed_sum(const double* values, unsigned z) {
  if constexpr (kBits == 0) {
    return values[0];
  } else {
    return signed_sum<kBits - 1>(values, z) +
           sign_if(z >> (kBits - 1) & 1) * signed_sum<kBits - 1>(values + (1 << (kBits - 1)), z);
  }
}

// Adds a warp's 512 products to the sums of a group's terms. This lane's start at `first`.
template <bool kImaginary, class Real>
__device__ __forceinline__ void sum_slice(const PauliView& pass, const PauliGroup& group,
                                          const Complex<Real>* tile, Mask number, unsigned first,
                                          double* sums) {
  const unsigned pairs = 1u << pass.product_bits(group);
  double products[kPerThread];
#pragma unroll
  for (int j = 0; j < kPerThread; ++j) {
    const unsigned pair = first + j * kWarpSize;
    products[j] = pair < pairs ? pair_product<kImaginary>(tile, group, pair) : 0.0;
  }
#pragma unroll 2
  for (int term = group.first; term < group.last; ++term) {
    const PauliSigns signs = pass.signs[term];
    const double own = signed_sum<kPerThreadBits>(products, signs.inner >> kLaneBits);
    const bool negative = parity((number & signs.outer) ^ (first & signs.inner));
    const double sum = warp_sum(negative ? -own : own);
    // No other thread has this address. An atomic addition just needs no wait for the old value.
    if (first % kWarpSize == 0) atomicAdd(sums + term, sum);
  }
}

// Measures a pass's words. A thread block takes every 2^part_bits-th tile of a row, and each of its
// warps has a row of `sums`.
template <class Real>
__global__ void __launch_bounds__(kTileThreads, 4)
    sum_paulis(const __grid_constant__ PauliView pass, Rows<Complex<Real>> bra,
               Rows<Complex<Real>> shard, int part_bits, Rows<double> sums) {
  __shared__ Complex<Real> tile[1 << kTileBits<Real>];
  const unsigned warp = threadIdx.x / kWarpSize, lane = threadIdx.x % kWarpSize;
  const Mask tiles = Mask{1} << (shard.bits - pass.tile_bits), parts = Mask{1} << part_bits;
  double* own_sums = sums[std::size_t{blockIdx.x} << kWarpBits | warp];
  for (Mask number = blockIdx.x & (parts - 1); number < tiles; number += parts) {
    const std::size_t row = blockIdx.x >> part_bits;
    load_tile(pass, shard[row], number, tile, pass.has_bra ? bra[row] : nullptr);
    unsigned slice_number = 0;
    for (int next = 0; next < pass.group_count; ++next) {
      const PauliGroup group = pass.groups[next];
      const unsigned pairs = 1u << pass.product_bits(group);
      for (unsigned slice = 0; slice < pairs; slice += kPerThread * kWarpSize) {
        if (slice_number++ % (1u << kWarpBits) != warp) continue;
        if (group.imaginary) {
          sum_slice<true>(pass, group, tile, pass.first_tile | number, slice + lane, own_sums);
        } else {
          sum_slice<false>(pass, group, tile, pass.first_tile | number, slice + lane, own_sums);
        }
      }
    }
  }
}

}  // namespace simulator::readout::gpu
