// Finding an amplitude of a sector from its basis state, on the host or on a GPU.
//
// A sector's wires are cut into those of the rows and those of the columns, at most 31 of each. A
// basis state is a string of bits for each, and its code has the row's string as the upper half.
// Strings with equally many ones are numbered in rising order.
#pragma once

#include "readout/indexing.hpp"

namespace simulator::sector {

using String = std::uint32_t;
using readout::Wide;

constexpr int kRowShift = 32;
constexpr Mask kColumnWires = low_bits(kRowShift), kRowWires = ~kColumnWires;

constexpr String row_of(Mask code) { return static_cast<String>(code >> kRowShift); }
constexpr String column_of(Mask code) { return static_cast<String>(code); }
constexpr Mask code_of(String row, String column) { return Mask{row} << kRowShift | column; }

SIMULATOR_PORTABLE int ones_in(String string) {
#ifdef __CUDA_ARCH__
  return __popc(string);
#else
  return std::popcount(string);
#endif
}

// A string's number is a sum over its ones, of which these tables hold parts.
struct Numbering {
  // By the lowest 16 bits.
  const std::uint16_t* low;
  // By the ones below a byte and by that byte: 17 rows for the third, and then those of the fourth.
  const std::uint32_t* high;

  static constexpr std::size_t kLowSize = 1 << 16, kHighSize = (17 + 25) << 8;

  SIMULATOR_PORTABLE std::uint32_t operator()(String string) const {
    if (!(string >> 16)) return low[string];
    return low[string & 0xffff] + high[ones_in(string & 0xffff) << 8 | (string >> 16 & 255)] +
           high[(17 + ones_in(string & 0xffffff)) << 8 | string >> 24];
  }
};

// The rows of one block that agree on the dealt wires. They lie together on one rank.
struct alignas(16) RowClass {
  std::int64_t base;  // The row with the number r is at base + r * width.
  std::int32_t owner;
  std::uint32_t width;
};

// Finds the rows of one rank's shard.
struct Locator {
  Numbering number;
  const RowClass* classes;  // By block, and then by the dealt wires.
  int undealt_wires, dealt_wires, least_row_ones, most_row_ones, ones, rank;

  SIMULATOR_PORTABLE RowClass class_of(String row) const {
    return classes[(ones_in(row) - least_row_ones) << dealt_wires | row >> undealt_wires];
  }

  // The place of a row's first amplitude, or -1 if the shard has no such row.
  SIMULATOR_PORTABLE std::int64_t operator()(String row) const {
    if (ones_in(row) < least_row_ones || ones_in(row) > most_row_ones) return -1;
    const RowClass own = class_of(row);
    return own.owner == rank ? own.base + std::int64_t{number(row)} * own.width : -1;
  }
};

// A rank's rows with one number of ones, and all their columns, as a matrix at `offset`.
struct Block {
  const String *rows, *columns;
  std::uint32_t height, width;
  std::int64_t offset;
  int row_ones;
  // Its place among the rows, and among the columns, of all blocks.
  std::uint32_t first_row, first_column;

  SIMULATOR_PORTABLE std::int64_t place(std::size_t row) const { return offset + row * width; }
};

}  // namespace simulator::sector
