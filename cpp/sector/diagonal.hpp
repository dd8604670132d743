// Diagonal operators and product states, as tables for the rows and for the columns.
#pragma once

#include "sector/op.hpp"
#include "sector/space.hpp"

namespace simulator::sector {

// An amplitude's factor is its row's, times its column's in each table that the row selects.
struct Factors {
  std::vector<Complex> rows;
  // For each row, a bit for each table.
  std::vector<Mask> selections;
  // One table after another, each for all columns of the space.
  std::vector<Complex> tables;

  // The product of as many of some phases as have room in the tables. They are taken off the list.
  static Factors of_phases(const Space& space, std::vector<Op>& phases);

  // The amplitudes of a basis state after ops that each act on the rows or on the columns alone.
  static Factors of_product(const Space& space, Mask code, std::span<const Op> ops);
};

}  // namespace simulator::sector
