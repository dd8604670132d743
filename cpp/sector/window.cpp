#include "sector/window.hpp"

#include <algorithm>

namespace simulator::sector {
namespace {

// About 4 MiB, in a multiple of as many rows as the widest vector has lanes.
constexpr std::uint64_t kSlabAmplitudes = 1 << 18;

// The wires of a window's side that are outside it.
Mask others_of(const Shape& shape, Mask window) {
  return ~window & (window & kRowWires ? low_bits(shape.row_wires) << kRowShift
                                       : low_bits(shape.column_wires));
}

}  // namespace

WindowPass::WindowPass(const Space& space, Mask window, std::span<const Op> ops, bool skips_ones,
                       const Tiling& tiling)
    : window(window) {
  const Shape& shape = space.shape;
  const auto add = [&](std::span<const String> own, std::int64_t offset, std::int64_t stride) {
    LaneGroup common{};
    common.first_line = String(lines.size()), common.lines = String(own.size());
    common.offset = offset, common.line_stride = stride;
    lines.insert(lines.end(), own.begin(), own.end());
    add_band(space, shape.ones - count(own[0]), common, ops, skips_ones, tiling);
  };
  if (on_rows() && column_of(window)) {
    const int wires = lowest(window);
    for (int ones = 0; ones <= std::min(wires, shape.ones); ++ones)
      add(strings_of(wires, ones), 0, 1);
    return;
  }
  for (const Block& block : space.blocks) {
    if (on_rows()) {
      add({block.columns, block.width}, 0, 1);
    } else {
      add({block.rows, block.height}, block.offset, block.width);
    }
  }
}

void WindowPass::add_band(const Space& space, int ones, LaneGroup common, std::span<const Op> ops,
                          bool skips_ones, const Tiling& tiling) {
  const int wires = count(window), outside_wires = count(others_of(space.shape, window));
  const std::size_t first_group = groups.size();
  // Large classes come first, so that the short tiles of small ones fill the end of the pass.
  for (int turn = 0; turn <= wires; ++turn) {
    const int inside = wires / 2 + (turn % 2 ? (turn + 1) / 2 : -turn / 2);
    if (!binomial(outside_wires, ones - inside)) continue;
    const auto [first, is_new] = first_ranges_.try_emplace(inside, ranges.size());
    if (is_new && !add_ranges(inside, ops, skips_ones, tiling)) first->second = -1;
    common.first_range = String(first->second), common.size = String(binomial(wires, inside));
    common.lane_bits = tiling.lane_bits(common.size);
    if (first->second >= 0) add_group(space, ones, inside, common);
  }
  if (groups.size() == first_group) return;
  const std::uint64_t rows = (kSlabAmplitudes / common.line_stride / 16 + 1) * 16;
  const std::uint64_t slab = on_rows() ? common.lines : std::min<std::uint64_t>(common.lines, rows);
  Band band{tiles, 0, String(first_group), String(groups.size() - first_group)};
  for (LaneGroup& group : std::span(groups).subspan(first_group)) {
    group.first_tile = band.slab_tiles, group.slab_lanes = group.classes * slab;
    band.slab_tiles += ((group.slab_lanes - 1) >> group.lane_bits) + 1;
  }
  tiles += band.slab_tiles * ((common.lines - 1) / slab + 1);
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

void WindowPass::add_group(const Space& space, int ones, int inside, LaneGroup group) {
  // Each member's code in the window, with the first line if that is a part of its column.
  const Mask line = on_rows() ? lines[group.first_line] : 0,
             others = others_of(space.shape, window);
  std::vector<Mask> parts;
  for (String part : strings_of(count(window), inside))
    parts.push_back(deposit(part, window) | line);
  group.first_class = String(outsides.size()), group.first_member = String(members.size());
  const Locator locate = space.locator();
  for (String packed : strings_of(count(others), ones - inside)) {
    const Mask outside = deposit(packed, others);
    if (on_rows() && locate(row_of(outside | parts[0])) < 0) continue;
    outsides.push_back(row_of(outside) | column_of(outside));
    for (Mask part : parts) {
      const Mask code = outside | part;
      members.push_back((on_rows() ? locate(row_of(code)) : 0) + locate.number(column_of(code)));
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
  groups.push_back(group);
}

}  // namespace simulator::sector
