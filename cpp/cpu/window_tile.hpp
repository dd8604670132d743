// One tile of a sector's pass, as the vector kernel takes it.
#pragma once

#include "sector/window.hpp"

namespace simulator::cpu {

template <class Real>
struct WindowTile {
  // As many as fill `packs` vectors. Only the first `real_lanes` are read, and stored.
  const sector::Lane* lanes;
  unsigned packs, real_lanes, size;
  bool on_rows;
  const sector::LaneOp<Real>* ops;
  const sector::EntryRange* ranges;
  const sector::PairEntry* entries;
  unsigned op_count;
  // The state, and in an adjoint pass the co-state.
  readout::Complex<Real>* shards[2];
  Complex* crosses;
  // Aligned to 64 bytes, with room for the amplitudes of all lanes.
  void* scratch;
};

}  // namespace simulator::cpu
