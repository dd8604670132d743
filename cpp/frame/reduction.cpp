#include "frame/reduction.hpp"

#include <ranges>
#include <stdexcept>

#include "frame/basis.hpp"

namespace simulator::frame {
namespace {

using Kind = Operation::Kind;

// The effects of all errors, which a plan holds a second time, take 2 GiB with so many words.
constexpr std::size_t kMostEffectWords = 1 << 27;

bool is_node(const Operation& own) {
  return own.makes_variable() || own.kind == Kind::kRotation || own.kind == Kind::kObservable;
}

PauliColumns pulled_back(const Circuit& circuit, std::size_t rows) {
  PauliColumns axes(circuit.qubits, rows);
  for (const Operation& own : circuit.operations | std::views::reverse) {
    axes.begin = rows / 64;
    if (own.is_clifford()) circuit.conjugate(axes, own, true);
    if (is_node(own)) axes.multiply(--rows, circuit.word(own));
  }
  axes.begin = 0;
  return axes;
}

// Runs the nodes in order. A rotation about a stabiliser is a global phase, and a measurement of
// one follows from earlier outcomes.
std::vector<Basis::Measured> in_order(const std::vector<Node>& nodes, const PauliColumns& axes) {
  Basis basis(axes);
  std::vector<Basis::Measured> found(nodes.size());
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    if (nodes[row].is(Kind::kMeasurement)) {
      found[row] = basis.measure(row);
    } else if (nodes[row].is(Kind::kRotation)) {
      found[row] = {basis.rotate(row), {}};
    } else {
      basis.skip(row);
    }
  }
  return found;
}

// Finds effects by carrying back the Pauli word that each bit of the row is sensitive to.
class Effects {
 public:
  Effects(const Circuit& circuit, Reduction& reduction)
      : circuit_(circuit),
        reduction_(reduction),
        sensitive_(circuit.qubits, reduction.bits),
        of_variable_(circuit.variables),
        sum_(sensitive_.words()) {
    for (std::uint32_t output = 0; output < circuit.outputs.size(); ++output) {
      depend(output, circuit.outputs[output]);
    }
  }

  void find(std::span<const Basis::Measured> found) {
    std::size_t row = found.size(), check = reduction_.checks.size();
    for (const Operation& own : circuit_.operations | std::views::reverse) {
      if (own.is_clifford()) {
        circuit_.conjugate(sensitive_, own, true);
      } else if (own.kind == Kind::kNoise) {
        add_site(own);
      } else if (own.kind == Kind::kFeedback) {
        depend(effect_of(circuit_.word(own)), circuit_.parities[own.number]);
      } else if (own.kind == Kind::kCheck) {
        depend(reduction_.checks[--check], circuit_.parities[own.number]);
      } else if (--row; own.makes_variable() || !found[row].is_certain) {
        pass(reduction_.nodes[row]);
      }
    }
    reduction_.constant = take_variable();
  }

 private:
  void pass(Node& node) {
    const Word axis = circuit_.word(node.operation);
    if (!node.operation.makes_variable()) return sensitive_.multiply(node.bit, axis);
    sensitive_.multiply(node.effect = take_variable(), axis);
    for (int side = 0; side < 2 && node.is(Kind::kProduct); ++side) {
      depend(node.bit + side, circuit_.parities[node.operation.number + side]);
    }
  }

  void add_site(const Operation& noise) {
    NoiseSite site{noise.number, std::vector<SparseBits>(2 * noise.size)};
    bool matters = false;
    for (Mask left = circuit_.channels[noise.number].used(); left; left &= left - 1) {
      const int qubit = circuit_.word(noise)[lowest(left) % noise.size].qubit;
      const Mask* flipped =
          lowest(left) < int(noise.size) ? sensitive_.z(qubit) : sensitive_.x(qubit);
      matters |= !(site.effects[lowest(left)] = sparse_of({flipped, sensitive_.words()})).empty();
    }
    for (const SparseBits& effect : site.effects) effect_words_ += effect.size();
    if (effect_words_ > kMostEffectWords) {
      throw std::length_error("its errors reach too many outcomes for a plan to list");
    }
    if (matters) reduction_.sites.push_back(std::move(site));
  }

  SparseBits effect_of(Word error) const {
    SparseBits effect;
    for (std::uint32_t i = 0; i < sensitive_.words(); ++i) {
      if (const Mask bits = sensitive_.anticommuting(error, i)) effect.push_back({bits, i});
    }
    return effect;
  }

  void depend(const SparseBits& bits, const Parity& parity) {
    for (const int variable : parity) {
      auto& terms = of_variable_.at(variable);
      terms.insert(terms.end(), bits.begin(), bits.end());
    }
  }
  void depend(std::uint32_t place, const Parity& parity) {
    depend({{bit(place % 64), place / 64}}, parity);
  }

  SparseBits take_variable() {
    sum_.add(of_variable_.back());
    of_variable_.pop_back();
    return sum_.take();
  }

  const Circuit& circuit_;
  Reduction& reduction_;
  PauliColumns sensitive_;
  std::vector<std::vector<WordAt>> of_variable_;  // The terms of each one's effect.
  SparseSum sum_;
  std::size_t effect_words_ = 0;
};

// Gives the effect of each certain measurement to the earlier ones that decide it.
void fold_certain(Reduction& reduction, std::span<const Basis::Measured> found) {
  SparseSum sum(words_for(reduction.bits)), constant = sum;
  constant.add(reduction.constant);
  // By measurement, what a change of its axis's sign does if the uncertain eigenvalues stay.
  std::vector<SparseBits> of_sign(found.size());
  for (std::size_t row = found.size(); row--;) {
    Node& node = reduction.nodes[row];
    if (!node.is(Kind::kMeasurement)) continue;
    for_each_place(found[row].flipped, [&](std::size_t later) { sum.add(of_sign[later]); });
    of_sign[row] = found[row].is_certain ? node.effect : sum.take();
    if (found[row].is_negative) constant.add(of_sign[row]);
    sum.add(node.effect), sum.add(of_sign[row]);
    node.effect = sum.take();
  }
  reduction.constant = constant.take();
}

}  // namespace

Reduction::Reduction(const Circuit& circuit)
    : axes(0, 0),
      channels(circuit.channels),
      output_words(std::max<std::size_t>(1, words_for(circuit.outputs.size()))),
      bits(64 * output_words) {
  for (const Operation& own : circuit.operations) {
    if (is_node(own)) nodes.push_back({own, 0, {}});
    if (own.kind == Kind::kCheck) checks.push_back(bits++);
  }
  axes = pulled_back(circuit, nodes.size());
  const auto found = in_order(nodes, axes);
  std::vector<Mask> kept(axes.words());
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    if (found[row].is_certain) continue;
    flip_bit(kept.data(), row);
    nodes[row].bit = bits;
    nodes[row].activates = nodes[row].is(Kind::kRotation) && found[row].is_random;
    bits += nodes[row].is(Kind::kProduct) ? 2 : !nodes[row].is(Kind::kMeasurement);
  }
  Effects(circuit, *this).find(found);
  fold_certain(*this, found);
  axes = axes.rows(kept);
  std::vector<Node> uncertain;
  for_each_place(sparse_of(kept), [&](auto row) { uncertain.push_back(std::move(nodes[row])); });
  nodes = std::move(uncertain);
}

}  // namespace simulator::frame
