// The one implementation of `Readout`, for any device class (see device.hpp) and precision.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "readout/device.hpp"
#include "readout/elementwise.hpp"
#include "readout/pairs.hpp"
#include "readout/pauli_plan.hpp"
#include "readout/readout.hpp"
#include "readout/reduce.hpp"
#include "readout/sampling.hpp"

namespace simulator::readout {

template <class Device, class Real>
class DeviceReadout final : public Readout {
  using Amplitude = Complex<Real>;

 public:
  template <class... Settings>
  explicit DeviceReadout(Settings... settings) : device_(settings...) {}

  void read(Shard shard, const AmplitudeSlice& slice, Table table, Form form) override {
    if (form == Form::kNative) return read_as<Real>(shard, slice, table, false);
    read_as<double>(shard, slice, table, form == Form::kWideConjugate);
  }

  void write(Shard shard, const AmplitudeSlice& slice, Table table) override {
    Rows<const Amplitude> from{reinterpret_cast<Amplitude*>(table.address), table_bits(slice),
                               table.shared};
    const std::size_t size = (table.shared ? 1 : shard.rows) << from.bits;
    if (table.on_host) from.data = device_.input(Slot::kInputA, from.data, size);
    over(slice, shard.rows,
         WriteWindow<Real>{WindowMaps(slice, shard.bits), amplitudes(shard), from});
  }

  void pick(Shard shard, std::span<const Mask> indices, void* picked) override {
    const Mask* wanted = input(Slot::kInputA, indices);
    Amplitude* found = device_.output(static_cast<Amplitude*>(picked), shard.rows * indices.size());
    device_.template for_each<Device::kLoopsPerThread>(
        shard.rows, indices.size(), 1,
        Pick<Real>{amplitudes(shard), shard.high_bits, wanted, indices.size(), found});
    device_.download();
  }

  void copy_rows(Shard source, Shard target, std::span<const Mask> from,
                 std::span<const Mask> to) override {
    device_.template for_each<Device::kItemsPerThread>(
        1, from.size() << source.bits, 1,
        CopyRows<Real>{amplitudes(source), amplitudes(target), input(Slot::kInputA, from),
                       input(Slot::kInputB, to)});
  }

  void reflect(Shard shard, const std::vector<Mask>& columns, Mask offset) override {
    device_.template for_each<Device::kItemsPerThread>(
        shard.rows, bit(shard.bits), 1, Reflect<Real>{XorMap(columns), offset, amplitudes(shard)});
  }

  void sum_probabilities(Shard shard, const AmplitudeSlice& slice, double* sums) override {
    sum(Probabilities<Real>{amplitudes(shard)}, shard, slice, sums);
  }

  void sum_overlaps(Shard bra, Shard ket, Mask flip, const AmplitudeSlice& slice,
                    std::complex<double>* sums) override {
    sum(Overlaps<Real>{amplitudes(bra), amplitudes(ket), flip}, ket, slice,
        reinterpret_cast<Wide*>(sums));
  }

  void inner(Shard bra, Shard ket, std::complex<double>* sums) override {
    sum_all(Overlaps<Real>{amplitudes(bra), amplitudes(ket), 0}, ket,
            reinterpret_cast<Wide*>(sums));
  }

  void squared_norms(Shard shard, double* totals) override {
    make_tree(shard);
    const Rows<double> roots{device_.output(totals, shard.rows), 0};
    device_.template for_each<Device::kLoopsPerThread>(
        shard.rows, 1, 1, SumChildren{tree_.levels[tree_.depth - 1], roots});
    device_.download();
  }

  void draw(Shard shard, std::span<const double> shares, const std::vector<Mask>& columns,
            Mask seed, Mask first, std::span<const Mask> rows, std::span<Mask> outcomes) override {
    // Another thread's call may have come between `squared_norms` and this one.
    if (tree_shard_ != shard) make_tree(shard);
    device_.template for_each<Device::kLoopsPerThread>(
        1, outcomes.size(), bit(shard.bits - tree_.levels[0].bits),
        Draw<Real>{tree_, amplitudes(shard), shard.high_bits, input(Slot::kInputA, shares),
                   shares.size() / shard.rows, XorMap(columns), seed, first,
                   outcomes.size() / shard.rows,
                   rows.empty() ? nullptr : input(Slot::kInputB, rows),
                   device_.output(outcomes.data(), outcomes.size())});
    device_.download();
  }

