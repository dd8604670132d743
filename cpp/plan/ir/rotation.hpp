// Gates as sums of Pauli words that flip the same wires, or none.
//
// A Pauli rotation of any weight is one, and so is an excitation with its Jordan-Wigner string. It
// only mixes pairs of amplitudes, whose indices differ by its flip. A pair's 2 x 2 matrix depends
// on its parities under the words' Z masks.
#pragma once

#include <optional>

#include "bits/xor_span.hpp"
#include "pauli/tableau.hpp"
#include "plan/ir/gates.hpp"

namespace simulator {

struct Rotation {
  // The most wires of the gate behind one, controls included.
  static constexpr int kMaxGateWires = 4;

  struct Term {
    PauliString<> word;
    // If the gate is variable, the part that all rows share, until `bind`.
    Complex coefficient;
    PauliString<std::uint8_t> source;  // What `word` is the image of, on the gate's own wires.
    std::uint8_t keys = 0;             // In a pass, the keys of its step that make up its Z mask.
  };

  // What one unknown number of a pattern adds to each term's coefficient, up to a common factor.
  using Weights = std::array<std::int8_t, 2 << kMaxGateWires>;

  std::vector<Term> terms;
  std::vector<Weights> unknowns;
  Mask flip = 0;
  std::optional<Gate> variable;

  // The image of a gate under a tableau, if that has the form of a rotation. For a `gradient`, a
  // variable gate gets a term for every word that its derivatives can have.
  static std::optional<Rotation> of(const Gate& gate, const KnownTables& known,
                                    const Tableau<>& frame, bool gradient);

  // Sets the coefficients of a variable gate for other values.
  void bind(Values values);
  // Adds to a variable gate's cross matrix, from <co-state| word |state> for each term.
  void add_cross_matrix(std::span<const Complex> overlaps, Complex* cross_matrices) const;
};

// Rotations with one flip, which make one trip through a tile.
struct RotationStep {
  // The most independent Z masks. A step has a matrix for each setting of their parities.
  static constexpr int kMaxSigns = 5;

  std::vector<Rotation> rotations;
  Mask flip = 0;
  XorSpan signs;

  // Takes in a rotation, at the end, if it fits.
  bool try_add(Rotation& rotation);
  bool commutes_with(const RotationStep& other) const;
  Mask wires() const;
};

}  // namespace simulator
