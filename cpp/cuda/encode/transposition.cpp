#include "cuda/encode/transposition.hpp"

#include <stdexcept>

namespace simulator::cuda {

Transposition encode_transposition(const std::vector<std::uintptr_t>& shards, int member,
                                   Mask exchanged, Mask mask, Mask value, Mask count,
                                   int item_bytes) {
  const int group = static_cast<int>(shards.size());
  if (group < 2 || group > kMaxShards || group != 1 << simulator::count(exchanged) ||
      count % kTransposeTile) {
    throw std::invalid_argument("these shards cannot be transposed");
  }
  Transposition plan{};
  const Mask fillers = low_bits(kTransposeTileBits - simulator::count(exchanged));
  plan.tile_bits = exchanged | deposit(fillers, ~(exchanged | mask));
  plan.exchanged_in_tile = extract(exchanged, plan.tile_bits);
  plan.fixed_bits = plan.tile_bits | mask;
  plan.first_tile = count / kTransposeTile * member / group;
  plan.end_tile = count / kTransposeTile * (member + 1) / group;
  for (int s = 0; s < group; ++s) {
    plan.shards[s] = shards[s] + value * item_bytes;
    plan.columns[s] = static_cast<int>(deposit(s, plan.exchanged_in_tile));
  }
  return plan;
}

}  // namespace simulator::cuda
