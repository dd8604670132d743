// The gates of a sequence, as the planner reads them.
#pragma once

#include <complex>
#include <memory>
#include <span>
#include <vector>

#include "plan/bits.hpp"

namespace simulator {

using Complex = std::complex<double>;

// The entries of every gate of a sequence, at one set of angles.
using Values = std::span<const Complex>;

// The most wires that a plan can have. A wire is one qubit's worth of amplitude index: it starts as
// the qubit of the same number, and a SWAP hands it to another qubit instead of moving any data.
constexpr int kMaxWires = 62;

// Entries below this are rounding errors of an exact zero, such as cos(pi / 2).
constexpr double kNegligible = 1e-15;

inline bool negligible(Complex value) { return std::norm(value) < kNegligible * kNegligible; }

struct RotationStep;

struct Gate {
  std::vector<int> targets{};  // The first is the lowest bit of the table's index.
  Mask control_mask = 0;
  Mask control_value = 0;
  std::size_t offset = 0;  // Where its table starts in the Values.
  bool diagonal_table = false;
  bool variable = false;  // Its angles may change between runs of one plan.
  // If it stands for a step of rotations, it has no table, and `targets` are all their wires.
  std::shared_ptr<const RotationStep> step{};

  Mask target_mask() const;
  Mask wires() const { return target_mask() | control_mask; }
};

// A row of GateSequence.records.
struct GateRecord {
  static constexpr std::int64_t kDiagonalTable = 1, kVariable = 2, kChannel = 4;
  std::int64_t targets, controls, open_controls, flags, offset;
};

// Checks records and turns them into gates on wires. SWAPs only change `wire_of_qubit`.
std::vector<Gate> read_gates(std::span<const GateRecord> records, std::span<const int> operands,
                             Values values, std::vector<int>& wire_of_qubit);

}  // namespace simulator
