// Stand-in entries for tables that each row fills in, from which the planner classes their gates.
#pragma once

#include <random>

#include "plan/gates.hpp"

namespace simulator {

// Makes random tables. They are unitary, or nearly, so that a long product neither grows nor fades.
class GenericTables {
 public:
  // Replaces a table by one that stands for it, for its conjugates by Paulis, and for the identity.
  // A table on more wires than a block has is left as it is, since no plan depends on its entries.
  void widen(Complex* table, int bits, bool diagonal);

  // Replaces the entries that are not zero. It keeps a table with one entry in each row as it is
  // laid out, and keeps whether all have modulus 1.
  void scramble(Complex* entries, std::size_t size);

 private:
  double angle() { return 0.5 + std::ldexp(double(random_() >> 11), -52); }

  std::mt19937_64 random_;
};

}  // namespace simulator
