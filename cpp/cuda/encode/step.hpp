// Turns one step of a pass into a StepCode and its table.
#pragma once

#include <algorithm>
#include <numbers>
#include <optional>
#include <utility>

#include "cuda/encode/axes.hpp"
#include "plan/emit/tables.hpp"

namespace simulator::cuda {

using Bytes = std::vector<char>;

// Works out once all that does not depend on the angles. Threads may then share it.
template <class Real>
class StepEncoder {
 public:
  // `paired_by` is what the step before has for it, and `next` the step after, if there is one.
  StepEncoder(const Pass& pass, const Step& step, Mask paired_by, const Step* next)
      : pass_(pass), step_(step) {
    if (step.kind == StepKind::kBlock) lay_out_block({paired_by, pairable_columns(next)});
    if (step.kind == StepKind::kPhase) lay_out_phase();
  }

  // The place by which the step leaves the tile paired, or zero.
  Mask paired_by() const { return paired_by_; }

  // Appends the step's table for one row of values. The table's size, and the code but for its
  // `table`, are the same for every row.
  StepCode encode(Values values, Bytes& tables) const {
    StepCode code = code_;
    code.table = tables.size() / kUnitBytes;
    if (step_.kind == StepKind::kBlock) block(values, tables);
    if (step_.kind == StepKind::kPhase) phase(values, code, tables);
    if (step_.kind == StepKind::kPermutation) permutation(values, code, tables);
    if (step_.kind == StepKind::kLookup) lookup(values, code, tables);
    return code;
  }

  // The code of the cross matrix before the step, which is its pass's `number`-th.
  StepCode cross_code(int number) const {
    const BlockShape shape = block_shape(pass_, step_, kBits);
    StepCode code = code_for(Opcode::kCross, shape, cross_axes(shape, sizeof(Amplitude)));
    code.table = number;
    return code;
  }

 private:
  using Amplitude = std::complex<Real>;
  static constexpr int kBits = kTileBits<Real>, kLoopBits = kBits - kThreadBits;

  // The angle of a phase factor, in units of 2^-64 of a full turn.
  static std::uint64_t turns_of(Complex factor) {
    return std::uint64_t(std::llrint(std::ldexp(std::arg(factor) / std::numbers::pi, 62))) << 1;
  }

  // The address of each place of the tile.
  static std::vector<Mask> all_addresses() {
    std::vector<Mask> axes;
    for (int axis = 0; axis < kBits; ++axis) axes.push_back(address_of<Real>(1 << axis));
    return xor_span(axes);
  }

  // Appends `size` zeroed entries to the tables. The pointer is valid until the next call.
  template <class T>
  static T* append(Bytes& tables, std::size_t size) {
    const std::size_t start = tables.size();
    tables.resize(start + (size * sizeof(T) + kUnitBytes - 1) / kUnitBytes * kUnitBytes);
    return reinterpret_cast<T*>(&tables[start]);
  }

  static void select_by(Mask index_bits, StepCode& code) {
    for (std::uint8_t& selector : code.selectors) {
      selector = index_bits ? lowest(index_bits) : kNoBit;
      index_bits &= index_bits - 1;
    }
  }

  static StepCode code_for(Opcode opcode, const BlockShape& shape, const Axes& axes) {
    StepCode code{};
    code.opcode = opcode;
    select_by(shape.outer, code);
    std::ranges::transform(axes, code.axes, address_of<Real>);
    code.control_mask = shape.inner_control_mask * sizeof(Amplitude);
    code.control_value = shape.inner_control_value * sizeof(Amplitude);
    code.outer_control_mask = shape.outer_control_mask;
    code.outer_control_value = shape.outer_control_value;
    return code;
  }

  Mask pairable_columns(const Step* next) const {
    // A controlled block leaves some amplitudes as they are, and a cross matrix cannot read pairs.
    if (sizeof(Amplitude) != kUnitBytes || step_.controlled || !next ||
        next->kind != StepKind::kBlock || next->controlled || needs_gradient(pass_, *next)) {
      return 0;
    }
    return ~extract(pass_.bits_of(next->rows | next->selectors), pass_.tile);
  }

  void lay_out_block(Pairing pairing) {
    const BlockShape shape = block_shape(pass_, step_, kBits);
    const auto [axes, writes_pairs] = block_axes(shape, sizeof(Amplitude), pairing);
    const bool full = shape.rows.size() == kBlockBits;
    code_ = code_for(full ? Opcode::kFullBlock : Opcode::kHalfBlock, shape, axes);
    code_.reads_pairs = pairing.incoming;
    code_.writes_pairs = writes_pairs;
    if (writes_pairs) paired_by_ = axes[kRowAxis];

    const BlockMatrix& matrix = matrix_.emplace(pass_, step_);
    const Mask row_axes[] = {axes[0], axes[1], axes[kRowAxis], axes[kRowAxis + 1]};
    const std::vector<Mask> rows = matrix.span(row_axes);
    int padding = 0;
    for (int i = 0; i < kBlockBits; ++i) padding |= (rows[1 << i] == 0) << i;
    for (int axis : {kWarpAxis, kWarpAxis + 1})
      code_.warp_bits += std::ranges::count(shape.inner, axes[axis]);
    const std::vector<Mask> warps = matrix.span({&axes[kWarpAxis], code_.warp_bits});

    const int parts = full ? 4 : 2;
    offsets_.resize(warps.size() * parts * kPartEntries << count(shape.outer));
    int* offset = offsets_.data();
    for (Mask variant = 0; variant < bit(count(shape.outer)); ++variant) {
      for (Mask warp : warps) {
        const Mask base = matrix.coordinate(deposit(variant, shape.outer)) ^ warp;
        for (int i = 0; i < parts * kPartEntries; ++i) {
          // Outputs are numbered so that a thread gets the very rows that it put in.
          const int part = i / kPartEntries, lane = i % kWarpSize;
          const int in = lane % 4 + 4 * (i / kWarpSize % 2) + 8 * (part % 2);
          const int out = lane / 8 + (lane & 4) + 8 * (full ? part / 2 : part);
          *offset++ = (in ^ out) & padding ? matrix.zero_offset()
                                           : matrix.offset(base ^ rows[out], base ^ rows[in]);
        }
      }
    }
  }

