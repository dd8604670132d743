#include "frame/passes.hpp"

#include <deque>
#include <stdexcept>

#include "bits/xor_span.hpp"

namespace simulator::frame {
namespace {

// An op takes its diagonal rotations from among so many next ones.
constexpr std::size_t kMostTurns = 128;
// Its table has at most one entry for so many bits' worth of amplitudes, unless it is tiny.
constexpr int kBitsPerEntry = 3, kLeastKeyBits = 3;
constexpr int kBankBits = 3;

using Steps = std::span<const Step>;

// Writes the ops of one pass. A slot that changes in it is a member of its span's basis.
class PassWriter {
 public:
  PassWriter(Passes& out, const XorSpan& span, Mask& active)
      : out_(out), span_(span), active_(active) {}

  void write(Steps steps, bool is_last) {
    pass_.bits = span_.size(), pass_.outside = active_ & ~span_.pivots();
    for (int j = 0; j < pass_.bits; ++j) {
      pass_.basis[j] = span_.basis()[j], pass_.pivots[j] = bit(highest(pass_.basis[j]));
    }
    pass_.has_followers = pass_.outside && !is_last;
    pass_.ops.first = out_.ops.size(), pass_.load = transfer();
    for (const Step& step : steps) {
      if (step.kind == Operation::kRotation && !step.x) {
        diagonals_.push_back(&step);
        continue;
      }
      while (!diagonals_.empty()) add_phases();
      add(step);
    }
    while (!diagonals_.empty()) add_phases();
    pass_.ops.size = out_.ops.size() - pass_.ops.first, pass_.store = transfer();
    pass_.store.is_needed &= !is_last;
    out_.needs_state |= pass_.store.is_needed;
    const double tiles = 1 + pass_.has_followers * std::exp2(count(pass_.outside));
    for (const TileOp& op : pass_.ops.in(out_.ops.data())) {
      out_.swept += tiles * bit(op.walk.bits + (op.flip != 0));
      pass_.key_bits = std::max<int>(pass_.key_bits, op.key_bits);
    }
    for (const Transfer& own : {pass_.load, pass_.store}) {
      out_.transferred += own.is_needed * tiles * bit(own.walk.bits);
    }
    out_.passes.push_back(pass_);
  }

  std::uint32_t scales() const { return scales_; }

 private:
  unsigned place(Mask flips) const { return swizzled(extract(flips, span_.pivots())); }

  // The mask on places whose parity is that of `z` on their indices, less the tile's base.
  unsigned on_places(Mask z) const {
    unsigned mask = 0;
    for (int j = 0; j < pass_.bits; ++j)
      mask |= odd(xor_of(pass_.basis, swizzled(1 << j)) & z) << j;
    return mask;
  }

  static Item keyed(unsigned place, std::span<const unsigned> parities) {
    Item item = place;
    for (std::size_t i = 0; i < parities.size(); ++i)
      item |= odd(place & parities[i]) << (kKeyShift + i);
    return item;
  }

  // Walks the active amplitudes, but for the member of the basis with this pivot. Neighbouring
  // threads take the first columns, so those are chosen to differ in their banks.
  Walk walk(Mask left_out, std::span<const unsigned> parities) const {
    Walk found{};
    XorSpan banks;
    for (int j = 0; j < pass_.bits; ++j) {
      if (!subset(pass_.basis[j], active_) || pass_.pivots[j] == left_out) continue;
      found.columns[found.bits++] = keyed(swizzled(1 << j), parities);
      const int known = banks.size();
      banks.try_add(swizzled(1 << j) & low_bits(kBankBits), kBankBits);
      if (banks.size() > known) std::swap(found.columns[known], found.columns[found.bits - 1]);
    }
    return found;
  }

  Transfer transfer() const {
    Transfer found{{}, {}, active_ != 0};
    for (int j = 0; j < pass_.bits; ++j) {
      if (!subset(pass_.basis[j], active_)) continue;
      found.indices[found.walk.bits] = pass_.basis[j];
      found.walk.columns[found.walk.bits++] = swizzled(1 << j);
    }
    return found;
  }

  // A step's random number is that of its place, however the plan is cut.
  std::uint32_t counter(const Step& step) const { return &step - out_.plan->steps.data(); }

  void widen(Mask slot) {
    TileOp op{};
    op.kind = TileOp::kWiden, op.flip = place(slot), op.walk = walk(0, {});
    active_ |= slot;
    out_.ops.push_back(op);
  }

  void add(const Step& step) {
    if (step.kind == Operation::kRotation && step.slot >= 0) widen(bit(step.slot));
    TileOp op{};
    op.bit = step.bit, op.counter = counter(step), op.effect = step.effect, op.z = step.z;
    op.parity = on_places(step.z);
    const int ys = count(step.x & step.z);
    if (step.kind == Operation::kRotation) {
      op.kind = TileOp::kRotate, op.is_imaginary = ys % 2 == 0, op.flip = place(step.x);
      op.turns = {std::uint32_t(out_.turns.size()), 1};
      out_.turns.push_back(turn(step, ys & 2 ? -1 : 1, 1));
      op.walk = walk(bit(highest(step.x)), {&op.parity, 1});
    } else if (step.kind == Operation::kMeasurement) {
      op.kind = step.x ? TileOp::kCollapse : TileOp::kSelect, op.is_imaginary = ys % 2;
      op.flip = place(step.x | bit(step.slot)), op.pivot = on_places(bit(step.slot));
      if (pass_.has_followers) op.scale_word = out_.sample_word + ++scales_;
      active_ ^= bit(step.slot);
      op.walk = walk(0, {&op.parity, 1});
    } else {
      op.kind = step.kind == Operation::kProduct ? TileOp::kProduct : TileOp::kCheck;
    }
    out_.ops.push_back(op);
  }

