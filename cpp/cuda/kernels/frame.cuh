// A frame's pass, with a thread block for each tile. All its threads draw the same outcomes.
#pragma once

#include "frame/tile.hpp"

namespace simulator::frame::gpu {

constexpr int kLeastThreadBits = 5, kMostThreadBits = 8;

__global__ void __launch_bounds__(1 << kMostThreadBits)
    start_shots(const __grid_constant__ Batch batch, std::size_t shots) {
  const std::size_t shot = (std::size_t{blockIdx.x} << kMostThreadBits) + threadIdx.x;
  if (shot >= shots) return;
  const Cursor own = batch.cursor(shot);
  batch.tables.start(own.random, own.row);
}

template <class Real>
struct Two {
  readout::Complex<Real> own, partner;
};

template <class Real, bool kLeads>
class Tile {
 public:
  using Amplitude = readout::Complex<Real>;

  __device__ Tile(const Batch& batch, const TilePass& pass, int thread_bits, Amplitude* memory)
      : batch_(batch),
        pass_(pass),
        thread_bits_(thread_bits),
        tile_(memory),
        table_(memory + (1 << pass.bits)) {}

  __device__ __forceinline__ void run(std::size_t shot, Mask tile) {
    shot_ = batch_.cursor(shot);
    if (batch_.is_rejected(shot_.row)) return;
    shot_.base = pass_.base_of(tile);
    if (kLeads) pass_.locate(shot_.row[batch_.sample_word], shot_);
    Amplitude* const state = batch_.state<Real>(shot);
    load(state);
    __syncthreads();
    for (const TileOp *op = batch_.ops + pass_.ops.first, *end = op + pass_.ops.size; op < end;
         ++op) {
      if (op->kind == TileOp::kPhases) {
        apply_phases(*op);
      } else if (op->kind == TileOp::kWiden) {
        sweep(
            op->walk, [](Item) { return Amplitude{0, 0}; },
            [&](Item item, Amplitude zero) { tile_[item ^ op->flip] = zero; });
      } else if (op->kind == TileOp::kRotate) {
        rotate(*op);
      } else if (op->kind == TileOp::kCollapse || op->kind == TileOp::kSelect) {
        measure(*op);
      } else if (kLeads && op->kind == TileOp::kProduct) {
        const bool holds = test_bit(shot_.row, op->bit) && test_bit(shot_.row, op->bit + 1);
        __syncthreads();
        if (holds) apply(op->effect);
      } else if (kLeads && test_bit(shot_.row, op->bit)) {
        if (threadIdx.x == 0) shot_.row[batch_.rejected_word] = 1;
        return;
      }
      __syncthreads();
    }
    if (kLeads && threadIdx.x == 0) shot_.row[batch_.sample_word] = pass_.sample_index(shot_);
    if (pass_.store.is_needed && kLeads != pass_.has_followers) store(state);
  }

 private:
  // Gives this thread's share of the XORs of some columns to `read` and then to `write`. Four at a
  // time are read first, since the compiler cannot know that no write changes them.
  template <class Columns, class Read, class Write>
  __device__ __forceinline__ void sweep(int bits, Columns column, Read read, Write write) const {
    if (threadIdx.x >> bits) return;
    decltype(column(0)) item = 0;
#pragma unroll
    for (int j = 0; j < kMostThreadBits; ++j) item ^= threadIdx.x >> j & 1 ? column(j) : 0;
    if (bits <= thread_bits_) return write(item, read(item));
    const auto first = column(thread_bits_);
    if (bits == thread_bits_ + 1) {
      const auto a = read(item), b = read(item ^ first);
      return write(item, a), write(item ^ first, b);
    }
    const auto second = column(thread_bits_ + 1), both = first ^ second;
    for (unsigned step = 1, size = 1u << (bits - thread_bits_ - 2);; ++step) {
      const auto a = read(item), b = read(item ^ first), c = read(item ^ second),
                 d = read(item ^ both);
      write(item, a), write(item ^ first, b), write(item ^ second, c), write(item ^ both, d);
      if (step == size) break;
      item ^= column(thread_bits_ + 2 + readout::trailing_zeros(step));
    }
  }

  template <class Read, class Write>
  __device__ __forceinline__ void sweep(const Walk& walk, Read read, Write write) const {
    sweep(walk.bits, [&](int j) { return walk.columns[j]; }, read, write);
  }

  // A transfer's item has the index above the place.
  template <class Read, class Write>
  __device__ __forceinline__ void sweep(const Transfer& own, Read read, Write write) const {
    sweep(
        own.walk.bits, [&](int j) { return own.indices[j] << kKeyShift | own.walk.columns[j]; },
        read, write);
  }

  __device__ __forceinline__ void load(const Amplitude* state) const {
    if (!pass_.load.is_needed) {
      if (threadIdx.x == 0) tile_[0] = {1, 0};
      return;
    }
    sweep(
        pass_.load, [&](Mask item) { return state[shot_.base ^ item >> kKeyShift]; },
        [&](Mask item, Amplitude own) { tile_[place_of(item)] = own; });
  }

