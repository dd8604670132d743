// A frame's pass, with a tile of some shot in each lane.
#pragma once

#include "cpu/simd/vectors.hpp"

namespace simulator::cpu {
namespace {

using frame::Item, frame::key_of, frame::place_of, frame::TileOp;

// Calls `visit` for each item, in the order of a Gray code.
[[gnu::always_inline]] inline void for_each_item(const frame::Walk& walk, auto visit) {
  if (walk.bits < 2) {
    visit(Item{0});
    if (walk.bits) visit(walk.columns[0]);
    return;
  }
  const Item first = walk.columns[0], second = walk.columns[1];
  const unsigned size = 1u << (walk.bits - 2);
  Item item = 0;
  for (unsigned step = 1;; item ^= walk.columns[2 + lowest(step++)]) {
    visit(item), visit(item ^ first), visit(item ^ second), visit(item ^ first ^ second);
    if (step == size) break;
  }
}

template <class Real>
class FrameTile {
 public:
  FrameTile(const frame::Batch& batch, const frame::TilePass& pass, const FrameLane* lanes,
            int count, bool leads, void* scratch)
      : batch_(batch),
        pass_(pass),
        count_(count),
        leads_(leads),
        tile_(static_cast<Pack<Real>*>(scratch)) {
    for (int lane = 0; lane < count; ++lane) {
      frame::Cursor& shot = shots_[lane] = batch.cursor(lanes[lane].shot);
      shot.base = pass.base_of(lanes[lane].tile);
      if (leads) pass.locate(shot.row[batch.sample_word], shot);
      states_[lane] = batch.state<Real>(lanes[lane].shot);
    }
  }

  void run() {
    load();
    for (const TileOp& op : pass_.ops.in(batch_.ops)) {
      if (op.kind == TileOp::kPhases) {
        apply_phases(op);
      } else if (op.kind == TileOp::kWiden) {
        for_each_item(op.walk, [&](Item item) { tile_[item ^ op.flip] = Pack<Real>{}; });
      } else if (op.kind == TileOp::kRotate) {
        op.is_imaginary ? rotate<true>(op) : rotate<false>(op);
      } else if (op.kind == TileOp::kCollapse || op.kind == TileOp::kSelect) {
        op.is_imaginary ? measure<true>(op) : measure<false>(op);
      } else if (leads_ && !decide(op)) {
        return;
      }
    }
    for (int lane = 0; lane < count_ && leads_; ++lane) {
      shots_[lane].row[batch_.sample_word] = pass_.sample_index(shots_[lane]);
    }
    if (pass_.store.is_needed && leads_ != pass_.has_followers) store();
  }

 private:
  using Amplitude = readout::Complex<Real>;

  // GCC copies a whole pack in pieces narrower than a vector, which stalls the loads after it.
  static Pack<Real> read(const Pack<Real>& pack) { return {pack.re, pack.im}; }

  static void transfer(const frame::Transfer& own, auto move) {
    Item place = 0;
    for (Mask step = 1, index = 0;; ++step) {
      move(place, index);
      if (step == bit(own.walk.bits)) break;
      place ^= own.walk.columns[lowest(step)], index ^= own.indices[lowest(step)];
    }
  }

  // Spare lanes repeat the first.
  void load() {
    if (!pass_.load.is_needed)
      return void(tile_[0] = Pack<Real>::everywhere(std::complex<Real>(1)));
    const Amplitude* states[kLanes<Real>];
    Mask bases[kLanes<Real>];
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      states[lane] = states_[lane < count_ ? lane : 0];
      bases[lane] = shots_[lane < count_ ? lane : 0].base;
    }
    transfer(pass_.load, [&, tile = tile_](Item place, Mask index) {
      tile[place] = Pack<Real>::by_lane([&](int lane) {
        const Amplitude own = states[lane][bases[lane] ^ index];
        return std::complex<Real>(own.re, own.im);
      });
    });
  }

  void store() {
    transfer(pass_.store, [&, tile = tile_, count = count_](Item place, Mask index) {
      for (int lane = 0; lane < count; ++lane) {
        states_[lane][shots_[lane].base ^ index] = {tile[place].re[lane], tile[place].im[lane]};
      }
    });
  }

  auto amplitudes(int lane) const {
    return [=, this](unsigned place) {
      return Amplitude{tile_[place].re[lane], tile_[place].im[lane]};
    };
  }

  Vector<Real> sines(const frame::Turn& turn) const {
    Vector<Real> found{};
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      const frame::Cursor& shot = shots_[lane < count_ ? lane : 0];
      found[lane] = turn.signed_sin(shot.row, shot.base);
    }
    return found;
  }

  Pack<Real> phase(const frame::Turn& turn) const {
    return {Real(turn.cos) - Vector<Real>{}, sines(turn)};
  }

