// Gates with their numbers, read in place, since most circuits are turned down after a few.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "bits/bit_vector.hpp"
#include "plan/ir/gates.hpp"

namespace simulator::sector::find {

// A gate's number in its sequence.
using Place = std::int64_t;

struct GateList {
  std::span<const GateRecord> records;
  std::span<const int> operands;
  Values values;

  Place size() const { return std::ssize(records); }
};

struct GateView {
  std::span<const int> targets;  // The first is the lowest bit of the table's index.
  Mask control_mask = 0, control_value = 0;
  Values table{};  // Empty for a channel.
  bool is_diagonal = false;

  Mask wires() const { return mask_of(targets) | control_mask; }
  Mask rows() const { return bit(targets.size()); }
  Complex at(Mask row, Mask column) const {
    if (is_diagonal) return row == column ? table[row] : 0;
    return table[row * rows() + column];
  }
  // As one matrix on all its wires: the wire of each bit of the index, and where the table starts.
  template <std::size_t kMost>
  std::array<int, kMost> index_wires() const {
    std::array<int, kMost> wires{};
    auto last = std::ranges::copy(targets, wires.begin()).out;
    for_each_bit(control_mask, [&](int wire) { *last++ = wire; });
    return wires;
  }
  Mask first_active() const { return extract(control_value, control_mask) * rows(); }

  // The same wires, with another full matrix.
  GateView with(Values matrix) const { return {targets, control_mask, control_value, matrix}; }
};

// Gives a list's gates in turn, and checks each.
class GateReader {
 public:
  explicit GateReader(const GateList& gates) : rest_(gates) {}

  GateView next() {
    const GateRecord& record = rest_.records.front();
    rest_.records = rest_.records.subspan(1);
    require(Mask(record.targets | record.controls | record.open_controls) < 64 &&
                record.wires() <= std::ssize(rest_.operands),
            "a gate has more qubits than there are operands");
    const auto wires = rest_.operands.first(record.wires());
    rest_.operands = rest_.operands.subspan(wires.size());
    for (int wire : wires) require(wire >= 0 && wire < kMaxWires, "too many qubits for a sector");
    GateView gate{wires.first(record.targets), mask_of(wires.subspan(record.targets)),
                  mask_of(wires.subspan(record.targets, record.controls))};
    require(count(gate.wires()) == record.wires(), "a gate names the same qubit twice");
    if (record.is_channel()) return gate;
    require(record.targets < 32 && record.offset >= 0 &&
                record.offset + record.table_size() <= rest_.values.size(),
            "a gate's table is too small for its qubits");
    gate.table = rest_.values.subspan(record.offset, record.table_size());
    gate.is_diagonal = record.is_diagonal();
    return gate;
  }

 private:
  static void require(bool holds, const char* message) {
    if (!holds) throw std::invalid_argument(message);
  }

  GateList rest_;
};

}  // namespace simulator::sector::find
