// Turns a pass into a PassCode, and into the tables for a batch of states.
#pragma once

#include "cuda/encode/step.hpp"
#include "plan/emit/operands.hpp"

namespace simulator::cuda {

// A launch runs consecutive states of the batch. Its tables are those of the constant steps, and
// then each state's own. States with the same values share theirs too.
template <class Real>
class BatchEncoder {
 public:
  // The pass and the values must outlive the encoder.
  BatchEncoder(const Pass& pass, const Operands& operands);

  // The code for a launch from the first state on, without the address of its tables.
  const PassCode& code() const { return code_; }

  // How many states have tables that fit in `bytes`. At least one.
  std::size_t states_within(std::size_t bytes) const;
  std::size_t table_bytes(std::size_t states) const;

  // Writes the table_bytes(states) bytes of a launch that starts at state `first`. Uses `threads`,
  // as team_size reads it, if there is enough work.
  void write_tables(std::size_t first, std::size_t states, char* target, int threads) const;

 private:
  void write_own_tables(std::size_t state, char* target) const;

  ValueRows values_;
  std::size_t batch_;
  PassCode code_;
  std::vector<StepEncoder<Real>> variable_steps_;
  Bytes shared_tables_, first_tables_;  // The latter are the first state's own.
};

}  // namespace simulator::cuda
