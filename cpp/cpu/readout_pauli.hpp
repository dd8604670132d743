// One thread's work on the tiles of a Pauli pass.
//
// The signed sums of a group's terms are a few entries of a Walsh-Hadamard transform. Only the
// branches of that transform that lead to a term are computed, so n single Zs cost about three
// additions per amplitude, not n.
#pragma once

#include <algorithm>
#include <memory>

#include "readout/pauli_plan.hpp"

namespace simulator::readout {

template <class Real>
class PauliTile {
  using Amplitude = Complex<Real>;

 public:
  explicit PauliTile(const PauliView& pass)
      : pass_(pass),
        size_(1u << pass.tile_bits),
        tile_(new Amplitude[2 * size_]),
        values_(new double[size_]) {}

  void load(const Amplitude* row, Mask number) {
    number_ = number;
    for_each_run([&](unsigned place, Mask index, unsigned length) {
      std::copy_n(row + index, length, &tile_[place]);
    });
  }

  void add_sums(double* sums) {
    for (const PauliGroup& group : std::span(pass_.groups, pass_.group_count)) {
      group.imaginary ? multiply_pairs<true>(group) : multiply_pairs<false>(group);
      transform_to_sums(values_.get(), pass_.product_bits(group), group.first, group.last, sums);
    }
  }

  void apply(const double* weights, Amplitude* row, bool accumulate) {
    Amplitude* result = &tile_[size_];
    std::fill_n(result, size_, Amplitude{});
    for (const PauliGroup group : std::span(pass_.groups, pass_.group_count)) {
      transform_from_weights(values_.get(), pass_.tile_bits, group.first, group.last, weights);
      for (unsigned place = 0; place < size_; ++place) {
        result[place] += flipped_amplitude<Real>(tile_.get(), group, place, values_[place]);
      }
    }
    for_each_run([&](unsigned place, Mask index, unsigned length) {
      if (!accumulate) return void(std::copy_n(result + place, length, row + index));
      for (unsigned j = 0; j < length; ++j) row[index + j] += result[place + j];
    });
  }

 private:
  // Visits the stretches of the tile that are contiguous in the shard.
  template <class Visit>
  void for_each_run(Visit visit) const {
    int run_bits = 0;
    while (run_bits < pass_.tile_bits && pass_.index(bit(run_bits)) == bit(run_bits)) ++run_bits;
    XorMapIterator indices(pass_.index,
                           ThreadRange{number_ << pass_.tile_bits, run_bits, size_ >> run_bits});
    for (unsigned place = 0; place < size_; place += 1u << run_bits) {
      visit(place, indices.next(), 1u << run_bits);
    }
  }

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

  // Sets 2^bits values to the sum of the terms' signed weights: the reverse of transform_to_sums.
  void transform_from_weights(double* values, int bits, int first, int last,
                              const double* weights) const {
    if (bits == 0) {
      values[0] = 0;
      for (int term = first; term < last; ++term) values[0] += tile_sign(term) * weights[term];
      return;
    }
    const unsigned half = 1u << (bits - 1);
    const int middle = first_with_z(first, last, bits - 1);
    if (middle == first || middle == last) {
      transform_from_weights(values, bits - 1, first, last, weights);
      const double sign = middle == first ? -1 : 1;
      for (unsigned j = 0; j < half; ++j) values[std::size_t{half} + j] = sign * values[j];
    } else {
      transform_from_weights(values, bits - 1, first, middle, weights);
      transform_from_weights(values + half, bits - 1, middle, last, weights);
      butterfly(values, values + half, half);
    }
  }

  const PauliView& pass_;
  unsigned size_;
  std::unique_ptr<Amplitude[]> tile_;  // The tile, and after it what `apply` makes of it.
  std::unique_ptr<double[]> values_;
  Mask number_ = 0;
};

}  // namespace simulator::readout
