#include "cuda/encode/batch.hpp"

#include <algorithm>
#include <stdexcept>

#include "parallel/threads.hpp"

namespace simulator::cuda {
namespace {

// One thread encodes this much in about 0.3 ms, which is several times what waking a team takes.
constexpr std::size_t kParallelBytes = 256 << 10;

// Encodes where the tiles are and how they are loaded and stored: all but the steps and tables.
template <class Real>
PassCode encode_addressing(const Pass& pass, const Operands& operands) {
  constexpr int kAmplitudeBytes = 2 * sizeof(Real), kBitsInUnit = kTileBits<Real> - kUnitBits;
  PassCode code{};
  code.state = operands.state;
  code.cross_matrices = operands.cross_matrices;
  code.replicas = operands.replicas;
  code.cross_count = gradient_steps(pass);
  code.local_bits = pass.local_bits;
  code.common_bits = operands.common_bits(pass);
  code.starts_blank = pass.starts_blank;
  for (Mask rest = operands.counted_bits(pass); rest;) {
    const int first = lowest(rest), length = std::countr_one(rest >> first);
    code.runs[code.run_count++] = {std::uint32_t(low_bits(length) << code.tile_count_bits),
                                   std::uint32_t(first - code.tile_count_bits)};
    code.tile_count_bits += length;
    rest &= ~low_bits(first + length);
  }

  const std::vector<int> bits = members(pass.tile);
  for (int place = kBitsInUnit; place < std::ssize(bits); ++place) {
    code.strides[place - kBitsInUnit] = kAmplitudeBytes * bit(bits[place]);
  }
  code.used_units = low_bits(bits.size()) >> kBitsInUnit;
  code.live_units = extract(pass.live, pass.tile) >> kBitsInUnit;
  code.live_bytes = pass.starts_blank ? 0 : pass.live & 1 ? kUnitBytes : kAmplitudeBytes;
  if (pass.adjoint) {
    code.strides[kUnitBits - 1] = operands.costate - operands.state;
    code.used_units |= bit(kUnitBits - 1);
    code.live_units |= bit(kUnitBits - 1);
  }
  for (int place = 0; place < kTileBits<Real>; ++place) {
    const int source = place < std::ssize(bits) ? pass.source[place] : place;
    code.stored_axes[place] = address_of<Real>(1 << source);
  }
  return code;
}

}  // namespace

template <class Real>
BatchEncoder<Real>::BatchEncoder(const Pass& pass, const Operands& operands)
    : values_(operands.values),
      batch_(operands.batch),
      code_(encode_addressing<Real>(pass, operands)) {
  int cross_matrices = 0;
  Mask paired_by = 0;
  for (const Step& step : pass.steps) {
    const Step* const next = &step == &pass.steps.back() ? nullptr : &step + 1;
    StepEncoder<Real> encoder(pass, step, paired_by, next);
    paired_by = encoder.paired_by();
    if (needs_gradient(pass, step)) {
      code_.steps[code_.step_count++] = encoder.cross_code(cross_matrices++);
    }
    const bool variable = is_variable(pass, step);
    StepCode& step_code = code_.steps[code_.step_count++];
    step_code = encoder.encode(values_[0], variable ? first_tables_ : shared_tables_);
    step_code.per_state = variable;
    if (variable && values_.rows > 1) variable_steps_.push_back(std::move(encoder));
  }
  code_.shared_bytes = shared_tables_.size();
  code_.bytes_per_state = values_.rows > 1 ? first_tables_.size() : 0;
}

template <class Real>
std::size_t BatchEncoder<Real>::states_within(std::size_t bytes) const {
  if (code_.bytes_per_state == 0) return std::max<std::size_t>(batch_, 1);
  if (bytes < table_bytes(1)) return 1;
  return (bytes - code_.shared_bytes) / code_.bytes_per_state;
}

template <class Real>
std::size_t BatchEncoder<Real>::table_bytes(std::size_t states) const {
  return shared_tables_.size() + first_tables_.size() + (states - 1) * code_.bytes_per_state;
}

template <class Real>
void BatchEncoder<Real>::write_tables(std::size_t first, std::size_t states, char* target,
                                      int threads) const {
  char* const own = std::ranges::copy(shared_tables_, target).out;
  const std::size_t stride = code_.bytes_per_state;
  if (stride == 0) return write_own_tables(0, own);
  for_each_row(states, states * stride >= kParallelBytes ? threads : 1,
               [&](std::size_t row) { write_own_tables(first + row, own + row * stride); });
}

template <class Real>
void BatchEncoder<Real>::write_own_tables(std::size_t state, char* target) const {
  if (state == 0) return void(std::ranges::copy(first_tables_, target));
  Bytes tables;
  tables.reserve(first_tables_.size());
  for (const StepEncoder<Real>& step : variable_steps_) step.encode(values_[state], tables);
  if (tables.size() != first_tables_.size()) {
    throw std::invalid_argument("a constant gate differs between the rows of a batch");
  }
  std::ranges::copy(tables, target);
}

template class BatchEncoder<float>;
template class BatchEncoder<double>;

}  // namespace simulator::cuda
