// A pass over the active qubits of a frame, as both devices' kernels read it.
//
// No kernel sums probabilities. Each shot keeps one basis state that is a fair sample of its
// amplitudes. Phases leave it fair, and after an op that mixes pairs it is drawn again within its
// own pair (Bravyi, Gosset and Liu, Phys. Rev. Lett. 128, 220503). Its bit is then the outcome of
// a measurement. So a pass first runs on the tile with that sample, which leads: it draws all the
// outcomes. The other tiles follow, and only read them.
#pragma once

#include <cstring>

#include "frame/shot.hpp"

namespace simulator::frame {

constexpr int kMostTileBits = 12, kMostKeyBits = 7;

// A place in a tile, with a key above it: the values there of the parities that an op reads.
using Item = std::uint32_t;
constexpr int kKeyShift = 16;
constexpr unsigned place_of(Item item) { return item & low_bits(kKeyShift); }
constexpr unsigned key_of(Item item) { return item >> kKeyShift; }

// Spreads every bit of a place over the banks of shared memory. It is its own inverse.
constexpr unsigned swizzled(unsigned place) {
  return place ^ ((place >> 3 ^ place >> 6 ^ place >> 9) & 7);
}

// All XORs of some items. It leaves out the slots that are not active.
struct Walk {
  int bits;
  Item columns[kMostTileBits];
};

// A rotation, by its sine and cosine of half the angle.
struct Turn {
  double cos, sin;
  Mask z;
  std::uint32_t sign_bit, key_mask;

  // The sine in one shot and tile, where the key is zero.
  SIMULATOR_PORTABLE double signed_sin(const Mask* row, Mask base) const {
    return test_bit(row, sign_bit) != readout::parity(z & base) ? -sin : sin;
  }
};

// The state of one shot in one tile.
struct Cursor {
  Mask* row;
  Mask base;  // The tile's index, without the bits that vary in it.
  Random random;
  unsigned sample;  // Its place, in a tile that leads.
};

// By key, the factors of an amplitude and of its partner in what a measurement leaves.
struct Mixture {
  double own[2], partner[2];
};

struct TileOp {
  enum Kind : std::uint8_t {
    kPhases,    // Diagonal `turns` by rising key mask, after a copy to the partners if there is a
                // `flip`.
    kWiden,     // Sets the partners to zero.
    kRotate,    // One turn, on pairs.
    kCollapse,  // A measurement that flips.
    kSelect,    // One that does not.
    kProduct,
    kCheck,
  } kind;
  bool is_imaginary;  // A partner's factor is multiplied by i.
  std::uint8_t key_bits;
  Item flip;               // From an item of the walk to its partner.
  unsigned parity, pivot;  // Of places: those under a measurement's z, and its slot.
  std::uint32_t bit, counter;
  std::uint32_t scale_word;  // Where the leader leaves a measurement's scale, or zero.
  Range turns, effect;
  Mask z;
  Walk walk;

  // Draws the sample again, once a rotation has run. `at` gives the amplitude at a place.
  template <class At>
  SIMULATOR_PORTABLE void resample(Cursor& shot, At at) const {
    const unsigned other = shot.sample ^ place_of(flip);
    const double stay = readout::probability(at(shot.sample));
    const double total = stay + readout::probability(at(other));
    if (shot.random.uniform(counter) * total >= stay) shot.sample = other;
  }

  SIMULATOR_PORTABLE void widen_sample(Cursor& shot) const {
    if (flip && shot.random.bits(counter) >> 63) shot.sample ^= place_of(flip);
  }

  struct Drawn {
    bool outcome;
    double scale;  // It makes the sample's amplitude a phase, so that none underflows.
  };

