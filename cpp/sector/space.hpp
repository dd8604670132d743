// Where each amplitude of a sector is: on which rank, and at which place in its shard.
#pragma once

#include <vector>

#include "sector/strings.hpp"

namespace simulator::sector {

std::uint64_t binomial(int n, int k);

// The strings of so many wires and ones, in rising order.
std::vector<String> strings_of(int wires, int ones);

const Numbering& numbering();

// The basis states with so many `ones`, of which the rows have a number within some bounds.
//
// Two conserved sets are the rows and the columns of one block. A single set is cut in two, and has
// a block for each way to share out its ones.
struct Shape {
  int row_wires, column_wires, ones, least_row_ones, most_row_ones;

  std::uint64_t width(int row_ones) const { return binomial(column_wires, ones - row_ones); }
};

// The rank of each row, which its highest `wires` decide.
struct Dealing {
  int wires = 0;
  std::vector<int> owners{0};
  std::uint64_t largest_shard = 0;
  // How many ranks have rows.
  int working_ranks = 0;

  // Takes the fewest wires that give the ranks about equal shares, and leaves at least `undealt`.
  static Dealing of(const Shape& shape, int ranks, int undealt);
};

// The tables of one rank.
struct Space {
  Shape shape;
  int dealt_wires, rank;
  std::vector<RowClass> classes;
  std::vector<String> rows, columns;
  // Only those in which the rank has rows.
  std::vector<Block> blocks;

  Space(const Shape& shape, const Dealing& dealing, int rank);
  Space(const Space&) = delete;

  Locator locator() const;
};

}  // namespace simulator::sector
