// A tile's image under a sum of Pauli words. Here a vector holds neighbouring amplitudes.
#pragma once

#include "cpu/image_tables.hpp"
#include "cpu/simd/vectors.hpp"

namespace simulator::cpu {
namespace {

constexpr int kBlockVectors = kBlockBytes / kVectorBytes;
// The target's runs are too short for the hardware to fetch them in time.
constexpr unsigned kBlocksAhead = 4;

template <class Real>
Vector<Real> load_vector(const void* address) {
  Vector<Real> vector;
  std::memcpy(&vector, address, sizeof vector);
  return vector;
}

[[gnu::always_inline]] inline void prefetch_block(const void* address) {
  for (int line = 0; line < kBlockBytes; line += 64)
    __builtin_prefetch(static_cast<const char*>(address) + line, 0, 2);
}

// Adds the steps that move a real from lane j ^ kFlip to lane j.
template <int kFlip, class Real, int... kLane>
[[gnu::always_inline]] inline void add_steps(const ImageTables<Real>& tables,
                                             const ImageOperands<Real>& tile, unsigned block,
                                             Vector<Real>* sums,
                                             std::integer_sequence<int, kLane...>) {
  ActiveStep* last = tile.active;
  // Without a branch, which could not be predicted.
  for (int step = kFlip ? tables.ends[kFlip - 1] : 0, end = tables.ends[kFlip]; step < end;
       ++step) {
    const std::int32_t row = tables.rows[step << kImageKeys | tile.settings[step]];
    *last = {row, tables.flips[step]};
    last += row != kNoFactors;
  }
  for (const ActiveStep* step = tile.active; step != last; ++step) {
    const Real* factors = tables.factors[step->row].of;
    const std::size_t offset = block * kBlockBytes ^ step->flip;
#pragma GCC unroll 16
    for (int j = 0; j < kBlockVectors; ++j) {
      const auto* address =
          reinterpret_cast<const char*>(tile.source) + (offset ^ j * kVectorBytes);
      const Vector<Real> from = load_vector<Real>(address);
      sums[j] += load_vector<Real>(factors + j * kLanes<Real>) *
                 __builtin_shufflevector(from, from, (kLane ^ kFlip)...);
    }
  }
}

template <class Real, int... kFlip>
void add_blocks(const ImageTables<Real> tables, const ImageOperands<Real> tile,
                std::integer_sequence<int, kFlip...> lanes) {
  const auto target_of = [&](unsigned block) {
    return tile.target + 2 * (tile.first_index ^ tables.offsets[block]);
  };
  for (unsigned block = 0; block < tables.blocks; ++block) {
    prefetch_block(target_of((block + kBlocksAhead) & (tables.blocks - 1)));
    prefetch_block(tile.row + 2 * (tile.next_index ^ tables.offsets[block]));
    Real* target = target_of(block);
    Vector<Real> sums[kBlockVectors];
#pragma GCC unroll 16
    for (int j = 0; j < kBlockVectors; ++j) {
      sums[j] = tile.accumulate ? load_vector<Real>(target + j * kLanes<Real>) : Vector<Real>{};
    }
    (add_steps<kFlip>(tables, tile, block, sums, lanes), ...);
#pragma GCC unroll 16
    for (int j = 0; j < kBlockVectors; ++j) {
      const Vector<Real> sum = sums[j];
      std::memcpy(target + j * kLanes<Real>, &sum, sizeof sum);
    }
    const std::uint8_t* moves = tables.moves + __builtin_ctz(block + 1) * tables.steps;
#pragma omp simd
    for (int step = 0; step < tables.steps; ++step) tile.settings[step] ^= moves[step];
  }
}

template <class Real>
void add_image(const ImageTables<Real>& tables, const ImageOperands<Real>& tile) {
  add_blocks(tables, tile, std::make_integer_sequence<int, kLanes<Real>>());
}

}  // namespace
}  // namespace simulator::cpu
