// A GPU as a readout device. All work goes to the default stream.
#include "cuda/kernels/readout.cuh"
#include "cuda/kernels/readout_image.cuh"
#include "cuda/kernels/readout_pairs.cuh"
#include "cuda/kernels/readout_pauli.cuh"
#include "cuda/runtime/basic_device.cuh"
#include "readout/device_readout.hpp"

namespace simulator::readout {
namespace gpu {

class Device : public BasicDevice {
 public:
  template <class Real>
  static constexpr int tile_bits(PauliUse) {
    return kTileBits<Real>;
  }
  // 128 contiguous bytes per access keep a pass close to a plain read.
  template <class Real>
  static constexpr int kPinnedBits = sizeof(Real) == 8 ? 3 : 4;
  // About ten waves of thread blocks, so that the last and partly empty one matters little.
  static constexpr int kPartBits = 13, kWarpBits = gpu::kWarpBits;
  static constexpr int kPairWarpBits = gpu::kPairWarpBits;

  template <class Real>
  void sum_chunks(const Complex<Real>* amplitudes, int chunk_bits, std::size_t chunks,
                  double* sums) const {
    launch("summing probabilities", gpu::sum_chunks<Real>, grid_size(chunks, kThreads / kWarpSize),
           kThreads, amplitudes, chunk_bits, chunks, sums);
  }

  template <class Real>
  void sum_paulis(const PauliView& pass, Rows<Complex<Real>> bra, Rows<Complex<Real>> ket,
                  std::size_t rows, int part_bits, Rows<double> sums) const {
    launch("measuring Pauli words", gpu::sum_paulis<Real>, rows << part_bits, kTileThreads, pass,
           bra, ket, part_bits, sums);
  }

  template <class Real>
  void apply_paulis(const PauliView& pass, Rows<Complex<Real>> source, Rows<Complex<Real>> target,
                    std::size_t rows, int, Rows<const double> weights, bool accumulate) const {
    launch("applying Pauli words",
           pass.tile_bits == kTileBits<Real> ? gpu::apply_paulis<Real, true>
                                             : gpu::apply_paulis<Real, false>,
           rows << (source.bits - pass.tile_bits), 1 << kImageThreadBits<Real>, pass, source,
           target, weights, accumulate);
  }

  // It is an adjoint pass if there are `crosses`.
  template <class Real>
  void rotate_pairs(const PairView& pass, Rows<Complex<Real>> shard, Rows<Complex<Real>> costate,
                    std::size_t rows, int part_bits, const Wide* matrices,
                    std::size_t matrices_per_row, Rows<double> crosses) const {
    launch<sizeof(Complex<Real>) << kPairTileBits>(
        "applying rotations",
        crosses.data ? gpu::rotate_pairs<Real, true> : gpu::rotate_pairs<Real, false>,
        rows << part_bits, kPairThreads, pass, shard, costate, part_bits, matrices,
        matrices_per_row, crosses);
  }

  template <class Real>
  void sum_pairs(const PairView& pass, Rows<Complex<Real>> shard, std::size_t rows, int part_bits,
                 const Wide* weights, double* sums) const {
    launch<sizeof(Complex<Real>) << kPairTileBits>("summing an energy", gpu::sum_pairs<Real>,
                                                   rows << part_bits, kPairThreads, pass, shard,
                                                   part_bits, weights, sums);
  }
};

}  // namespace gpu

std::unique_ptr<Readout> cuda_readout(bool single) { return make_readout<gpu::Device>(single); }

}  // namespace simulator::readout
