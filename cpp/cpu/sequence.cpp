#include "cpu/sequence.hpp"

#include <algorithm>
#include <numeric>

namespace simulator::cpu {
namespace {

// The bit that goes into the lanes is one that the next so many ops need last.
constexpr std::size_t kLookAhead = 16;

// Which index bit each bit of a lane's number, and then of a vector's, stands for.
class Slots {
 public:
  Slots(int bits, int lane_bits) : bits_(bits), lane_bits_(lane_bits) {
    std::iota(slot_of_.begin(), slot_of_.end(), 0);
  }

  Mask in_lanes() const {
    Mask bits = 0;
    for (int index = 0; index < bits_; ++index) bits |= Mask{slot_of_[index] < lane_bits_} << index;
    return bits;
  }

  SequenceOp::Trade trade(int from_lanes, int from_vectors) {
    std::swap(slot_of_[from_lanes], slot_of_[from_vectors]);
    return {slot_of_[from_vectors], slot_of_[from_lanes] - lane_bits_};
  }

  SequenceOp::Place place_of(Mask indices) const {
    const Mask slots = scatter_bits(indices & low_bits(bits_), slot_of_);
    return {slots & low_bits(lane_bits_), slots >> lane_bits_, indices & ~low_bits(bits_)};
  }

  Sequence::Indices indices() const {
    std::vector<Mask> columns(bits_);
    for (int index = 0; index < bits_; ++index) columns[slot_of_[index]] = bit(index);
    const std::span all(columns);
    return {xor_span(all.first(lane_bits_)), xor_span(all.subspan(lane_bits_))};
  }

 private:
  int bits_, lane_bits_;
  std::array<int, kMaxWires> slot_of_;
};

}  // namespace

Sequence::Sequence(const Pass& pass, int lanes) {
  const OpList& list = pass.steps[0].ops;
  Slots slots(pass.local_bits, std::clamp(pass.local_bits - kBlockBits, 0, lowest(lanes)));
  on_entry = slots.indices();
  std::vector<Mask> mixed;
  for (int index : list) mixed.push_back(pass.bits_of(pass.circuit->footprints[index].dense));
  ops.reserve(list.size());
  Mask in_lanes = slots.in_lanes();
  for (std::size_t i = 0; i < list.size(); ++i) {
    SequenceOp& own = ops.emplace_back();
    const Op& op = *(own.op = &pass.circuit->ops[list[i]]);
    while (const Mask wanted = mixed[i] & in_lanes) {
      Mask spare = low_bits(pass.local_bits) & ~in_lanes & ~mixed[i];
      for (std::size_t next = i + 1; next < std::min(list.size(), i + kLookAhead); ++next) {
        if (spare & ~mixed[next]) spare &= ~mixed[next];
      }
      own.trades[own.trade_count++] = slots.trade(lowest(wanted), lowest(spare));
      in_lanes ^= bit(lowest(wanted)) | bit(lowest(spare));
    }
    Mask selected = 0;
    own.first_selector = selectors.size();
    for (std::size_t j = 0; j < op.wires.size(); ++j) {
      const Mask index = bit(pass.position[op.wires[j]]);
      if (index & mixed[i]) {
        own.rows[own.rank] = slots.place_of(index).vector, own.row_keys[own.rank++] = bit(j);
      } else {
        selectors.push_back({slots.place_of(index), bit(j)}), selected |= index;
      }
    }
    own.last_selector = selectors.size();
    own.selectors = slots.place_of(selected);
    own.control_mask = slots.place_of(pass.bits_of(op.control_mask));
    own.control_value = slots.place_of(pass.bits_of(op.control_value));
    own.table = table_size;
    table_size += op.small() ? bit(2 * op.wires.size()) : 0;
  }
  on_exit = slots.indices();
}

void Sequence::write_tables(Values values, std::vector<Complex>& tables, bool first) const {
  tables.resize(table_size);
  Matrix product;
  for (const SequenceOp& own : ops) {
    if (!own.op->small() || !(first || own.op->variable)) continue;
    multiply_out(*own.op, values, product);
    drop_rounding_errors(product);
    std::ranges::copy(product, &tables[own.table]);
  }
}

}  // namespace simulator::cpu
