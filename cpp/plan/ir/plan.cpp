#include "plan/ir/plan.hpp"

#include "plan/ir/matrix.hpp"

namespace simulator {

Mask Pass::bits_of(Mask wires) const { return scatter_bits(wires, position); }

PlacedGate place_gate(const Op& op, std::span<const int> position) {
  PlacedGate gate{{},
                  scatter_bits(op.control_mask, position),
                  scatter_bits(op.control_value, position),
                  op.factors[0].diagonal_table,
                  op.factors[0].offset};
  for (int wire : op.wires) gate.targets.push_back(position[wire]);
  return gate;
}

}  // namespace simulator
