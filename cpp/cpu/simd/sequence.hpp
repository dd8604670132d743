// The kernel of a pass that runs op by op. See cpu/sequence.hpp.
#pragma once

#include "cpu/simd/block.hpp"

namespace simulator::cpu {
namespace {

template <class Real, int Step = 1>
void trade_bits(Pack<Real>* packs, Mask size, SequenceOp::Trade trade) {
  if constexpr (Step < kLanes<Real>) {
    if (bit(trade.lane_bit) != Step) return trade_bits<Real, 2 * Step>(packs, size, trade);
    const Mask other = bit(trade.vector_bit);
    Mask low = 0;
    do {
      constexpr auto kAll = std::make_integer_sequence<int, kLanes<Real>>();
      swap_elements<Step>(packs[low].re, packs[low | other].re, kAll);
      swap_elements<Step>(packs[low].im, packs[low | other].im, kAll);
    } while ((low = next_within(low, (size - 1) & ~other)));
  }
}

template <int Size, class Real>
void apply_op(Pack<Real>* packs, Mask size, const Sequence& sequence, const SequenceOp& own,
              const SequenceState<Real>& state) {
  const Op& op = *own.op;
  const Complex* table =
      op.small() ? state.tables + own.table : &state.values[op.factors[0].offset];
  const Mask stride = op.small() ? bit(op.wires.size()) : 0;
  const auto key_of = [&](SequenceOp::Place place) {
    Mask key = 0;
    for (std::size_t i = own.first_selector; i < own.last_selector; ++i) {
      const auto& [bits, own_key] = sequence.selectors[i];
      const Mask set =
          (bits.lane & place.lane) | (bits.vector & place.vector) | (bits.rank & place.rank);
      key |= set ? own_key : 0;
    }
    return key;
  };
  std::uint32_t rows[Size] = {}, places[Size];
  Mask row_keys[Size] = {}, lane_keys[kLanes<Real>];
  for (int row = 1; row < Size; ++row) {
    rows[row] = rows[row & (row - 1)] | own.rows[lowest(row)];
    row_keys[row] = row_keys[row & (row - 1)] | own.row_keys[lowest(row)];
  }
  const bool by_lane = own.selectors.lane | own.control_mask.lane;
  for (Mask lane = 0; by_lane && lane < kLanes<Real>; ++lane)
    lane_keys[lane] = key_of({lane, 0, 0});
  const Mask columns =
      (size - 1) & ~(rows[Size - 1] | own.selectors.vector | own.control_mask.vector);
  Mask setting = 0;
  do {
    const Mask key = key_of({0, setting, state.index});
    Pack<Real> matrix[Size * Size];
    bool real = true, acts = false;
    for (int i = 0; i < Size * Size; ++i) {
      const Complex unit(i % (Size + 1) == 0);
      const auto entry = [&](Mask selected) {
        const Complex value =
            table[(selected | row_keys[i / Size]) * stride + (selected | row_keys[i % Size])];
        real &= value.imag() == 0, acts |= value != unit;
        return value;
      };
      matrix[i] =
          !by_lane ? Pack<Real>::everywhere(entry(key)) : Pack<Real>::by_lane([&](int lane) {
            const bool met = (lane & own.control_mask.lane) == own.control_value.lane;
            return met ? entry(key | lane_keys[lane]) : unit;
          });
    }
    if (!acts) continue;
    for (int row = 0; row < Size; ++row)
      places[row] = rows[row] | setting | own.control_value.vector;
    (real ? multiply_groups<Size, true, Real> : multiply_groups<Size, false, Real>)(packs, columns,
                                                                                    places, matrix);
  } while ((setting = next_within(setting, own.selectors.vector)));
}

template <class Real>
void run_sequence(const Pass& pass, const Sequence& sequence, const SequenceState<Real>& state,
                  void* scratch) {
  auto* packs = static_cast<Pack<Real>*>(scratch);
  const Mask size = sequence.on_entry.of_vector.size(), lanes = sequence.on_entry.of_lane.size();
  std::fill_n(packs, size, Pack<Real>{});
  packs[0].re[0] = pass.starts_blank;
  for (Mask index = 0; !pass.starts_blank && index < size * lanes; ++index) {
    if (!subset(index, pass.live)) continue;
    Pack<Real>& pack = packs[index >> lowest(lanes)];
    pack.re[index & (lanes - 1)] = state.amplitudes[index].real();
    pack.im[index & (lanes - 1)] = state.amplitudes[index].imag();
  }
  for (const SequenceOp& own : sequence.ops) {
    for (int i = 0; i < own.trade_count; ++i) trade_bits(packs, size, own.trades[i]);
    if ((state.index & own.control_mask.rank) != own.control_value.rank) continue;
    constexpr std::array kByRank{apply_op<1, Real>, apply_op<2, Real>, apply_op<4, Real>,
                                 apply_op<8, Real>, apply_op<16, Real>};
    kByRank[own.rank](packs, size, sequence, own, state);
  }
  const auto& [of_lane, of_vector] = sequence.on_exit;
  for (Mask place = 0; place < size; ++place) {
    for (Mask lane = 0; lane < lanes; ++lane) {
      state.amplitudes[of_vector[place] | of_lane[lane]] = {packs[place].re[lane],
                                                            packs[place].im[lane]};
    }
  }
}

}  // namespace
}  // namespace simulator::cpu
