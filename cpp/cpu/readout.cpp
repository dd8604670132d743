// The CPU as a readout device.
#include <algorithm>
#include <vector>

#include "cpu/basic_device.hpp"
#include "cpu/readout_image.hpp"
#include "cpu/readout_pairs.hpp"
#include "cpu/readout_pauli.hpp"
#include "readout/device_readout.hpp"

namespace simulator::readout {
namespace {

class Cpu : public BasicCpu {
 public:
  // A tile of 256 KiB stays in L2. One that is measured has its products beside it, and is half.
  template <class Real>
  static constexpr int tile_bits(PauliUse use) {
    return (sizeof(Real) == 8 ? 13 : 14) + (use == PauliUse::kImage);
  }
  // Runs of 512 bytes give the hardware's prefetcher something to follow.
  template <class Real>
  static constexpr int kPinnedBits = sizeof(Real) == 8 ? 5 : 6;
  static constexpr int kPartBits = 9, kWarpBits = 0, kPairWarpBits = 0;

  using BasicCpu::BasicCpu;

  template <class Real>
  void sum_chunks(const Complex<Real>* amplitudes, int chunk_bits, std::size_t chunks,
                  double* sums) const {
    const int threads = threads_for(chunks << chunk_bits);
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
      const Complex<Real>* first = amplitudes + (chunk << chunk_bits);
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (Mask j = 0; j < bit(chunk_bits); ++j) sum += probability(first[j]);
      sums[chunk] = sum;
    }
  }

  template <class Real>
  void sum_paulis(const PauliView& pass, Rows<Complex<Real>> bra, Rows<Complex<Real>> ket,
                  std::size_t rows, int part_bits, Rows<double> sums) const {
    for_each_tile<PauliTile<Real>>(pass, pass.tile_bits, pass.group_count, ket, rows, part_bits,
                                   [&](auto& tile, std::size_t part, Mask number) {
                                     if (pass.has_bra) tile.load(bra[part >> part_bits], number, 1);
                                     tile.add_sums(sums[part]);
                                   });
  }

  template <class Real>
  void apply_paulis(const PauliView& pass, Rows<Complex<Real>> source, Rows<Complex<Real>> target,
                    std::size_t rows, int part_bits, Rows<const double> weights,
                    bool accumulate) const {
    for_each_tile<ImageTile<Real>>(
        ImagePlan<Real>(pass, kernel(Real{})), pass.tile_bits, pass.group_count, source, rows,
        part_bits, [&](auto& tile, std::size_t part, Mask) {
          tile.apply(weights[part >> part_bits], target[part >> part_bits], accumulate);
        });
  }

  // It is an adjoint pass if there are `crosses`.
  template <class Real>
  void rotate_pairs(const PairView& pass, Rows<Complex<Real>> shard, Rows<Complex<Real>> costate,
                    std::size_t rows, int part_bits, const Wide* matrices,
                    std::size_t matrices_per_row, Rows<double> crosses) const {
    const auto rotate = [&](PairTile<Real>& tile, std::size_t part, Mask number) {
      const std::size_t row = part >> part_bits;
      if (crosses.data) tile.load(costate[row], number, 1);
      tile.rotate(matrices + row * matrices_per_row, crosses.data ? crosses[part] : nullptr);
      tile.store(shard[row]);
      if (crosses.data) tile.store(costate[row], 1);
    };
    for_each_tile<PairTile<Real>>(pass, pass.tile_bits, pass.arrays.steps, shard, rows, part_bits,
                                  rotate);
  }

  template <class Real>
  void sum_pairs(const PairView& pass, Rows<Complex<Real>> shard, std::size_t rows, int part_bits,
                 const Wide* weights, double* sums) const {
    for_each_tile<PairTile<Real>>(
        pass, pass.tile_bits, pass.arrays.steps, shard, rows, part_bits,
        [&](auto& tile, std::size_t part, Mask) { sums[part] += tile.energy(weights); });
  }

 private:
  template <class Tile, class View, class Real, class Visit>
  void for_each_tile(const View& pass, int tile_bits, int steps, Rows<Complex<Real>> shard,
                     std::size_t rows, int part_bits, Visit visit) const {
    const Mask tiles_per_part = bit(shard.bits - tile_bits - part_bits);
    const int threads = threads_for((rows << shard.bits) * steps);
    // Made out here, since running out of memory inside a parallel region would end the process.
    std::vector<Tile> tiles;
    for (int thread = 0; thread < threads; ++thread) tiles.emplace_back(pass);
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (int thread = 0; thread < threads; ++thread) {
      const std::size_t parts = rows << part_bits, end = parts * (thread + 1) / threads;
      for (std::size_t part = parts * thread / threads; part < end; ++part) {
        const Mask first = (part & low_bits(part_bits)) * tiles_per_part;
        for (Mask number = first; number < first + tiles_per_part; ++number) {
          tiles[thread].load(shard[part >> part_bits], number);
          visit(tiles[thread], part, number);
        }
      }
    }
  }
};

}  // namespace

std::unique_ptr<Readout> cpu_readout(bool single, int threads, const std::string& instruction_set) {
  return make_readout<Cpu>(single, threads, &cpu::kernels_for(instruction_set));
}

}  // namespace simulator::readout
