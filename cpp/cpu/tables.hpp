// The numbers of a pass, laid out for the CPU kernel. Places are as in plan/emit/block.hpp.
#pragma once

#include <variant>

#include "plan/emit/block.hpp"
#include "plan/emit/tables.hpp"

namespace simulator::cpu {

template <class Real>
struct BlockTable {
  int rank = 0;
  bool needs_gradient = false;
  bool real = true;  // No entry has an imaginary part.
  Mask columns = 0;  // The places that tell groups apart, but for the inner selectors and controls.
  // [inner selectors][row]: the place of each amplitude of the first group.
  std::vector<std::uint32_t> places;
  Mask outer = 0, outer_control_mask = 0, outer_control_value = 0;
  // [outer selectors][inner selectors][out][in]. The last outer variant is for unmet controls.
  std::vector<std::complex<Real>> entries;
};

template <class Real>
struct PhaseTable {
  struct Outer {
    Mask index_bits;
    int slot;           // 0 for the whole tile, or 1 + place.
    Complex factor[2];  // By whether the bits are all set.
  };
  std::vector<std::complex<Real>> inner;  // By place.
  std::vector<Outer> outer;
};

struct PermutationTable {
  Mask outer = 0;
  Mask columns = 0;  // The places that no op uses. The swaps are the same for each setting of them.
  // By outer selectors: the pairs of places to swap, in order.
  std::vector<std::vector<std::pair<std::uint16_t, std::uint16_t>>> swaps;
};

template <class Real>
using StepTable = std::variant<BlockTable<Real>, PhaseTable<Real>, PermutationTable, Lookup>;

template <class Real>
using PassTables = std::vector<StepTable<Real>>;

}  // namespace simulator::cpu