  // Draws a measurement's outcome before it runs, and moves the sample to where that will leave it.
  template <class At>
  SIMULATOR_PORTABLE Drawn draw(Cursor& shot, At at) const {
    const unsigned before = shot.sample;
    shot.sample ^= readout::parity(before & pivot) ? place_of(flip) : 0;
    const bool is_odd_tile = readout::parity(z & shot.base);
    if (kind == kSelect) {
      return {readout::parity(before & parity) != is_odd_tile,
              1 / sqrt(readout::probability(at(before)))};
    }
    const readout::Wide own = readout::widen(at(shot.sample));
    readout::Wide other = readout::widen(at(shot.sample ^ place_of(flip)));
    if (is_imaginary) other = {other.im, -other.re};
    if (readout::parity(shot.sample & parity) != is_odd_tile) other = {-other.re, -other.im};
    const double zero = readout::probability<double>({own.re + other.re, own.im + other.im});
    const double one = readout::probability<double>({own.re - other.re, own.im - other.im});
    const bool outcome = shot.random.uniform(counter) * (zero + one) >= zero;
    return {outcome, 1 / sqrt(outcome ? one : zero)};
  }

  // What the leader has drawn.
  SIMULATOR_PORTABLE Drawn recall(const Cursor& shot) const {
    Drawn drawn{test_bit(shot.row, bit), 0};
    memcpy(&drawn.scale, shot.row + scale_word, sizeof(double));
    return drawn;
  }

  SIMULATOR_PORTABLE Mixture mixture(Drawn drawn, Mask base) const {
    const bool is_odd = drawn.outcome != readout::parity(z & base);
    const double scale = drawn.scale, even = is_odd ? 0 : scale, odd = scale - even;
    if (kind == kSelect) return {{even, odd}, {odd, even}};
    const double partner = is_odd != is_imaginary ? -scale : scale;
    return {{scale, scale}, {partner, -partner}};
  }
};

// The active amplitudes of a tile: their places, and their indices less the tile's base.
struct Transfer {
  Walk walk;
  Mask indices[kMostTileBits];
  bool is_needed;  // If no qubit is active, the one amplitude is taken to be 1.
};

// A tile is a coset of the span of `basis`, in which each member has a pivot that no other has.
struct TilePass {
  int bits, key_bits;  // The most of any op.
  Mask basis[kMostTileBits], pivots[kMostTileBits];
  Mask outside;  // The slots that number the tiles.
  Range ops;
  Transfer load, store;
  bool has_followers;

  // The leader's tile and place, from the sample's index.
  SIMULATOR_PORTABLE void locate(Mask sample, Cursor& shot) const {
    unsigned place = 0;
    shot.base = sample;
    for (int j = 0; j < bits; ++j) {
      if (sample & pivots[j]) shot.base ^= basis[j], place |= 1u << j;
    }
    shot.sample = swizzled(place);
  }

  SIMULATOR_PORTABLE Mask sample_index(const Cursor& shot) const {
    Mask index = shot.base;
    for (int j = 0; j < bits; ++j) index ^= swizzled(shot.sample) >> j & 1 ? basis[j] : 0;
    return index;
  }

  SIMULATOR_PORTABLE Mask base_of(Mask tile) const {
    Mask base = 0;
    for (Mask left = outside; tile; tile >>= 1, left &= left - 1)
      base |= tile & 1 ? left & -left : 0;
    return base;
  }
};

// Some shots of a plan, with all that their passes read. Addresses are the device's.
struct Batch {
  ShotTables tables;
  const TileOp* ops;
  const Turn* turns;
  // The words of a row with the sample's index, and with 1 once the shot is rejected, or zero.
  std::uint32_t sample_word, rejected_word;
  int qubits;
  Mask seed, first_shot;
  Mask* rows;
  void* states;

  SIMULATOR_PORTABLE Cursor cursor(std::size_t shot) const {
    return {rows + shot * tables.row_words, 0, Random::of_shot(seed, first_shot + shot), 0};
  }
  SIMULATOR_PORTABLE bool is_rejected(const Mask* row) const {
    return rejected_word && row[rejected_word];
  }
  template <class Real>
  SIMULATOR_PORTABLE readout::Complex<Real>* state(std::size_t shot) const {
    return static_cast<readout::Complex<Real>*>(states) + (states ? shot << qubits : 0);
  }
};

}  // namespace simulator::frame
