// A sector's pass on one tile. Vector j of member i is at i * packs + j, and has lanes side by
// side.
#pragma once

#include "cpu/simd/vectors.hpp"

namespace simulator::cpu {
namespace {

template <class Real>
class WindowRun {
  using Amplitudes = Pack<Real>;
  using Entries = std::span<const sector::PairEntry>;
  static constexpr int kWidth = kLanes<Real>;
  // How many members ahead memory is asked for, since the hardware cannot guess their places.
  static constexpr unsigned kAhead = 16;

  struct Matrix {
    Amplitudes at[4];
  };

 public:
  explicit WindowRun(const WindowTile<Real>& tile)
      : tile_(tile), state_(static_cast<Amplitudes*>(tile.scratch)), packs_(tile.packs) {
    if (tile.shards[1]) costate_ = state_ + tile.size * packs_;
  }

  void run() {
    transfer<true>(tile_.shards[0], state_);
    if (costate_) transfer<true>(tile_.shards[1], costate_);
    for (unsigned number = 0; number < tile_.op_count; ++number) {
      const sector::EntryRange range = tile_.ranges[number];
      const Entries entries(tile_.entries + range.first, range.count);
      if (range.even) run_op(number, entries.first(range.even), false);
      if (range.even < range.count) run_op(number, entries.subspan(range.even), true);
    }
    transfer<false>(tile_.shards[0], state_);
    if (costate_) transfer<false>(tile_.shards[1], costate_);
  }

 private:
  template <bool kLoads>
  void transfer(readout::Complex<Real>* shard, Amplitudes* vectors) const {
    for (unsigned pack = 0; pack < packs_; ++pack) {
      const sector::Lane* lanes = tile_.lanes + pack * kWidth;
      const int real = static_cast<int>(tile_.real_lanes - pack * kWidth);
      readout::Complex<Real>* starts[kWidth];
      bool is_one_class = real >= kWidth;
      for (int lane = 0; lane < kWidth; ++lane) {
        starts[lane] = shard + lanes[lane].offset;
        is_one_class &= lanes[lane].members.places == lanes[0].members.places;
      }
      const sector::Members members = lanes[0].members;
      if (!is_one_class) {
        move<kLoads>(vectors + pack, real,
                     [&](int lane, unsigned i) { return starts[lane] + lanes[lane].members[i]; });
      } else if (tile_.on_rows) {
        move<kLoads>(vectors + pack, kWidth, [=, first = starts[0]](int lane, unsigned i) {
          return first + members[i] + lane;
        });
      } else {
        move<kLoads>(vectors + pack, kWidth,
                     [&](int lane, unsigned i) { return starts[lane] + members[i]; });
      }
    }
  }

  // Moves one vector of each member, whose first `real` lanes lie `at(lane, member)`.
  template <bool kLoads, class At>
  [[gnu::always_inline]] void move(Amplitudes* own, int real, At at) const {
    const unsigned size = tile_.size, stride = packs_, ahead = tile_.on_rows ? kAhead : size;
    for (unsigned member = 0; member < size; ++member, own += stride) {
      if (member + ahead < size) {
        __builtin_prefetch(at(0, member + ahead), !kLoads);
        __builtin_prefetch(at(kWidth - 1, member + ahead), !kLoads);
      }
      readout::Complex<Real>* places[kWidth];
      for (int lane = 0; lane < kWidth; ++lane) places[lane] = at(lane, member);
      if constexpr (kLoads) {
        *own = Amplitudes::by_lane([&](int lane) {
          return lane < real ? std::complex(places[lane]->re, places[lane]->im) : 0;
        });
      } else {
        Vector<Real> halves[2];
        interleave(*own, halves, std::make_integer_sequence<int, kWidth>());
        for (int lane = 0; lane < kWidth; ++lane) {
          const auto* from = reinterpret_cast<const char*>(halves) + lane * sizeof(**places);
          if (lane < real) std::memcpy(places[lane], from, sizeof(**places));
        }
      }
    }
  }

  template <int... I>
  static void interleave(const Amplitudes& own, Vector<Real> (&halves)[2],
                         std::integer_sequence<int, I...>) {
    halves[0] = __builtin_shufflevector(own.re, own.im, (I / 2 + I % 2 * kWidth)...);
    halves[1] = __builtin_shufflevector(own.re, own.im, ((I + kWidth) / 2 + I % 2 * kWidth)...);
  }

