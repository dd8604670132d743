// The kernels that copy, swap, zero and transpose amplitudes. A Word is one amplitude's bytes.
#pragma once

#include "cuda/encode/transposition.hpp"
#include "plan/ir/selection.hpp"

namespace simulator::cuda::movement {

constexpr int kThreads = 256;
// Four loads in flight per thread saturate the memory even with 8-byte amplitudes.
constexpr int kPerThread = 4;
// Enough to amortise working out a thread's place in the tile.
constexpr int kTilesPerThreadBlock = 32;

__device__ inline Mask ordinal(int item) {
  return (Mask{blockIdx.x} * kPerThread + item) * kThreads + threadIdx.x;
}

template <class Word>
__device__ Word* locate(Selection selection, Mask ordinal) {
  return reinterpret_cast<Word*>(selection.address) + selection.value + selection.offset(ordinal);
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    copy_kernel(Selection target, Selection source, Mask count) {
  Word words[kPerThread];
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (ordinal(i) < count) words[i] = *locate<Word>(source, ordinal(i));
  }
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (ordinal(i) < count) *locate<Word>(target, ordinal(i)) = words[i];
  }
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    swap_kernel(Selection one, Selection other, Mask count) {
  Word *here[kPerThread], *there[kPerThread];
  Word ours[kPerThread], theirs[kPerThread];
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    here[i] = locate<Word>(one, ordinal(i));
    there[i] = locate<Word>(other, ordinal(i));
    if (ordinal(i) < count) {
      ours[i] = *here[i];
      theirs[i] = *there[i];
    }
  }
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (ordinal(i) < count) {
      *here[i] = theirs[i];
      *there[i] = ours[i];
    }
  }
}

template <class Word>
__global__ void __launch_bounds__(kThreads) zero_kernel(Word* words, Mask count, Mask dead_mask) {
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (ordinal(i) < count && ordinal(i) & dead_mask) words[ordinal(i)] = Word{};
  }
}

template <class Word, int kShards>
__global__ void __launch_bounds__(kTransposeTile) transpose_kernel(const Transposition plan) {
  // The padding puts the same column of different rows in different banks.
  __shared__ Word tile[kShards][kTransposeTile + 1];
  Mask offset = 0, rest = plan.tile_bits;
  int row = 0, row_bits = 0;
#pragma unroll
  for (int position = 0; position < kTransposeTileBits; ++position, rest &= rest - 1) {
    const int set = threadIdx.x >> position & 1;
    if (set) offset |= rest & -rest;
    if (plan.exchanged_in_tile >> position & 1) row |= set << row_bits++;
  }
  const int column = threadIdx.x & ~plan.exchanged_in_tile;

  const Mask first = plan.first_tile + Mask{blockIdx.x} * kTilesPerThreadBlock;
  Mask base = skipping(first, plan.fixed_bits);
  for (Mask t = first; t < first + kTilesPerThreadBlock && t < plan.end_tile; ++t) {
    Word words[kShards];
#pragma unroll
    for (int s = 0; s < kShards; ++s) {
      words[s] = reinterpret_cast<const Word*>(plan.shards[s])[base + offset];
    }
#pragma unroll
    for (int s = 0; s < kShards; ++s) tile[s][threadIdx.x] = words[s];
    __syncthreads();
#pragma unroll
    for (int s = 0; s < kShards; ++s) words[s] = tile[row][column | plan.columns[s]];
    __syncthreads();
#pragma unroll
    for (int s = 0; s < kShards; ++s) {
      reinterpret_cast<Word*>(plan.shards[s])[base + offset] = words[s];
    }
    base = next_skipping(base, plan.fixed_bits);
  }
}

}  // namespace simulator::cuda::movement