  static Turn turn(const Step& step, double sign, unsigned key_mask) {
    return {std::cos(step.angle / 2), sign * std::sin(step.angle / 2), step.z, step.bit, key_mask};
  }

  // The key bits whose parities multiply to this one, if there are such.
  static std::optional<unsigned> key_mask_of(unsigned parity, std::span<const unsigned> parities) {
    for (unsigned mask = 0, product = 0;; product ^= parities[lowest(mask)]) {
      if (product == parity) return mask ^ mask >> 1;
      if (++mask == bit(parities.size())) return {};
    }
  }

  // Writes one op for as many of the waiting diagonal rotations as its table can take. They all
  // commute, but none may come before a slot that it reads is brought in.
  void add_phases() {
    TileOp op{};
    op.kind = TileOp::kPhases, op.turns.first = out_.turns.size();
    std::vector<unsigned> parities;
    Mask born = 0;
    const auto take = [&](const Step* step) {
      const Mask slot = step->slot < 0 ? 0 : bit(step->slot);
      if ((slot && born) || !subset(step->z, active_ | slot)) return false;
      const unsigned parity = on_places(step->z);
      auto key_mask = key_mask_of(parity, parities);
      const int bits = count((active_ | slot) & span_.pivots());
      const int most = std::clamp(bits - kBitsPerEntry, kLeastKeyBits, kMostKeyBits);
      if (!key_mask && std::ssize(parities) >= most) return false;
      if (!key_mask) key_mask = bit(parities.size()), parities.push_back(parity);
      if (slot) active_ |= born = slot, op.counter = counter(*step);
      out_.turns.push_back(turn(*step, 1, *key_mask));
      return true;
    };
    const auto end = diagonals_.begin() + std::min(kMostTurns, diagonals_.size());
    auto left = diagonals_.begin();
    for (auto next = left; next != end; ++next) {
      if (!take(*next)) *left++ = *next;
    }
    diagonals_.erase(left, end);
    op.turns.size = out_.turns.size() - op.turns.first, op.key_bits = parities.size();
    std::ranges::stable_sort(std::span(out_.turns).last(op.turns.size), {}, &Turn::key_mask);
    op.flip = keyed(place(born), parities), op.walk = walk(born, parities);
    out_.ops.push_back(op);
  }

  Passes& out_;
  const XorSpan& span_;
  Mask& active_;
  TilePass pass_{};
  std::uint32_t scales_ = 0;
  std::deque<const Step*> diagonals_;
};

// Finds how many of the steps fit in a tile, and their span.
std::size_t fill_tile(Steps steps, XorSpan& span, int tile_bits) {
  for (std::size_t taken = 0; taken < steps.size(); ++taken) {
    XorSpan wider = span;
    const Step& step = steps[taken];
    const Mask slot = step.slot < 0 ? 0 : bit(step.slot);
    if (!wider.try_add(slot, tile_bits) || !wider.try_add(step.x, tile_bits)) return taken;
    span = std::move(wider);
  }
  return steps.size();
}

}  // namespace

Passes::Passes(std::shared_ptr<const Plan> whole, int tile_bits, int pinned_bits, bool leaves_state)
    : plan(std::move(whole)), row_words(words_for(plan->bits)) {
  if (tile_bits && (tile_bits > kMostTileBits || tile_bits < pinned_bits + 2)) {
    throw std::invalid_argument("a frame's kernels have no such tile");
  }
  const auto ends = [&](const Step& step) {
    return step.kind == Operation::kObservable ||
           (leaves_state && step.kind == Operation::kMeasurement);
  };
  const Steps steps(plan->steps.begin(), std::ranges::find_if(plan->steps, ends));
  if (!tile_bits || steps.empty()) return;
  const auto is_check = [](const Step& step) { return step.kind == Operation::kCheck; };
  if (std::ranges::any_of(steps, is_check)) rejected_word = row_words++;
  sample_word = row_words++;
  Mask active = 0;
  // Checks of noise alone have a pass to themselves, so that rejected shots take no lane later.
  std::size_t most = std::ranges::find_if_not(steps, is_check) - steps.begin();
  for (std::size_t first = 0; first < steps.size(); most = 0) {
    XorSpan span;
    if (!most) span.pad(std::min(pinned_bits, plan->qubits));
    const auto next = steps.subspan(first, most ? most : std::dynamic_extent);
    const std::size_t taken = fill_tile(next, span, tile_bits);
    for (const int slot : members(active)) span.try_add(bit(slot), tile_bits);
    PassWriter writer(*this, span, active);
    writer.write(next.first(taken), first + taken == steps.size() && !leaves_state);
    row_words = std::max(row_words, sample_word + 1 + writer.scales());
    first += taken;
  }
}

}  // namespace simulator::frame