  void run_op(unsigned number, Entries entries, bool is_odd) {
    const sector::LaneOp<Real>& op = tile_.ops[number];
    const unsigned stride = op.is_uniform ? packs_ : 1;
    for (unsigned pack = 0; pack < packs_; pack += stride) {
      // In each lane: 1 where the op acts, and 1 or -1 for the parity of its sign.
      Vector<Real> acts{}, sign{};
      bool is_idle = true;
      for (int lane = 0; lane < kWidth; ++lane) {
        const Mask code = tile_.lanes[pack * kWidth + lane].code;
        acts[lane] = (code & op.mask) == op.value, is_idle &= !acts[lane];
        sign[lane] = odd(code & op.sign) != is_odd ? -1 : 1;
      }
      if (is_idle) continue;
      if (costate_)
        add_crosses(op.is_phase, entries, pack, stride, acts, sign, tile_.crosses + 4 * number);
      const Matrix matrix = matrix_of(op, acts, sign);
      for (Amplitudes* side : {state_, costate_}) {
        if (!side) continue;
        if (op.is_phase) {
          scale(matrix.at[0], entries, side + pack, stride);
        } else if (op.matrix[0].im == 0 && op.matrix[3].im == 0) {
          rotate<true>(matrix, entries, side + pack, stride);
        } else {
          rotate<false>(matrix, entries, side + pack, stride);
        }
      }
    }
  }

  static Matrix matrix_of(const sector::LaneOp<Real>& op, Vector<Real> acts, Vector<Real> sign) {
    const auto* m = op.matrix;
    const Vector<Real> idle = 1 - acts, signs = acts * sign;
    if (op.is_phase) {
      const Vector<Real> even = (acts + signs) / 2, odd = acts - even;
      return {{{idle + even * m[0].re + odd * m[3].re, even * m[0].im + odd * m[3].im}}};
    }
    return {{{idle + acts * m[0].re, acts * m[0].im},
             {signs * m[1].re, signs * m[1].im},
             {signs * m[2].re, signs * m[2].im},
             {idle + acts * m[3].re, acts * m[3].im}}};
  }

  void scale(Amplitudes factor, Entries entries, Amplitudes* first, unsigned count) const {
    for (const sector::PairEntry entry : entries) {
      Amplitudes* x = first + entry.first() * packs_;
      for (unsigned pack = 0; pack < count; ++pack) x[pack] = x[pack] * factor;
    }
  }

  template <bool kRealDiagonal>
  [[gnu::always_inline]] static Amplitudes mixed(const Amplitudes& own, const Amplitudes& x,
                                                 const Amplitudes& other, const Amplitudes& y) {
    Amplitudes sum{own.re * x.re + other.re * y.re - other.im * y.im,
                   own.re * x.im + other.re * y.im + other.im * y.re};
    if constexpr (!kRealDiagonal) sum.re -= own.im * x.im, sum.im += own.im * x.re;
    return sum;
  }

  template <bool kRealDiagonal>
  void rotate(const Matrix m, Entries entries, Amplitudes* first, unsigned count) const {
    const auto turn = [&](Amplitudes& low, Amplitudes& high) {
      const Amplitudes x = low, y = high;
      low = mixed<kRealDiagonal>(m.at[0], x, m.at[1], y);
      high = mixed<kRealDiagonal>(m.at[3], y, m.at[2], x);
    };
    const std::size_t packs = packs_;
    if (packs == 1) {
      for (const sector::PairEntry entry : entries)
        turn(first[entry.first()], first[entry.second()]);
      return;
    }
    for (const sector::PairEntry entry : entries) {
      Amplitudes *x = first + entry.first() * packs, *y = first + entry.second() * packs;
      for (unsigned pack = 0; pack < count; ++pack) turn(x[pack], y[pack]);
    }
  }

  void add_crosses(bool is_phase, Entries entries, unsigned first, unsigned count,
                   Vector<Real> acts, Vector<Real> sign, Complex* crosses) const {
    Amplitudes sums[4] = {};
    const auto add = [&](Amplitudes& sum, unsigned ket, unsigned bra) {
      const Amplitudes &x = state_[ket], &y = costate_[bra];
      sum.re += x.re * y.re + x.im * y.im, sum.im += x.im * y.re - x.re * y.im;
    };
    for (const sector::PairEntry entry : entries) {
      for (unsigned pack = first; pack < first + count; ++pack) {
        const unsigned low = entry.first() * packs_ + pack, high = entry.second() * packs_ + pack;
        add(sums[0], low, low);
        if (!is_phase) add(sums[1], low, high), add(sums[2], high, low), add(sums[3], high, high);
      }
    }
    for (int lane = 0; lane < kWidth; ++lane) {
      const auto sum = [&](int i) { return Complex(sums[i].re[lane], sums[i].im[lane]); };
      if (!acts[lane]) continue;
      if (is_phase) {
        crosses[sign[lane] < 0 ? 3 : 0] += sum(0);
      } else {
        for (int i = 0; i < 4; ++i) crosses[i] += sum(i) * double(i % 3 ? sign[lane] : 1);
      }
    }
  }

  const WindowTile<Real>& tile_;
  Amplitudes *const state_, *costate_ = nullptr;
  const unsigned packs_;
};

template <class Real>
void run_window(const WindowTile<Real>& tile) {
  WindowRun<Real>(tile).run();
}

}  // namespace
}  // namespace simulator::cpu
