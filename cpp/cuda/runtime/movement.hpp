// Moves amplitudes of `item_bytes` bytes each, 8 or 16. An address may be in this GPU's memory, in
// a peer's, or in pinned host memory. Work is queued on `stream`; 0 is the default stream.
#pragma once

#include <vector>

#include "cuda/encode/transposition.hpp"
#include "plan/ir/selection.hpp"

namespace simulator::cuda {

// A stream that runs beside the default stream and gets multiprocessors ahead of it. Without that
// priority, a copy would wait until the last thread block of a running pass had started.
class UrgentStream {
 public:
  UrgentStream();
  ~UrgentStream();
  UrgentStream(const UrgentStream&) = delete;
  UrgentStream& operator=(const UrgentStream&) = delete;

  std::uintptr_t handle() const { return handle_; }
  void synchronize() const;

 private:
  std::uintptr_t handle_;
};

// Copy or swap `count` amplitudes between two selections, which must not overlap.
void copy_amplitudes(Selection target, Selection source, Mask count, int item_bytes,
                     std::uintptr_t stream);
void swap_amplitudes(Selection one, Selection other, Mask count, int item_bytes,
                     std::uintptr_t stream);

// Zeroes those of the first `count` amplitudes whose index has a bit of `dead_mask` set.
void zero_where_any(std::uintptr_t address, Mask count, Mask dead_mask, int item_bytes,
                    std::uintptr_t stream);

// Swaps the index bits `exchanged`, lowest first, with the bits of a shard's number in `shards`. Of
// the `count` amplitudes of each shard with `index & mask == value`, it does the slice for shard
// number `member`, so that the owners share the work. `count` is a multiple of kTransposeTile.
void transpose_shards(const std::vector<std::uintptr_t>& shards, int member, Mask exchanged,
                      Mask mask, Mask value, Mask count, int item_bytes, std::uintptr_t stream);

}  // namespace simulator::cuda
