// One thread's work on the tiles of a pass that measures Pauli words.
//
// The signed sums of a group's terms are a few entries of a Walsh-Hadamard transform. Only the
// branches of that transform that lead to a term are computed, so n single Zs cost about three
// additions per amplitude, not n.
#pragma once

#include <algorithm>
#include <memory>

#include "readout/pauli_plan.hpp"

namespace simulator::readout {

// How many of a tile's lowest bits are those of the index.
inline int run_bits(const PauliView& pass) {
  int bits = 0;
  while (bits < pass.tile_bits && pass.index(bit(bits)) == bit(bits)) ++bits;
  return bits;
}

template <class Amplitude>
void copy_tile(const PauliView& pass, const Amplitude* row, Mask number, Amplitude* tile) {
  const int bits = run_bits(pass);
  XorMapIterator indices(pass.index, ThreadRange{number << pass.tile_bits, bits, 0});
  for (unsigned place = 0; place < bit(pass.tile_bits); place += bit(bits)) {
    std::copy_n(row + indices.next(), bit(bits), tile + place);
  }
}

template <class Real>
class PauliTile {
  using Amplitude = Complex<Real>;

 public:
  explicit PauliTile(const PauliView& pass)
      : pass_(pass),
        size_(1u << pass.tile_bits),
        tile_(new Amplitude[size_ << pass.has_bra]),
        values_(new double[size_]) {}

  // Side 1 is the bra's half of the tile.
  void load(const Amplitude* row, Mask number, int side = 0) {
    number_ = number;
    copy_tile(pass_, row, number, &tile_[side * size_]);
  }

  void add_sums(double* sums) {
    for (const PauliGroup& group : std::span(pass_.groups, pass_.group_count)) {
      group.imaginary ? multiply_pairs<true>(group) : multiply_pairs<false>(group);
      transform_to_sums(values_.get(), pass_.product_bits(group), group.first, group.last, sums);
    }
  }

 private:
  template <bool kImaginary>
  void multiply_pairs(const PauliGroup group) {
    const unsigned pairs = 1u << pass_.product_bits(group);
    for (unsigned pair = 0; pair < pairs; ++pair) {
      values_[pair] = pair_product<kImaginary>(tile_.get(), group, pair);
    }
  }

  double tile_sign(int term) const {
    return parity((pass_.first_tile | number_) & pass_.signs[term].outer) ? -1 : 1;
  }

  // The first of some terms, which agree above `position`, that has a Z there.
  int first_with_z(int first, int last, int position) const {
    const auto lacks_z = [&](const PauliSigns& signs) { return !(signs.inner >> position & 1); };
    return static_cast<int>(std::partition_point(pass_.signs + first, pass_.signs + last, lacks_z) -
                            pass_.signs);
  }

  static void butterfly(double* low, double* high, unsigned length) {
    for (unsigned j = 0; j < length; ++j) {
      const double sum = low[j] + high[j];
      high[j] = low[j] - high[j];
      low[j] = sum;
    }
  }

  // Adds each term's signed sum of 2^bits values, which it uses up.
  void transform_to_sums(double* values, int bits, int first, int last, double* sums) const {
    for (; bits > 0; --bits) {
      const unsigned half = 1u << (bits - 1);
      const int middle = first_with_z(first, last, bits - 1);
      if (middle == first || middle == last) {
        const double sign = middle == first ? -1 : 1;
        for (unsigned j = 0; j < half; ++j) values[j] += sign * values[std::size_t{half} + j];
      } else {
        butterfly(values, values + half, half);
        transform_to_sums(values + half, bits - 1, middle, last, sums);
        last = middle;
      }
    }
    for (int term = first; term < last; ++term) sums[term] += tile_sign(term) * values[0];
  }

  const PauliView& pass_;
  unsigned size_;
  std::unique_ptr<Amplitude[]> tile_;
  std::unique_ptr<double[]> values_;
  Mask number_ = 0;
};

}  // namespace simulator::readout
