// A quick first run over the gates, for what their Clifford part tells.
//
// Which pairs conserve depends on the basis state that the X gates prepare. That is known only at
// the end, since X gates may come late, or be merged into other gates.
#pragma once

#include "sector/find/splitter.hpp"

namespace simulator::sector::find {

struct Survey {
  // A gate that is known to prevent a sector, though an earlier one may do so too.
  Place obstacle = kNowhere;
  Splitter splitter;

  static Survey of(const GateList& gates, Turns turns, bool start);
};

}  // namespace simulator::sector::find
