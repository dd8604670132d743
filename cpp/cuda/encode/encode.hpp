// Turns a pass into a PassCode and its tables.
#pragma once

#include "cuda/encode/pass_code.hpp"
#include "plan/operands.hpp"

namespace simulator::cuda {

using Bytes = std::vector<char>;

// Encodes where the tiles are and how they are loaded and stored: all but the steps and tables.
template <class Real>
PassCode encode_addressing(const Pass& pass, const Operands& operands);

// Fills in the steps that do, or do not, depend on the angles, and appends their tables.
template <class Real>
void encode_steps(const Pass& pass, Values values, bool per_state, PassCode& code, Bytes& tables);

}  // namespace simulator::cuda
