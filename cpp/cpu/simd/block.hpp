// Small matrices on a tile, and their cross matrices.
#pragma once

#include <algorithm>

#include "cpu/simd/vectors.hpp"

namespace simulator::cpu {
namespace {

template <int Size, bool IsReal, class Real>
void multiply_groups(Pack<Real>* tile, Mask columns, const std::uint32_t* places,
                     const Pack<Real>* __restrict matrix) {
  Pack<Real>* rows[Size];
  for (int row = 0; row < Size; ++row) rows[row] = tile + places[row];
  // Eight sums at a time fill the multipliers' pipelines, and fit in 16 registers.
  constexpr int kOuts = std::min(Size, 4);
  Mask group = 0;
  do {
    Pack<Real> results[Size];
    for (int first = 0; first < Size; first += kOuts) {
      Pack<Real> sums[kOuts];
#pragma GCC unroll 16
      for (int in = 0; in < Size; ++in) {
        const Pack<Real> x = rows[in][group];
#pragma GCC unroll 4
        for (int out = 0; out < kOuts; ++out) {
          const Pack<Real>& entry = matrix[(first + out) * Size + in];
          Pack<Real>& sum = sums[out];
          sum.re = in ? sum.re + entry.re * x.re : entry.re * x.re;
          sum.im = in ? sum.im + entry.re * x.im : entry.re * x.im;
          if constexpr (!IsReal) sum.re -= entry.im * x.im, sum.im += entry.im * x.re;
        }
      }
#pragma GCC unroll 4
      for (int out = 0; out < kOuts; ++out) results[first + out] = sums[out];
    }
#pragma GCC unroll 16
    for (int row = 0; row < Size; ++row) {
      rows[row][group].re = results[row].re, rows[row][group].im = results[row].im;
    }
  } while ((group = next_within(group, columns)));
}

template <int Size, class Real>
void add_cross(const Pack<Real>* state, const Pack<Real>* costate, const BlockTable<Real>& block,
               Mask columns, const Lane<Real>* lanes, int cross_number) {
  constexpr int kRows = 2, kColumns = 2;
  // Groups are taken a few at a time, so that they stay in the first-level cache.
  const Mask near = deposit(128 / Size - 1, columns), far = columns & ~near;
  const std::uint32_t* places = block.places.data();
  Pack<Real> cross[Size][Size]{};
  Mask chunk = 0;
  do {
    for (int row = 0; row < Size; row += kRows) {
      for (int column = 0; column < Size; column += kColumns) {
        Pack<Real> sums[kRows * kColumns]{};
        Mask group = 0;
        do {
#pragma GCC unroll 4
          for (int i = 0; i < kRows * kColumns; ++i) {
            const Pack<Real>& a = state[chunk + places[row + i / kColumns] + group];
            const Pack<Real>& b = costate[chunk + places[column + i % kColumns] + group];
            sums[i].re = sums[i].re + a.re * b.re + a.im * b.im;
            sums[i].im = sums[i].im + a.im * b.re - a.re * b.im;
          }
        } while ((group = next_within(group, near)));
#pragma GCC unroll 4
        for (int i = 0; i < kRows * kColumns; ++i) {
          Pack<Real>& total = cross[row + i / kColumns][column + i % kColumns];
          total.re += sums[i].re, total.im += sums[i].im;
        }
      }
    }
  } while ((chunk = next_within(chunk, far)));

  for (int lane = 0; lane < kLanes<Real> && lanes[lane].cross_matrices; ++lane) {
    if ((lanes[lane].index & block.outer_control_mask) != block.outer_control_value) continue;
    double* planes = lanes[lane].cross_matrices + cross_number * kCrossReals;
    for (int row = 0; row < Size; ++row) {
      for (int column = 0; column < Size; ++column) {
        planes[row * kCrossSize + column] += cross[row][column].re[lane];
        planes[row * kCrossSize + column + kCrossReals / 2] += cross[row][column].im[lane];
      }
    }
  }
}

// Applies a block to a slice of all lanes' tiles. `block_of(lane)` is the lane's table, and `pair`
// is the co-state's place, or zero.
template <int Size, class Real, class BlockOf>
void apply_block(Pack<Real>* tile, Mask pair, const Lane<Real>* lanes, const TileSlice& slice,
                 BlockOf block_of, int cross_number) {
  const BlockTable<Real>& block = block_of(0);
  const Mask columns = block.columns & ~slice.mask;
  tile += slice.value & block.columns;
  // A slice may fix an inner selector or control.
  const auto in_slice = [&](std::size_t first) {
    return !((block.places[first] ^ slice.value) & slice.mask & ~block.columns);
  };
  if (block.needs_gradient && in_slice(0)) {
    add_cross<Size>(tile, tile + pair, block, columns, lanes, cross_number);
  }
  bool real = true, acts = false;
  const LaneArrays<Real> entries([&](int lane) {
    const Mask index = lanes[lane].index;
    const bool met = (index & block.outer_control_mask) == block.outer_control_value;
    const Mask variant = met ? extract(index, block.outer) : bit(count(block.outer));
    real &= block_of(lane).real, acts |= met;
    return block_of(lane).entries.data() + variant * block.places.size() * Size;
  });
  for (std::size_t first = 0; acts && first < block.places.size(); first += Size) {
    if (!in_slice(first)) continue;
    Pack<Real> matrix[Size * Size];
    for (int i = 0; i < Size * Size; ++i) matrix[i] = entries[first * Size + i];
    const auto multiply =
        real ? multiply_groups<Size, true, Real> : multiply_groups<Size, false, Real>;
    multiply(tile, columns | pair, &block.places[first], matrix);
  }
}

}  // namespace
}  // namespace simulator::cpu
