#include "cuda/encode/encode.hpp"

#include <algorithm>
#include <numbers>

#include "cuda/encode/axes.hpp"
#include "plan/tables.hpp"

namespace simulator::cuda {
namespace {

// The angle of a phase factor, in units of 2^-64 of a full turn.
std::uint64_t turns_of(Complex factor) {
  return std::uint64_t(std::llrint(std::ldexp(std::arg(factor) / std::numbers::pi, 62))) << 1;
}

template <class Real>
class StepEncoder {
 public:
  using Amplitude = std::complex<Real>;
  static constexpr int kBits = kTileBits<Real>, kLoopBits = kBits - kThreadBits;

  StepEncoder(const Pass& pass, const Step& step, Values values, StepCode& code, Bytes& tables)
      : pass_(pass), step_(step), values_(values), code_(code), tables_(tables) {}

  void block() {
    const BlockShape shape = block_shape(pass_, step_, kBits);
    const Axes axes = block_axes(shape, sizeof(Amplitude));
    const bool full = shape.rows.size() == kBlockBits;
    begin(full ? Opcode::kFullBlock : Opcode::kHalfBlock, shape, axes);

    const BlockMatrix matrix(pass_, step_, values_);
    const Mask row_axes[] = {axes[0], axes[1], axes[kRowAxis], axes[kRowAxis + 1]};
    const std::vector<Mask> rows = matrix.span(row_axes);
    int padding = 0;
    for (int i = 0; i < kBlockBits; ++i) padding |= (rows[1 << i] == 0) << i;
    for (int axis : {kWarpAxis, kWarpAxis + 1}) code_.warp_bits += has(shape.inner, axes[axis]);
    const std::vector<Mask> warps = matrix.span({&axes[kWarpAxis], code_.warp_bits});

    const int parts = full ? 4 : 2;
    auto* entry = append<Amplitude>(warps.size() * parts * kPartEntries << count(shape.outer));
    for (Mask variant = 0; variant < bit(count(shape.outer)); ++variant) {
      for (Mask warp : warps) {
        const Mask base = matrix.coordinate(deposit(variant, shape.outer)) ^ warp;
        for (int i = 0; i < parts * kPartEntries; ++i) {
          // Outputs are numbered so that a thread gets the very rows that it put in.
          const int part = i / kPartEntries, lane = i % kWarpSize;
          const int in = lane % 4 + 4 * (i / kWarpSize % 2) + 8 * (part % 2);
          const int out = lane / 8 + (lane & 4) + 8 * (full ? part / 2 : part);
          *entry++ = (in ^ out) & padding ? 0 : matrix.entry(base ^ rows[out], base ^ rows[in]);
        }
      }
    }
  }

  void cross(int number) {
    const BlockShape shape = block_shape(pass_, step_, kBits);
    begin(Opcode::kCross, shape, cross_axes(shape, sizeof(Amplitude)));
    code_.table = number;
  }

  void phase() {
    begin(Opcode::kPhase);
    const PhaseTerms terms(pass_, step_, values_);
    const auto add = [&](const std::vector<Complex>& factors, Complex scale) {
      auto* entry = append<Amplitude>(factors.size());
      for (Complex factor : factors) *entry++ = factor * scale;
    };
    add(terms.among(0, kThreadBits), terms.constant);
    for (int place = kThreadBits; place < kBits; ++place) add(terms.towards(place, kThreadBits), 1);
    add(terms.among(kThreadBits, kLoopBits), 1);

    const std::size_t start = tables_.size();
    int used[kWarpSize] = {}, shared = 0;
    for (const PhaseTerms::Outer& term : terms.outer) {
      const int lane = term.place >= 0 ? term.place : kBits + shared++ % (kWarpSize - kBits);
      if (used[lane] == code_.rounds) append<OuterTerm>(kWarpSize), ++code_.rounds;
      auto* rounds = reinterpret_cast<OuterTerm*>(&tables_[start]);
      rounds[used[lane]++ * kWarpSize + lane] = {term.index_bits, turns_of(term.factor)};
    }
  }

  void permutation() {
    const Mask outer = pass_.bits_of(step_.selectors);
    begin(Opcode::kPermutation);
    select_by(outer);
    static const std::vector<Mask> addresses = all_addresses();
    std::vector<std::uint16_t> sources(bit(kBits));
    for (Mask variant = 0; variant < bit(count(outer)); ++variant) {
      permutation_sources(pass_, step_, values_, deposit(variant, outer), sources);
      auto* table = append<std::uint16_t>(sources.size());
      for (unsigned place = 0; place < sources.size(); ++place) {
        const unsigned thread = place % kThreads, loop = place / kThreads;
        table[(loop / 8 * kThreads + thread) * 8 + loop % 8] = addresses[sources[place]];
      }
    }
  }

  void lookup() {
    const Lookup lookup(pass_, step_, values_);
    begin(Opcode::kLookup);
    code_.control_mask = extract(lookup.control_mask, pass_.tile) * sizeof(Amplitude);
    code_.control_value = extract(lookup.control_value, pass_.tile) * sizeof(Amplitude);
    code_.outer_control_mask = lookup.control_mask & ~pass_.tile;
    code_.outer_control_value = lookup.control_value & ~pass_.tile;
    LookupKeys& keys = *append<LookupKeys>(1);
    for (int axis = 0; axis < kBits; ++axis) {
      keys.of_axis[axis] = lookup.key(deposit(bit(axis), pass_.tile));
    }
    std::ranges::fill(keys.index_bit, kNoBit);
    std::ranges::copy(lookup.bits, keys.index_bit);
    std::ranges::transform(lookup.table(), append<Amplitude>(lookup.table().size()),
                           [](Complex entry) { return Amplitude(entry); });
  }

