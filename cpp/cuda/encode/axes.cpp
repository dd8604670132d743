#include "cuda/encode/axes.hpp"

#include <algorithm>

namespace simulator::cuda {
namespace {

constexpr int kBankRowBytes = 128;

// Tracks the shared-memory banks that some axes reach. Lanes that share a row of banks are served
// together, and have no conflict if the banks of their axes are independent under XOR.
class Banks {
 public:
  explicit Banks(int amplitude_bytes) : amplitude_bytes_(amplitude_bytes) {}

  bool is_new(Mask place) const {
    return std::ranges::find(reached_, bank(place)) == reached_.end();
  }

  void add(Mask place) {
    if (!is_new(place)) return;
    for (std::size_t i = 0, known = reached_.size(); i < known; ++i) {
      reached_.push_back(reached_[i] ^ bank(place));
    }
  }

  // Removes the first place that reaches new banks, or else the first.
  Mask take(std::vector<Mask>& places) {
    auto found = std::ranges::find_if(places, [&](Mask place) { return is_new(place); });
    if (found == places.end()) found = places.begin();
    const Mask place = *found;
    places.erase(found);
    add(place);
    return place;
  }

 private:
  unsigned bank(Mask place) const { return swizzle(place * amplitude_bytes_) % kBankRowBytes; }

  int amplitude_bytes_;
  std::vector<unsigned> reached_{0};
};

// Lays out a block. `column` and `row` are the places for kColumnAxis and kRowAxis, or zero for
// any.
Axes lay_out(const BlockShape& shape, int amplitude_bytes, Mask column, Mask row) {
  std::vector<Mask> rows = shape.rows, inner = shape.inner, columns = shape.columns;
  // A place of two bits stands in for the column of its lower one.
  std::erase(columns, column & -column);
  std::erase(rows, row);
  Banks banks(amplitude_bytes);
  Axes axes{};
  // Selectors, and then columns, make up for missing rows. The two lanes' axes choose first.
  const auto take_spare = [&](Banks& from) { return from.take(inner.empty() ? columns : inner); };
  for (int axis : {0, 1}) {
    const bool may_pad = rows.size() + (row != 0) + axis < 3;
    const bool useful = std::ranges::any_of(rows, [&](Mask place) { return banks.is_new(place); });
    axes[axis] = useful || !may_pad ? banks.take(rows) : take_spare(banks);
  }
  if (row) rows.insert(rows.begin(), row);
  const auto last_column = [&] {
    const Mask place = columns.back();
    columns.pop_back();
    return place;
  };
  for (int axis = 2; axis < kWarpAxis; ++axis) axes[axis] = banks.take(columns);
  rows.insert(rows.end(), inner.begin(), inner.end());
  std::size_t taken = 0;
  for (int axis : {kRowAxis, kRowAxis + 1, kWarpAxis, kWarpAxis + 1}) {
    axes[axis] = taken < rows.size() ? rows[taken++] : last_column();
  }
  axes[kColumnAxis] = column ? column : last_column();
  std::ranges::copy(columns, &axes[kLoopAxis]);
  return axes;
}

// Whether eight neighbouring lanes reach eight different units of a row of banks.
bool is_conflict_free(const Axes& axes, int amplitude_bytes) {
  Banks banks(amplitude_bytes);
  for (int axis : {0, 1, 2}) {
    if (!banks.is_new(axes[axis])) return false;
    banks.add(axes[axis]);
  }
  return true;
}

}  // namespace

BlockAxes block_axes(const BlockShape& shape, int amplitude_bytes, Pairing pairing) {
  // A row's lowest bit is in no other axis, so both blocks agree on which of a pair is the first.
  for (Mask row : shape.rows) {
    if (!subset(row, pairing.next_columns)) continue;
    const Axes axes = lay_out(shape, amplitude_bytes, pairing.incoming, row);
    if (is_conflict_free(axes, amplitude_bytes)) return {axes, true};
  }
  return {lay_out(shape, amplitude_bytes, pairing.incoming, 0)};
}

Axes cross_axes(const BlockShape& shape, int amplitude_bytes) {
  // The last column tells the state from the co-state.
  std::vector<Mask> rows = shape.rows, columns(shape.columns.begin(), shape.columns.end() - 1);
  Banks banks(amplitude_bytes);
  while (rows.size() < kBlockBits) {
    rows.push_back(columns.back());
    columns.pop_back();
  }
  banks.add(rows[0]);
  Axes axes{banks.take(columns), banks.take(columns)};
  std::ranges::copy(rows, &axes[kCrossRowAxis]);
  std::ranges::copy(columns, &axes[kCrossLoopAxis]);
  return axes;
}

Axes phase_axes(std::span<const Mask> couplings, int tile_bits, int amplitude_bytes) {
  std::array<Mask, kMaxAxes> neighbours{};
  for (Mask both : couplings) {
    for (int place : members(both)) neighbours[place] |= both ^ bit(place);
  }
  // The threads take the bits with the most terms, and of equal ones the lowest.
  Mask loop = low_bits(tile_bits);
  std::vector<Mask> threads;
  // Only neighbouring lanes can share a unit without a bank conflict.
  if (amplitude_bytes < kUnitBytes) threads.push_back(1), loop ^= 1;
  while (threads.size() < kThreadBits) {
    const auto degree = [&](int place) { return count(neighbours[place] & loop); };
    threads.push_back(bit(std::ranges::max(members(loop), {}, degree)));
    loop ^= threads.back();
  }
  std::ranges::sort(threads);
  Banks banks(amplitude_bytes);
  Axes axes{};
  int axis = 0;
  while (!threads.empty()) axes[axis++] = banks.take(threads);
  for (int place : members(loop)) axes[axis++] = bit(place);
  return axes;
}

}  // namespace simulator::cuda
