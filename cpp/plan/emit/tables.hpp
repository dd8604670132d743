// The steps that are not blocks, with their numbers filled in. Places are as in block.hpp.
#pragma once

#include "plan/emit/plan.hpp"

namespace simulator {

// The terms of a phase step, which multiplies by the factor of each term whose bits are all set.
struct PhaseTerms {
  struct Outer {
    Mask index_bits;  // Outside the tile.
    int place;        // One tile bit, or -1.
    Complex factor;
  };
  static constexpr int kMaxPlaces = 16;

  std::vector<Outer> outer;
  // The terms wholly inside the tile. pair[i][j] has j <= i, and i == j for one bit.
  Complex constant = 1;
  Complex pair[kMaxPlaces][kMaxPlaces];

  PhaseTerms(const Pass& pass, const Step& step, Values values);

  // Gives the number i to the place `order[i]`.
  void renumber(std::span<const int> order);

  // For each setting of `bits` places from `first` up, the product of the terms among them.
  std::vector<Complex> among(int first, int bits) const;
  // For each setting of such places, the product of their terms with a higher place.
  std::vector<Complex> towards(int place, int bits, int first = 0) const;
};

// For each setting of the index bits in `inner`, the one whose amplitude moves there. Those have to
// include all that the step uses of the tile. `outer` holds the index bits outside the tile.
void permutation_sources(const Pass& pass, const Step& step, Values values, Mask inner, Mask outer,
                         std::span<std::uint16_t> sources);

// A diagonal step: a table indexed by `bits`, applied where the controls match. All of these are
// index bits.
struct Lookup {
  std::vector<int> bits;
  Mask control_mask = 0, control_value = 0;

  Lookup(const Pass& pass, const Step& step, Values values);
  Values table() const { return product_.empty() ? given_ : Values(product_); }
  Mask key(Mask index) const;

 private:
  Values given_;
  std::vector<Complex> product_;
};

}  // namespace simulator
