// Runs a PassCode an amplitude at a time, as cpp/cuda/encode/pass_code.hpp describes it.
//
// It shares only that header with the kernel. A step writes a new tile that starts as NaNs, so axes
// that miss a place spoil the result.
#include <limits>
#include <numbers>
#include <set>
#include <string>
#include <vector>

#include "cuda/kernels/pass.cuh"
#include "plan/emit/block.hpp"

namespace simulator::cuda {
namespace {

// The parts of the format that have been used, so that a test can tell what it covered.
std::set<std::string> features;

void note(const char* feature, bool used = true) {
  if (used) features.insert(feature);
}

// The XOR of the axes of a number's set bits.
template <class Axis>
unsigned along(const Axis* axes, unsigned number) {
  unsigned address = 0;
  for (; number; number &= number - 1) address ^= axes[lowest(number)];
  return address;
}

template <class Real>
class Tile {
  using Value = Amplitude<Real>;
  using Wide = std::complex<double>;
  static constexpr unsigned kBits = kTileBits<Real>, kSize = 1 << kBits;
  static constexpr unsigned kLoopSize = kSize / kThreads, kInUnit = kUnitBytes / sizeof(Value);

 public:
  Tile(const PassCode& code, unsigned number)
      : code_(code), number_(number), state_(number >> code.tile_count_bits) {
    index_ = code.common_bits;
    for (int i = 0; i < code.run_count; ++i) {
      index_ |= Mask(number & code.runs[i].mask) << code.runs[i].shift;
    }
    note("bits common to all tiles", code.common_bits);
    note("several runs of tile numbers", code.run_count > 1);
  }

  void load() {
    note("blank start", code_.starts_blank);
    note("units that are not live", code_.live_units != code_.used_units);
    note("small state", code_.used_units != low_bits(kUnitBits));
    for (unsigned unit = 0; unit < bit(kUnitBits); ++unit) {
      if (unit & ~code_.live_units) continue;
      std::memcpy(&at(swizzle(unit * kUnitBytes)), in_state(unit), code_.live_bytes);
    }
    if (code_.starts_blank) at(0) = 1;
  }

  void run(const StepCode& step) {
    note("outer controls", step.outer_control_mask);
    note("inner controls", step.control_mask);
    if ((index_ & step.outer_control_mask) != step.outer_control_value) return;
    if (step.opcode == Opcode::kCross) return add_cross_matrix(step);
    note("tables of a later state", step.per_state && state_ && code_.bytes_per_state);
    const char* table = code_.tables + std::size_t(step.table) * kUnitBytes;
    if (step.per_state) table += code_.shared_bytes + state_ * code_.bytes_per_state;
    next_.assign(kSize, std::numeric_limits<Real>::quiet_NaN());
    if (step.opcode == Opcode::kFullBlock || step.opcode == Opcode::kHalfBlock) block(step, table);
    if (step.opcode == Opcode::kPhase) phase(step, table);
    if (step.opcode == Opcode::kPermutation) permutation(step, table);
    if (step.opcode == Opcode::kLookup) lookup(step, table);
    values_.swap(next_);
  }

  void store() {
    for (unsigned axis = 0; axis < kBits; ++axis) {
      note("transposed store", code_.stored_axes[axis] != address_of<Real>(1 << axis));
    }
    for (unsigned place = 0; place < kSize; ++place) {
      if (place / kInUnit & ~code_.used_units) continue;
      in_state(place / kInUnit)[place % kInUnit] = at(along(code_.stored_axes, place));
    }
  }

 private:
  Value& at(unsigned address) { return values_.at(address / sizeof(Value)); }

  static bool meets_controls(const StepCode& step, unsigned address) {
    return (swizzle(address) & step.control_mask) == step.control_value;
  }

  void set(const StepCode& step, unsigned address, Wide value) {
    next_.at(address / sizeof(Value)) = meets_controls(step, address) ? Value(value) : at(address);
  }

