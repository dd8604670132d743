// The gates of a sequence, as the planner reads them.
#pragma once

#include <memory>
#include <optional>

#include "plan/ir/pattern.hpp"

namespace simulator {

// The most wires that a plan can have. A wire is one qubit's worth of amplitude index: it starts as
// the qubit of the same number, and a SWAP hands it to another qubit instead of moving any data.
constexpr int kMaxWires = 62;

struct RotationStep;

struct Gate {
  std::vector<int> targets{};  // The first is the lowest bit of the table's index.
  Mask control_mask = 0;
  Mask control_value = 0;
  std::size_t offset = 0;  // Where its table starts in the Values.
  std::size_t place = 0;   // That of its record.
  bool diagonal_table = false;
  bool variable = false;  // Its angles may change between runs of one plan.
  // If it stands for a step of rotations, it has no table, and `targets` are all their wires.
  std::shared_ptr<const RotationStep> step{};

  Mask wires() const { return mask_of(targets) | control_mask; }
  std::size_t table_size() const { return bit(targets.size() * (diagonal_table ? 1 : 2)); }
  // The one way in which its entries flip the targets, which is zero for a diagonal. Nothing if
  // they have several.
  std::optional<Mask> flip(const KnownTables& known) const;
};

// A row of GateSequence.records.
struct GateRecord {
  static constexpr std::int64_t kDiagonalTable = 1, kVariable = 2, kChannel = 4;
  std::int64_t targets, controls, open_controls, flags, offset;

  bool is_diagonal() const { return flags & kDiagonalTable; }
  bool is_variable() const { return flags & kVariable; }
  bool is_channel() const { return flags & kChannel; }
  int wires() const { return targets + controls + open_controls; }
  std::size_t table_size() const { return bit(targets * (is_diagonal() ? 1 : 2)); }
  Pattern pattern(const KnownTables& known) const {
    if (!is_variable()) return pattern_of(known.constants.subspan(offset, table_size()));
    return {known.patterns.begin() + offset, known.patterns.begin() + offset + table_size()};
  }
};

// Checks records and turns them into gates on wires. SWAPs only change `wire_of_qubit`.
std::vector<Gate> read_gates(std::span<const GateRecord> records, std::span<const int> operands,
                             Values constants, std::vector<int>& wire_of_qubit);

}  // namespace simulator
