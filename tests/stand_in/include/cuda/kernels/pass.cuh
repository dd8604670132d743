// Takes the place of the pass kernel, and hands each tile to the interpreter.
#pragma once

#include <complex>

#include "cuda/encode/pass_code.hpp"
#include "cuda_language.h"

namespace simulator::cuda {

template <class Real>
using Amplitude = std::complex<Real>;

// Loads a tile, runs the steps on it and stores it. `number` is its thread block's.
template <class Real>
void interpret_tile(const PassCode& code, unsigned number);

template <class Real, bool Tensor>
void run_tiles(const PassCode& code) {
  if (threadIdx.x == 0) interpret_tile<Real>(code, blockIdx.x);
}

}  // namespace simulator::cuda
