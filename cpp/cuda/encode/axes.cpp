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

}  // namespace

Axes block_axes(const BlockShape& shape, int amplitude_bytes) {
  std::vector<Mask> rows = shape.rows, inner = shape.inner, columns = shape.columns;
  Banks banks(amplitude_bytes);
  Axes axes{};
  // Selectors, and then columns, make up for missing rows. The two lanes' axes choose first.
  const auto take_spare = [&](Banks& from) { return from.take(inner.empty() ? columns : inner); };
  for (int axis : {0, 1}) {
    const bool may_pad = rows.size() + axis < 3;
    const bool useful = std::ranges::any_of(rows, [&](Mask row) { return banks.is_new(row); });
    axes[axis] = useful || !may_pad ? banks.take(rows) : take_spare(banks);
  }
  Banks unused(amplitude_bytes);
  const auto last_column = [&] {
    const Mask place = columns.back();
    columns.pop_back();
    return place;
  };
  for (int axis = 2; axis < kWarpAxis; ++axis) axes[axis] = banks.take(columns);
  for (int axis : {kRowAxis, kRowAxis + 1, kWarpAxis, kWarpAxis + 1}) {
    std::vector<Mask>& from = rows.empty() ? inner : rows;
    axes[axis] = from.empty() ? last_column() : unused.take(from);
  }
  axes[kColumnAxis] = last_column();
  std::ranges::copy(columns, &axes[kLoopAxis]);
  return axes;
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

}  // namespace simulator::cuda
