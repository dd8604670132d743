// Sums over some bits of an index. A few rounds each remove some of those bits, so the order of the
// additions, and with it the result, does not depend on how threads are scheduled.
#pragma once

#include <algorithm>
#include <vector>

#include "readout/device.hpp"
#include "readout/indexing.hpp"

namespace simulator::readout {

template <class Real>
struct Probabilities {
  Rows<Complex<Real>> shard;
  SIMULATOR_PORTABLE double operator()(std::size_t row, Mask index) const {
    return probability(shard[row][index]);
  }
};

template <class Real>
struct Overlaps {
  Rows<Complex<Real>> bra, ket;
  Mask flip;
  SIMULATOR_PORTABLE Wide operator()(std::size_t row, Mask index) const {
    return widen(ket[row][index]) * widen(bra[row][index ^ flip]).conjugate();
  }
};

// Overwrites each amplitude of the target as it is summed.
template <class Real>
struct Combined {
  Rows<Complex<Real>> source, target;
  double a, b;
  SIMULATOR_PORTABLE double operator()(std::size_t row, Mask index) const {
    const Wide from = widen(source[row][index]), to = widen(target[row][index]);
    const auto sum = Wide{a * from.re + b * to.re, a * from.im + b * to.im}.as<Real>();
    target[row][index] = sum;
    return probability(sum);
  }
};

template <class Value>
struct Stored {
  Rows<Value> values;
  SIMULATOR_PORTABLE Value operator()(std::size_t row, Mask index) const {
    return values[row][index];
  }
};

// Sums runs of neighbouring values, which lets a CPU thread read straight through its share.
template <class Source, class Value>
struct RunSums {
  static constexpr int kRunBits = 12;
  Source source;
  Rows<Value> result;

  void operator()(std::size_t row, ThreadRange range) const {
    const Source own = source;  // A source that writes could otherwise change its own fields.
    for (unsigned step = 0; step < range.count; ++step) {
      Value sums[4] = {};
      for (Mask index = range[step] << kRunBits; index >> kRunBits == range[step]; index += 4) {
        for (int j = 0; j < 4; ++j) sums[j] += own(row, index + j);
      }
      for (int j = 1; j < 4; ++j) sums[0] += sums[j];
      result[row][range[step]] = sums[0];
    }
  }
};

// One round of a reduction. A CPU thread adds up many neighbouring sums side by side, to read whole
// cache lines; on the GPU the threads of a warp do that together.
template <class Source, class Value, unsigned kLoopsPerThread>
struct ReductionRound {
  Source source;
  XorMap kept, summed, placed;
  Mask first_index, first_entry;
  unsigned addends;
  Rows<Value> result;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    const unsigned width = kLoopsPerThread == 1 ? 1 : range.count;
    Mask starts[kLoopsPerThread];
    Value sums[kLoopsPerThread];
    XorMapIterator indices(kept, range, first_index), offsets(summed, ThreadRange{0, 0, addends});
    for (unsigned j = 0; j < width; ++j) {
      starts[j] = indices.next();
      sums[j] = Value{};
    }
    SIMULATOR_KEEP_LOADS_IN_FLIGHT
    for (unsigned addend = 0; addend < addends; ++addend) {
      const Mask offset = offsets.next();
      for (unsigned j = 0; j < width; ++j) sums[j] += source(row, starts[j] ^ offset);
    }
    XorMapIterator entries(placed, range, first_entry);
    for (unsigned j = 0; j < width; ++j) result[row][entries.next()] = sums[j];
  }
};

// An index bit and the bit of the result that it becomes, both as masks; zero if it is summed over.
struct ReductionBit {
  Mask index, entry;
};

// Sums `source` over the bits that have no entry in `result`. `bits` is in ascending order of index
// bit.
template <class Device, class Source, class Value>
void reduce_bits(Device& device, Source source, std::size_t rows,
                 const std::vector<ReductionBit>& bits, Mask first_index, Mask first_entry,
                 Rows<Value> result, Slot slot = Slot::kReduceEven) {
  // A million sums fill any GPU, and short loops keep small states quick.
  constexpr int kRoundResultBits = 20, kShortRoundBits = 5;
  const int excess = static_cast<int>(bits.size()) + bits_to_count(rows) - kRoundResultBits;
  const int to_sum = static_cast<int>(std::ranges::count(bits, Mask{0}, &ReductionBit::entry));
  const int sum_now = std::min(to_sum, std::max(excess, kShortRoundBits));
  const bool last = sum_now == to_sum;

  // The lowest bits wait for a later round, so that neighbouring sums read neighbouring values.
  std::vector<Mask> kept, summed, placed;
  std::vector<ReductionBit> remaining;
  int waiting = to_sum - sum_now;
  for (const ReductionBit& next : bits) {
    if (next.entry == 0 && waiting-- <= 0) {
      summed.push_back(next.index);
      continue;
    }
    remaining.push_back({bit(static_cast<int>(kept.size())), next.entry});
    kept.push_back(next.index);
    placed.push_back(last ? next.entry : remaining.back().index);
  }
  const int kept_bits = static_cast<int>(kept.size());
  const Rows<Value> sums =
      last ? result
           : Rows<Value>{device.template scratch<Value>(slot, rows << kept_bits), kept_bits};
  device.template for_each<Device::kLoopsPerThread>(
      rows, bit(kept_bits), bit(sum_now),
      ReductionRound<Source, Value, Device::kLoopsPerThread>{
          source, XorMap(kept), XorMap(summed), XorMap(placed), first_index, last ? first_entry : 0,
          1u << sum_now, sums});
  if (last) return;
  reduce_bits(device, Stored<Value>{sums}, rows, remaining, 0, first_entry, result,
              slot == Slot::kReduceEven ? Slot::kReduceOdd : Slot::kReduceEven);
}

// Sums `source` over all indices of so many bits, into one value for each row.
template <class Device, class Source, class Value>
void reduce_all(Device& device, Source source, std::size_t rows, int bits, Rows<Value> result) {
  const auto reduce = [&](auto values, int count) {
    std::vector<ReductionBit> summed;
    for (int j = 0; j < count; ++j) summed.push_back({bit(j), 0});
    reduce_bits(device, values, rows, summed, 0, 0, result);
  };
  if constexpr (Device::kLoopsPerThread > 1) {
    using Runs = RunSums<Source, Value>;
    if (const int left = bits - Runs::kRunBits; left >= 0) {
      const Rows<Value> sums{device.template scratch<Value>(Slot::kReduceOdd, rows << left), left};
      device.template for_each<1>(rows, bit(left), bit(Runs::kRunBits), Runs{source, sums});
      return reduce(Stored<Value>{sums}, left);
    }
  }
  reduce(source, bits);
}

}  // namespace simulator::readout
