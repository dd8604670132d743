// Moves amplitudes of `item_bytes` bytes each, 8 or 16, within and between buffers.
#pragma once

#include <vector>

#include "plan/ir/selection.hpp"

namespace simulator::cpu {

// Copies `count` amplitudes between two selections, which must not overlap.
void copy_amplitudes(Selection target, Selection source, Mask count, int item_bytes, int threads);

// Zeroes those of the first `count` amplitudes whose index has a bit of `dead_mask` set.
void zero_where_any(std::uintptr_t address, Mask count, Mask dead_mask, int item_bytes,
                    int threads);

// The cores that OpenMP binds its threads to. Empty unless binding is switched on.
std::vector<int> bound_cores();

}  // namespace simulator::cpu
