// The CPU tile kernel, which is compiled once for each instruction set.
//
// Each lane of a vector works on a tile of its own. So no step ever moves data between lanes, and
// every qubit of the tile is as cheap as any other.
#pragma once

#include <string>

#include "cpu/image_tables.hpp"
#include "cpu/sequence.hpp"
#include "cpu/tables.hpp"
#include "cpu/window_tile.hpp"
#include "frame/tile.hpp"

namespace simulator::cpu {

constexpr int kMaxLanes = 16;

// The tile that one lane of the vectors works on.
template <class Real>
struct Lane {
  std::complex<Real>* amplitudes[2];  // Its start, in the state and the co-state.
  Mask index;                         // Its index in the whole state.
  const PassTables<Real>* tables;
  double* cross_matrices;  // Null in a spare lane, which repeats the work of another.
};

// Some of a pass's work on a tile, which by default is all of it. The work is numbered: first the
// load, then the steps, and last the store. It is done on the places with `place & mask == value`.
struct TileSlice {
  std::size_t begin = 0, end = -1;
  Mask mask = 0, value = 0;

  bool has_work(std::size_t number) const { return begin <= number && number < end; }
};

// A tile of one of a frame's shots. A leader finds its own.
struct FrameLane {
  std::size_t shot;
  Mask tile;
};

template <class Real>
struct TileKernel {
  int lanes;
  // Runs a slice of a pass on one tile for each lane. `stored[place]` is the place whose amplitude
  // is stored there. `scratch` is aligned to 64 bytes, and holds the amplitudes of all lanes.
  void (*run)(const Pass& pass, const std::uint16_t* stored, const Lane<Real>* lanes,
              const TileSlice& slice, void* scratch);
  // Runs a pass op by op on one state. `scratch` holds a vector for each of `sequence`'s.
  void (*run_sequence)(const Pass& pass, const Sequence& sequence, const SequenceState<Real>& state,
                       void* scratch);
  // Applies a sum of Pauli words to one tile.
  void (*add_image)(const ImageTables<Real>& tables, const ImageOperands<Real>& tile);
  // Runs a sector's pass on one tile.
  void (*run_window)(const WindowTile<Real>& tile);
  // Runs a frame's pass on one tile for each of `count` lanes.
  void (*run_frame)(const frame::Batch& batch, const frame::TilePass& pass, const FrameLane* lanes,
                    int count, bool leads, void* scratch);
};

struct alignas(64) CacheLine {
  char bytes[64];
};

// This thread's memory for so many vectors of amplitudes.
template <class Real>
void* scratch(const TileKernel<Real>& kernel, std::size_t vectors) {
  thread_local std::vector<CacheLine> lines;
  const std::size_t bytes = kernel.lanes * 2 * sizeof(Real) * vectors;
  if (lines.size() * sizeof(CacheLine) < bytes) lines.resize(bytes / sizeof(CacheLine) + 1);
  return lines.data();
}

struct TileKernels {
  TileKernel<float> in_single;
  TileKernel<double> in_double;
};

extern const TileKernels baseline, avx2, avx512;

// Those of an instruction set that this CPU has.
const TileKernels& kernels_for(const std::string& instruction_set);

}  // namespace simulator::cpu