  __device__ __forceinline__ void store(Amplitude* state) const {
    sweep(
        pass_.store, [&](Mask item) { return tile_[place_of(item)]; },
        [&](Mask item, Amplitude own) { state[shot_.base ^ item >> kKeyShift] = own; });
  }

  __device__ __forceinline__ void apply(Range effect) const {
    for (unsigned i = threadIdx.x; i < effect.size; i += 1u << thread_bits_) {
      const WordAt own = batch_.tables.effect_words[effect.first + i];
      shot_.row[own.word] ^= own.bits;
    }
  }

  __device__ __forceinline__ void apply_phases(const TileOp& op) {
    for (unsigned key = threadIdx.x; !(key >> op.key_bits); key += 1u << thread_bits_) {
      readout::Wide product{1, 0};
#pragma unroll 4
      for (unsigned i = 0; i < op.turns.size; ++i) {
        const Turn& turn = batch_.turns[op.turns.first + i];
        const double sin = turn.signed_sin(shot_.row, shot_.base);
        product =
            product * readout::Wide{turn.cos, readout::parity(key & turn.key_mask) ? sin : -sin};
      }
      table_[key] = product.as<Real>();
    }
    __syncthreads();
    const auto write = [&](Item item, Amplitude own) { tile_[place_of(item)] = own; };
    if (const Item flip = op.flip) {
      sweep(
          op.walk,
          [&](Item item) {
            const Amplitude own = tile_[place_of(item)];
            return Two<Real>{own * table_[key_of(item)], own * table_[key_of(item ^ flip)]};
          },
          [&](Item item, Two<Real> two) { write(item, two.own), write(item ^ flip, two.partner); });
    } else {
      sweep(
          op.walk, [&](Item item) { return tile_[place_of(item)] * table_[key_of(item)]; }, write);
    }
    if (kLeads) op.widen_sample(shot_);
  }

  static __device__ __forceinline__ Amplitude mixed(Real a, Amplitude own, Real b,
                                                    Amplitude partner, bool is_imaginary) {
    if (is_imaginary) partner = {-partner.im, partner.re};
    return {a * own.re + b * partner.re, a * own.im + b * partner.im};
  }

  __device__ __forceinline__ void rotate(const TileOp& op) {
    const Turn& turn = batch_.turns[op.turns.first];
    const Real cos = turn.cos, sin = turn.signed_sin(shot_.row, shot_.base);
    const bool is_imaginary = op.is_imaginary;
    const Item flip = op.flip;
    sweep(
        op.walk,
        [&](Item item) { return Two<Real>{tile_[place_of(item)], tile_[place_of(item) ^ flip]}; },
        [&](Item item, Two<Real> two) {
          const Real factor = key_of(item) ? sin : -sin, back = is_imaginary ? factor : -factor;
          tile_[place_of(item)] = mixed(cos, two.own, factor, two.partner, is_imaginary);
          tile_[place_of(item) ^ flip] = mixed(cos, two.partner, back, two.own, is_imaginary);
        });
    if (!kLeads) return;
    __syncthreads();
    op.resample(shot_, [&](unsigned place) { return tile_[place]; });
  }

  __device__ __forceinline__ void measure(const TileOp& op) {
    const auto at = [&](unsigned place) { return tile_[place]; };
    const TileOp::Drawn drawn = kLeads ? op.draw(shot_, at) : op.recall(shot_);
    if (kLeads) {
      __syncthreads();
      if (drawn.outcome) apply(op.effect);
      if (op.scale_word && threadIdx.x == 0)
        memcpy(shot_.row + op.scale_word, &drawn.scale, sizeof(double));
    }
    const Mixture mixture = op.mixture(drawn, shot_.base);
    const Real a0 = mixture.own[0], a1 = mixture.own[1], b0 = mixture.partner[0],
               b1 = mixture.partner[1];
    const bool is_imaginary = op.is_imaginary;
    const Item flip = op.flip;
    sweep(
        op.walk,
        [&](Item item) {
          const unsigned place = place_of(item), key = key_of(item);
          return mixed(key ? a1 : a0, tile_[place], key ? b1 : b0, tile_[place ^ flip],
                       is_imaginary);
        },
        [&](Item item, Amplitude own) { tile_[place_of(item)] = own; });
  }

  const Batch& batch_;
  const TilePass& pass_;
  const int thread_bits_;
  Amplitude *const tile_, *const table_;
  Cursor shot_;
};

// A thread block's number has its tile in the lowest `tile_bits`, and its shot above.
template <class Real, bool kLeads>
__global__ void __launch_bounds__(1 << kMostThreadBits)
    run_tiles(const __grid_constant__ Batch batch, const __grid_constant__ TilePass pass,
              int tile_bits, int thread_bits) {
  extern __shared__ __align__(16) char frame_memory[];
  Tile<Real, kLeads>(batch, pass, thread_bits,
                     reinterpret_cast<readout::Complex<Real>*>(frame_memory))
      .run(blockIdx.x >> tile_bits, blockIdx.x & low_bits(tile_bits));
}

}  // namespace simulator::frame::gpu
