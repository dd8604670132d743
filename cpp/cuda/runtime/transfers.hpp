// Moves plain bytes, in order with the kernels on the default stream of this process's GPU.
#pragma once

#include <cstddef>

namespace simulator::cuda {

// These two are done with the host's memory when they return.
void upload(void* target, const void* host, std::size_t bytes);
void download(void* host, const void* source, std::size_t bytes);

// These two only queue their work.
void copy(void* target, const void* source, std::size_t bytes);
void clear(void* target, std::size_t bytes);

// Waits for all that the default stream holds.
void synchronize();

}  // namespace simulator::cuda