  void scale(Shard source, Shard target, const AmplitudeSlice& slice, ValueRows factors,
             bool accumulate) override {
    over(slice, source.rows,
         ScaleWindow<Real>{WindowMaps(slice, source.bits),
                           amplitudes(source),
                           amplitudes(target),
                           {upload(factors), table_bits(slice), factors.rows == 1},
                           accumulate});
  }

  void combine(Shard source, double a, Shard target, double b, double* norms) override {
    sum_all(Combined<Real>{amplitudes(source), amplitudes(target), a, b}, target, norms);
  }

  void randomize(Shard shard, Mask seed) override {
    device_.template for_each<Device::kItemsPerThread>(
        shard.rows, bit(shard.bits), 1, Randomize<Real>{amplitudes(shard), shard.high_bits, seed});
  }

  void add_sparse(Shard source, Shard target, const std::vector<int>& bits,
                  const SparseRows& matrix) override {
    std::vector<Mask> listed, others;
    Mask listed_mask = 0;
    for (int index_bit : bits) listed_mask |= listed.emplace_back(bit(index_bit));
    for (int other : members(low_bits(source.bits) & ~listed_mask)) others.push_back(bit(other));
    const int other_bits = static_cast<int>(others.size());
    const std::size_t lines = matrix.starts.size() - 1, filled = matrix.columns.size();
    device_.template for_each<Device::kLoopsPerThread>(
        source.rows, lines << other_bits, 1 + filled / lines,
        AddSparse<Real>{XorMap(listed), XorMap(others), other_bits, listed_mask, source.high_bits,
                        target.high_bits, amplitudes(source), amplitudes(target), matrix.first,
                        input(Slot::kInputB, matrix.starts), input(Slot::kInputC, matrix.columns),
                        upload({matrix.values, 1, filled})});
  }

  void sum_paulis(Shard bra, Shard shard, const PauliPass& pass,
                  BatchRows<double> values) override {
    const PauliView view = view_of(pass, shard);
    const int term_bits = bits_to_count(pass.signs.size());
    const int most_part_bits = kPartialBits - Device::kWarpBits - term_bits;
    for (std::size_t first = 0; first < shard.rows; first += bit(most_part_bits)) {
      const std::size_t rows = std::min<std::size_t>(bit(most_part_bits), shard.rows - first);
      const int part_bits =
          split(shard, pass.tile_bits, rows, std::min(most_part_bits, Device::kPartBits));
      // Each warp of each part has sums of its own, so none waits for another.
      const int partial_bits = part_bits + Device::kWarpBits + term_bits;
      double* partial = zeros(rows << partial_bits);
      device_.sum_paulis(view, amplitudes(bra, first), amplitudes(shard, first), rows, part_bits,
                         Rows<double>{partial, term_bits});

      const std::vector<double> sums = totals(partial, rows, partial_bits, term_bits);
      for (std::size_t row = 0; row < rows; ++row) {
        for (std::size_t term = 0; term < pass.columns.size(); ++term) {
          values[first + row][pass.columns[term]] =
              pass.factors[term] * sums[row << term_bits | term];
        }
      }
    }
  }

  void apply_paulis(Shard source, Shard target, const PauliPass& pass,
                    BatchRows<const double> weights, bool accumulate) override {
    tree_shard_.reset();
    const PauliView view = view_of(pass, source);
    const int term_bits = bits_to_count(pass.signs.size());
    const bool shared = weights.rows == 1;
    const std::size_t most_rows = shared ? source.rows : bit(kPartialBits - term_bits);
    for (std::size_t first = 0; first < source.rows; first += most_rows) {
      const std::size_t rows = std::min(most_rows, source.rows - first);
      std::vector<double> own((shared ? 1 : rows) << term_bits);
      for (std::size_t row = 0; row < own.size() >> term_bits; ++row) {
        for (std::size_t term = 0; term < pass.columns.size(); ++term) {
          own[row << term_bits | term] =
              pass.factors[term] * weights[first + row][pass.columns[term]];
        }
      }
      device_.apply_paulis(view, amplitudes(source, first), amplitudes(target, first), rows,
                           split(source, pass.tile_bits, rows, Device::kPartBits),
                           Rows<const double>{input(Slot::kPartial, own), term_bits, shared},
                           accumulate);
    }
  }

