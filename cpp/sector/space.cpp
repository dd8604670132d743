#include "sector/space.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <queue>

namespace simulator::sector {
namespace {

// Each further dealt wire costs exchanges, so shards may be this much larger than their mean.
constexpr double kImbalance = 1.05;
constexpr int kMostDealtWires = 16;

// What some ones add to a string's number, if `below` others come before them.
std::uint32_t number_of_part(Mask part, int below) {
  std::uint64_t number = 0;
  for (; part; part &= part - 1) number += binomial(lowest(part), ++below);
  return static_cast<std::uint32_t>(number);
}

// Gives each class, from the largest down, to the rank that has least so far.
Dealing deal(const Shape& shape, int ranks, int wires) {
  std::vector<std::uint64_t> sizes(wires + 1);
  for (int top = 0; top <= wires; ++top) {
    for (int ones = shape.least_row_ones; ones <= shape.most_row_ones; ++ones) {
      sizes[top] += binomial(shape.row_wires - wires, ones - top) * shape.width(ones);
    }
  }
  std::vector<String> order(bit(wires));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](String top) { return sizes[count(top)]; });
  using Load = std::pair<std::uint64_t, int>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int rank = 0; rank < std::min<std::int64_t>(ranks, bit(wires)); ++rank)
    loads.push({0, rank});
  Dealing dealing{wires, std::vector<int>(bit(wires))};
  for (String top : order) {
    auto [load, rank] = loads.top();
    loads.pop();
    dealing.working_ranks += !load && sizes[count(top)];
    loads.push({load += sizes[count(top)], rank});
    dealing.owners[top] = rank;
    dealing.largest_shard = std::max(dealing.largest_shard, load);
  }
  return dealing;
}

}  // namespace

std::uint64_t binomial(int n, int k) {
  static const auto table = [] {
    std::array<std::array<std::uint64_t, 65>, 65> rows{};
    for (int row = 0; row < 65; ++row) {
      rows[row][0] = 1;
      for (int j = 1; j <= row; ++j) rows[row][j] = rows[row - 1][j - 1] + rows[row - 1][j];
    }
    return rows;
  }();
  return k < 0 || k > n ? 0 : table[n][k];
}

std::vector<String> strings_of(int wires, int ones) {
  std::vector<String> strings(binomial(wires, ones));
  Mask next = strings.empty() ? 0 : low_bits(ones);
  for (String& string : strings) {
    string = static_cast<String>(next);
    // The lowest run of ones sends its highest one up, and the others to the bottom.
    const Mask carried = next + (next & -next);
    if (next) next = carried | (carried ^ next) >> (lowest(next) + 2);
  }
  return strings;
}

const Numbering& numbering() {
  static std::array<std::uint16_t, Numbering::kLowSize> low;
  static std::array<std::uint32_t, Numbering::kHighSize> high;
  static const Numbering filled = [] {
    std::array<std::uint16_t, 17> seen{};
    for (Mask part = 0; part < low.size(); ++part) low[part] = seen[count(part)]++;
    for (Mask entry = 0; entry < high.size(); ++entry) {
      const int row = static_cast<int>(entry >> 8), is_fourth = row >= 17;
      high[entry] = number_of_part((entry & 255) << (16 + 8 * is_fourth), row - 17 * is_fourth);
    }
    return Numbering{low.data(), high.data()};
  }();
  return filled;
}

Dealing Dealing::of(const Shape& shape, int ranks, int undealt) {
  Dealing best = deal(shape, ranks, 0);
  const double enough = kImbalance * best.largest_shard / ranks;
  const int most = std::min(kMostDealtWires, shape.row_wires - undealt);
  for (int wires = 1; wires <= most && best.largest_shard > enough; ++wires) {
    Dealing finer = deal(shape, ranks, wires);
    if (finer.largest_shard < best.largest_shard) best = std::move(finer);
  }
  return best;
}

Space::Space(const Shape& shape, const Dealing& dealing, int rank)
    : shape(shape), dealt_wires(dealing.wires), rank(rank) {
  const int undealt = shape.row_wires - dealt_wires;
  std::vector<std::int64_t> ends(std::max(std::ranges::max(dealing.owners), rank) + 1);
  for (int ones = shape.least_row_ones; ones <= shape.most_row_ones; ++ones) {
    const auto width = static_cast<std::uint32_t>(shape.width(ones));
    Block block{
        nullptr, nullptr, 0, width, ends[rank], ones, String(rows.size()), String(columns.size())};
    std::int64_t number = 0;
    for (String top = 0; top < bit(dealt_wires); ++top) {
      const int owner = dealing.owners[top];
      const std::int64_t height = binomial(undealt, ones - count(top));
      classes.push_back({ends[owner] - number * width, owner, width});
      number += height, ends[owner] += height * width;
      if (owner != rank) continue;
      for (String low : strings_of(undealt, ones - count(top)))
        rows.push_back(top << undealt | low);
    }
    block.height = static_cast<std::uint32_t>(rows.size() - block.first_row);
    if (!block.height) continue;
    const std::vector<String> own = strings_of(shape.column_wires, shape.ones - ones);
    columns.insert(columns.end(), own.begin(), own.end());
    blocks.push_back(block);
  }
  for (Block& block : blocks) {
    block.rows = &rows[block.first_row], block.columns = &columns[block.first_column];
  }
}

Locator Space::locator() const {
  return {numbering(),
          classes.data(),
          shape.row_wires - dealt_wires,
          dealt_wires,
          shape.least_row_ones,
          shape.most_row_ones,
          shape.ones,
          rank};
}

}  // namespace simulator::sector
