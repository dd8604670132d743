// Everything that is done to one shard of a sector, as the bindings see it.
#pragma once

#include <memory>
#include <string>

#include "sector/op.hpp"
#include "sector/space.hpp"
#include "sector/terms.hpp"

namespace simulator::sector {

// The amplitudes that `rank` has in a space. Only a source may be another rank's than the space's.
struct Shard {
  std::uintptr_t address;
  std::shared_ptr<const Space> space;
  int rank;
};

// So many amplitudes, from a place in a shard and from one in other memory.
struct Run {
  std::int64_t own, other, length;
};

enum class Copy { kOut, kIn, kSwap };

// The kernels of one device and precision, under the same terms as `readout::Readout`. All masks
// are codes.
class Kernels {
 public:
  virtual ~Kernels() = default;

  // Writes a basis state after ops that each act on the rows or on the columns alone.
  virtual void start(Shard shard, Mask code, std::span<const Op> ops) = 0;
  virtual void apply_phases(Shard shard, std::span<const Op> phases) = 0;
  // Applies ops in one pass over a window, or with none in a trip for each. With a `costate`, they
  // are applied to both. First each op adds to its 4 `crosses`, row by row, the sum over its pairs
  // of the state's column vector times the co-state's adjoint, with signs as if they were even.
  virtual void apply(Shard shard, std::uintptr_t costate, Mask window, std::span<const Op> ops,
                     Complex* crosses) = 0;

  // target (+)= terms * source, for the part that is in the target's space. The two spaces must
  // have the same wires.
  virtual void add_image(Shard source, Shard target, std::span<const Term> terms, bool keep) = 0;
  virtual Complex matrix_element(Shard bra, std::span<const Term> terms, Shard ket) = 0;
  // target += entries[row_keys[row] | column_keys[column]] * source, in one space.
  virtual void add_scaled(Shard source, Shard target, std::span<const Mask> row_keys,
                          std::span<const Mask> column_keys, std::span<const double> entries) = 0;

  // For some rows of a block, sums |amplitude|^2 over each stretch of a list of its columns.
  virtual void sum_probabilities(Shard shard, int block, std::uint32_t first_row,
                                 std::uint32_t rows, std::span<const std::uint32_t> columns,
                                 std::span<const std::uint32_t> starts, double* sums) = 0;
  // Sets entry (i, j) of a matrix on the device to the amplitude with the code rows[i] |
  // columns[j], where the source has that. A code with its highest bit set stands for none.
  virtual void gather(Shard source, std::span<const Mask> rows, std::span<const Mask> columns,
                      std::uintptr_t matrix) = 0;
  virtual void copy_runs(std::uintptr_t own, std::uintptr_t other, std::span<const Run> runs,
                         Copy direction) = 0;
};

std::unique_ptr<Kernels> cpu_kernels(bool single, int threads, const std::string& instruction_set);
std::unique_ptr<Kernels> cuda_kernels(bool single);

}  // namespace simulator::sector
