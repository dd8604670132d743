// Moves the tiles of all lanes between the shard and the scratch area.
#pragma once

#include "cpu/simd/vectors.hpp"

namespace simulator::cpu {
namespace {

// The hardware's prefetcher cannot follow a tile's jumps. This many runs ahead hides the latency.
constexpr int kPrefetchedRuns = 8;

// Visits a tile in runs of consecutive amplitudes that fill one vector.
template <class Real>
struct Runs {
  static constexpr Mask kLength = kLanes<Real> / 2;

  std::complex<Real>* first[kLanes<Real>];
  Mask jumps;

  Runs(const Pass& pass, const Lane<Real>* lanes, int side) : jumps(pass.tile & -kLength) {
    for (int lane = 0; lane < kLanes<Real>; ++lane) first[lane] = lanes[lane].amplitudes[side];
  }

  template <class Visit>
  void for_each(Visit visit) const {
    Mask ahead = deposit(kPrefetchedRuns, jumps), offset = 0, place = 0;
    do {
      for (auto* lane : first) __builtin_prefetch(lane + ahead);
      visit(place, offset);
      place += kLength, ahead = next_within(ahead, jumps);
    } while ((offset = next_within(offset, jumps)));
  }
};

template <class Real>
void load_tile(const Pass& pass, const Lane<Real>* lanes, int side, Pack<Real>* tile) {
  const Runs<Real> runs(pass, lanes, side);
  if (!pass.starts_blank && subset(runs.kLength - 1, pass.tile & pass.live)) {
    return runs.for_each([&](Mask place, Mask offset) {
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
  Mask offset = 0;
  do {
    const bool written = !pass.starts_blank && subset(offset, pass.live);
    *tile++ = written ? Pack<Real>::by_lane([&](int lane) { return runs.first[lane][offset]; })
                      : Pack<Real>::everywhere(Complex(offset == 0));
  } while ((offset = next_within(offset, pass.tile)));
}

template <class Real>
void store_tile(const Pass& pass, const std::uint16_t* stored, const Lane<Real>* lanes, int side,
                const Pack<Real>* tile) {
  const Runs<Real> runs(pass, lanes, side);
  if (subset(runs.kLength - 1, pass.tile)) {
    return runs.for_each([&](Mask place, Mask offset) {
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
  Mask offset = 0;
  do {
    const Pack<Real>& pack = tile[*stored++];
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      runs.first[lane][offset] = {pack.re[lane], pack.im[lane]};
    }
  } while ((offset = next_within(offset, pass.tile)));
}

}  // namespace
}  // namespace simulator::cpu
