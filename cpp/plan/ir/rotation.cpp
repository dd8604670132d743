#include "plan/ir/rotation.hpp"

#include <algorithm>

namespace simulator {
namespace {

constexpr int kMaxSize = 1 << Rotation::kMaxGateWires;
using Coefficients = std::array<Complex, kMaxSize>;

// A gate's matrix, whose index has the targets as its low bits and the controls above them.
class GateMatrix {
 public:
  explicit GateMatrix(const Gate& gate)
      : gate_(gate),
        targets_(static_cast<int>(gate.targets.size())),
        active_(extract(gate.control_value, gate.control_mask)),
        size_(bit(targets_ + count(gate.control_mask))) {}

  Mask size() const { return size_; }

  // Where the entry in this column and in row `column ^ x` is among the values, if it is there.
  std::optional<std::size_t> place(Mask column, Mask x) const {
    if (column >> targets_ != active_ || (x && gate_.diagonal_table)) return std::nullopt;
    column &= low_bits(targets_);
    return gate_.offset + column + (gate_.diagonal_table ? 0 : (column ^ x) << targets_);
  }

  // The coefficient of X^x Z^z for each z.
  Coefficients coefficients(Values values, Mask x) const {
    return coefficients([&](std::size_t at) { return values[at]; }, x);
  }

  // The same, from a function that gives the entry at a place among the values.
  template <class EntryAt>
  Coefficients coefficients(EntryAt entry_at, Mask x) const {
    Coefficients sums;
    for (Mask column = 0; column < size_; ++column) {
      const auto at = place(column, x);
      sums[column] = (at ? entry_at(*at) : Complex(x == 0)) / double(size_);
    }
    for (Mask half = 1; half < size_; half *= 2) {
      for (Mask low = 0; low < size_; low = (low + half + 1) & ~half) {
        const Complex high = sums[low | half];
        sums[low | half] = sums[low] - high, sums[low] += high;
      }
    }
    return sums;
  }

  // Each unknown's weights, by z, with kMaxSize added for the words that flip by `x`.
  std::vector<Rotation::Weights> unknowns(std::span<const Entry> patterns, Mask x) const {
    std::vector<Rotation::Weights> found;
    std::array<std::uint8_t, 128> number_of{};  // By a shared code, and counted from 1.
    for (Mask flips = 0; flips <= (x != 0); ++flips) {
      for (Mask column = 0; column < size_; ++column) {
        const auto at = place(column, flips * x);
        if (!at || patterns[*at].is_zero() || patterns[*at].is_one()) continue;
        const Entry entry = patterns[*at];
        std::uint8_t& number = number_of[std::abs(entry.code)];
        if (!number || !entry.is_shared()) found.emplace_back(), number = found.size();
        for (Mask z = 0; z < size_; ++z) {
          found[number - 1][flips * kMaxSize + z] += odd(z & column) != (entry.code < 0) ? -1 : 1;
        }
      }
    }
    return found;
  }

 private:
  const Gate& gate_;
  int targets_;
  Mask active_, size_;
};

}  // namespace

std::optional<Rotation> Rotation::of(const Gate& gate, const KnownTables& known,
                                     const Tableau<>& frame, bool gradient) {
  if (count(gate.wires()) > kMaxGateWires) return std::nullopt;
  const GateMatrix matrix(gate);
  const std::optional<Mask> x = gate.flip(known);
  if (!x) return std::nullopt;
  const auto constant_part = [&](std::size_t at) {
    return gate.variable ? Complex(known.patterns[at].is_one()) : known.constants[at];
  };
  // Words are numbered by z, with kMaxSize added for those that flip.
  const Coefficients sums[] = {matrix.coefficients(constant_part, 0),
                               *x ? matrix.coefficients(constant_part, *x) : Coefficients{}};
  Rotation rotation;
  if (gate.variable) rotation.unknowns = matrix.unknowns(known.patterns, *x);
  const double floor =
      gate.variable ? 0 : rounding_floor(known.constants.subspan(gate.offset, gate.table_size()));
  std::vector<Mask> words;
  words.reserve(2 * matrix.size());
  for (Mask word = 0; word < 2 * kMaxSize; ++word) {
    const Mask z = word % kMaxSize;
    if (z >= matrix.size()) continue;
    const bool varies =
        std::ranges::any_of(rotation.unknowns, [&](const Weights& own) { return own[word]; });
    if (varies || std::norm(sums[word / kMaxSize][z]) > floor) words.push_back(word);
  }
  if (gradient && gate.variable) {
    XorSpan products;
    for (Mask word : words) products.try_add(word, kMaxGateWires + 1);
    words = xor_span(products.basis());
  }
  std::array<int, kMaxGateWires> wires{};
  auto last = std::ranges::copy(gate.targets, wires.begin()).out;
  for_each_bit(gate.control_mask, [&](int wire) { *last++ = wire; });
  rotation.terms.reserve(words.size());
  for (Mask word : words) {
    const auto own_x = std::uint8_t(word / kMaxSize * *x), z = std::uint8_t(word % kMaxSize);
    const auto image = frame(PauliString<>{scatter_bits(own_x, wires), scatter_bits(z, wires)});
    if (image.x && rotation.flip && image.x != rotation.flip) return std::nullopt;
    rotation.flip |= image.x;
    rotation.terms.push_back({image, sums[word / kMaxSize][z], {own_x, z}});
  }
  if (gate.variable) rotation.variable = gate;
  for (Weights& weights : rotation.unknowns) {
    const Weights by_word = weights;
    for (std::size_t i = 0; i < words.size(); ++i) weights[i] = by_word[words[i]];
  }
  return rotation;
}

void Rotation::bind(Values values) {
  if (!variable) return;
  const GateMatrix matrix(*variable);
  Coefficients sums = matrix.coefficients(values, 0);
  Mask x = 0;
  for (Term& term : terms) {
    if (term.source.x != x) sums = matrix.coefficients(values, x = term.source.x);
    term.coefficient = sums[term.source.z];
  }
}

// The cross matrix is the sum of tr(W C) W^dagger / size over the words W.
void Rotation::add_cross_matrix(std::span<const Complex> overlaps, Complex* cross_matrices) const {
  const GateMatrix matrix(*variable);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Complex share = overlaps[i] / double(matrix.size());
    for (Mask column = 0; column < matrix.size(); ++column) {
      if (const auto at = matrix.place(column, terms[i].source.x)) {
        cross_matrices[*at] +=
            odd((column ^ terms[i].source.x) & terms[i].source.z) ? -share : share;
      }
    }
  }
}

bool RotationStep::try_add(Rotation& rotation) {
  if (flip && rotation.flip && flip != rotation.flip) return false;
  XorSpan wider = signs;
  for (const Rotation::Term& term : rotation.terms) {
    if (!wider.try_add(term.word.z, kMaxSigns)) return false;
  }
  flip |= rotation.flip;
  signs = std::move(wider);
  rotations.push_back(std::move(rotation));
  return true;
}

bool RotationStep::commutes_with(const RotationStep& other) const {
  const auto changes = [](Mask flipped, const XorSpan& parities) {
    return std::ranges::any_of(parities.basis(), [&](Mask z) { return odd(z & flipped); });
  };
  return !changes(flip, other.signs) && !changes(other.flip, signs);
}

Mask RotationStep::wires() const {
  Mask all = flip;
  for (Mask z : signs.basis()) all |= z;
  return all;
}

}  // namespace simulator
