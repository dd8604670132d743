// The kernels of a pass over pairs. A thread block holds one tile at a time in shared memory, and
// a warp works on one chunk at a time.
#pragma once

#include "cuda/kernels/readout_pauli.cuh"
#include "readout/pairs.hpp"

namespace simulator::readout::gpu {

constexpr int kPairWarpBits = 3, kPairWarps = 1 << kPairWarpBits;
constexpr int kPairThreadBits = kLaneBits + kPairWarpBits, kPairThreads = 1 << kPairThreadBits;
static_assert(kChunkPairs == kWarpSize);

extern __shared__ __align__(128) char pair_memory[];

// Visits this thread's amplitudes of a tile of 2^kBits, with their addresses and indices.
template <int kBits, class Visit>
__device__ __forceinline__ void for_own_amplitudes(const PairView& pass, Mask first, Visit visit) {
  const unsigned address = pair_address(threadIdx.x);
#pragma unroll
  for (unsigned place = 0; place < 1u << kBits; place += kPairThreads) {
    visit(address ^ pair_address(place), first);
    first ^= pass.index.of_run(kPairThreadBits, 1 + trailing_zeros(place + kPairThreads));
  }
}

template <int kBits, class Real>
__device__ __forceinline__ void start_load(const PairView& pass, Mask first,
                                           const Complex<Real>* row, Complex<Real>* tile) {
  for_own_amplitudes<kBits>(pass, first, [&](unsigned address, Mask index) {
    __pipeline_memcpy_async(tile + address, row + index, sizeof(Complex<Real>));
  });
}

template <int kBits, class Real>
__device__ __forceinline__ void store(const PairView& pass, Mask first, Complex<Real>* row,
                                      const Complex<Real>* tile) {
  for_own_amplitudes<kBits>(pass, first,
                            [&](unsigned address, Mask index) { row[index] = tile[address]; });
}

// Visits every `stride`-th step, once the tile has arrived. Each lane finds the range of one step.
template <class Visit>
__device__ __forceinline__ void for_steps(const PairView& pass, Mask first, int start, int stride,
                                          Visit visit) {
  const unsigned lane = threadIdx.x % kWarpSize;
  __pipeline_commit();
  for (int base = 0; base < pass.arrays.steps; base += kWarpSize) {
    const int count = min(kWarpSize, pass.arrays.steps - base);
    const ChunkRange own = lane < count ? pass.range(base + lane, first) : ChunkRange{};
    if (base == 0) __pipeline_wait_prior(0), __syncthreads();
    for (int step = start; step < count; step += stride) {
      const ChunkRange range{__shfl_sync(kAllLanes, own.first, step),
                             __shfl_sync(kAllLanes, own.last, step),
                             __shfl_sync(kAllLanes, own.shift_and_flip, step)};
      visit(range, range.shift() ^ pass.lane_address(base + step, lane));
    }
  }
}

// Sums eight values over the warp. Lane 4j ends with the sum of the j-th.
__device__ __forceinline__ double sum_eight(double* values) {
  const unsigned lane = threadIdx.x % kWarpSize;
#pragma unroll
  for (int half = 4; half > 0; half /= 2) {
    const bool upper = lane & 4 * half;
#pragma unroll
    for (int j = 0; j < half; ++j) {
      const double sent = upper ? values[j] : values[j + half];
      values[j] =
          (upper ? values[j + half] : values[j]) + __shfl_xor_sync(kAllLanes, sent, 4 * half);
    }
  }
  const double sum = values[0] + __shfl_xor_sync(kAllLanes, values[0], 2);
  return sum + __shfl_xor_sync(kAllLanes, sum, 1);
}

// A thread block takes every 2^part_bits-th tile of a row. In an adjoint pass it has a row of
// `crosses`, and the co-state is in the upper half of its tile.
template <class Real, bool kAdjoint>
__global__ void __launch_bounds__(kPairThreads, 3)
    rotate_pairs(const __grid_constant__ PairView pass, Rows<Complex<Real>> shard,
                 Rows<Complex<Real>> costate, int part_bits, const Wide* matrices,
                 std::size_t matrices_per_row, Rows<double> crosses) {
  constexpr int kBits = kPairTileBits - kAdjoint;
  auto* tile = reinterpret_cast<Complex<Real>*>(pair_memory);
  auto* upper = tile + (1 << kBits);
  const unsigned warp = threadIdx.x / kWarpSize, row = blockIdx.x >> part_bits;
  const Mask tiles = Mask{1} << (shard.bits - kBits), parts = Mask{1} << part_bits;
  const Mask own = pass.index(threadIdx.x);
  matrices += row * matrices_per_row;
  for (Mask number = blockIdx.x & (parts - 1); number < tiles; number += parts) {
    const Mask first = pass.first_index(number);
    start_load<kBits>(pass, first ^ own, shard[row], tile);
    if constexpr (kAdjoint) start_load<kBits>(pass, first ^ own, costate[row], upper);
    for_steps(pass, first, 0, 1, [&](ChunkRange range, unsigned lane_address) {
#pragma unroll 2
      for (unsigned next = range.first + warp; next < range.last; next += kPairWarps) {
        const unsigned chunk = pass.chunk(next), address = (chunk & 0xffff) ^ lane_address;
        const PairOperator<Real> matrix(matrices + 4 * (chunk >> 16));
        if constexpr (kAdjoint) {
          double sums[kPairCrossReals] = {};
          add_pair_cross(tile, upper, address, range.flip(), sums);
          matrix.apply(upper, address, range.flip());
          const double sum = sum_eight(sums);
          double* total = crosses[blockIdx.x] + (chunk >> 16) * kPairCrossReals;
          if (threadIdx.x % 4 == 0) atomicAdd(total + threadIdx.x % kWarpSize / 4, sum);
        }
        matrix.apply(tile, address, range.flip());
      }
      __syncthreads();
    });
    // Each thread stores the places that it will load into, so the next tile needs no barrier.
    store<kBits>(pass, first ^ own, shard[row], tile);
    if constexpr (kAdjoint) store<kBits>(pass, first ^ own, costate[row], upper);
  }
}

// Adds to a sum for each warp of each thread block. The warps take different steps.
template <class Real>
__global__ void __launch_bounds__(kPairThreads, 3)
    sum_pairs(const __grid_constant__ PairView pass, Rows<Complex<Real>> shard, int part_bits,
              const Wide* __restrict__ weights, double* sums) {
  auto* tile = reinterpret_cast<Complex<Real>*>(pair_memory);
  const unsigned warp = threadIdx.x / kWarpSize, row = blockIdx.x >> part_bits;
  const Mask tiles = Mask{1} << (shard.bits - kPairTileBits), parts = Mask{1} << part_bits;
  const Mask own = pass.index(threadIdx.x);
  double sum = 0;
  for (Mask number = blockIdx.x & (parts - 1); number < tiles; number += parts) {
    const Mask first = pass.first_index(number);
    __syncthreads();  // Slower warps may still be reading the last tile.
    start_load<kPairTileBits>(pass, first ^ own, shard[row], tile);
    for_steps(pass, first, warp, kPairWarps, [&](ChunkRange range, unsigned lane_address) {
#pragma unroll 4
      for (unsigned next = range.first; next < range.last; ++next) {
        const unsigned chunk = pass.chunk(next);
        sum +=
            pair_energy(tile, (chunk & 0xffff) ^ lane_address, range.flip(), weights[chunk >> 16]);
      }
    });
  }
  sum = warp_sum(sum);
  if (threadIdx.x % kWarpSize == 0) sums[blockIdx.x << kPairWarpBits | warp] += sum;
}

}  // namespace simulator::readout::gpu
