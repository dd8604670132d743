// The one implementation of `Kernels`, for any device class and precision.
//
// Beside the memory and the `for_each` of readout/device.hpp, such a class has:
//
//   tables(space)   the space's tables as the device can read them, which last until two other
//                   spaces have been asked for
//   tiling(bytes, on_rows)
//                   its tiles, for so many bytes in each lane of a member
//   run_window, run_direct, add_image, matrix_element
//                   the kernels that differ between the devices
#pragma once

#include <algorithm>

#include "readout/device.hpp"
#include "sector/diagonal.hpp"
#include "sector/elementwise.hpp"
#include "sector/operator.hpp"
#include "sector/window.hpp"

namespace simulator::sector {

using readout::Slot;

struct SpaceTables {
  Locator locate;
  int column_wires;
  std::vector<Block> blocks;
};

// A state, and in an adjoint pass its co-state and the host's memory for the cross matrices.
template <class Real>
struct Sides {
  Amplitude<Real>*state, *costate;
  Complex* crosses;
};

// The amplitudes that terms are applied to.
template <class Real>
struct Source {
  Locator locate;
  const Amplitude<Real>* amplitudes;
};

template <class Device, class Real>
class DeviceKernels final : public Kernels {
 public:
  template <class... Settings>
  explicit DeviceKernels(Settings... settings) : device_(settings...) {}

  void start(Shard shard, Mask code, std::span<const Op> ops) override {
    apply_factors(shard, Factors::of_product(*shard.space, code, ops), true);
  }

  void apply_phases(Shard shard, std::span<const Op> phases) override {
    for (std::vector<Op> left(phases.begin(), phases.end()); !left.empty();) {
      apply_factors(shard, Factors::of_phases(*shard.space, left), false);
    }
  }

  void apply(Shard shard, std::uintptr_t costate, Mask window, std::span<const Op> ops,
             Complex* crosses) override {
    const Sides<Real> sides{at(shard.address), at(costate), crosses};
    if (!window) return device_.run_direct(device_.tables(shard.space), ops, sides);
    const std::size_t bytes = sizeof(Amplitude<Real>) << (costate != 0);
    const Tiling tiling = device_.template tiling<Real>(bytes, window & kRowWires);
    const WindowPass pass(*shard.space, window, ops, !costate, tiling);
    if (!pass.groups.empty()) device_.run_window(device_.tables(shard.space), pass, ops, sides);
  }

  void add_image(Shard source, Shard target, std::span<const Term> terms, bool keep) override {
    const Source<Real> from = source_of(source);
    device_.add_image(device_.tables(target.space), OperatorTables(terms), from, at(target.address),
                      keep);
  }

  Complex matrix_element(Shard bra, std::span<const Term> terms, Shard ket) override {
    const Source<Real> from = source_of(ket);
    return device_.matrix_element(device_.tables(bra.space), OperatorTables(terms), from,
                                  at(bra.address));
  }

  void add_scaled(Shard source, Shard target, std::span<const Mask> row_keys,
                  std::span<const Mask> column_keys, std::span<const double> entries) override {
    over_blocks(target, AddScaled<Real>{{},
                                        input(Slot::kInputA, row_keys),
                                        input(Slot::kInputB, column_keys),
                                        input(Slot::kInputC, entries),
                                        at(source.address),
                                        at(target.address)});
  }

  void sum_probabilities(Shard shard, int number, std::uint32_t first_row, std::uint32_t rows,
                         std::span<const std::uint32_t> columns,
                         std::span<const std::uint32_t> starts, double* sums) override {
    const Block& block = shard.space->blocks.at(number);
    const std::size_t stretches = starts.size() - 1;
    device_.template for_each<Device::kLoopsPerThread>(
        rows, stretches, block.width / stretches,
        SumProbabilities<Real>{at(shard.address) + block.place(first_row), block.width, stretches,
                               input(Slot::kInputA, columns), input(Slot::kInputB, starts),
                               device_.output(sums, rows * stretches)});
    device_.download();
  }

  void gather(Shard source, std::span<const Mask> rows, std::span<const Mask> columns,
              std::uintptr_t matrix) override {
    device_.template for_each<Device::kItemsPerThread>(
        rows.size(), columns.size(), 1,
        Gather<Real>{source_of(source).locate, at(source.address), input(Slot::kInputA, rows),
                     input(Slot::kInputB, columns), columns.size(), at(matrix)});
  }

  void copy_runs(std::uintptr_t own, std::uintptr_t other, std::span<const Run> runs,
                 Copy direction) override {
    if (runs.empty()) return;
    device_.template for_each<Device::kItemsPerThread>(
        runs.size(), std::ranges::max(runs, {}, &Run::length).length, 1,
        CopyRuns<Real>{input(Slot::kInputA, runs), at(own), at(other), direction});
  }

 private:
  static Amplitude<Real>* at(std::uintptr_t address) {
    return reinterpret_cast<Amplitude<Real>*>(address);
  }

  template <class T>
  const T* input(Slot slot, std::span<const T> host) {
    return device_.input(slot, host.data(), host.size());
  }

  const Wide* input(Slot slot, const std::vector<Complex>& host) {
    return device_.input(slot, reinterpret_cast<const Wide*>(host.data()), host.size());
  }

  Source<Real> source_of(const Shard& shard) {
    Locator locate = device_.tables(shard.space).locate;
    locate.rank = shard.rank;
    return {locate, at(shard.address)};
  }

  template <class Kernel>
  void over_blocks(const Shard& shard, Kernel kernel) {
    for (const Block& block : shard.space->blocks) {
      kernel.block = block;
      device_.template for_each<Device::kItemsPerThread>(block.height, block.width, 1, kernel);
    }
  }

  void apply_factors(const Shard& shard, const Factors& factors, bool overwrites) {
    over_blocks(shard, ApplyFactors<Real>{{},
                                          input(Slot::kInputA, factors.rows),
                                          input(Slot::kInputB, std::span(factors.selections)),
                                          input(Slot::kInputC, factors.tables),
                                          shard.space->columns.size(),
                                          overwrites,
                                          at(shard.address)});
  }

  Device device_;
};

template <class Device, class... Settings>
std::unique_ptr<Kernels> make_kernels(bool single, Settings... settings) {
  if (single) return std::make_unique<DeviceKernels<Device, float>>(settings...);
  return std::make_unique<DeviceKernels<Device, double>>(settings...);
}

}  // namespace simulator::sector
