// What counts as zero. Anything larger is kept, or else is an obstacle: nothing is projected away.
#pragma once

#include <algorithm>

#include "plan/ir/pattern.hpp"

namespace simulator::sector::find {

// In an entry of one gate, whose angle may have been through a few sums of the size 2 pi.
constexpr double kEntryError = 4e-15;
// In an entry of U U^dagger, which sums over a row.
constexpr double kUnitarityError = 1e-14;
// In a generator, whose table is a difference of matrices at shifted angles.
constexpr double kGeneratorError = 1e-13;

// In a product of gates. The limit keeps a long product from hiding an angle that is off by 1e-12.
constexpr double product_error(int gates) { return std::min(kEntryError + 1.5e-15 * gates, 1e-13); }

// False if the value is not a number.
inline bool within(Complex value, double error) { return std::norm(value) <= error * error; }

// Removes the drift from the modulus of a product of phases.
inline Complex renormalised(Complex phase) { return phase * (1.5 - 0.5 * std::norm(phase)); }

}  // namespace simulator::sector::find
