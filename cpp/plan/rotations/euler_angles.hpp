// Gates on one wire as three rotations, of which the quarter turns are Clifford gates.
#pragma once

#include <cmath>
#include <numbers>
#include <optional>

#include "plan/ir/pattern.hpp"

namespace simulator {

constexpr double kQuarterTurn = std::numbers::pi / 2, kAngleTolerance = 4e-15;

// A unitary on one wire, as scalar P(after) Ry(tilt) P(before), where P is a phase gate.
struct EulerAngles {
  Complex scalar;
  double before = 0, tilt = 0, after = 0;

  static std::optional<EulerAngles> of(std::array<Complex, 4> m) {
    const double excess = std::norm(m[0]) + std::norm(m[2]) - 1;
    const Complex determinant = m[0] * m[3] - m[1] * m[2];
    const double stretch = (std::norm(determinant) - 1) / 2;
    const double error = std::norm(m[3] - determinant * std::conj(m[0])) +
                         std::norm(m[1] + determinant * std::conj(m[2])) + excess * excess +
                         stretch * stretch;
    if (!(error <= kAngleTolerance * kAngleTolerance)) return std::nullopt;
    if (negligible(m[2])) return EulerAngles{m[0], std::arg(m[3] * std::conj(m[0]))};
    if (negligible(m[0])) return EulerAngles{-m[1], 0, 2 * kQuarterTurn, std::arg(-m[2] / m[1])};
    const Complex scalar = m[0] / std::abs(m[0]);
    const double tilt = 2 * std::atan2(std::abs(m[2]), std::abs(m[0]));
    const double after = std::arg(m[2] / scalar);
    // The larger entries fix `before`, since small ones may have lost their phase to rounding.
    const double before =
        tilt < kQuarterTurn ? std::arg(m[3] / scalar) - after : std::arg(-m[1] / scalar);
    return EulerAngles{scalar, before, tilt, after};
  }
};

inline bool is_quarter_turns(double angle) {
  return std::abs(angle - std::round(angle / kQuarterTurn) * kQuarterTurn) <= kAngleTolerance;
}

}  // namespace simulator
