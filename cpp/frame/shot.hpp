// The classical part of a shot, which the CPU and the GPU run alike.
#pragma once

#include <cmath>

#include "bits/sparse_bits.hpp"
#include "readout/indexing.hpp"

namespace simulator::frame {

// A run of entries in a table.
struct Range {
  std::uint32_t first, size;

  template <class T>
  constexpr std::span<const T> in(const T* table) const {
    return {table + first, size};
  }
};

// A channel's word, and the share of its errors that this word and those before it have.
struct Outcome {
  double cumulative;
  Mask word;
};

// A channel at one place: the effect of each bit of a word, and its outcomes unless it depolarises.
struct Site {
  Range errors, outcomes;
};

// SplitMix64, by counter. A shot's numbers depend only on the seed and on which shot it is.
struct Random {
  Mask key;

  static constexpr Mask mix(Mask value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
  }
  static constexpr Random of_shot(Mask seed, Mask shot) { return {mix(seed ^ mix(shot))}; }

  constexpr Mask bits(Mask counter) const { return mix(key + counter * kGoldenRatio); }
  constexpr double uniform(Mask counter) const {
    return double(std::int64_t(bits(counter) >> 11)) * 0x1p-53;
  }
};

// Errors are drawn by their gaps: `hazards` has the sum of -log(1 - chance) up to each site, so one
// exponential draw passes all the sites that have no error.
struct ShotTables {
  const WordAt* effect_words;
  const Range *coins, *errors;
  const Site* sites;
  const double* hazards;
  const Outcome* outcomes;
  Range constant;
  std::uint32_t coin_count, site_count, row_words;

  constexpr void apply(Range effect, Mask* row) const {
    for (const WordAt* own = effect_words + effect.first; effect.size--; ++own)
      row[own->word] ^= own->bits;
  }

  // Writes a shot's row with its coins and errors. It takes counters from the top down.
  SIMULATOR_PORTABLE void start(Random random, Mask* row) const {
    for (std::uint32_t word = 0; word < row_words; ++word) row[word] = 0;
    apply(constant, row);
    Mask counter = 0;
    for (std::uint32_t first = 0; first < coin_count; first += 64) {
      const int size = coin_count - first < 64 ? coin_count - first : 64;
      for (Mask heads = random.bits(--counter) & low_bits(size); heads; heads &= heads - 1) {
        apply(coins[first + first_set(heads)], row);
      }
    }
    for (double passed = 0; site_count;) {
      passed -= log(1 - random.uniform(--counter));
      if (passed >= hazards[site_count - 1]) break;
      const std::uint32_t place =
          first_above(passed, site_count, [&](auto i) { return hazards[i]; });
      const Site site = sites[place];
      for (Mask word = draw_word(site, random, --counter); word; word &= word - 1) {
        apply(errors[site.errors.first + first_set(word)], row);
      }
      passed = hazards[place];
    }
  }

 private:
  static SIMULATOR_PORTABLE int first_set(Mask bits) {
    return unsigned(bits) ? readout::trailing_zeros(bits)
                          : 32 + readout::trailing_zeros(bits >> 32);
  }

  // The first of some rising values that is above a bound, or else the last.
  template <class Values>
  static constexpr std::uint32_t first_above(double bound, std::uint32_t size, Values value) {
    std::uint32_t first = 0;
    for (; size > 1; size -= size / 2) first += value(first + size / 2 - 1) <= bound ? size / 2 : 0;
    return first;
  }

  constexpr Mask draw_word(Site site, Random random, Mask& counter) const {
    if (site.outcomes.size) {
      const Outcome* own = outcomes + site.outcomes.first;
      const auto share = [&](auto i) { return own[i].cumulative; };
      return own[first_above(random.uniform(counter), site.outcomes.size, share)].word;
    }
    while (!(random.bits(counter) & low_bits(site.errors.size))) --counter;
    return random.bits(counter) & low_bits(site.errors.size);
  }
};

}  // namespace simulator::frame