  Value* in_state(unsigned unit) const {
    const Mask first = Mask(state_) << code_.local_bits | (index_ & low_bits(code_.local_bits));
    char* address = code_.state + first * sizeof(Value);
    for (; unit; unit &= unit - 1) address += code_.strides[lowest(unit)];
    return reinterpret_cast<Value*>(address);
  }

  unsigned variant(const StepCode& step) const {
    unsigned variant = 0;
    for (int i = 0; i < kMaxSelectors; ++i) variant |= (index_ >> step.selectors[i] & 1) << i;
    return variant;
  }

  // Where a block's table has the entry between two rows. In the m16n8k8 product, lane 4g + q holds
  // the entries (q, g) and (q + 4, g) of B, and gets the columns 2q and 2q + 1 of the result.
  static unsigned entry_of(unsigned out, unsigned in, bool full) {
    const unsigned part = full ? out / 8 * 2 + in / 8 : out / 8;
    const unsigned column = out % 4 * 2 + out / 4 % 2;
    return part * kPartEntries + in / 4 % 2 * kWarpSize + 4 * column + in % 4;
  }

  void block(const StepCode& step, const char* table) {
    const bool full = step.opcode == Opcode::kFullBlock;
    note(full ? "full block" : "half block");
    note("block that differs by warp", step.warp_bits);
    note("block that differs by tile", variant(step));
    note("block that reads pairs", step.reads_pairs);
    if (step.reads_pairs) transpose_pairs(step, kColumnAxis, values_);
    constexpr Mask kRowBits = 3 | 3 << kRowAxis;
    unsigned rows[16], entries[16][16];
    for (unsigned out = 0; out < 16; ++out) {
      rows[out] = along(step.axes, deposit(out, kRowBits));
      for (unsigned in = 0; in < 16; ++in) entries[out][in] = entry_of(out, in, full);
    }
    for (unsigned number = 0; number < kSize; ++number) {
      if (number & kRowBits) continue;
      const unsigned warp = number >> kWarpAxis & low_bits(step.warp_bits);
      const Value* matrix =
          reinterpret_cast<const Value*>(table) +
          (variant(step) << step.warp_bits | warp) * (full ? 4 : 2) * kPartEntries;
      const unsigned base = along(step.axes, number);
      Wide column[16];
      for (unsigned in = 0; in < 16; ++in) column[in] = at(base ^ rows[in]);
      for (unsigned out = 0; out < 16; ++out) {
        const unsigned first = full ? 0 : out & 8, end = full ? 16 : first + 8;
        Wide sum = 0;
        for (unsigned in = first; in < end; ++in)
          sum += Wide(matrix[entries[out][in]]) * column[in];
        set(step, base ^ rows[out], sum);
      }
    }
    if (step.writes_pairs) transpose_pairs(step, kRowAxis, next_);
  }

  // Pairs the amplitudes that differ by an axis, or undoes that.
  static void transpose_pairs(const StepCode& step, int axis, std::vector<Value>& values) {
    for (unsigned number = 0; number < kSize; ++number) {
      if (number >> axis & 1) continue;
      const unsigned address = along(step.axes, number);
      Value& first = values.at(address / sizeof(Value));
      Value& second = values.at((address ^ step.axes[axis]) / sizeof(Value));
      const Value reals(first.real(), second.real());
      second = {first.imag(), second.imag()};
      first = reals;
    }
  }

