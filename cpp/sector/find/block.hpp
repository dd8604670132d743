// A product of factors with one flip, as a 2 x 2 matrix for each setting of a few wires.
#pragma once

#include "sector/find/pauli_sum.hpp"
#include "sector/find/writer.hpp"

namespace simulator::sector::find {

// With a flip, a matrix acts on the state whose lowest flipped wire is 0 and on its partner. With
// none, it holds the phases for the two parities of the sign string. Both are as in an Op.
class Block {
 public:
  // The identity, with the flip and the sign string that suit a first factor.
  explicit Block(const Factor& first);

  // Whether it has all the wires that a further factor depends on.
  bool covers(const Factor& factor) const { return axes_for(factor) == axes_; }
  // Applies a factor after the others. False if the table would get too large.
  bool multiply(const Factor& factor);

  // Whether it keeps the number of ones, or would do so between X gates on some wires.
  bool conserves(Mask flipped = 0) const;
  // Whether it mixes no pairs, but has generators that would change the number of ones.
  bool only_leaks() const;
  // Writes a block that conserves, and uses it up.
  void write(OpWriter& writer);

  Mask flip() const { return flip_; }

 private:
  using Matrices = std::vector<Matrix2>;
  struct Slope {
    std::int64_t derivative;
    Place place;
    // M^-1 A M for the product M so far, which later factors do not change.
    Matrices matrices;
  };

  Mask axes_for(const Factor& factor) const;
  void widen(Mask axes);
  Matrices evaluate(const PauliSum& sum) const;
  bool is_balanced(Mask state) const { return 2 * count(state & flip_) == count(flip_); }
  bool leaks(const Slope& slope) const;
  void remove_global_phase(OpWriter& writer);
  Mask idle_axes() const;
  void write_setting(Mask setting, Mask axes, OpWriter& writer) const;
  double error() const { return product_error(factors_); }

  Mask flip_, mask_, value_;
  // The wires whose setting is the tables' index, and the string, which has none of them.
  Mask axes_ = 0, sign_ = 0;
  Matrices matrices_;  // Empty before the first factor.
  std::vector<Slope> slopes_;
  int factors_ = 0;
};

}  // namespace simulator::sector::find
