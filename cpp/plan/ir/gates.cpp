#include "plan/ir/gates.hpp"

#include <algorithm>
#include <stdexcept>

namespace simulator {
namespace {

bool is_swap(const Gate& gate, Values constants) {
  if (gate.targets.size() != 2 || gate.control_mask) return false;
  if (gate.variable || gate.diagonal_table) return false;
  constexpr Complex kSwap[] = {1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1};
  return std::ranges::equal(constants.subspan(gate.offset, 16), kSwap);
}

}  // namespace

std::optional<Mask> Gate::flip(const KnownTables& known) const {
  if (diagonal_table) return 0;
  const double floor = variable ? 0 : rounding_floor(known.constants.subspan(offset, table_size()));
  Mask found = 0;
  for (Mask entry = 0; entry < table_size(); ++entry) {
    const Mask flip = (entry ^ entry >> targets.size()) & low_bits(targets.size());
    if (!flip || flip == found) continue;
    const std::size_t at = offset + entry;
    if (variable ? known.patterns[at].is_zero() : std::norm(known.constants[at]) <= floor) continue;
    if (found) return std::nullopt;
    found = flip;
  }
  return found;
}

std::vector<Gate> read_gates(std::span<const GateRecord> records, std::span<const int> operands,
                             Values constants, std::vector<int>& wire_of_qubit) {
  std::vector<Gate> gates;
  gates.reserve(records.size());
  for (const GateRecord& record : records) {
    const auto qubits = operands.first(record.wires());
    operands = operands.subspan(qubits.size());
    if (record.is_channel()) {
      throw std::invalid_argument("a channel cannot be planned as a gate");
    }
    Gate gate;
    gate.targets.reserve(record.targets);
    gate.offset = record.offset;
    gate.place = &record - records.data();
    gate.diagonal_table = record.is_diagonal();
    gate.variable = record.is_variable();
    for (std::int64_t i = 0; i < std::ssize(qubits); ++i) {
      if (qubits[i] < 0 || qubits[i] >= std::ssize(wire_of_qubit)) {
        throw std::invalid_argument("a gate acts on a qubit that the state does not have");
      }
      const int wire = wire_of_qubit[qubits[i]];
      if (i < record.targets) {
        gate.targets.push_back(wire);
      } else {
        gate.control_mask |= bit(wire);
        if (i < record.targets + record.controls) gate.control_value |= bit(wire);
      }
    }
    if (count(gate.wires()) != std::ssize(qubits)) {
      throw std::invalid_argument("a gate names the same qubit twice");
    }
    if (gate.offset + gate.table_size() > constants.size()) {
      throw std::invalid_argument("a gate's table is too small for its qubits");
    }
    if (is_swap(gate, constants)) {
      std::swap(wire_of_qubit[qubits[0]], wire_of_qubit[qubits[1]]);
    } else {
      gates.push_back(std::move(gate));
    }
  }
  return gates;
}

}  // namespace simulator
