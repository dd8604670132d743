// Everything that reads or sets one shard outside the planned passes, as the bindings see it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plan/rotations/hamiltonian.hpp"

namespace simulator::readout {

struct PauliPass;

// `rows` rows of 2^bits amplitudes. `high_bits` is the first amplitude's index in the whole state.
struct Shard {
  std::uintptr_t address;
  std::size_t rows;
  int bits;
  Mask high_bits;

  bool operator==(const Shard&) const = default;
};

// The amplitudes whose index in the whole state is `base` but for the shard's bits in `free`. Each
// belongs to the entry of a table whose index has, as bit j, the amplitude's index bit `bits[j]`.
struct AmplitudeSlice {
  Mask free;
  Mask base;
  std::vector<int> bits;
};

// A row of entries for each batch row, or one `shared` by all.
struct Table {
  std::uintptr_t address;
  bool on_host;
  bool shared;
};

// What `read` makes of an amplitude. The wide forms are complex128 in either precision.
enum class Form { kNative, kWide, kWideConjugate };

// What a pass finds for Pauli words: the expectation values of Hermitian ones, a state's image
// under their weighted sum, or their matrix elements between two states.
enum class PauliUse { kValues, kImage, kElements };

// Consecutive rows of a complex128 matrix in CSR format. `starts` counts from `columns[0]`.
struct SparseRows {
  Mask first;
  std::span<const std::int64_t> starts;
  std::span<const std::int64_t> columns;
  const std::complex<double>* values;
};

// The readout kernels of one device and precision. Pointers and spans are host memory, and each
// caller keeps them to about a million elements: the GPU's copies of them are kept for the next
// call. Results have a leading batch axis. Calls with a result wait for it; others leave their work
// queued on the default stream. Calls share buffers, so only one may run at a time.
class Readout {
 public:
  virtual ~Readout() = default;

  // Copies a slice's amplitudes to a table. A host table's other entries become zero.
  virtual void read(Shard shard, const AmplitudeSlice& slice, Table table, Form form) = 0;
  virtual void write(Shard shard, const AmplitudeSlice& slice, Table table) = 0;
  // Copies the amplitudes at some indices, with zero for an index that is in another shard.
  virtual void pick(Shard shard, std::span<const Mask> indices, void* amplitudes) = 0;
  // Copies row from[i] of the source over row to[i] of the target. No row may be on both sides.
  virtual void copy_rows(Shard source, Shard target, std::span<const Mask> from,
                         std::span<const Mask> to) = 0;
  // Moves amplitude i to the XOR of `offset` and of the columns of i's bits. That map must be its
  // own inverse.
  virtual void reflect(Shard shard, const std::vector<Mask>& columns, Mask offset) = 0;

  // For each entry, the sum of |amplitude|^2, or of ket[i] * conj(bra[i ^ flip]).
  virtual void sum_probabilities(Shard shard, const AmplitudeSlice& slice, double* sums) = 0;
  virtual void sum_overlaps(Shard bra, Shard ket, Mask flip, const AmplitudeSlice& slice,
                            std::complex<double>* sums) = 0;
  virtual void inner(Shard bra, Shard ket, std::complex<double>* sums) = 0;

  // Gives each row's squared norm, and prepares for `draw`. Call it again if the shard changes.
  virtual void squared_norms(Shard shard, double* totals) = 0;
  // Samples outcomes. `shares` has each row's probability of being in each shard. Shots that fall
  // to another shard come out as zero. `seed` and the shots' numbers, from `first` on, decide the
  // outcomes. `rows` has the row of each shot, or is empty if all rows take equally many.
  virtual void draw(Shard shard, std::span<const double> shares, const std::vector<Mask>& columns,
                    Mask seed, Mask first, std::span<const Mask> rows,
                    std::span<Mask> outcomes) = 0;

  // target (+)= entry * source.
  virtual void scale(Shard source, Shard target, const AmplitudeSlice& slice, ValueRows entries,
                     bool accumulate) = 0;
  // target = a * source + b * target, and the squared norm of each row of that.
  virtual void combine(Shard source, double a, Shard target, double b, double* norms) = 0;
  // Sets the amplitudes to points of a square around zero, which `seed` and their indices decide.
  virtual void randomize(Shard shard, Mask seed) = 0;
  // target += matrix * source, for the columns that `source` holds. Bit j of the matrix's indices
  // is index bit `bits[j]`.
  virtual void add_sparse(Shard source, Shard target, const std::vector<int>& bits,
                          const SparseRows& matrix) = 0;

  // Measures a pass's Pauli words, or applies their weighted sum. `values` and `weights` have a
  // column for every term, of which the pass uses its own. A matrix element takes two, as a
  // complex number, and lacks its word's power of i. Only those read the bra.
  virtual void sum_paulis(Shard bra, Shard ket, const PauliPass& pass,
                          BatchRows<double> values) = 0;
  virtual void apply_paulis(Shard source, Shard target, const PauliPass& pass,
                            BatchRows<const double> weights, bool accumulate) = 0;

  // Multiplies pairs by the matrices of their entries.
  virtual void rotate(Shard shard, const PairPass& pass, ValueRows matrices) = 0;
  // The same on two states. First it sums each entry's cross matrix, as four complex numbers.
  virtual void rotate_adjoint(Shard shard, Shard costate, const PairPass& pass, ValueRows matrices,
                              std::complex<double>* crosses) = 0;
  // This shard's share of each row's energy.
  virtual void sum_energy(Shard shard, const HamiltonianPlan& plan, double* energies) = 0;

  // The shape of a Pauli pass's tile: its bits, and how many of them are the lowest index bits.
  virtual int tile_bits(PauliUse use) const = 0;
  virtual int pinned_bits() const = 0;
};

std::unique_ptr<Readout> cpu_readout(bool single, int threads, const std::string& instruction_set);
std::unique_ptr<Readout> cuda_readout(bool single);

}  // namespace simulator::readout
