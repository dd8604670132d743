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

// The strings with so many ones among some wires, in rising order.
std::vector<String> parts_of(String wires, int ones) {
  std::vector<String> parts = strings_of(count(wires), ones);
  for (String& part : parts) part = static_cast<String>(deposit(part, wires));
  return parts;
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
  if (on_rows() && column_of(window)) {
    add_cut_members(space, ones - inside, inside, group);
  } else {
    add_classes(space, ones - inside, parts_of(row_of(window) | column_of(window), inside), group);
  }
  if (!(group.lanes = group.classes * group.lines)) return;
  std::int64_t lead = 0;
  for (std::size_t at = group.first_member + 1; !on_rows() && at < members.size(); ++at) {
    lead += members[at] == members[at - 1] + 1;
    lead -= at >= group.first_member + group.size && members[at] == members[at - group.size] + 1;
  }
  group.is_compact = lead > 0;
  groups.push_back(group);
}

void WindowPass::add_classes(const Space& space, int outside_ones, std::span<const String> parts,
                             LaneGroup& group) {
  const Mask others = others_of(space.shape, window);
  const Locator locate = space.locator();
  group.first_class = String(outsides.size()), group.first_member = String(members.size());
  for (String outside : parts_of(row_of(others) | column_of(others), outside_ones)) {
    if (on_rows() && locate(outside | parts[0]) < 0) continue;
    outsides.push_back(outside);
    for (String part : parts) {
      members.push_back(on_rows() ? locate(outside | part) : locate.number(outside | part));
    }
  }
  group.classes = outsides.size() - group.first_class,
  group.places_per_class = String(parts.size());
}

// A place for each member of each class would take far longer to list than the pass takes to run.
void WindowPass::add_cut_members(const Space& space, int outside_ones, int inside,
                                 LaneGroup& group) {
  // The window's parts of the rows that exist, and where those with each number of ones start.
  std::vector<String> rows;
  std::array<std::uint32_t, kRowShift> firsts{};
  for (int ones = std::max(0, space.shape.least_row_ones - outside_ones);
       ones <= space.shape.most_row_ones - outside_ones; ++ones) {
    firsts[ones] = String(rows.size());
    for (String part : parts_of(row_of(window), ones)) rows.push_back(part);
  }
  const auto [known, is_new] = listed_.try_emplace(outside_ones);
  LaneGroup& classes = known->second;
  if (is_new) add_classes(space, outside_ones, rows, classes);
  group.first_class = classes.first_class, group.first_member = classes.first_member;
  group.classes = classes.classes, group.places_per_class = classes.places_per_class;
  group.first_cut = String(cut.size());
  const int columns = count(column_of(window));
  for (String member : strings_of(count(window), inside)) {
    const String row = member >> columns;
    const auto column =
        String((member & low_bits(columns)) << lowest(window)) | lines[group.first_line];
    cut.push_back({firsts[count(row)] + numbering()(row), numbering()(column)});
  }
}

}  // namespace simulator::sector
