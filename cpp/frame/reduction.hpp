// A circuit with its Clifford gates carried back to the start, and all that is certain taken out.
//
// What is left of noise, resets and feed-forward is linear. Each shot has a row of bits: its
// outputs, and then the signs and conditions of its nodes. An error or an outcome of 1 flips a
// fixed set of them, which is its effect.
#pragma once

#include "frame/circuit.hpp"

namespace simulator::frame {

// A rotation, a measurement that is not certain, a product, or an observable.
struct Node {
  Operation operation;
  // The row's bit with its sign. A product has its operands there and in the next.
  std::uint32_t bit = 0;
  // That of a product, or of its axis's eigenvalue being -1.
  SparseBits effect;
  bool activates = false;  // It is a rotation that adds an active qubit in the circuit's order.

  bool is(Operation::Kind kind) const { return operation.kind == kind; }
};

// A place where a channel acts, with the effect of each bit of its words.
struct NoiseSite {
  int channel;
  std::vector<SparseBits> effects;
};

struct Reduction {
  // Throws std::length_error, with the reason, if it would take too much memory.
  explicit Reduction(const Circuit& circuit);

  std::vector<Node> nodes;  // In the circuit's order.
  PauliColumns axes;        // Those of the nodes, at the start of the circuit.
  std::vector<Channel> channels;
  std::vector<NoiseSite> sites;
  std::vector<std::uint32_t> checks;  // The bits that reject a shot.
  std::uint32_t output_words, bits;
  SparseBits constant;  // The row before any effect.
};

}  // namespace simulator::frame