  void rotate(Shard shard, const PairPass& pass, ValueRows matrices) override {
    tree_shard_.reset();
    if (!pass.entries) return;
    device_.rotate_pairs(view_of(pass, shard), amplitudes(shard), Rows<Amplitude>{}, shard.rows,
                         split(shard, pass.tile_bits, shard.rows, Device::kPartBits),
                         upload(matrices), matrices.rows == 1 ? 0 : matrices.size, Rows<double>{});
  }

  void rotate_adjoint(Shard shard, Shard costate, const PairPass& pass, ValueRows matrices,
                      std::complex<double>* crosses) override {
    if (!pass.entries) return;
    const PairView view = view_of(pass, shard);
    const Wide* table = upload(matrices);
    const std::size_t per_row = matrices.rows == 1 ? 0 : matrices.size;
    const std::size_t reals = pass.entries * kPairCrossReals;
    const int real_bits = bits_to_count(reals);
    const int most_part_bits = std::min(kPartialBits - real_bits, kSummingPartBits);
    for (std::size_t first = 0; first < shard.rows; first += bit(most_part_bits)) {
      const std::size_t rows = std::min<std::size_t>(bit(most_part_bits), shard.rows - first);
      const int part_bits = split(shard, pass.tile_bits, rows, most_part_bits);
      double* partial = zeros(rows << (part_bits + real_bits));
      device_.rotate_pairs(view, amplitudes(shard, first), amplitudes(costate, first), rows,
                           part_bits, table + first * per_row, per_row,
                           Rows<double>{partial, real_bits});
      const std::vector<double> sums = totals(partial, rows, part_bits + real_bits, real_bits);
      for (std::size_t row = 0; row < rows; ++row) {
        std::copy_n(&sums[row << real_bits], reals,
                    reinterpret_cast<double*>(crosses) + (first + row) * reals);
      }
    }
  }

  void sum_energy(Shard shard, const HamiltonianPlan& plan, double* energies) override {
    const int part_bits = split(shard, kPairTileBits, shard.rows, Device::kPartBits);
    double* partial = zeros(shard.rows << (part_bits + Device::kPairWarpBits));
    for (const auto& [pairs, weights] : plan.passes) {
      device_.sum_pairs(view_of(pairs, shard), amplitudes(shard), shard.rows, part_bits,
                        upload({weights.data(), 1, weights.size()}), partial);
    }
    std::ranges::copy(totals(partial, shard.rows, part_bits + Device::kPairWarpBits, 0), energies);
  }

  int tile_bits(PauliUse use) const override { return Device::template tile_bits<Real>(use); }
  int pinned_bits() const override { return Device::template kPinnedBits<Real>; }

 private:
  // Each part of an adjoint pass has sums of its own, which have to be cleared and added up.
  static constexpr int kSummingPartBits = Device::kPartBits - 2;

  static Rows<Amplitude> amplitudes(Shard shard, std::size_t first_row = 0) {
    return {reinterpret_cast<Amplitude*>(shard.address) + (first_row << shard.bits), shard.bits};
  }

  static int table_bits(const AmplitudeSlice& slice) { return static_cast<int>(slice.bits.size()); }

  // The log2 of the number of parts that each row's tiles are divided into.
  static int split(Shard shard, int tile_bits, std::size_t rows, int most_bits) {
    return std::clamp(most_bits - bits_to_count(rows), 0, shard.bits - tile_bits);
  }

  template <class Range>
  auto input(Slot slot, const Range& host) {
    return device_.input(slot, host.data(), host.size());
  }

