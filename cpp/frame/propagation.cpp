// A term is a Pauli word times the signs (-1)^v of some variables. Noise scales it, feed-forward
// gives it signs, and a measurement takes its own sign back as a factor. Only rotations and
// products add terms.
#include "frame/propagation.hpp"

#include <cmath>
#include <ranges>
#include <utility>

namespace simulator::frame {
namespace {

// Looking a term up in a table costs as much as so many Clifford gates.
constexpr double kMergeWork = 10;

// A term's row has the x and the z of qubit q in bits 2q and 2q + 1, and then the variables.
class Terms {
 public:
  explicit Terms(const Circuit& circuit)
      : circuit_(circuit),
        qubit_words_(words_for(2 * circuit.qubits)),
        place_(circuit.variables, -1) {
    int places = 64 * qubit_words_;
    for (const Parity& parity : circuit.parities) {
      for (const int variable : parity) {
        if (variable && place_[variable] < 0) place_[variable] = places++;
      }
    }
    width_ = words_for(places);
  }

  double work = 0;

  std::size_t size() const { return weights_.size(); }
  double bytes() const { return size() * (width_ + 3) * sizeof(Mask); }

  void start(Word word) {
    rows_.assign(width_, 0), weights_.assign(1, 1), variable_ = circuit_.variables;
    multiply(0, word);
  }

  double value() const {
    double sum = 0;
    for (std::size_t term = 0; term < size(); ++term) {
      const auto flips = [](Mask word) { return word & 0x5555555555555555; };
      const std::span qubits(rows_.data() + term * width_, qubit_words_);
      if (std::ranges::none_of(qubits, flips)) sum += weights_[term];
    }
    return sum;
  }

  void pass_back(const Operation& own) {
    const Word word = circuit_.word(own);
    const std::size_t before = size();
    variable_ -= own.makes_variable(), work += before, has_changed_ = false;
    const auto each = [&](auto change) {
      for (std::size_t term = 0; term < before; ++term) change(term);
    };
    switch (own.kind) {
      case Operation::kH:
        return each([&](auto term) { h(term, word[0].qubit); });
      case Operation::kCx:
        return each([&](auto term) { cx(term, word[0].qubit, word[1].qubit); });
      case Operation::kTurn:
        return each([&](auto term) { turn(term, word, own.number); });
      case Operation::kNoise:
        return each([&](auto term) { damp(term, word, circuit_.channels[own.number]); });
      case Operation::kFeedback:
        return each([&](auto term) {
          if (anticommutes(term, word)) add_signs(term, circuit_.parities[own.number]);
        });
      case Operation::kRotation:
        each([&, cos = std::cos(own.angle), sin = std::sin(own.angle)](auto term) {
          if (!anticommutes(term, word)) return;
          turn(copy(term, sin), word, 1);
          weights_[term] *= cos;
        });
        break;
      case Operation::kMeasurement:
        each([&](auto term) { measure(term, word); });
        break;
      case Operation::kProduct:
        each([&](auto term) { expand_product(term, own.number); });
        break;
      default:
        break;
    }
    if (has_changed_) merge();
  }

 private:
  static constexpr Mask kX = 1, kZ = 2;

  Mask* row(std::size_t term) { return rows_.data() + term * width_; }
  Mask letter(std::size_t term, int qubit) { return row(term)[qubit / 32] >> 2 * (qubit % 32) & 3; }
  void flip(std::size_t term, int qubit, Mask bits) {
    row(term)[qubit / 32] ^= bits << 2 * (qubit % 32);
  }
  void negate_if(std::size_t term, bool holds) { weights_[term] *= holds ? -1 : 1; }

  std::size_t copy(std::size_t term, double factor) {
    rows_.resize(rows_.size() + width_), has_changed_ = true;
    std::copy_n(row(term), width_, row(size()));
    weights_.push_back(weights_[term] * factor);
    return size() - 1;
  }

  bool anticommutes(std::size_t term, Word word) {
    bool is_odd = false;
    for (const Letter& own : word)
      is_odd ^= odd(letter(term, own.qubit) & (own.z * kX | own.x * kZ));
    return is_odd;
  }

  // Multiplies from the left, and returns the power of i that this leaves over.
  int multiply(std::size_t term, Word word) {
    // By the left letter and the right, in the order I, X, Z, Y.
    constexpr int kPowers[4][4] = {{0, 0, 0, 0}, {0, 0, 3, 1}, {0, 1, 0, 3}, {0, 3, 1, 0}};
    int power = 0;
    for (const Letter& own : word) {
      power += kPowers[own.x * kX | own.z * kZ][letter(term, own.qubit)];
      flip(term, own.qubit, own.x * kX | own.z * kZ);
    }
    return power;
  }