 private:
  static bool has(const std::vector<Mask>& places, Mask place) {
    return std::ranges::find(places, place) != places.end();
  }

  static std::vector<Mask> all_addresses() {
    std::vector<Mask> axes;
    for (int axis = 0; axis < kBits; ++axis) axes.push_back(address_of<Real>(1 << axis));
    return xor_span(axes);
  }

  // Appends `size` zeroed entries to the tables. The pointer is valid until the next call.
  template <class T>
  T* append(std::size_t size) {
    const std::size_t start = tables_.size();
    tables_.resize(start + (size * sizeof(T) + kUnitBytes - 1) / kUnitBytes * kUnitBytes);
    return reinterpret_cast<T*>(&tables_[start]);
  }

  void begin(Opcode opcode) {
    code_ = {};
    code_.opcode = opcode;
    code_.table = tables_.size() / kUnitBytes;
  }

  void begin(Opcode opcode, const BlockShape& shape, const Axes& axes) {
    begin(opcode);
    select_by(shape.outer);
    std::ranges::transform(axes, code_.axes, address_of<Real>);
    code_.control_mask = shape.inner_control_mask * sizeof(Amplitude);
    code_.control_value = shape.inner_control_value * sizeof(Amplitude);
    code_.outer_control_mask = shape.outer_control_mask;
    code_.outer_control_value = shape.outer_control_value;
  }

  void select_by(Mask index_bits) {
    for (std::uint8_t& selector : code_.selectors) {
      selector = index_bits ? lowest(index_bits) : kNoBit;
      index_bits &= index_bits - 1;
    }
  }

  const Pass& pass_;
  const Step& step_;
  Values values_;
  StepCode& code_;
  Bytes& tables_;
};

}  // namespace

template <class Real>
PassCode encode_addressing(const Pass& pass, const Operands& operands) {
  constexpr int kAmplitudeBytes = 2 * sizeof(Real), kBitsInUnit = kTileBits<Real> - kUnitBits;
  PassCode code{};
  code.state = operands.state;
  code.cross_matrices = operands.cross_matrices;
  code.replicas = operands.replicas;
  code.cross_count = gradient_steps(pass);
  code.local_bits = pass.local_bits;
  code.common_bits = operands.common_bits(pass);
  code.starts_blank = pass.starts_blank;
  for (Mask rest = operands.counted_bits(pass); rest;) {
    const int first = lowest(rest), length = std::countr_one(rest >> first);
    code.runs[code.run_count++] = {std::uint32_t(low_bits(length) << code.tile_count_bits),
                                   std::uint32_t(first - code.tile_count_bits)};
    code.tile_count_bits += length;
    rest &= ~low_bits(first + length);
  }

  const std::vector<int> bits = members(pass.tile);
  for (int place = kBitsInUnit; place < std::ssize(bits); ++place) {
    code.strides[place - kBitsInUnit] = kAmplitudeBytes * bit(bits[place]);
  }
  code.used_units = low_bits(bits.size()) >> kBitsInUnit;
  code.live_units = extract(pass.live, pass.tile) >> kBitsInUnit;
  code.live_bytes = pass.starts_blank ? 0 : pass.live & 1 ? kUnitBytes : kAmplitudeBytes;
  if (pass.adjoint) {
    code.strides[kUnitBits - 1] = operands.costate - operands.state;
    code.used_units |= bit(kUnitBits - 1);
    code.live_units |= bit(kUnitBits - 1);
  }
  for (int place = 0; place < kTileBits<Real>; ++place) {
    const int source = place < std::ssize(bits) ? pass.source[place] : place;
    code.stored_axes[place] = address_of<Real>(1 << source);
  }
  return code;
}

template <class Real>
void encode_steps(const Pass& pass, Values values, bool per_state, PassCode& code, Bytes& tables) {
  code.step_count = 0;
  int cross_matrices = 0;
  for (const Step& step : pass.steps) {
    if (needs_gradient(pass, step)) {
      StepEncoder<Real>(pass, step, values, code.steps[code.step_count++], tables)
          .cross(cross_matrices++);
    }
    StepCode& step_code = code.steps[code.step_count++];
    if (is_variable(pass, step) != per_state) continue;
    StepEncoder<Real> encoder(pass, step, values, step_code, tables);
    if (step.kind == StepKind::kBlock) encoder.block();
    if (step.kind == StepKind::kPhase) encoder.phase();
    if (step.kind == StepKind::kPermutation) encoder.permutation();
    if (step.kind == StepKind::kLookup) encoder.lookup();
    step_code.per_state = per_state;
  }
}

template PassCode encode_addressing<float>(const Pass&, const Operands&);
template PassCode encode_addressing<double>(const Pass&, const Operands&);
template void encode_steps<float>(const Pass&, Values, bool, PassCode&, Bytes&);
template void encode_steps<double>(const Pass&, Values, bool, PassCode&, Bytes&);

}  // namespace simulator::cuda
