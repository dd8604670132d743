// Kernels that move or scale amplitudes one at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "readout/indexing.hpp"
#include "readout/readout.hpp"

namespace simulator::readout {

// The bit of a slice's table that an index bit decides, as a mask. Zero if there is none.
inline Mask table_column(const AmplitudeSlice& slice, int index_bit) {
  const auto found = std::ranges::find(slice.bits, index_bit);
  return found == slice.bits.end() ? 0 : bit(static_cast<int>(found - slice.bits.begin()));
}

inline Mask first_entry(const AmplitudeSlice& slice) {
  Mask entry = 0;
  for (int index_bit : members(slice.base)) entry |= table_column(slice, index_bit);
  return entry;
}

// Counts through a slice, giving each amplitude's place in the shard and in the table.
struct WindowMaps {
  WindowMaps(const AmplitudeSlice& slice, int shard_bits)
      : first_index(slice.base & low_bits(shard_bits)), first_entry(readout::first_entry(slice)) {
    // The bits that are low on either side count fastest, so both sides use whole cache lines.
    std::vector<int> order = members(slice.free);
    std::ranges::stable_sort(order, {}, [&](int index_bit) {
      return lowest(bit(index_bit) | table_column(slice, index_bit));
    });
    std::vector<Mask> index_columns, entry_columns;
    for (int index_bit : order) {
      index_columns.push_back(bit(index_bit));
      entry_columns.push_back(table_column(slice, index_bit));
    }
    index = XorMap(index_columns);
    entry = XorMap(entry_columns);
  }

  template <class Visit>
  SIMULATOR_PORTABLE void for_each(ThreadRange range, Visit visit) const {
    XorMapIterator indices(index, range, first_index), entries(entry, range, first_entry);
    for (unsigned step = 0; step < range.count; ++step) visit(indices.next(), entries.next());
  }

  Mask first_index, first_entry;
  XorMap index, entry;
};

template <class Real, class Stored>
struct ReadWindow {
  WindowMaps maps;
  Rows<Complex<Real>> shard;
  Rows<Complex<Stored>> table;
  bool conjugate;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    const Complex<Real>* from = shard[row];
    Complex<Stored>* to = table[row];
    maps.for_each(range, [&](Mask index, Mask entry) {
      const auto amplitude = from[index].template as<Stored>();
      to[entry] = conjugate ? amplitude.conjugate() : amplitude;
    });
  }
};

template <class Real>
struct WriteWindow {
  WindowMaps maps;
  Rows<Complex<Real>> shard;
  Rows<const Complex<Real>> table;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    const Complex<Real>* from = table[row];
    Complex<Real>* to = shard[row];
    maps.for_each(range, [&](Mask index, Mask entry) { to[index] = from[entry]; });
  }
};

template <class Real>
struct ScaleWindow {
  WindowMaps maps;
  Rows<Complex<Real>> source, target;
  Rows<const Wide> table;
  bool accumulate;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    const Wide* factors = table[row];
    const Complex<Real>* from = source[row];
    Complex<Real>* to = target[row];
    maps.for_each(range, [&](Mask index, Mask entry) {
      Complex<Real> result = accumulate ? to[index] : Complex<Real>{};
      result += factors[entry].template as<Real>() * from[index];
      to[index] = result;
    });
  }
};

template <class Real>
struct Pick {
  Rows<Complex<Real>> shard;
  Mask high_bits;
  const Mask* indices;
  std::size_t count;
  Complex<Real>* amplitudes;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    for (unsigned step = 0; step < range.count; ++step) {
      const Mask index = indices[range[step]] ^ high_bits;
      amplitudes[row * count + range[step]] =
          index >> shard.bits ? Complex<Real>{} : shard[row][index];
    }
  }
};

// Copies whole rows. An item is a pair of rows and, in its low bits, an index.
template <class Real>
struct CopyRows {
  Rows<Complex<Real>> source, target;
  const Mask *from, *to;

  SIMULATOR_PORTABLE void operator()(std::size_t, ThreadRange range) const {
    if (const Mask pair = range.first >> source.bits, first = range.first ^ pair << source.bits;
        range.stride_bits == 0 && (first + range.count - 1) >> source.bits == 0) {
      memcpy(target[to[pair]] + first, source[from[pair]] + first, range.count * 2 * sizeof(Real));
      return;
    }
    for (unsigned step = 0; step < range.count; ++step) {
      const Mask pair = range[step] >> source.bits, index = range[step] ^ pair << source.bits;
      target[to[pair]][index] = source[from[pair]][index];
    }
  }
};

template <class Real>
struct Reflect {
  XorMap map;
  Mask offset;
  Rows<Complex<Real>> shard;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    Complex<Real>* amplitudes = shard[row];
    XorMapIterator images(map, range, offset);
    for (unsigned step = 0; step < range.count; ++step) {
      const Mask index = range[step], image = images.next();
      if (index >= image) continue;
      const Complex<Real> kept = amplitudes[index];
      amplitudes[index] = amplitudes[image];
      amplitudes[image] = kept;
    }
  }
};

// Adds a sparse matrix times the source to the target. An item is a row of the matrix and, in its
// low bits, a value of the shard's other index bits.
template <class Real>
struct AddSparse {
  XorMap listed, others;
  int other_bits;
  Mask listed_mask;
  Mask source_high_bits, target_high_bits;
  Rows<Complex<Real>> source, target;
  Mask first_row;
  const std::int64_t* starts;
  const std::int64_t* columns;
  const Wide* values;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    for (unsigned step = 0; step < range.count; ++step) {
      const Mask line = range[step] >> other_bits;
      const Mask to = listed(first_row + line) ^ (target_high_bits & listed_mask);
      if (to >> target.bits) continue;
      const Mask rest = others(range[step] ^ line << other_bits);
      Wide sum = widen(target[row][to | rest]);
      for (std::int64_t entry = starts[line]; entry < starts[line + 1]; ++entry) {
        const Mask from = listed(columns[entry]) ^ (source_high_bits & listed_mask);
        if (from >> source.bits == 0) sum += values[entry] * widen(source[row][from | rest]);
      }
      target[row][to | rest] = sum.template as<Real>();
    }
  }
};

}  // namespace simulator::readout