  void h(std::size_t term, int qubit) {
    const Mask own = letter(term, qubit);
    negate_if(term, own == (kX | kZ)), flip(term, qubit, odd(own) * (kX | kZ));
  }

  void cx(std::size_t term, int control, int target) {
    const Mask c = letter(term, control), t = letter(term, target);
    negate_if(term, (c & kX) && (t & kZ) && bool(t & kX) == bool(c & kZ));
    flip(term, target, c & kX), flip(term, control, t & kZ);
  }

  // A term P that anticommutes with the word W becomes (i W)^quarters P.
  void turn(std::size_t term, Word word, int quarters) {
    if (!anticommutes(term, word)) return;
    negate_if(term, (quarters + (quarters % 2 ? multiply(term, word) : 0)) & 2);
  }

  void damp(std::size_t term, Word qubits, const Channel& channel) {
    Mask sensitive = 0;
    for (int j = 0; j < channel.qubits; ++j) {
      const Mask own = letter(term, qubits[j].qubit);
      sensitive |= (own >> 1) << j | (own & kX) << (channel.qubits + j);
    }
    if (!sensitive) return;
    double flipped = 0;
    if (channel.words.empty()) flipped = channel.chance / 2 / (1 - std::exp2(-2 * channel.qubits));
    for (std::size_t i = 0; i < channel.words.size(); ++i) {
      flipped += odd(channel.words[i] & sensitive) * channel.chances[i];
    }
    weights_[term] *= 1 - 2 * flipped;
  }

  void add_signs(std::size_t term, const Parity& parity) {
    for (const int own : parity) own ? flip_bit(row(term), place_[own]) : negate_if(term, true);
  }

  // Removes the sign of the variable in hand, and tells whether the term had it.
  bool take_sign(std::size_t term) {
    if (place_[variable_] < 0 || !test_bit(row(term), place_[variable_])) return false;
    flip_bit(row(term), place_[variable_]);
    return has_changed_ = true;
  }

  void measure(std::size_t term, Word axis) {
    if (anticommutes(term, axis)) {
      weights_[term] = 0, has_changed_ = true;
    } else if (take_sign(term)) {
      negate_if(term, multiply(term, axis) & 2);
    }
  }

  // (-1)^(ab) is half of 1 + (-1)^a + (-1)^b - (-1)^(a + b).
  void expand_product(std::size_t term, int first) {
    if (!take_sign(term)) return;
    const Parity &a = circuit_.parities[first], &b = circuit_.parities[first + 1];
    weights_[term] /= 2;
    add_signs(copy(term, 1), a), add_signs(copy(term, 1), b);
    const std::size_t both = copy(term, -1);
    add_signs(both, a), add_signs(both, b);
  }

  // Adds up equal terms, and drops those that are exactly zero.
  void merge() {
    table_.assign(std::bit_ceil(2 * size()), -1), work += kMergeWork * size();
    for (std::size_t term = 0; term < size(); ++term) {
      Mask hash = 0;
      for (std::size_t i = 0; i < width_; ++i)
        hash = (hash ^ hash >> 32 ^ row(term)[i]) * kGoldenRatio;
      for (hash >>= 64 - highest(table_.size());; hash = (hash + 1) % table_.size()) {
        if (table_[hash] < 0) {
          table_[hash] = term;
          break;
        }
        if (std::equal(row(term), row(term + 1), row(table_[hash]))) {
          weights_[table_[hash]] += std::exchange(weights_[term], 0);
          break;
        }
      }
    }
    std::size_t kept = 0;
    for (std::size_t term = 0; term < size(); ++term) {
      if (!weights_[term]) continue;
      if (kept < term) std::copy_n(row(term), width_, row(kept));
      weights_[kept++] = weights_[term];
    }
    rows_.resize(kept * width_), weights_.resize(kept);
  }

  const Circuit& circuit_;
  std::size_t qubit_words_, width_;
  std::vector<int> place_;  // The bit of each variable that some parity reads.
  std::vector<Mask> rows_;
  std::vector<double> weights_;
  std::vector<int> table_;
  int variable_ = 0;
  bool has_changed_ = false;
};

}  // namespace

std::optional<Propagated> propagate(const Circuit& circuit, double most_work, double most_bytes) {
  const std::span all = circuit.operations;
  const auto gates = all.first(all.size() - circuit.observables);
  Terms terms(circuit);
  Propagated found;
  for (const Operation& observable : all.last(circuit.observables)) {
    terms.start(circuit.word(observable));
    for (const Operation& own : gates | std::views::reverse) {
      if (!terms.size()) break;
      terms.pass_back(own);
      if (terms.work > most_work || terms.bytes() > most_bytes) return {};
      found.most_terms = std::max(found.most_terms, terms.size());
    }
    found.values.push_back(terms.value());
  }
  found.work = terms.work;
  return found;
}

}  // namespace simulator::frame
