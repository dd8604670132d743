// What the shared readout code asks of a device class, and the memory that it may use there.
//
//   kItemsPerThread                  items for each thread of a kernel whose items are cheap
//   kLoopsPerThread                  the same for items that are whole loops
//   for_each<length>(rows, items, cost, kernel)
//                                    runs a kernel; `cost` is the amplitudes that an item reads
//   scratch<T>(slot, count)          device memory, valid until the slot is next asked for
//   input(slot, host, count)         a host array as the device can read it
//   output(host, count), download()  memory for a result, and its copy into the host array
//   clear(data, count)               zeroes device memory
//   sum_chunks, sum_paulis, apply_paulis, rotate_pairs, sum_pairs
//                                    the kernels whose threads work together
//   tile_bits(use), kPinnedBits      the shape of a Pauli pass's tile
//   kPartBits, kWarpBits             log2 of the most parts in a Pauli pass, and of a part's warps
//   kPairWarpBits                    the same for the warps of a pass over pairs
#pragma once

namespace simulator::readout {

enum class Slot { kInputA, kInputB, kInputC, kOutput, kPartial, kReduceEven, kReduceOdd, kCount };

// A kernel's partial sums are kept to 2^22 doubles, which is 32 MiB.
constexpr int kPartialBits = 22;

}  // namespace simulator::readout
