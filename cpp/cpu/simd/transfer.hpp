// Moves the tiles of all lanes between the shard and the scratch area.
#pragma once

#include "cpu/simd/vectors.hpp"

namespace simulator::cpu {
namespace {

// The hardware's prefetcher cannot follow a tile's jumps. This many runs ahead hides the latency.
constexpr int kPrefetchedRuns = 8;

// Visits a slice of a tile in runs of consecutive amplitudes that fill one vector.
template <class Real>
struct Runs {
  static constexpr Mask kLength = kLanes<Real> / 2;

  std::complex<Real>* first[kLanes<Real>];
  // The slice's first amplitude, and the bits that tell its amplitudes apart.
  Mask first_place, places, first_offset, offsets;

  Runs(const Pass& pass, const Lane<Real>* lanes, const TileSlice& slice, int side)
      : first_place(slice.value),
        places(low_bits(count(pass.tile)) & ~slice.mask),
        first_offset(deposit(first_place, pass.tile)),
        offsets(deposit(places, pass.tile)) {
    for (int lane = 0; lane < kLanes<Real>; ++lane) first[lane] = lanes[lane].amplitudes[side];
  }

  template <Mask Length, class Visit>
  void for_each(Visit visit) const {
    const Mask jumps = offsets & -Length;
    Mask ahead = deposit(kPrefetchedRuns, jumps), offset = 0, place = 0;
    do {
      if constexpr (Length == kLength) {
        for (auto* lane : first) __builtin_prefetch(lane + (first_offset | ahead));
      }
      visit(first_place | place, first_offset | offset);
      place = next_within(place, places & -Length), ahead = next_within(ahead, jumps);
    } while ((offset = next_within(offset, jumps)));
  }
};

template <class Real>
void load_tile(const Pass& pass, const Runs<Real> runs, Pack<Real>* tile) {
  if (!pass.starts_blank && subset(runs.kLength - 1, pass.tile & pass.live)) {
    return runs.template for_each<Runs<Real>::kLength>([&](Mask place, Mask offset) {
      Vector<Real> rows[kLanes<Real>]{};
      if (subset(offset, pass.live)) {
#pragma GCC unroll 16
        for (int lane = 0; lane < kLanes<Real>; ++lane) {
          std::memcpy(&rows[lane], runs.first[lane] + offset, kVectorBytes);
        }
        transpose(rows);
      }
#pragma GCC unroll 16
      for (Mask i = 0; i < runs.kLength; ++i) tile[place + i] = {rows[2 * i], rows[2 * i + 1]};
    });
  }
  runs.template for_each<1>([&](Mask place, Mask offset) {
    const bool written = !pass.starts_blank && subset(offset, pass.live);
    tile[place] = written ? Pack<Real>::by_lane([&](int lane) { return runs.first[lane][offset]; })
                          : Pack<Real>::everywhere(Complex(offset == 0));
  });
}

template <class Real>
void store_tile(const Pass& pass, const std::uint16_t* stored, const Runs<Real> runs,
                const Pack<Real>* tile) {
  if (subset(runs.kLength - 1, pass.tile)) {
    return runs.template for_each<Runs<Real>::kLength>([&](Mask place, Mask offset) {
      Vector<Real> rows[kLanes<Real>];
#pragma GCC unroll 16
      for (Mask i = 0; i < runs.kLength; ++i) {
        const Pack<Real>& pack = tile[stored[place + i]];
        rows[2 * i] = pack.re, rows[2 * i + 1] = pack.im;
      }
      transpose(rows);
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes<Real>; ++lane) {
        std::memcpy(static_cast<void*>(runs.first[lane] + offset), &rows[lane], kVectorBytes);
      }
    });
  }
  runs.template for_each<1>([&](Mask place, Mask offset) {
    const Pack<Real>& pack = tile[stored[place]];
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      runs.first[lane][offset] = {pack.re[lane], pack.im[lane]};
    }
  });
}

}  // namespace
}  // namespace simulator::cpu
