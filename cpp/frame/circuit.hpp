// A circuit in the only operations that a frame needs, with one course for every shot.
#pragma once

#include <optional>

#include "pauli/pauli_columns.hpp"

namespace simulator::frame {

// The XOR of some variables. Variable 0 is the constant 1, and each measurement and product makes
// the next.
using Parity = std::vector<int>;

// A random Pauli word on n qubits, coded as x | z << n. With no `words` it is depolarising.
struct Channel {
  int qubits;
  double chance;  // Of any word but the identity.
  std::vector<Mask> words;
  std::vector<double> chances;

  // The bits that some word has.
  Mask used() const {
    Mask bits = words.empty() && chance > 0 ? low_bits(2 * qubits) : 0;
    for (const Mask word : words) bits |= word;
    return bits;
  }
};

struct Operation {
  enum Kind : std::uint8_t {
    kH,
    kCx,
    kTurn,         // `number` quarter turns about its word.
    kRotation,     // By `angle`, or if `number` is not negative by `angle` times that symbol.
    kNoise,        // Channel `number`, on the qubits of its word.
    kFeedback,     // Applies its word if parity `number` is 1.
    kMeasurement,  // Of its word.
    kProduct,      // The AND of parities `number` and `number + 1`.
    kCheck,        // Rejects the shot if parity `number` is 1.
    kObservable,   // Asks for its word's value. These come last, and `number` counts them.
  } kind;
  std::uint32_t first = 0, size = 0;  // Its word, among the circuit's letters.
  int number = -1;
  double angle = 0;

  bool is_clifford() const { return kind <= kTurn; }
  bool makes_variable() const { return kind == kMeasurement || kind == kProduct; }
};

// One part of a gate. Bit j of its masks is the gate's operand j; kCx has its control in `z`.
struct RecipeStep {
  Operation::Kind kind;
  Mask x, z;
  double angle;   // Of a rotation, or its factor if it has a parameter.
  int parameter;  // The gate's, or -1.
};

// A kind of gate, up to its global phase. An empty one with a `channel` is that noise.
struct Recipe {
  int operands, parameters;
  std::vector<RecipeStep> steps;
  int channel = -1;
};

// Gates in a row. `symbols` has a number for each parameter that is to stay open, and else -1.
struct GateRun {
  std::vector<int> recipes, operands;
  std::vector<double> parameters;
  std::vector<int> symbols;
};

class Circuit {
 public:
  int qubits = 0, variables = 1, observables = 0;
  std::vector<Operation> operations;
  std::vector<Parity> parities, outputs;
  std::vector<Channel> channels;

  Word word(const Operation& own) const { return {letters_.data() + own.first, own.size}; }

  // These return the recipe's number.
  int add_recipe(Recipe recipe);
  int add_channel(Channel channel);

  void add_gates(const GateRun& run);
  // Adds gates that act only if a parity is 1. Returns false if they are no Pauli word together.
  bool add_conditional(const GateRun& run, const Parity& condition);
  void add_feedback(Word word, const Parity& condition);
  void add_check(const Parity& rejects);
  void add_observable(Word word);
  // These return the new variable.
  int add_measurement(int qubit);
  int add_product(const Parity& left, const Parity& right);

  // Takes the Clifford part out of each rotation, and joins those that nothing keeps apart.
  void simplify();

  // Conjugates by a Clifford operation G: to G P G^dagger, or `backwards` to G^dagger P G.
  void conjugate(PauliColumns& rows, const Operation& clifford, bool backwards) const;

 private:
  Operation& add(Operation::Kind kind, Word word, int number = -1);
  int add_parity(const Parity& parity);
  std::optional<std::vector<Letter>> as_pauli_word() const;

  std::vector<Letter> letters_;
  std::vector<Recipe> recipes_;
};

}  // namespace simulator::frame