  void phase(const StepCode& step, const char* table) {
    note(step.couples_loop ? "phase that couples the loop" : "phase");
    note("several rounds of outer phases", step.rounds > 1);
    const auto* by_thread = reinterpret_cast<const Value*>(table);
    constexpr unsigned kPerAxis = kWarpSize + kWarps;
    const Value* by_axis = by_thread + kThreads;
    const Value* among_loop = by_axis + (kBits - kThreadBits) * kPerAxis;
    const auto* terms = reinterpret_cast<const OuterTerm*>(among_loop + kLoopSize);
    // The turns of each axis, and last those of the whole tile.
    std::uint64_t turns[kBits + 1] = {};
    for (unsigned i = 0; i < step.rounds * kWarpSize; ++i) {
      if (!subset(terms[i].index_bits, index_)) continue;
      turns[std::min(i % kWarpSize, kBits)] += terms[i].turns;
    }
    for (unsigned number = 0; number < kSize; ++number) {
      const unsigned thread = number % kThreads, loop = number / kThreads;
      Wide factor = Wide(by_thread[thread]) * Wide(step.couples_loop ? among_loop[loop] : 1);
      for (unsigned rest = loop; rest; rest &= rest - 1) {
        const Value* of_axis = by_axis + lowest(rest) * kPerAxis;
        factor *= Wide(of_axis[thread % kWarpSize]) * Wide(of_axis[kWarpSize + thread / kWarpSize]);
      }
      std::uint64_t turn = turns[kBits];
      for (unsigned rest = number; rest; rest &= rest - 1) turn += turns[lowest(rest)];
      factor *= std::polar(1.0, std::ldexp(std::int64_t(turn), -63) * std::numbers::pi);
      const unsigned address = along(step.axes, number);
      set(step, address, factor * Wide(at(address)));
    }
  }

  void permutation(const StepCode& step, const char* table) {
    note("permutation");
    note("permutation that differs by tile", variant(step));
    const auto* sources = reinterpret_cast<const std::uint16_t*>(table) + variant(step) * kSize;
    for (unsigned place = 0; place < kSize; ++place) {
      const unsigned thread = place % kThreads, loop = place / kThreads;
      set(step, address_of<Real>(place),
          at(sources[(loop / 8 * kThreads + thread) * 8 + loop % 8]));
    }
  }

  void lookup(const StepCode& step, const char* table) {
    const auto& keys = *reinterpret_cast<const LookupKeys*>(table);
    const auto* diagonal = reinterpret_cast<const Value*>(&keys + 1);
    unsigned outer = 0;
    for (int i = 0; i < kWarpSize; ++i) outer |= (index_ >> keys.index_bit[i] & 1) << i;
    note("lookup");
    note("lookup that differs by tile", outer);
    for (unsigned place = 0; place < kSize; ++place) {
      const unsigned address = address_of<Real>(place);
      set(step, address, Wide(at(address)) * Wide(diagonal[outer ^ along(keys.of_axis, place)]));
    }
  }

  void add_cross_matrix(const StepCode& step) {
    note("cross matrix");
    const std::size_t replica = std::size_t(state_) * code_.replicas + number_ % code_.replicas;
    double* sums = code_.cross_matrices + (replica * code_.cross_count + step.table) * kCrossReals;
    const unsigned costate = address_of<Real>(kSize / 2);
    for (unsigned number = 0; number < kSize / 2; ++number) {
      const unsigned address = along(step.axes, number), row = number >> kCrossRowAxis & 15;
      if (!meets_controls(step, address)) continue;
      for (unsigned column = 0; column < kCrossSize; ++column) {
        const unsigned across = costate ^ along(step.axes + kCrossRowAxis, row ^ column);
        const Wide term = Wide(at(address)) * std::conj(Wide(at(address ^ across)));
        sums[row * kCrossSize + column] += term.real();
        sums[row * kCrossSize + column + kCrossReals / 2] += term.imag();
      }
    }
  }

  const PassCode& code_;
  unsigned number_, state_;
  Mask index_;  // The index bits outside the tile.
  // Both are indexed by address, in units of an amplitude.
  std::vector<Value> values_ = std::vector<Value>(kSize), next_;
};

}  // namespace

template <class Real>
void interpret_tile(const PassCode& code, unsigned number) {
  Tile<Real> tile(code, number);
  tile.load();
  for (int i = 0; i < code.step_count; ++i) tile.run(code.steps[i]);
  tile.store();
}

template void interpret_tile<float>(const PassCode&, unsigned);
template void interpret_tile<double>(const PassCode&, unsigned);

}  // namespace simulator::cuda

// The features that were used since the last call, a line for each.
extern "C" const char* stand_in_take_features() {
  static std::string text;
  text.clear();
  for (const std::string& feature : simulator::cuda::features) text += feature + "\n";
  simulator::cuda::features.clear();
  return text.c_str();
}