  // Reserves the device's copy of a host table. Entries outside the slice are zero.
  template <class Entry>
  Rows<Entry> result(Entry* host, const AmplitudeSlice& slice, std::size_t rows) {
    Entry* data = device_.output(host, rows << table_bits(slice));
    if (std::ranges::any_of(slice.bits, [&](int at) { return !(slice.free & bit(at)); })) {
      device_.clear(data, rows << table_bits(slice));
    }
    return {data, table_bits(slice)};
  }

  template <class Kernel>
  void over(const AmplitudeSlice& slice, std::size_t rows, const Kernel& kernel) {
    device_.template for_each<Device::kItemsPerThread>(rows, bit(count(slice.free)), 1, kernel);
  }

  template <class Stored>
  void read_as(Shard shard, const AmplitudeSlice& slice, Table table, bool conjugate) {
    Rows<Complex<Stored>> to{reinterpret_cast<Complex<Stored>*>(table.address), table_bits(slice)};
    if (table.on_host) to = result(to.data, slice, shard.rows);
    over(slice, shard.rows,
         ReadWindow<Real, Stored>{WindowMaps(slice, shard.bits), amplitudes(shard), to, conjugate});
    if (table.on_host) device_.download();
  }

  template <class Source, class Value>
  void sum(Source source, Shard shard, const AmplitudeSlice& slice, Value* sums) {
    std::vector<ReductionBit> bits;
    for (int free : members(slice.free)) bits.push_back({bit(free), table_column(slice, free)});
    reduce_bits(device_, source, shard.rows, bits, slice.base & low_bits(shard.bits),
                first_entry(slice), result(sums, slice, shard.rows));
    device_.download();
  }

  template <class Source, class Value>
  void sum_all(Source source, Shard shard, Value* sums) {
    reduce_all(device_, source, shard.rows, shard.bits,
               Rows<Value>{device_.output(sums, shard.rows), 0});
    device_.download();
  }

  double* zeros(std::size_t count) {
    tree_shard_.reset();
    double* partial = device_.template scratch<double>(Slot::kPartial, count);
    device_.clear(partial, count);
    return partial;
  }

  // Adds up rows of 2^bits partial sums, over all but their lowest `kept_bits`.
  std::vector<double> totals(double* partial, std::size_t rows, int bits, int kept_bits) {
    std::vector<ReductionBit> summed;
    for (int j = 0; j < bits; ++j) summed.push_back({bit(j), bit(j) & low_bits(kept_bits)});
    std::vector<double> sums(rows << kept_bits);
    reduce_bits(device_, Stored<double>{{partial, bits}}, rows, summed, 0, 0,
                Rows<double>{device_.output(sums.data(), sums.size()), kept_bits});
    device_.download();
    return sums;
  }

  const Wide* upload(ValueRows table) {
    return device_.input(Slot::kInputA, reinterpret_cast<const Wide*>(table.data),
                         table.rows * table.size);
  }

  PairView view_of(const PairPass& pass, Shard shard) {
    return {XorMap(pass.index), shard.high_bits, pass.tile_bits, pass.arrays,
            input(Slot::kInputB, pass.words)};
  }

  void make_tree(Shard shard) {
    tree_shard_.reset();
    tree_ = build_tree(device_, amplitudes(shard), shard.rows);
    tree_shard_ = shard;
  }

  PauliView view_of(const PauliPass& pass, Shard shard) {
    return {pass.tile_bits,
            pass.has_bra,
            pass.index,
            shard.high_bits >> pass.tile_bits,
            input(Slot::kInputB, pass.groups),
            static_cast<int>(pass.groups.size()),
            input(Slot::kInputC, pass.signs)};
  }

  Device device_;
  ProbabilityTree tree_;
  // The shard that `tree_` describes, until Slot::kPartial is put to another use.
  std::optional<Shard> tree_shard_;
};

template <class Device, class... Settings>
std::unique_ptr<Readout> make_readout(bool single, Settings... settings) {
  if (single) return std::make_unique<DeviceReadout<Device, float>>(settings...);
  return std::make_unique<DeviceReadout<Device, double>>(settings...);
}

}  // namespace simulator::readout
