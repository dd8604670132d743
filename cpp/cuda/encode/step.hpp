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
  StepEncoder(const Pass& pass, const Step& step);

  // Appends the step's table for one row of values. The table's size, and the code but for its
  // `table`, are the same for every row.
  StepCode encode(Values values, Bytes& tables) const;

  // The code of the cross matrix before the step, which is its pass's `number`-th.
  StepCode cross_code(int number) const;

 private:
  using Amplitude = std::complex<Real>;
  static constexpr int kBits = kTileBits<Real>, kLoopBits = kBits - kThreadBits;

  static StepCode code_for(Opcode opcode, const BlockShape& shape, const Axes& axes);
  void lay_out_block();

  void block(Values values, Bytes& tables) const;
  void phase(Values values, StepCode& code, Bytes& tables) const;
  void permutation(Values values, StepCode& code, Bytes& tables) const;
  void lookup(Values values, StepCode& code, Bytes& tables) const;

  const Pass& pass_;
  const Step& step_;
  // The rest is for a block. Each entry of its table comes from an offset in the matrix.
  StepCode block_code_{};
  std::optional<BlockMatrix> matrix_;
  std::vector<int> offsets_;
};

}  // namespace simulator::cuda
