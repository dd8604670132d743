// Turns one step of a pass into a StepCode and its table.
#pragma once

#include <optional>

#include "cuda/encode/axes.hpp"

namespace simulator::cuda {

using Bytes = std::vector<char>;

// Works out once all that does not depend on the angles. Threads may then share it.
template <class Real>
class StepEncoder {
 public:
  // `paired_by` is what the step before has for it, and `next` the step after, if there is one.
  StepEncoder(const Pass& pass, const Step& step, Mask paired_by, const Step* next);

  // The place by which the step leaves the tile paired, or zero.
  Mask paired_by() const { return paired_by_; }

  // Appends the step's table for one row of values. The table's size, and the code but for its
  // `table`, are the same for every row.
  StepCode encode(Values values, Bytes& tables) const;

  // The code of the cross matrix before the step, which is its pass's `number`-th.
  StepCode cross_code(int number) const;

 private:
  using Amplitude = std::complex<Real>;
  static constexpr int kBits = kTileBits<Real>, kLoopBits = kBits - kThreadBits;

  static StepCode code_for(Opcode opcode, const BlockShape& shape, const Axes& axes);
  Mask pairable_columns(const Step* next) const;
  void lay_out_block(Pairing pairing);
  void lay_out_phase();

  void block(Values values, Bytes& tables) const;
  void phase(Values values, StepCode& code, Bytes& tables) const;
  void permutation(Values values, StepCode& code, Bytes& tables) const;
  void lookup(Values values, StepCode& code, Bytes& tables) const;

  const Pass& pass_;
  const Step& step_;
  StepCode code_{};
  // For phases, the tile bit of each axis.
  std::vector<int> order_;
  // The rest is for a block. Each entry of its table comes from an offset in the matrix.
  std::optional<BlockMatrix> matrix_;
  std::vector<int> offsets_;
  Mask paired_by_ = 0;
};

}  // namespace simulator::cuda
