// One thread's work on the tiles of a pass over pairs.
#pragma once

#include <array>
#include <vector>

#include "readout/pairs.hpp"

namespace simulator::readout {

template <class Real>
class PairTile {
  using Amplitude = Complex<Real>;

 public:
  explicit PairTile(const PairView& pass)
      : pass_(pass), size_(1u << pass.tile_bits), tile_(bit(kPairTileBits)) {}

  // Side 1 is the co-state's half of the tile.
  void load(const Amplitude* row, Mask number, int side = 0) {
    number_ = number;
    for_each_amplitude(side, [&](Amplitude& own, Mask index) { own = row[index]; });
  }

  void store(Amplitude* row, int side = 0) {
    for_each_amplitude(side, [&](Amplitude& own, Mask index) { row[index] = own; });
  }

  // With `crosses`, it works on both sides, and first adds to each entry's cross matrix.
  void rotate(const Wide* matrices, double* crosses) {
    Amplitude *state = tile_.data(), *costate = state + size_;
    for_each_chunk([&](unsigned entry, unsigned first, const std::uint32_t* lanes, unsigned flip) {
      const PairOperator<Real> matrix(matrices + 4 * entry);
      if (crosses) {
        double sums[kPairCrossReals] = {};
        for (int lane = 0; lane < kChunkPairs; ++lane) {
          add_pair_cross(state, costate, first ^ lanes[lane], flip, sums);
          matrix.apply(costate, first ^ lanes[lane], flip);
        }
        for (int j = 0; j < kPairCrossReals; ++j) crosses[entry * kPairCrossReals + j] += sums[j];
      }
      for (int lane = 0; lane < kChunkPairs; ++lane) matrix.apply(state, first ^ lanes[lane], flip);
    });
  }

  double energy(const Wide* weights) const {
    double total = 0;
    for_each_chunk([&](unsigned entry, unsigned first, const std::uint32_t* lanes, unsigned flip) {
      double sum = 0;
      for (int lane = 0; lane < kChunkPairs; ++lane) {
        sum += pair_energy(tile_.data(), first ^ lanes[lane], flip, weights[entry]);
      }
      total += sum;
    });
    return total;
  }

 private:
  static constexpr int kRunBits = kLeastPinnedBits;
  static constexpr auto kRunAddresses = [] {
    std::array<std::uint16_t, 1 << (kPairTileBits - kRunBits)> addresses;
    for (unsigned run = 0; run < addresses.size(); ++run)
      addresses[run] = pair_address(run << kRunBits);
    return addresses;
  }();

  template <class Visit>
  void for_each_amplitude(int side, Visit visit) {
    Amplitude* own = tile_.data() + side * size_;
    XorMapIterator indices(pass_.index, ThreadRange{number_ << pass_.tile_bits, kRunBits, 0});
    for (unsigned run = 0; run < size_ >> kRunBits; ++run) {
      const Mask index = indices.next();
      for (unsigned j = 0; j < 1 << kRunBits; ++j) visit(own[kRunAddresses[run] ^ j], index + j);
    }
  }

  template <class Visit>
  void for_each_chunk(Visit visit) const {
    const Mask first = pass_.first_index(number_);
    for (int step = 0; step < pass_.arrays.steps; ++step) {
      const ChunkRange range = pass_.range(step, first);
      const std::uint32_t* lanes = pass_.words + pass_.arrays.lanes + step * kChunkPairs;
      for (unsigned number = range.first; number < range.last; ++number) {
        const unsigned chunk = pass_.chunk(number);
        visit(chunk >> 16, (chunk & 0xffff) ^ range.shift(), lanes, range.flip());
      }
    }
  }

  const PairView& pass_;
  unsigned size_;
  std::vector<Amplitude> tile_;
  Mask number_ = 0;
};

}  // namespace simulator::readout