  void lay_out_phase() {
    std::vector<Mask> couplings;
    for (int op : step_.ops) {
      const Mask places = extract(pass_.bits_of(pass_.circuit->footprints[op].all), pass_.tile);
      if (count(places) == 2) couplings.push_back(places);
    }
    const Axes axes = phase_axes(couplings, kBits, sizeof(Amplitude));
    code_ = code_for(Opcode::kPhase, {}, axes);
    for (int axis = 0; axis < kBits; ++axis) order_.push_back(lowest(axes[axis]));
    const Mask loop = scatter_bits(low_bits(kBits) & ~low_bits(kThreadBits), order_);
    code_.couples_loop =
        std::ranges::any_of(couplings, [&](Mask both) { return subset(both, loop); });
  }

  void block(Values values, Bytes& tables) const {
    const Matrix entries = matrix_->entries(values);
    auto* entry = append<Amplitude>(tables, offsets_.size());
    for (int offset : offsets_) *entry++ = Amplitude(entries[offset]);
  }

  void phase(Values values, StepCode& code, Bytes& tables) const {
    PhaseTerms terms(pass_, step_, values);
    terms.renumber(order_);
    const auto add = [&](const std::vector<Complex>& factors, Complex scale) {
      auto* entry = append<Amplitude>(tables, factors.size());
      for (Complex factor : factors) *entry++ = factor * scale;
    };
    add(terms.among(0, kThreadBits), terms.constant);
    for (int place = kThreadBits; place < kBits; ++place) {
      add(terms.towards(place, kLaneBits), std::exchange(terms.pair[place][place], 1));
      add(terms.towards(place, kThreadBits - kLaneBits, kLaneBits), 1);
    }
    add(terms.among(kThreadBits, kLoopBits), 1);

    const std::size_t start = tables.size();
    int used[kWarpSize] = {}, shared = 0;
    for (const PhaseTerms::Outer& term : terms.outer) {
      const int lane = term.place >= 0 ? term.place : kBits + shared++ % (kWarpSize - kBits);
      if (used[lane] == code.rounds) append<OuterTerm>(tables, kWarpSize), ++code.rounds;
      auto* rounds = reinterpret_cast<OuterTerm*>(&tables[start]);
      rounds[used[lane]++ * kWarpSize + lane] = {term.index_bits, turns_of(term.factor)};
    }
  }

  void permutation(Values values, StepCode& code, Bytes& tables) const {
    const Mask outer = pass_.bits_of(step_.selectors);
    code.opcode = Opcode::kPermutation;
    select_by(outer, code);
    static const std::vector<Mask> addresses = all_addresses();
    std::vector<std::uint16_t> sources(bit(kBits));
    for (Mask variant = 0; variant < bit(count(outer)); ++variant) {
      permutation_sources(pass_, step_, values, pass_.tile, deposit(variant, outer), sources);
      auto* table = append<std::uint16_t>(tables, sources.size());
      for (unsigned place = 0; place < sources.size(); ++place) {
        const unsigned thread = place % kThreads, loop = place / kThreads;
        table[(loop / 8 * kThreads + thread) * 8 + loop % 8] = addresses[sources[place]];
      }
    }
  }

  void lookup(Values values, StepCode& code, Bytes& tables) const {
    const Lookup lookup(pass_, step_, values);
    code.opcode = Opcode::kLookup;
    code.control_mask = extract(lookup.control_mask, pass_.tile) * sizeof(Amplitude);
    code.control_value = extract(lookup.control_value, pass_.tile) * sizeof(Amplitude);
    code.outer_control_mask = lookup.control_mask & ~pass_.tile;
    code.outer_control_value = lookup.control_value & ~pass_.tile;
    LookupKeys& keys = *append<LookupKeys>(tables, 1);
    for (int axis = 0; axis < kBits; ++axis) {
      keys.of_axis[axis] = lookup.key(deposit(bit(axis), pass_.tile));
    }
    std::ranges::fill(keys.index_bit, kNoBit);
    std::ranges::copy(lookup.bits, keys.index_bit);
    std::ranges::transform(lookup.table(), append<Amplitude>(tables, lookup.table().size()),
                           [](Complex entry) { return Amplitude(entry); });
  }

  const Pass& pass_;
  const Step& step_;
  StepCode code_{};
  // For phases, the tile bit of each axis.
  std::vector<int> order_;
  // The rest is for a block. Each entry of its table comes from an offset in the matrix.
  std::optional<BlockMatrix> matrix_;
  std::vector<int> offsets_;
  Mask paired_by_ = 0;
};

}  // namespace simulator::cuda
