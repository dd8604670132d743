#pragma once

#include <cuda_runtime.h>

namespace simulator::cuda {

// Throws std::bad_alloc or std::runtime_error, naming `action`, unless the status is success.
void check(cudaError_t status, const char* action);

// Throws if the last launch failed. To be called after every launch.
inline void check_launch(const char* kernel) { check(cudaGetLastError(), kernel); }

}  // namespace simulator::cuda