  void apply_phases(const TileOp& op) {
    Pack<Real> table[1 << frame::kMostKeyBits];
    table[0] = Pack<Real>::everywhere(std::complex<Real>(1));
    unsigned size = 1;
    const auto turns = op.turns.in(batch_.turns);
    for (auto next = turns.begin(); next != turns.end();) {
      const frame::Turn& turn = *next;
      Pack<Real> odd_factor = phase(*next);
      while (++next != turns.end() && next->key_mask == turn.key_mask)
        odd_factor = odd_factor * phase(*next);
      const Pack<Real> factors[] = {{odd_factor.re, -odd_factor.im}, odd_factor};
      const unsigned known = std::exchange(size, turn.key_mask < size ? size : 2 * size);
      for (unsigned key = size; key--;) {
        table[key] = table[key & (known - 1)] * factors[odd(key & turn.key_mask)];
      }
    }
    Pack<Real>* const tile = tile_;
    if (const Item flip = op.flip) {
      for_each_item(op.walk, [&](Item item) {
        const Pack<Real> own = read(tile[place_of(item)]);
        tile[place_of(item)] = own * table[key_of(item)];
        tile[place_of(item ^ flip)] = own * table[key_of(item ^ flip)];
      });
    } else {
      for_each_item(op.walk, [&](Item item) {
        tile[place_of(item)] = tile[place_of(item)] * table[key_of(item)];
      });
    }
    for (int lane = 0; lane < count_ && leads_; ++lane) op.widen_sample(shots_[lane]);
  }

  template <bool kIsImaginary>
  static Pack<Real> mixed(Vector<Real> a, const Pack<Real>& own, Vector<Real> b,
                          const Pack<Real>& partner) {
    if (kIsImaginary) return {a * own.re - b * partner.im, a * own.im + b * partner.re};
    return {a * own.re + b * partner.re, a * own.im + b * partner.im};
  }

  template <bool kIsImaginary>
  void rotate(const TileOp& op) {
    const auto [cos, sin] = phase(batch_.turns[op.turns.first]);
    const Vector<Real> by_key[] = {-sin, sin};
    for_each_item(op.walk, [&, cos = cos, tile = tile_, flip = op.flip](Item item) {
      const Pack<Real> own = read(tile[place_of(item)]),
                       partner = read(tile[place_of(item) ^ flip]);
      const Vector<Real> factor = by_key[key_of(item)];
      tile[place_of(item)] = mixed<kIsImaginary>(cos, own, factor, partner);
      tile[place_of(item) ^ flip] =
          mixed<kIsImaginary>(cos, partner, kIsImaginary ? factor : -factor, own);
    });
    for (int lane = 0; lane < count_ && leads_; ++lane) op.resample(shots_[lane], amplitudes(lane));
  }

  template <bool kIsImaginary>
  void measure(const TileOp& op) {
    Vector<Real> own[2]{}, partner[2]{};
    for (int lane = 0; lane < count_; ++lane) {
      frame::Cursor& shot = shots_[lane];
      const auto drawn = leads_ ? op.draw(shot, amplitudes(lane)) : op.recall(shot);
      if (leads_ && drawn.outcome) batch_.tables.apply(op.effect, shot.row);
      if (leads_ && op.scale_word) shot.row[op.scale_word] = std::bit_cast<Mask>(drawn.scale);
      const frame::Mixture mixture = op.mixture(drawn, shot.base);
      for (int key : {0, 1})
        own[key][lane] = mixture.own[key], partner[key][lane] = mixture.partner[key];
    }
    for_each_item(op.walk, [&, tile = tile_, flip = op.flip](Item item) {
      const unsigned place = place_of(item), key = key_of(item);
      tile[place] = mixed<kIsImaginary>(own[key], tile[place], partner[key], tile[place ^ flip]);
    });
  }

  // Runs a product or a check. Returns whether any shot is left.
  bool decide(const TileOp& op) {
    bool is_any_left = false;
    for (int lane = 0; lane < count_; ++lane) {
      Mask* row = shots_[lane].row;
      if (op.kind == TileOp::kCheck) {
        row[batch_.rejected_word] |= test_bit(row, op.bit);
      } else if (test_bit(row, op.bit) && test_bit(row, op.bit + 1)) {
        batch_.tables.apply(op.effect, row);
      }
      is_any_left |= !batch_.is_rejected(row);
    }
    return is_any_left;
  }

  const frame::Batch& batch_;
  const frame::TilePass& pass_;
  const int count_;
  const bool leads_;
  Pack<Real>* const tile_;
  frame::Cursor shots_[kLanes<Real>]{};
  Amplitude* states_[kLanes<Real>]{};
};

template <class Real>
void run_frame(const frame::Batch& batch, const frame::TilePass& pass, const FrameLane* lanes,
               int count, bool leads, void* scratch) {
  FrameTile<Real>(batch, pass, lanes, count, leads, scratch).run();
}

}  // namespace
}  // namespace simulator::cpu
