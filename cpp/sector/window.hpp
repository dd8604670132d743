// The tables of a pass over a window, which both devices' kernels read.
//
// A window is some wires of one side. The strings of that side that agree outside it form a class,
// and a pass's ops mix only within a class. All classes with as many ones in the window take the
// same lists of pairs. A lane is one class on one line, which is a string of the other side, and a
// tile holds some lanes side by side.
//
// In a single set, a window of the rows may reach across the cut, and take in the highest wires of
// the columns. Its lines are then the strings of the other columns, which still lie side by side.
#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "sector/op.hpp"
#include "sector/space.hpp"

namespace simulator::sector {

// Two members of a class, or for a phase one, as the device places them in a tile.
struct PairEntry {
  std::uint32_t bits;

  SIMULATOR_PORTABLE unsigned first() const { return bits & 0xffff; }
  SIMULATOR_PORTABLE unsigned second() const { return bits >> 16; }
};

// An op's entries for the classes of one size. The first are those in which the window's part of
// its sign is even.
struct alignas(16) EntryRange {
  std::uint32_t first, count, even;
};

// What is left of an op for each lane to decide, from its code outside the window.
template <class Real>
struct LaneOp {
  readout::Complex<Real> matrix[4];
  Mask mask, value, sign;
  std::uint32_t is_phase, is_uniform;
};

// A member of a class across the cut: which of the class's rows it is in, and where in that row.
struct alignas(8) CutMember {
  std::uint32_t row, column;
};

// The places of a class's members in the shard, for its first line.
struct Members {
  // That of each member, or with a `cut` that of each row.
  const std::int64_t* places;
  const CutMember* cut;

  SIMULATOR_PORTABLE std::int64_t operator[](unsigned i) const {
    return cut ? places[cut[i].row] + cut[i].column : places[i];
  }
};

struct Lane {
  Members members;
  // Member i is at `offset + members[i]`.
  std::int64_t offset;
  Mask code;
};

// The lanes of one band whose classes have `size` members.
struct LaneGroup {
  std::uint64_t lanes, classes;
  std::int64_t offset, line_stride;
  // Its places in the tables of the pass.
  std::uint32_t size, first_class, first_member, first_range, first_line, lines, first_cut,
      places_per_class;
  // Whether a class's members lie nearer each other than neighbouring lanes do.
  bool is_compact;
  // Its first tile within a slab, its lanes there, and log2 of those of a tile.
  std::uint64_t first_tile, slab_lanes;
  int lane_bits;
};

// The groups with the same lines. The classes of columns interleave in memory, so their tiles come
// a slab of a few rows at a time, which stays in the cache until all its groups have been through
// it.
struct Band {
  std::uint64_t first_tile, slab_tiles;
  std::uint32_t first_group, groups;
};

struct Tile {
  const LaneGroup* group;
  std::uint64_t first_lane;
  // The last slab may leave it none.
  unsigned lanes;
};

// The last of some bands or groups that starts no later than a tile.
template <class T>
SIMULATOR_PORTABLE const T& holder_of(std::uint64_t tile, const T* list, unsigned count) {
  unsigned low = 0;
  for (unsigned high = count; high - low > 1;) {
    const unsigned middle = (low + high) / 2;
    (list[middle].first_tile <= tile ? low : high) = middle;
  }
  return list[low];
}

struct WindowView {
  const Band* bands;
  const LaneGroup* groups;
  const std::int64_t* members;
  const CutMember* cut;
  const String *outsides, *lines;
  const EntryRange* ranges;
  const PairEntry* entries;
  unsigned band_count, op_count;
  bool on_rows;

  SIMULATOR_PORTABLE Tile tile(std::uint64_t number) const {
    const Band& band = holder_of(number, bands, band_count);
    const std::uint64_t slab = (number -= band.first_tile) / band.slab_tiles;
    number -= slab * band.slab_tiles;
    const LaneGroup& group = holder_of(number, groups + band.first_group, band.groups);
    const std::uint64_t start = slab * group.slab_lanes;
    const std::uint64_t first = start + ((number - group.first_tile) << group.lane_bits);
    const std::uint64_t end =
        std::min(std::min(start + group.slab_lanes, group.lanes), first + bit(group.lane_bits));
    return {&group, first, end > first ? unsigned(end - first) : 0};
  }

  // Neighbouring lanes are neighbours in memory: columns of one row, or classes of one.
  SIMULATOR_PORTABLE Lane lane(const LaneGroup& group, std::uint64_t number) const {
    const std::uint64_t period = on_rows ? group.lines : group.classes;
    const std::uint64_t slow = number / period, fast = number - slow * period;
    const std::uint64_t own = on_rows ? slow : fast, line = on_rows ? fast : slow;
    const String outside = outsides[group.first_class + own],
                 other = lines[group.first_line + line];
    return {{members + group.first_member + own * group.places_per_class,
             cut ? cut + group.first_cut : nullptr},
            group.offset + static_cast<std::int64_t>(line) * group.line_stride,
            on_rows ? code_of(outside, other) : code_of(other, outside)};
  }
};

// How a device makes tiles of classes of a size: log2 of their lanes, and with that the 16 bits
// that stand for a member in an entry.
struct Tiling {
  std::function<int(std::size_t size)> lane_bits;
  unsigned (*place)(unsigned member, int lane_bits);
};

struct WindowPass {
  Mask window;
  std::uint64_t tiles = 0;
  std::vector<Band> bands;
  std::vector<LaneGroup> groups;
  std::vector<std::int64_t> members;
  std::vector<CutMember> cut;
  std::vector<String> outsides, lines;
  // For each number of ones in the window, one for each op.
  std::vector<EntryRange> ranges;
  std::vector<PairEntry> entries;

  // `skips_ones` leaves out the members that a phase multiplies by 1.
  WindowPass(const Space& space, Mask window, std::span<const Op> ops, bool skips_ones,
             const Tiling& tiling);

  bool on_rows() const { return window & kRowWires; }

  template <class Real>
  std::vector<LaneOp<Real>> lane_ops(std::span<const Op> ops) const {
    std::vector<LaneOp<Real>> list;
    for (const Op& op : ops) {
      list.push_back({{},
                      op.mask & ~window,
                      op.value & ~window,
                      op.sign & ~window,
                      !op.flip,
                      subset(op.wires(), window)});
      for (int i = 0; i < 4; ++i) {
        list.back().matrix[i] = {Real(op.matrix[i].real()), Real(op.matrix[i].imag())};
      }
    }
    return list;
  }

 private:
  bool add_ranges(int inside, std::span<const Op> ops, bool skips_ones, const Tiling& tiling);
  // `ones` are those that the lines lack, and `common` has the fields that they decide.
  void add_band(const Space& space, int ones, LaneGroup common, std::span<const Op> ops,
                bool skips_ones, const Tiling& tiling);
  void add_group(const Space& space, int ones, int inside, LaneGroup group);
  // Lists this rank's classes with so many ones outside the window, and the place of each part.
  void add_classes(const Space& space, int outside_ones, std::span<const String> parts,
                   LaneGroup& group);
  void add_cut_members(const Space& space, int outside_ones, int inside, LaneGroup& group);

  // By the ones in the window, where the ops' ranges start, or -1 if they have no entries.
  std::map<int, std::int64_t> first_ranges_;
  // Across the cut, a group with the classes that have so many ones outside the window.
  std::map<int, LaneGroup> listed_;
};

}  // namespace simulator::sector
