// Copies into shared memory, which here are done as soon as they start.
#pragma once

#include "cuda_language.h"

inline void __pipeline_memcpy_async(void* target, const void* source, std::size_t bytes) {
  std::memcpy(target, source, bytes);
}
inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(int) {}
