#include "sector/window.hpp"

#include <algorithm>
#include <map>

namespace simulator::sector {

// About 4 MiB, in a multiple of as many rows as the widest vector has lanes.
constexpr std::uint64_t kSlabAmplitudes = 1 << 18;

WindowPass::WindowPass(const Space& space, Mask window, std::span<const Op> ops, bool skips_ones,
                       const Tiling& tiling)
    : window(window) {
  const Shape& shape = space.shape;
  const int outside_wires = (on_rows() ? shape.row_wires : shape.column_wires) - count(window);
  // Large classes come first, so that the short tiles of small ones fill the end of the pass.
  std::vector<int> insides;
  for (int inside = 0; inside <= count(window); ++inside) insides.push_back(inside);
  std::ranges::stable_sort(insides, {},
                           [&](int ones) { return std::abs(2 * ones - count(window)); });
  // By the ones in the window, where the ops' ranges start, or -1 if they have no entries.
  std::map<int, std::int64_t> first_ranges;
  for (const Block& block : space.blocks) {
    const int ones = on_rows() ? block.row_ones : shape.ones - block.row_ones;
    const std::size_t first_group = groups.size();
    for (int inside : insides) {
      if (!binomial(outside_wires, ones - inside)) continue;
      const auto [first, is_new] = first_ranges.try_emplace(inside, ranges.size());
      if (is_new && !add_ranges(inside, ops, skips_ones, tiling)) first->second = -1;
      if (first->second >= 0) add_group(space, block, inside, String(first->second), tiling);
    }
    if (groups.size() > first_group) add_band(block, first_group);
  }
}

void WindowPass::add_band(const Block& block, std::size_t first_group) {
  const std::uint64_t lines = groups.back().lines;
  const std::uint64_t slab =
      on_rows() ? lines : std::min(lines, (kSlabAmplitudes / block.width / 16 + 1) * 16);
  Band band{tiles, 0, String(first_group), String(groups.size() - first_group)};
  for (LaneGroup& group : std::span(groups).subspan(first_group)) {
    group.first_tile = band.slab_tiles, group.slab_lanes = group.classes * slab;
    band.slab_tiles += ((group.slab_lanes - 1) >> group.lane_bits) + 1;
  }
  tiles += band.slab_tiles * ((lines - 1) / slab + 1);
  bands.push_back(band);
}

// Lists each op's entries for the classes with so many ones. Returns whether there are any.
bool WindowPass::add_ranges(int inside, std::span<const Op> ops, bool skips_ones,
                            const Tiling& tiling) {
  const std::vector<String> strings = strings_of(count(window), inside);
  const Numbering& number = numbering();
  const int lane_bits = tiling.lane_bits(strings.size());
  const std::size_t before = entries.size();
  std::map<std::array<Mask, 5>, EntryRange> known;
  for (const Op& op : ops) {
    const bool skips_even =
        skips_ones && !op.flip && op.matrix[0] == 1.0 && subset(op.sign, window);
    const std::array<Mask, 5> key{extract(op.flip, window), extract(op.mask, window),
                                  extract(op.value, window), extract(op.sign, window), skips_even};
    const auto [found, is_new] = known.try_emplace(key, EntryRange{String(entries.size()), 0, 0});
    EntryRange& range = found->second;
    for (std::uint32_t is_odd = skips_even; is_new && is_odd <= (key[3] != 0); ++is_odd) {
      for (std::uint32_t i = 0; i < strings.size(); ++i) {
        if ((strings[i] & key[1]) != key[2] || odd(strings[i] & key[3]) != is_odd) continue;
        const std::uint32_t partner = number(strings[i] ^ String(key[0]));
        entries.push_back({tiling.place(i, lane_bits) | tiling.place(partner, lane_bits) << 16});
        ++range.count, range.even += !is_odd;
      }
    }
    ranges.push_back(range);
  }
  return entries.size() > before;
}

void WindowPass::add_group(const Space& space, const Block& block, int inside,
                           std::uint32_t first_range, const Tiling& tiling) {
  const Shape& shape = space.shape;
  const Mask own = on_rows() ? row_of(window) : window;
  const Mask others = low_bits(on_rows() ? shape.row_wires : shape.column_wires) & ~own;
  const int ones = on_rows() ? block.row_ones : shape.ones - block.row_ones;
  std::vector<String> parts = strings_of(count(own), inside);
  for (String& part : parts) part = static_cast<String>(deposit(part, own));
  LaneGroup group{};
  group.offset = on_rows() ? 0 : block.offset, group.line_stride = on_rows() ? 1 : block.width;
  group.size = String(parts.size()), group.first_range = first_range;
  group.first_class = String(outsides.size()), group.first_member = String(members.size());
  group.first_line = on_rows() ? block.first_column : block.first_row;
  group.lines = on_rows() ? block.width : block.height;
  const Locator locate = space.locator();
  for (String packed : strings_of(count(others), ones - inside)) {
    const auto outside = static_cast<String>(deposit(packed, others));
    if (on_rows() && locate(outside | parts[0]) < 0) continue;
    outsides.push_back(outside);
    for (String part : parts) {
      members.push_back(on_rows() ? locate(outside | part) : locate.number(outside | part));
    }
  }
  group.classes = outsides.size() - group.first_class;
  if (!(group.lanes = group.classes * group.lines)) return;
  std::int64_t lead = 0;
  for (std::size_t at = group.first_member + 1; at < members.size(); ++at) {
    lead += members[at] == members[at - 1] + 1;
    lead -= at >= group.first_member + group.size && members[at] == members[at - group.size] + 1;
  }
  group.is_compact = !on_rows() && lead > 0;
  group.lane_bits = tiling.lane_bits(group.size);
  groups.push_back(group);
}

}  // namespace simulator::sector
