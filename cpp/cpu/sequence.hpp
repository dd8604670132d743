// A pass over a shard so small that it runs op by op, since a search for steps would take longer.
//
// The shard is held as vectors. A few of its index bits number the lanes, and the others the
// vectors. An op mixes only bits of the second kind, so first it trades any that are in the lanes.
#pragma once

#include "plan/emit/plan.hpp"
#include "plan/ir/matrix.hpp"

namespace simulator::cpu {

struct SequenceOp {
  // A lane bit and a vector bit, which trade their index bits before the op.
  struct Trade {
    int lane_bit, vector_bit;
  };
  // Bits of a lane's number, of a vector's, and of the rank's part of the index.
  struct Place {
    Mask lane = 0, vector = 0, rank = 0;
  };

  const Op* op;
  int trade_count = 0, rank = 0;
  std::array<Trade, kBlockBits> trades;
  // The bits that it mixes: of the vector's number, and of its table's index.
  std::array<Mask, kBlockBits> rows, row_keys;
  Place selectors, control_mask, control_value;
  std::size_t first_selector = 0, last_selector = 0;  // Among the sequence's.
  std::size_t table = 0;                              // Where its matrix starts, if it is small.
};

struct Sequence {
  // A wire on which an op's table is diagonal, with its bit of the table's index.
  struct Selector {
    SequenceOp::Place place;
    Mask key;
  };
  // The index of each lane of the first vector, and that of each vector's first lane. On entry
  // they count in order.
  struct Indices {
    std::vector<Mask> of_lane, of_vector;
  };

  Sequence(const Pass& pass, int lanes);

  // Writes the small ops' matrices. Unless it is the `first` time, only those that are variable.
  void write_tables(Values values, std::vector<Complex>& tables, bool first) const;

  std::vector<SequenceOp> ops;
  std::vector<Selector> selectors;
  Indices on_entry, on_exit;
  std::size_t table_size = 0;
};

// One state of a batch, with the numbers of its ops. `index` has the rank's bits.
template <class Real>
struct SequenceState {
  std::complex<Real>* amplitudes;
  Mask index;
  Values values;
  const Complex* tables;
};

}  // namespace simulator::cpu
